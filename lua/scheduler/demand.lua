-- Jobs that may lack only a slot, in batches. It changes nothing: the monitor shares out what is free among them.
--
-- A batch is `count` jobs of a `queue`, a `task` and a `tenant`, the oldest due `since`. The tenant has `room` for so
-- many, and each takes `weight` of the `free` units of all its `needs`.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local jobs = require('store.jobs')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local schema = require('store.schema')
local turns = require('scheduler.turns')
local units = require('admission.units')

local M = {}

local WORK = 200 -- in jobs that are read
local SAMPLE = 40 -- so many of a lane stand for the rest

local function free(need)
  local res = units.resource(need.name)
  local least = { weight = 1, limit = need.limit, family = need.family }
  return res.waiting == 0 and units.fits(res, least) and units.limit(res, need) - res.used or 0
end

local function batch_of(job, count)
  local room = job.tenant == '' and names.NEVER or counts.room(schema.Tenant.get(job.tenant))
  return {
    queue = job.queue, task = job.task, tenant = job.tenant, room = room, since = job.due, count = count, needs = {},
  }
end

-- Those who share a lock pass on the turn when they start, so the readers behind a reader would start too.
local function readers_behind(job, need, state)
  local line = turns.line(job, need)
  local ids = lists.turns:ids(line, SAMPLE)
  for i = 2, #ids do
    local other, shares = jobs.get(ids[i]), false
    state.work = state.work - 1 - #other.needs / 2
    for _, wanted in ipairs(other.needs) do
      shares = shares or wanted.name == need.name and wanted.weight == 1
    end
    if not shares then return i - 2 end
  end
  return lists.turns:count(line) - 1
end

-- How many jobs a ready one stands for, as far as its locks go.
local function unlocked(job, state)
  local readers
  for _, need in ipairs(job.offered == 0 and job.needs or needs.NONE) do
    if need.kind == 'lock' then
      if free(need) < need.weight then return 0 end
      readers = math.min(readers or math.huge, need.weight == 1 and readers_behind(job, need, state) or 0)
    end
  end
  return 1 + (readers or 0)
end

-- Returns a lane's batch if it has one, and whether a semaphore or a rate of its whole route is used up.
local function read_lane(lane, state)
  local size, seen, batch, weights = lists.ready:count(lane), 0, nil, {}
  for _, id in ipairs(lists.ready:ids(lane, SAMPLE)) do
    local job = jobs.get(id)
    seen, state.work = seen + 1, state.work - 1 - #job.needs
    local count = unlocked(job, state)
    batch = batch or count > 0 and batch_of(job, 0)
    for _, need in ipairs(job.offered == 0 and job.needs or needs.NONE) do
      if need.kind ~= 'lock' then
        if free(need) <= 0 then return nil, true end
        weights[need.name] = weights[need.name] or { name = need.name, free = free(need), weight = 0 }
        weights[need.name].weight = weights[need.name].weight + need.weight
      end
    end
    if batch then batch.count = batch.count + count end
    if #job.needs == 0 and not job.unrouted or state.work <= -WORK / 2 then break end
  end
  if not batch then return end
  batch.count = math.ceil(batch.count * size / seen)
  for _, need in pairs(weights) do
    need.weight, batch.needs[#batch.needs + 1] = math.ceil(need.weight / seen), need
  end
  return batch
end

-- A page of the batches in a queue's lanes.
function M.ready(queue, cursor)
  local state, rows, start = { work = WORK }, {}, listing.lanes_of(queue)
  while state.work > 0 do
    local entry = lists.ready:starting(start, '1', cursor)[1]
    if not entry then return rows, false end
    local lane = lists.ready:owner(entry)
    local batch, used_up = read_lane(lane, state)
    rows[#rows + 1], state.work = batch, state.work - 2
    cursor = used_up and listing.past_route(lane) or lists.ready:past(lane)
  end
  return rows, cursor
end

-- A page of those that are due and that no worker has had a slot to line up, each a batch of one.
function M.due(cursor)
  local rows, work = {}, WORK
  for _, entry in ipairs(lists.scheduled:first(nil, WORK, cursor)) do
    local id, due = lists.scheduled:parse(entry)
    if due > ctx.now then break end
    local job = jobs.get(id)
    local batch = batch_of(job, 1)
    for i, need in ipairs(job.needs) do
      batch.needs[i] = { name = need.name, free = free(need), weight = need.weight }
    end
    rows[#rows + 1], work = not turns.in_the_way(job) and batch or nil, work - 1 - 2 * #job.needs
    if work <= 0 then return rows, entry end
  end
  return rows, false
end

return M
