-- Which worker to wake, and when to leave a slot to another.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')
local ready = require('scheduler.ready')
local records = require('store.records')
local schema = require('store.schema')
local search = require('scheduler.search')
local timers = require('leases.timers')
local workers = require('scheduler.workers')

local M = {}

local RECHECK = 5e5 -- after this long, another worker is woken if the job still waits
local AWAIT = 9e5 -- for how long a slot is left to a worker that does not come for it

local function recheck_later()
  local head = ctx.head
  if head.idle == 0 or head.recheck > ctx.now then return end
  head.recheck = ctx.now + RECHECK
  timers.plan_chore(head.recheck, 'recheck', '')
  timers.alarm_workers(head.recheck)
end

-- It has not been told already, and has not just looked for itself.
local function can_be_woken(worker)
  if worker.awaited > 0 or worker.looked_at == ctx.new_work then return false end
  if not messages.connected(worker.name) then workers.set_idle(worker, -1) end
  return worker.idle >= 0
end

local function wake(worker)
  workers.set_idle(worker, -1)
  messages.tell(worker.name, 'work', '', 0)
  recheck_later()
end

-- The least busy of a crew's workers that could start a job of the queue.
local function idle_for(crew, queue, anyone, wanted)
  if queue.servers == '' then return anyone end
  for server in names.members(queue.servers) do
    for _, worker in ipairs(workers.of_server(server)) do
      if worker.crew == crew and wanted(worker) then return worker end
    end
  end
end

-- `kept` is the number of slots that each of the crew keeps for a job that has been overtaken.
local function worker_with_a_job(crew, kept)
  local function wanted(worker) return workers.free_slots(worker) > kept and can_be_woken(worker) end
  local anyone = workers.find_idle(crew, wanted)
  if not anyone then return end
  ctx.budget = math.max(ctx.budget, 100)
  local look = search.look(crew, function(queue) return idle_for(crew, queue, anyone, wanted) end)
  local pick = search.next(look)
  if pick and look.owed and kept == 0 then return worker_with_a_job(crew, 1) end
  if pick then return idle_for(crew, schema.Queue.get(pick.lane.queue), anyone, wanted) end
  -- There is too much to pass over here, so they look for themselves. One that has done so in vain wakes nobody.
  if ctx.budget <= 0 and not ctx.in_vain then
    workers.find_idle(crew, function(worker) return can_be_woken(worker) and wake(worker) end)
  end
end

-- Wakes the least busy worker that could start a job. Its own claim wakes the next, if jobs remain.
function M.send()
  if ctx.head.idle == 0 or ctx.head.paused > 0 or ctx.new_work == ctx.left_at then return end
  local best
  for _, crew in ipairs(workers.idle_crews()) do
    local worker = worker_with_a_job(crew, 0)
    if worker and (not best or worker.idle < best.idle) then best = worker end
  end
  if best then wake(best) end
end

-- Whether the worker would start a job that comes before the pick. It stays listed as idle, so that each claim until
-- its own finds it.
local function is_awaited(other, pick, only)
  local look = search.look(other.crew, function(queue)
    return workers.may_use(other, queue) and (not only or queue.name == only or counts.room(queue) <= 0)
  end)
  local its = messages.connected(other.name) and search.next(look)
  if not its or its.lane == pick.lane or look.owed and workers.free_slots(other) == 1 then return false end
  local one, own = its.position, pick.position
  if its.path[#its.path] == pick.path[#pick.path] then one, own = its, pick end
  if not ready.precedes(one.lead, one.time, one.tie, own) then return false end
  if other.awaited == 0 then
    other.awaited = ctx.now + AWAIT
    records.touch(other)
    messages.tell(other.name, 'work', '', 0)
  end
  return other.awaited > ctx.now
end

local function left(found)
  if found then
    ctx.left_at = ctx.new_work -- whoever was woken now would leave it too
    recheck_later()
  end
  return found
end

-- Whether the last slot of the pick's queue is left to another worker, which can start an earlier job of it.
function M.leaves_queue(worker, pick)
  for _, crew in ipairs(workers.idle_crews()) do
    if crew ~= worker.crew and left(workers.find_idle(crew, function(other)
      return is_awaited(other, pick, pick.lane.queue)
    end)) then
      return true
    end
  end
  return false
end

-- The same for the last slot of the worker's server.
function M.leaves_server(worker, pick)
  for _, other in ipairs(workers.of_server(worker.server)) do
    if other.crew ~= worker.crew and workers.free_slots(other) > 0 and left(is_awaited(other, pick)) then
      return true
    end
  end
  return false
end

-- Two workers keep the time for all jobs: one could die, and all of them would be a stampede.
function M.timekeepers()
  local found = {}
  for _, lease in ipairs(lists.workers:ids(nil, '64')) do
    if #found < 2 and messages.connected(lease) then found[#found + 1] = lease end
  end
  return found
end

function M.send_alarm(at)
  for _, lease in ipairs(M.timekeepers()) do
    messages.alarm(lease, at)
  end
end

return M
