-- A job's life, from its enqueue to its end.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local events = require('store.events')
local head = require('store.head')
local jobs = require('store.jobs')
local messages = require('leases.messages')
local names = require('store.names')
local needs = require('store.needs')
local places = require('scheduler.places')
local records = require('store.records')
local timers = require('leases.timers')

local M = {}

local NO_OPTIONS = {}

-- A job as a client describes it. Its `options` are:
--   at, delay             when it is due
--   expires_at, expires   by when it must start
--   debounce, max_delay   it replaces a job with its id, and is due this long from now, but from the first of them
--   mark                  for an id that the caller chose; it is the same in every try of one enqueue
--   again                 this is a second try, with an id that coord made
--   unrouted              only a worker knows its queue
function M.order(row)
  local id, queue, task, tenant, spec, body, rank, options = unpack(row)
  return {
    id = id, queue = queue, task = task, tenant = tenant, spec = spec, body = body, rank = rank,
    options = options or NO_OPTIONS,
  }
end

local function cover(job, need)
  job.covered = job.covered or {}
  job.covered[need.family or need.name] = true
end

-- A job does not need what its ancestors hold for it. Nor does a parent need its rates, as its code has run.
function M.set_needs(job, spec)
  job.spec, job.lead, job.covered = spec, 0, nil
  job.needs = needs.parse(spec)
  for _, held in ipairs(job.kept or NO_OPTIONS) do
    for _, need in ipairs(job.needs) do
      local both_share = need.kind == 'lock' and held.weight == 1
      if need.name == held.name and need.weight <= held.weight and (held.entered or both_share) then
        cover(job, need)
      end
    end
  end
  for _, need in ipairs(job.tree and job.needs or NO_OPTIONS) do
    if need.kind == 'rate' then cover(job, need) end
  end
  if job.covered then job.needs = needs.parse(spec, 0, job.covered) end
end

local function set_deadline(job, deadline)
  if job.deadline then timers.cancel_chore(job.deadline, 'deadline', job.id) end
  job.deadline = deadline
  if deadline and deadline < names.NEVER then
    timers.plan_chore(deadline, 'deadline', job.id)
    timers.alarm_workers(deadline)
  end
end

local function absolute(time, duration)
  return time or duration and ctx.now + duration
end

-- Makes the record of a job, which is in no place yet. `kept` is what its ancestors hold.
function M.new(order, kept)
  local options = order.options
  local due = absolute(options.at, options.delay) or ctx.now
  local job = jobs.create(order.id, order.queue, order.task, order.tenant, order.rank, due, head.stamp())
  if kept then job.kept = kept end
  if order.spec ~= '' then M.set_needs(job, order.spec) end
  bodies.set(job, bodies.BODY, order.body)
  if options ~= NO_OPTIONS then
    job.mark, job.unrouted, job.latest = options.mark, options.unrouted, options.latest
    set_deadline(job, absolute(options.expires_at, options.expires))
  end
  return job
end

local function drop_successor(job)
  if job.successor then bodies.discard(job.successor.body) end
  job.successor = nil
end

-- Removes a job, whatever its state. Those who watch it go on to watch its id.
function M.erase(job)
  if not jobs.ENDED[job.status] then places.leave(job) end
  set_deadline(job, nil)
  drop_successor(job)
  endings.erase(job)
end

local function replace(old, order)
  if old then M.erase(old) end
  local job = M.new(order)
  if old and old.watched then job.watched = true end
  places.submit(job, job.due)
end

-- Fixes the times of an order that replaces another, or that may be carried out only later.
local function fix_times(options, earlier)
  if options.debounce then
    options.latest = earlier or absolute(nil, options.max_delay)
    options.at = math.min(ctx.now + options.debounce, options.latest or math.huge)
  end
  options.at, options.expires_at = absolute(options.at, options.delay), absolute(options.expires_at, options.expires)
end

local function meet_live_job(old, order)
  local options, successor = order.options, old.successor
  if successor and successor.options.mark == options.mark then return true end
  local task = successor and successor.task or not old.cancelled and old.task
  if task and task ~= order.task then return { task = task } end
  if task and not options.debounce then return 'exists' end
  if old.status == 'running' or old.status == 'parent' then
    fix_times(options, successor and successor.options.latest)
    drop_successor(old)
    old.successor = order
    bodies.claim(old, order.body)
    records.touch(old)
    return not successor or 'replaced'
  end
  fix_times(options, old.attempt == 0 and old.latest or nil)
  replace(old, order)
  return 'replaced'
end

-- Returns true if there is a new job, or will be once the one that runs has stopped. Otherwise:
--   exists, replaced   a job with its id has not ended; with `debounce`, it has been replaced
--   { task = ... }     so has one of another task
--   descendant         its id is that of a job in a tree, which only that tree may replace
--   collision          another process has made the same id
--   busy               its tenant has the queue's `max_waiting`
--   missing            its large body has not arrived
function M.enqueue(order)
  local options, old = order.options, jobs.get(order.id)
  if old and not options.mark then return options.again or 'collision' end
  if old and old.mark == options.mark then return true end
  if old and old.parent then return 'descendant' end
  if not bodies.has_arrived(order.body) then return 'missing' end
  if old and not jobs.ENDED[old.status] then return meet_live_job(old, order) end
  if counts.is_full(order.queue, order.tenant) then return 'busy' end
  if options.debounce then fix_times(options) end
  replace(old, order)
  return true
end

-- Ends a job as 'done', 'failed' or 'cancelled', and keeps its outcome for a time.
function M.finish(job, status, outcome, keep)
  local successor = job.successor
  places.leave(job)
  if job.deadline then set_deadline(job, nil) end
  job.successor = nil
  endings.keep(job, status, outcome, keep)
  if successor then replace(job, successor) end
end

function M.finish_cancelled(job, reason)
  M.finish(job, 'cancelled', reason and endings.error(reason) or '', endings.KEEP_CANCELLED)
end

function M.expire(id)
  local job = jobs.get(id)
  M.finish_cancelled(job, 'it had not started when it expired')
end

-- It keeps its deadline, which counts again if this turns out to be no attempt.
function M.start(job, server)
  if job.deadline then timers.cancel_chore(job.deadline, 'deadline', job.id) end
  job.attempt = job.attempt + 1
  if job.token > ctx.head.started then ctx.head.started = job.token end
  places.start(job, 'running', server)
end

-- For a delivery whose code was not started. If the job has no deadline, it gets its task's `expiry`.
function M.take_back_attempt(job, expiry)
  job.attempt, expiry = job.attempt - 1, expiry or NO_OPTIONS
  if job.attempt > 0 then return end
  set_deadline(job, job.deadline or expiry.expires_at or expiry.expires and job.created + expiry.expires)
end

-- Lets a running job wait again, after a `delay`. It goes to the `back`, or else keeps its place; an `ordered` one
-- keeps later jobs on its locks waiting meanwhile. A job that has been cancelled or has a successor ends instead.
function M.again(job, delay, back, ordered)
  if job.cancelled or job.successor then return M.finish_cancelled(job) end
  places.leave(job, ordered)
  if back and not job.ordered then job.time, job.tie = ctx.now + delay, head.stamp() end
  if delay then places.submit(job, ctx.now + delay) else places.line_up(job) end
end

-- Returns a running job to its place. It spends a delivery if its process `died`.
function M.give_back(job, died)
  job.deaths = math.min(job.deaths + (died and 1 or 0), 255)
  M.again(job, nil, false, true)
end

-- For a job whose worker has said where it belongs and what it needs. That was no attempt.
function M.reroute(job, queue, tenant, spec, expiry)
  if job.cancelled or job.successor then return M.finish_cancelled(job) end
  places.leave(job)
  M.take_back_attempt(job, expiry)
  job.queue, job.tenant, job.unrouted = queue, tenant, nil
  M.set_needs(job, spec)
  places.line_up(job)
end

-- Makes a scheduled job due now.
function M.hasten(job)
  places.leave(job, job.ordered)
  if not job.ordered then job.time = math.min(job.time, ctx.now) end
  places.submit(job, math.min(job.due, ctx.now))
end

-- Gives a job that has failed or been cancelled all its retries again. A parent goes on with its tree.
function M.retry(job)
  endings.revive(job)
  bodies.set(job, bodies.OUTCOME, '')
  job.failures, job.deaths, job.lapsed = 0, 0, nil
  if job.attempt == 0 then job.deadline = names.NEVER end -- or it would get its task's expiry, which may be past
  if not job.parent then job.time, job.tie = ctx.now, head.stamp() end
  if job.tree then M.set_needs(job, job.spec) end
  places.submit(job, ctx.now)
  if job.tree and #job.needs == 0 then events.emit('tree retried', job) end
end

-- A job that runs, or whose tree does, ends once that has stopped.
function M.cancel(job)
  drop_successor(job)
  if job.status ~= 'running' and job.status ~= 'parent' then return M.finish_cancelled(job) end
  job.cancelled = true
  records.touch(job)
  if job.status == 'running' then
    messages.tell(job.lease, 'cancel', job.id, job.token)
  else
    events.emit('tree cancelled', job)
  end
end

local function fail_in_deadlock(job)
  local steps = {}
  for i, step in ipairs(job.deadlock) do
    local holder = step.holder.task == '' and 'a client' or ("job '%s'"):format(step.holder.id:sub(2))
    steps[i] = ("%s '%s', held by %s"):format(needs.kind(step.name), step.name:sub(2), holder)
  end
  job.deadlock = nil
  local why = 'coord.Deadlock: it waits for ' .. table.concat(steps, ', which waits for ')
    .. ', which waits for it; the parent that holds it can free it by returning Group(..., release=True)'
  M.finish(job, 'failed', endings.error(why), endings.KEEP_CANCELLED)
end

-- After admission has moved a job's ticket.
function M.moved(job)
  if job.status ~= 'ready' and job.status ~= 'standing' and job.status ~= 'aside' then return end
  if job.deadlock then fail_in_deadlock(job) else places.follow(job) end
end

return M
