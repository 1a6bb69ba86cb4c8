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

local Job = { key = 'jobs' }

-- Most jobs have these values, or nil for the rest of RARE. A job has such a field, and stores it by name, only once it
-- differs. That keeps both its table and its record small, which is most of what a short job costs Redis.
local USUALLY = {
  type = Job, needs = needs.NONE,
  at = 1, lead = 0, asked = 0, place = 0, -- as for a ticket
  offered = 0, -- since when it has had all that it needs reserved
  charge = 0, -- what its tenant was charged for it in advance
  failures = 0, deaths = 0,
}
local RARE = {}
for _, name in ipairs({
  'at', 'lead', 'asked', 'place', 'offered', 'charge', 'failures', 'deaths',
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
  'covered', -- the set of its needs that they hold for it, or that it has spent and needs no more
  'gate', 'reserved', 'rated', -- the gate that it keeps shut; it is listed as needing nothing more; a rate held it up
  'parent', 'tree', 'group', -- see scheduler/trees.lua
  'awaits', -- see scheduler/stalls.lua
}) do
  RARE[name] = true
end

local SPARSE = { __index = USUALLY }

function SPARSE.__newindex(job, name, value)
  if value == USUALLY[name] then return end
  rawset(job, name, value)
  if not RARE[name] then return end
  if job.rare then job.rare[name] = true else rawset(job, 'rare', { [name] = true }) end
end

local BASE = '<BBHddHc0Hc0Hc0I3c0Hc0'
local PAST = '<dddIddBc0Hc0Hc0' -- follows once any of it is set
local HAS_PAST = 1

local function encode_rare(job)
  local values = {}
  for name in pairs(job.rare) do
    local value = job[name]
    if value and value ~= USUALLY[name] then values[name] = value end
  end
  return next(values) and cmsgpack.pack(values) or ''
end

function Job.encode(job)
  if job.status == 'gone' then return false end
  local queue, task, tenant, spec, body = job.queue, job.task, job.tenant, job.spec, job.body
  local past = job.started + job.attempt + job.ended > 0 or job.time ~= job.due or job.tie ~= job.created
  return struct.pack(BASE, CODES[job.status], past and HAS_PAST or 0, job.rank, job.due, job.created, #queue, queue,
      #task, task, #tenant, tenant, #spec, spec, #body, body)
    .. (past and struct.pack(PAST, job.time, job.tie, job.started, job.attempt, job.ended, job.expires, #job.lease,
      job.lease, #job.server, job.server, #job.outcome, job.outcome) or '')
    .. (job.rare and encode_rare(job) or '')
end

local function new(id, queue, task, tenant, spec, body, rank, due, created)
  return setmetatable({
    field = id, stored = false, touched = false, id = id, status = 'gone',
    queue = queue, task = task, tenant = tenant, spec = spec, body = body, due = due, created = created,
    rank = rank, time = due, tie = created, -- its order: by priority, lowest rank first, and then by these
    token = 0, lease = '', lane = false,
    started = 0, server = '', attempt = 0, -- the token of its last delivery, where that ran, and its number
    ended = 0, expires = 0, outcome = '', -- the result or the last error
  }, SPARSE)
end

function M.create(id, queue, task, tenant, rank, due, created)
  return records.create(new(id, queue, task, tenant, '', '', rank, due, created))
end

local function decode(id, stored)
  local code, flags, rank, due, created, queue, task, tenant, spec, body, rest = struct.unpack(BASE, stored)
  local job, status = new(id, queue, task, tenant, spec, body, rank, due, created), STATUSES[code - FIRST_CODE]
  job.status, job.stored = status, true
  if flags == HAS_PAST then
    job.time, job.tie, job.started, job.attempt, job.ended, job.expires, job.lease, job.server, job.outcome, rest =
      struct.unpack(PAST, stored, rest)
    if status == 'running' or status == 'parent' then job.token = job.started end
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
  local cache, found = ctx.cache, redis.call('HMGET', ctx.keys.jobs, unpack(ids))
  for i = 1, #ids do
    local id = ids[i]
    if cache[id] == nil then cache[id] = found[i] and decode(id, found[i]) end
  end
end

return M
