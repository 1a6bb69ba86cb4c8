-- What workers do. One reports the jobs that have stopped and claims new ones in the same call.

local bodies = require('store.bodies')
local claims = require('scheduler.claims')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local grants = require('admission.grants')
local head = require('store.head')
local jobs = require('store.jobs')
local lifecycle = require('scheduler.lifecycle')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')
local places = require('scheduler.places')
local records = require('store.records')
local recovery = require('leases.recovery')
local schema = require('store.schema')
local sweep = require('scheduler.sweep')
local trees = require('scheduler.trees')
local units = require('admission.units')
local workers = require('scheduler.workers')

local M = {}

-- `queues` and `tasks` are sets of names. Returns the server's maximum as an operator and as its workers set it.
function M.register(server_name, maximum, processes, queues, tasks)
  workers.register(server_name, maximum, processes, queues, tasks)
  local server = schema.Server.get(server_name)
  return { override = server.override, stated = server.maximum }
end

local function set_error(job, error)
  if error ~= '' or job.attempt > 1 then bodies.set(job, bodies.OUTCOME, error) end
end

-- What may become of a delivery, and what the report says with it.
local VERDICTS = {
  -- A job that is done cannot run again, so long arguments give way to a `summary`.
  done = function(job, result, keep, summary)
    if not bodies.has_arrived(result) then return 'missing' end
    if job.body_at then bodies.set(job, bodies.BODY, summary or '') end
    lifecycle.finish(job, 'done', result, keep)
  end,
  failed = function(job, error, keep)
    lifecycle.finish(job, 'failed', error, keep)
  end,
  retry = function(job, error, delay, ordered)
    job.failures = job.failures + 1
    set_error(job, error)
    lifecycle.again(job, delay, false, ordered)
  end,
  postpone = function(job, reason, delay, ordered, keep_place)
    set_error(job, reason)
    lifecycle.again(job, delay, not keep_place, ordered)
  end,
  deferred = function(job, error, delay)
    set_error(job, error)
    lifecycle.take_back_attempt(job)
    lifecycle.again(job, delay, false, true)
  end,
  returned = function(job) lifecycle.give_back(job, false) end,
  died = function(job) lifecycle.give_back(job, true) end,
  reroute = lifecycle.reroute,
  continued = function(job, plan)
    if trees.has_arrived(plan) then trees.open(job, plan) else lifecycle.give_back(job, false) end
  end,
}

local function judge(id, token, verdict, ...)
  local act, job = VERDICTS[verdict] or error(('there is no verdict %q'):format(verdict), 0), jobs.get(id)
  if not job or job.lease ~= ctx.me or job.token ~= token then return end
  if job.cancelled then return lifecycle.finish_cancelled(job) end
  return act(job, ...) == 'missing' and token
end

local function report(id, token, verdict, first, ...)
  local missing = judge(id, token, verdict, first, ...)
  if verdict == 'continued' then sweep.stage(first.stage) end
  return missing
end

-- Each report is a job's id, the delivery's token, a verdict, and what that takes. Returns the tokens of those
-- that must be reported again, because something large that they refer to has not arrived.
function M.report(reports)
  local ids, missing = {}, {}
  for i = 1, #reports do
    ids[i] = unpack(reports[i], 1, 1)
  end
  jobs.prefetch(ids)
  for i = 1, #reports do
    missing[#missing + 1] = report(unpack(reports[i])) or nil
  end
  -- Expiry keeps pace with the jobs that end, and small calls take turns at it.
  if head.stamp() % 50 < #reports then endings.expire(math.max(70, 2 * #reports)) end
  return missing
end

-- Returns the time, the new jobs' rows, and a cursor if the worker should claim again at once.
-- With no number of `running` jobs, it wants no more.
function M.claim(running, cursor)
  local worker = workers.get(ctx.me)
  if worker and running then return { ctx.now, claims.claim(worker, running, cursor) } end
  if worker then workers.set_idle(worker, -1) end
  return { ctx.now, {}, false }
end

-- Takes back the death that a delivery was charged when its lease ran out. Its worker is alive after all.
local function pardon(job, token)
  if job and job.lapsed and job.lapsed.token == token and job.lapsed.died then
    job.deaths, job.lapsed.died = math.max(job.deaths - 1, 0), false
    records.touch(job)
  end
end

local function bring_back(delivery)
  local job = jobs.create(delivery.id, delivery.queue, delivery.task, delivery.tenant, delivery.rank, delivery.due,
    delivery.created)
  lifecycle.set_needs(job, delivery.spec)
  bodies.set(job, bodies.BODY, delivery.body)
  job.group = delivery.group -- if it runs again, it must not take lost children for none
  job.watched = true -- Redis may know of watchers, and not of the job
  return job
end

local function adopt(delivery, server)
  local job, token = jobs.get(delivery.id), delivery.token
  pardon(job, token)
  if job and (job.started > token or job.created > delivery.created) then return false end
  if not job or job.created < delivery.created then
    if token <= recovery.state().known or token > ctx.head.epoch then return false end -- Redis knew it, and it has gone
    if job then lifecycle.erase(job) end
    job = bring_back(delivery)
  elseif job.started == token and job.status ~= 'running' and not (job.lapsed and job.lapsed.token == token) then
    return false
  elseif jobs.ENDED[job.status] then
    if job.status == 'forgotten' or job.parent then return false end
    job.cancelled = job.status == 'cancelled' or nil
    endings.revive(job)
  else
    places.leave(job, job.status == 'running')
  end
  job.attempt, job.failures, job.deaths = delivery.attempt - 1, delivery.failures, delivery.deaths
  units.impose(job, token)
  lifecycle.start(job, server)
  return true
end

-- A delivery's row: its code still runs on this server, or has yet to be reported, whatever this history says.
-- False if it has been given to another since, or has been reported already. Code that still runs then keeps its slot
-- and resources as the ticket `ghost`.
function M.adopt(row, server, ghost)
  local delivery = claims.delivery(row)
  if adopt(delivery, server) then return true end
  if ghost then
    grants.restore(ghost, delivery.spec, delivery.token, 0).slot = { queue = delivery.queue, server = server }
    counts.occupy(1, delivery.queue, server)
  end
  return false
end

-- Tells the worker again of its jobs that were cancelled.
function M.recheck()
  for _, id in ipairs(lists.running:ids(ctx.me, '-1')) do
    local job = jobs.get(id)
    if job.cancelled then messages.tell(ctx.me, 'cancel', job.id, job.token) end
  end
end

-- Whether a job is due that this worker could run once a slot, a key or a rate allows it.
function M.pending()
  if ctx.head.paused > 0 or ctx.head.chore <= ctx.now or lists.scheduled:earliest() <= ctx.now then return true end
  local worker = workers.get(ctx.me)
  local crew = schema.Crew.get(worker.crew)
  return listing.find_waiting(function(job)
    local queue = schema.Queue.get(job.queue)
    local serves = (crew.queues == '' or names.has(crew.queues, job.queue)) and workers.may_use(worker, queue)
    return names.has(crew.tasks, job.task) and (job.unrouted or serves and not queue.paused
      and not schema.Tenant.get(job.tenant).paused and not job.aside)
  end) ~= nil
end

return M
