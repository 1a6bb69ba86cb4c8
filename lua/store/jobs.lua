-- Job records. A job is a ticket with a queue, a task, and a body that Lua never opens.

local ctx = require('store.context')
local needs = require('store.needs')
local records = require('store.records')

local M = {}

local STATUSES = {
  'scheduled', -- it is not due yet
  'behind', -- an earlier job of its queue is on one of its locks
  'ready', -- it is in a lane, where a worker will find it
  'standing', 'aside', -- it is in a resource's line, or has been set aside from one
  'running',
  'parent', -- its code has ended, and what it returned has not
  'done', 'failed', 'cancelled',
  'forgotten', -- it has ended and expired, and is kept only so that its enqueue cannot be repeated
}
local FIRST_CODE, CODES = 16, {} -- a lower first byte is format 1's
for i, status in ipairs(STATUSES) do
  CODES[status] = FIRST_CODE + i
end

M.ENDED = { done = true, failed = true, cancelled = true, forgotten = true }

-- These are nil in most jobs.
local RARE = {
  'body_at', 'outcome_at', -- the field that has it, if it is long
  'mark', -- tells one enqueue of an id that the caller chose from another
  'deadline', -- by when it must start
  'latest', -- to when a debounced job may be put off
  'successor', -- the row of a job that takes this id next
  'unrouted', -- it was enqueued by name, so only a worker knows its queue
  'cancelled', 'watched', 'progress',
  'lapsed', -- the token of a delivery that ended with its lease, unreported
  'ordered', -- it keeps its turn on its locks while it is scheduled
  'aside', 'senior', 'kept', -- as for a ticket; it keeps what its ancestors hold
  'covered', -- the set of its needs that they hold for it
  'gate', 'reserved', 'rated', -- the gate that it keeps shut; it is listed as needing nothing more; a rate held it up
  'parent', 'tree', 'group', -- see scheduler/trees.lua
  'awaits', -- see scheduler/stalls.lua
}

local BASE = '<BBHddHc0Hc0Hc0I3c0Hc0'
local PAST = '<ddHHdddddIIBddBc0Hc0Hc0' -- follows once any of it is set
local HAS_PAST = 1

local Job = { key = 'jobs' }

function Job.encode(job)
  if job.status == 'gone' then return false end
  local rare
  for i = 1, #RARE do
    local value = job[RARE[i]]
    if value then
      rare = rare or {}
      rare[RARE[i]] = value
    end
  end
  local past = job.started + job.asked + job.ended > 0 or job.time ~= job.due or job.tie ~= job.created
  return struct.pack(BASE, CODES[job.status], past and HAS_PAST or 0, job.rank, job.due, job.created, #job.queue,
      job.queue, #job.task, job.task, #job.tenant, job.tenant, #job.spec, job.spec, #job.body, job.body)
    .. (past and struct.pack(PAST, job.time, job.tie, job.at, job.lead, job.asked, job.place, job.offered, job.started,
      job.charge, job.attempt, job.failures, job.deaths, job.ended, job.expires, #job.lease, job.lease, #job.server,
      job.server, #job.outcome, job.outcome) or '')
    .. (rare and cmsgpack.pack(rare) or '')
end

local function new(id, queue, task, tenant, spec, body, rank, due, created)
  return {
    type = Job, field = id, stored = false, touched = false, id = id, status = 'gone',
    queue = queue, task = task, tenant = tenant, spec = spec, body = body, due = due, created = created,
    rank = rank, time = due, tie = created, -- its order: by priority, lowest rank first, and then by these
    needs = needs.NONE, at = 1, lead = 0, asked = 0, place = 0, token = 0, lease = '',
    offered = 0, -- since when it has had all that it needs reserved
    started = 0, server = '', -- the token of its last delivery, and where that ran
    charge = 0, -- what its tenant was charged for it in advance
    attempt = 0, failures = 0, deaths = 0,
    ended = 0, expires = 0, outcome = '', -- the result or the last error
  }
end

function M.create(id, queue, task, tenant, rank, due, created)
  return records.create(new(id, queue, task, tenant, '', '', rank, due, created))
end

local function decode(id, stored)
  local code, flags, rank, due, created, queue, task, tenant, spec, body, rest = struct.unpack(BASE, stored)
  local job = new(id, queue, task, tenant, spec, body, rank, due, created)
  job.status, job.stored = STATUSES[code - FIRST_CODE], true
  if flags == HAS_PAST then
    job.time, job.tie, job.at, job.lead, job.asked, job.place, job.offered, job.started, job.charge, job.attempt,
      job.failures, job.deaths, job.ended, job.expires, job.lease, job.server, job.outcome, rest =
      struct.unpack(PAST, stored, rest)
    if job.status == 'running' or job.status == 'parent' then job.token = job.started end
  end
  if rest <= #stored then
    for name, value in pairs(cmsgpack.unpack(stored:sub(rest))) do
      job[name] = value
    end
  end
  if spec ~= '' then job.needs = needs.parse(spec, job.lead, job.covered) end
  return job
end

-- Returns the job, or false.
function M.get(id)
  local job = ctx.cache[id]
  if job == nil then
    local stored = redis.call('HGET', ctx.keys.jobs, id)
    job = stored and decode(id, stored)
    ctx.cache[id] = job
  end
  return job and job.status ~= 'gone' and job
end

-- Reads jobs that are about to be asked for in one command.
function M.prefetch(ids)
  if #ids < 2 then return end
  for i, stored in ipairs(redis.call('HMGET', ctx.keys.jobs, unpack(ids))) do
    if ctx.cache[ids[i]] == nil then ctx.cache[ids[i]] = stored and decode(ids[i], stored) end
  end
end

return M
