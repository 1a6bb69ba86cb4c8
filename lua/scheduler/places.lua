-- Where a job is until it ends: scheduled, behind another on a lock, ready, in a line, running, or a parent.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local gates = require('scheduler.gates')
local grants = require('admission.grants')
local jobs = require('store.jobs')
local lists = require('store.lists')
local ready = require('scheduler.ready')
local shares = require('scheduler.shares')
local timers = require('leases.timers')
local turns = require('scheduler.turns')

local M = {}

local function list(job, adding)
  local status, write = job.status, adding and lists.running.add or lists.running.remove
  if status == 'ready' then
    if adding then ready.add(job) else ready.remove(job) end
  elseif status == 'running' then
    write(lists.running, job.lease, job.id)
  elseif status == 'scheduled' then
    write(lists.scheduled, nil, job.id, job.due, job.rank, job.created)
  elseif status == 'standing' or status == 'aside' then
    write(lists.blocked, job.queue, job.id, job.rank, job.time, job.tie)
  elseif status == 'parent' then
    write(lists.parents, job.queue, job.id, job.created)
  end
end

-- The one way in which a job's status changes.
function M.put(job, status)
  if job.status ~= 'gone' then list(job, false) end
  if job.status == 'running' then
    if job.charge > 0 then shares.correct(job) end
    job.lease, job.awaits = '', nil
  end
  counts.set_status(job, status)
  if job.spec ~= '' then job.reserved = status == 'ready' and job.offered > 0 or nil end
  if status ~= 'gone' then list(job, true) end
end

local function make_ready(job)
  M.put(job, 'ready')
end

-- Lets a job that is due wait for its turn.
function M.line_up(job)
  if #job.needs == 0 then return M.put(job, 'ready') end
  if not job.ordered then turns.join(job, turns.ALL) end
  job.ordered = nil
  M.put(job, turns.in_the_way(job) and 'behind' or 'ready')
end

-- Lets a job wait from `due` on. While older jobs are still being lined up, it must not pass them on a lock.
function M.submit(job, due)
  local head = ctx.head
  job.due = due
  if due <= ctx.now and (ctx.now < head.scheduled or not turns.has_any(job)) then return M.line_up(job) end
  M.put(job, 'scheduled')
  if due < head.scheduled then
    head.scheduled = due
    timers.alarm_workers(due)
  end
  if due <= ctx.now then timers.continue() end
end

-- Lines up some of the scheduled jobs that are due.
function M.promote(count)
  if ctx.now < ctx.head.scheduled then return end
  for _, entry in ipairs(lists.scheduled:due(nil, count)) do
    if ctx.budget <= 0 then break end
    local job = jobs.get((lists.scheduled:parse(entry)))
    ctx.budget = ctx.budget - 1 - #job.needs
    M.line_up(job)
  end
  ctx.head.scheduled = lists.scheduled:earliest()
  if ctx.head.scheduled <= ctx.now then timers.continue() end
end

function M.first_scheduled()
  local id = lists.scheduled:ids(nil, '1')[1]
  return id and jobs.get(id)
end

-- Gives back all that a job holds, has reserved or stands in line for.
function M.withdraw(job)
  if job.at > 1 or job.place > 0 then grants.withdraw(job) end
  job.token, job.asked, job.senior = 0, 0, nil
  if job.gate then gates.update(job) end
end

-- For a job that has to let another go first.
function M.send_back(job)
  M.withdraw(job)
  M.put(job, turns.in_the_way(job) and 'behind' or 'ready')
end

-- Follows a job's ticket, after admission has moved it.
function M.follow(job)
  -- One that comes back from being set aside may be one of many, so it goes by its gate.
  if job.status == 'aside' and not job.aside and job.offered == 0 then return M.send_back(job) end
  gates.update(job)
  M.put(job, job.aside and 'aside' or job.place > 0 and 'standing' or 'ready')
end

-- For a job that has been granted all that it needs. It is `running` or a `parent` from now on.
function M.start(job, status, server)
  local had_turns = counts.OF[job.status] == 'waiting' or job.ordered
  if job.gate then gates.update(job) end
  job.lease, job.server, job.started = status == 'running' and ctx.me or '', server, job.token
  job.lapsed = nil
  M.put(job, status)
  if job.spec == '' then return end
  job.asked, job.senior, job.ordered, job.rated = 0, nil, nil, nil
  if had_turns then
    turns.leave(job, status == 'running' and turns.SHARED or turns.ALL, make_ready)
  elseif status == 'running' then
    turns.join(job, turns.EXCLUSIVE)
  end
end

-- Takes a job out of wherever it is. It keeps its turns if it is to be `ordered`, and what it holds if it is `holding`.
function M.leave(job, ordered, holding)
  local waits = counts.OF[job.status] == 'waiting' or job.ordered
  local has = waits and turns.ALL or job.status == 'running' and turns.EXCLUSIVE
  M.put(job, 'gone')
  if #job.needs > 0 then
    if not holding then M.withdraw(job) end
    if ordered and not waits then turns.join(job, has and turns.SHARED or turns.ALL) end
    if has and not ordered then turns.leave(job, has, make_ready) end
  end
  job.ordered = ordered and #job.needs > 0 or nil
  if not holding then job.token = 0 end
end

return M
