-- Jobs that wait for the result of a job which can never start, because jobs that wait likewise have the slots or the
-- resources that it needs. A running job `awaits` the id of another, for as long as its worker says so.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local schema = require('store.schema')
local tickets = require('store.tickets')
local trees = require('scheduler.trees')
local units = require('admission.units')
local workers = require('scheduler.workers')

local M = {}

local MAX_STEPS, FEW = 500, 16

local why_stuck

local function step(search)
  search.steps = search.steps + 1
  return search.steps <= MAX_STEPS
end

-- Whether every job of these leases that `counts_for` accepts is stuck. Also returns how many there are.
local function all_stuck(search, leases, counts_for)
  local count = 0
  for _, lease in ipairs(leases) do
    if not step(search) then return false end
    for _, id in ipairs(lists.running:ids(lease, MAX_STEPS)) do
      local job = step(search) and jobs.get(id)
      if not job or counts_for(job) and not why_stuck(search, job) then return false end
      count = count + (counts_for(job) and 1 or 0)
    end
  end
  return true, count
end

local function lacks_resource(search, job)
  for _, need in ipairs(job.needs) do
    local pinned = 0
    for _, id in ipairs(need.kind ~= 'rate' and lists.holders:ids(need.name, 4 * FEW) or needs.NONE) do
      local holder = step(search) and tickets.get(id)
      if search.holds[id] then search.reached = true end
      if holder and (search.holds[id] or tickets.is_job(id) and why_stuck(search, holder)) then
        for _, held in ipairs(holder.needs) do
          if held.name == need.name then pinned = pinned + held.weight end
        end
      end
    end
    if pinned > 0 and pinned + need.weight > units.limit(units.resource(need.name), need) then
      return ("%s '%s'"):format(need.kind, need.name:sub(2))
    end
  end
end

local function is_at_maximum(search, job, kind, record)
  if record.maximum == 0 or record.running < record.maximum then return false end
  local stuck, count = all_stuck(search, search.leases, function(other) return other[kind] == job[kind] end)
  return stuck and count >= record.maximum and ("a slot of %s '%s'"):format(kind, record.name)
end

local function any() return true end

local function lacks_worker(search, job, queue)
  local found = false
  for _, lease in ipairs(search.leases) do
    local worker = step(search) and workers.get(lease)
    if not worker then return false end
    local crew = schema.Crew.get(worker.crew)
    local serves = (crew.queues == '' or names.has(crew.queues, job.queue)) and workers.may_use(worker, queue)
    if names.has(crew.tasks, job.task) and (job.unrouted or serves) then
      local server_room, own_room = workers.room(worker, lists.running:count(lease))
      if server_room > 0 and own_room > 0 then return false end
      local stuck, count = all_stuck(search, server_room > 0 and { lease } or lists.staff:ids(worker.server, '-1'), any)
      if not stuck then return false end
      found = found or count > 0
    end
  end
  return found and "a worker's slot"
end

-- The children that were made last are the likeliest to be waiting still.
local function in_tree(search, tree)
  if tree.step then return why_stuck(search, jobs.get(tree.step)) end
  for number = tree.made - 1, math.max(tree.made - FEW, 0), -1 do
    local why = why_stuck(search, jobs.get(trees.child_id(tree.id, number)))
    if why then return why end
  end
end

local function examine(search, job)
  if job.status == 'running' then return job.awaits and why_stuck(search, jobs.get(job.awaits)) end
  if job.status == 'parent' then return in_tree(search, job.tree) end
  if counts.OF[job.status] ~= 'waiting' and job.due > ctx.now or job.deadline and job.attempt == 0 then return false end
  local queue = schema.Queue.get(job.queue)
  return lacks_resource(search, job) or is_at_maximum(search, job, 'queue', queue)
    or job.tenant ~= '' and is_at_maximum(search, job, 'tenant', schema.Tenant.get(job.tenant))
    or lacks_worker(search, job, queue)
end

-- A job that is met again is taken to be stuck. If it then proves `free`, the search has to be made again.
function why_stuck(search, job)
  if not job or jobs.ENDED[job.status] or job.cancelled or search.free[job.id] then return false end
  if job == search.start and search.seen[job.id] then search.reached = true end
  if search.seen[job.id] then return search.seen[job.id] end
  search.seen[job.id] = 'a waiting job to end'
  local why = step(search) and examine(search, job)
  if why then search.seen[job.id] = why else search.free[job.id], search.again = true, true end
  return why
end

-- What the awaited job lacks, if this one is part of the reason. `holds` are the tickets that its code has taken.
function M.find(job, holds)
  local search = { start = job, holds = {}, free = {}, steps = 0, leases = lists.workers:ids(nil, MAX_STEPS + 1) }
  for _, id in ipairs(holds) do
    search.holds[id] = true
  end
  local why
  repeat
    search.seen, search.again, search.reached = {}, false, false
    why = why_stuck(search, job)
  until not (why and search.again)
  ctx.budget = ctx.budget - search.steps
  return search.reached and why
end

return M
