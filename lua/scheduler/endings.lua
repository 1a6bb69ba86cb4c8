-- Jobs that have ended: their outcomes, those who wait for them, and their expiry.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local events = require('store.events')
local jobs = require('store.jobs')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')
local needs = require('store.needs')
local records = require('store.records')
local schema = require('store.schema')

local M = { KEEP_CANCELLED = 600e6 }

local FETCH = 10e6 -- the least time for which an outcome is kept if someone waits for it
local SECOND_TRY = 120e6 -- for how long after an enqueue a second try of it is recognised, whatever became of its job
local MOST_FAILED = 1e6
local LISTS = { done = lists.done, forgotten = lists.done, failed = lists.failed, cancelled = lists.cancelled }

-- An outcome as clients decode it.
function M.error(summary, traceback)
  return cmsgpack.pack({ summary, traceback or '' })
end

function M.watch(job)
  job.watched = true
  records.touch(job)
  lists.watchers:set(true, job.id, ctx.me)
  lists.watched:set(true, ctx.me, job.id)
end

function M.unwatch(id, lease)
  lists.watchers:set(false, id, lease)
  lists.watched:set(false, lease, id)
end

local function tell_watchers(job)
  local leases = lists.watchers:ids(job.id, '-1')
  for _, lease in ipairs(leases) do
    lists.watchers:remove(job.id, lease)
    lists.watched:remove(lease, job.id)
    messages.tell(lease, 'ended', job.id, 0)
  end
  job.watched = nil
  return #leases > 0
end

local function list(job, write)
  if job.expires < names.NEVER then write(LISTS[job.status], nil, job.id, job.expires) end
  if job.status == 'failed' then write(lists.failures, nil, job.id, job.ended) end
end

-- Puts an ended job on its lists, and counts it.
function M.enter(job, status)
  counts.set_status(job, status)
  list(job, lists.done.add)
end

-- Takes an ended job off its lists.
function M.revive(job)
  list(job, lists.done.remove)
  job.ended, job.expires = 0, 0
  counts.set_status(job, 'gone')
end

local function strip(job)
  if job.body_at or job.body ~= '' then bodies.set(job, bodies.BODY, '') end
  if job.outcome_at or job.outcome ~= '' then bodies.set(job, bodies.OUTCOME, '') end
  if job.tree then events.emit('tree dropped', job.tree) end
  job.tree, job.spec, job.needs, job.lead, job.progress = nil, '', needs.NONE, 0, nil
end

-- Removes every trace of a job that has left its place, or has ended.
function M.erase(job)
  if jobs.ENDED[job.status] then M.revive(job) end
  strip(job)
end

local function forget(job)
  M.erase(job)
  if ctx.now >= job.created + SECOND_TRY then return end
  job.ended, job.expires = ctx.now, job.created + SECOND_TRY
  M.enter(job, 'forgotten')
end

-- Records the end of a job that has left its place. One in a tree is kept for as long as its parent is.
function M.keep(job, status, outcome, keep)
  if job.watched and tell_watchers(job) then keep = math.max(keep, FETCH) end
  if status ~= 'cancelled' then ctx.head[status] = ctx.head[status] + 1 end
  job.cancelled = nil
  if keep == 0 and not job.parent then
    bodies.discard(outcome)
    return forget(job)
  end
  if status == 'done' and (job.spec ~= '' or job.rare) then
    job.spec, job.needs, job.lead, job.kept, job.covered, job.progress = '', needs.NONE, 0, nil, nil, nil
  end
  bodies.set(job, bodies.OUTCOME, outcome)
  job.ended, job.expires = ctx.now, job.parent and names.NEVER or ctx.now + keep
  M.enter(job, status)
  if job.parent then events.emit('descendant ended', job) end
end

-- For a job whose parent has gone.
function M.orphan(job)
  list(job, lists.done.remove)
  job.parent, job.expires = nil, ctx.now + M.KEEP_CANCELLED
  list(job, lists.done.add)
  records.touch(job)
end

-- A job by its id, unless it has expired.
function M.find(id)
  local job = jobs.get(id)
  return job and job.status ~= 'forgotten' and (not jobs.ENDED[job.status] or job.expires > ctx.now) and job
end

local function each_job(ending, entries, action)
  for i, entry in ipairs(entries) do
    entries[i] = ending:parse(entry)
  end
  jobs.prefetch(entries)
  for _, id in ipairs(entries) do
    local job = jobs.get(id)
    if job then action(job) end
  end
  return #entries
end

-- Removes up to `count` expired jobs of each ending. True if more may be due.
function M.expire(count)
  local more = false
  for _, ending in ipairs({ lists.done, lists.failed, lists.cancelled }) do
    more = each_job(ending, ending:due(nil, count), forget) == count or more
  end
  return more
end

-- Removes up to `count` ended jobs before their time, failed ones first. Returns how many.
function M.evict(count)
  local evicted = 0
  for _, ending in ipairs({ lists.failed, lists.cancelled, lists.done }) do
    if evicted < count then evicted = evicted + each_job(ending, ending:first(nil, count - evicted), M.erase) end
  end
  local history = schema.History.get('')
  history.evicted = history.evicted + evicted
  records.touch(history)
  return evicted
end

-- What a full server does in place of taking more. It says how many ended jobs it has `evicted`.
function M.make_room()
  return { evicted = M.evict(200) }
end

-- Returns how many failed jobs it has removed for being too many.
function M.trim()
  local excess = lists.failed:count() - MOST_FAILED
  return excess > 0 and M.evict(math.min(excess, 200)) or 0
end

return M
