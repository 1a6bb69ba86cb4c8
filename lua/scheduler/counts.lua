-- The numbers of jobs that queues, servers and tenants have, and the room that is left under their maximums.

local ctx = require('store.context')
local events = require('store.events')
local names = require('store.names')
local ready = require('scheduler.ready')
local records = require('store.records')
local schema = require('store.schema')

local M = {
  -- The count that a job of each status is part of.
  OF = {
    scheduled = 'scheduled', behind = 'waiting', ready = 'waiting', standing = 'waiting', aside = 'waiting',
    running = 'running', parent = 'parents', failed = 'failed',
  },
}

-- How many more jobs of a queue or a tenant may run now.
function M.room(record)
  if record.paused then return 0 end
  return record.maximum == 0 and names.NEVER or record.maximum - record.running
end

-- After a change that may have given it room. `kind` is 'queue' or 'tenant'.
function M.reopen(kind, record)
  ready.note_work()
  if record.parked and M.room(record) > 0 then
    record.parked = false
    ready.wake(kind, record.name)
  end
  records.touch(record)
end

-- Takes (1) or returns (-1) a slot of a queue and one of a server.
local function occupy(change, queue, server_name)
  local server = schema.Server.get(server_name)
  queue.running, server.running = queue.running + change, server.running + change
  records.touch(server)
  if change < 0 then M.reopen('queue', queue) else records.touch(queue) end
end

function M.occupy(change, queue_name, server_name)
  occupy(change, schema.Queue.get(queue_name), server_name)
end

local function count_for_tenant(job, queue, count, change)
  local tenant = ctx.tenant
  if not (tenant and tenant.name == job.tenant) then
    tenant = schema.Tenant.get(job.tenant)
    ctx.tenant = tenant
    records.touch(tenant)
  end
  tenant[count] = tenant[count] + change
  if count == 'waiting' then
    local by_queue = tenant.queues or {}
    local waiting = (by_queue[job.queue] or 0) + change
    by_queue[job.queue], queue.named = waiting > 0 and waiting or nil, queue.named + change
    tenant.queues = tenant.waiting > 0 and by_queue
  elseif change < 0 and tenant.parked then
    M.reopen('tenant', tenant)
  end
end

local function add(job, queue, count, change)
  if count == 'running' then occupy(change, queue, job.server) else queue[count] = queue[count] + change end
  if count == 'waiting' then ctx.head.waiting = ctx.head.waiting + change end
  if job.tenant ~= '' and (count == 'waiting' or count == 'running') then
    count_for_tenant(job, queue, count, change)
  end
end

function M.set_status(job, status)
  local old, new = M.OF[job.status], M.OF[status]
  job.status = status
  records.touch(job)
  if old == new then return end
  local queue = schema.Queue.get(job.queue)
  if new then add(job, queue, new, 1) end
  if old then add(job, queue, old, -1) end
  records.touch(queue)
  if queue.waiting == 0 then queue.overtaken, queue.passed_at = 0, 0 end
  if queue.clocks and queue.waiting + queue.running == 0 then events.emit('queue emptied', queue) end
end

-- Whether a tenant has as many jobs waiting in a queue as it may.
function M.is_full(queue_name, tenant_name)
  local queue = schema.Queue.get(queue_name)
  if queue.max_waiting == 0 then return false end
  if tenant_name == '' then return queue.waiting - queue.named >= queue.max_waiting end
  local by_queue = schema.Tenant.get(tenant_name).queues
  return (by_queue and by_queue[queue_name] or 0) >= queue.max_waiting
end

return M
