-- Workers, and which of them have a free slot. Those with the same tasks and queues are a crew. Those with the same
-- server name share its maximum.

local ctx = require('store.context')
local lists = require('store.lists')
local names = require('store.names')
local ready = require('scheduler.ready')
local records = require('store.records')
local schema = require('store.schema')
local timers = require('leases.timers')

local M = {}

function M.get(lease)
  local worker = schema.Worker.get(lease)
  return worker.crew ~= '' and worker
end

function M.of_server(name)
  local staff = lists.staff:ids(name, '-1')
  for i, lease in ipairs(staff) do
    staff[i] = M.get(lease)
  end
  return staff
end

local function sum_up(name)
  local server, staff = schema.Server.get(name), M.of_server(name)
  server.maximum, server.mixed = 0, false
  for _, worker in ipairs(staff) do
    server.maximum = math.max(server.maximum, worker.maximum)
    server.mixed = server.mixed or worker.crew ~= staff[1].crew
  end
  records.touch(server)
  ready.note_work()
end

-- `running` is the number of jobs that it runs if it has a free slot, and otherwise -1.
function M.set_idle(worker, running)
  if worker.idle == running then return end
  if worker.idle >= 0 then lists.idle:remove(worker.crew, worker.name, worker.idle) end
  if running >= 0 then lists.idle:add(worker.crew, worker.name, running) end
  ctx.head.idle = ctx.head.idle + (running >= 0 and 1 or 0) - (worker.idle >= 0 and 1 or 0)
  worker.idle = running
  records.touch(worker)
end

function M.dismiss(lease)
  local worker = M.get(lease)
  if not worker then return end
  local crew, server = schema.Crew.get(worker.crew), worker.server
  M.set_idle(worker, -1)
  lists.staff:remove(server, lease)
  crew.size = crew.size - 1
  if crew.size == 0 then schema.Crew.clear(crew) end
  records.touch(crew)
  schema.Worker.clear(worker)
  sum_up(server) -- this also wakes another, in case this one was woken for a job
  timers.alarm_workers(ctx.now) -- and another may have to keep the time
end

function M.register(server, maximum, processes, queues, tasks)
  if M.get(ctx.me) then return end
  local worker, crew = schema.Worker.get(ctx.me), schema.Crew.get(names.digest(queues .. names.PART .. tasks))
  worker.crew, worker.server, worker.maximum, worker.processes = crew.name, server, maximum, processes
  crew.size, crew.queues, crew.tasks = crew.size + 1, queues, tasks
  records.touch(worker)
  records.touch(crew)
  lists.staff:add(server, ctx.me)
  sum_up(server)
  if crew.size == 1 then ready.wake('crew', '') end
end

-- The free slots of the worker's server, and of its own share of them.
function M.room(worker, running)
  local server = schema.Server.get(worker.server)
  local set = server.override >= 0 and server.override
  return (set or server.maximum) - server.running, math.ceil((set or worker.maximum) / worker.processes) - running
end

function M.free_slots(worker)
  return worker.idle >= 0 and math.min(M.room(worker, worker.idle)) or 0
end

-- The first of a crew's workers that has a free slot and is `wanted`, least busy first.
function M.find_idle(crew_name, wanted)
  local count, after = 2, nil
  repeat
    local entries = lists.idle:first(crew_name, count, after)
    for _, entry in ipairs(entries) do
      local worker = M.get((lists.idle:parse(entry)))
      if M.free_slots(worker) > 0 and wanted(worker) then return worker end
    end
    after, count = entries[count], 256
  until not after
end

function M.idle_crews()
  return lists.idle:owners('', 1000)
end

function M.may_use(worker, queue)
  return queue.servers == '' or names.has(queue.servers, worker.server)
end

return M
