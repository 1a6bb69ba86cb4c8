-- Reading the state. A page has `rows`, and the `cursor` from which the next goes on, or false.

local bodies = require('store.bodies')
local ctx = require('store.context')
local describe = require('scheduler.describe')
local endings = require('scheduler.endings')
local history = require('scheduler.history')
local jobs = require('store.jobs')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local messages = require('leases.messages')
local needs = require('store.needs')
local rates = require('admission.rates')
local recovery = require('leases.recovery')
local resources = require('store.resources')
local schema = require('store.schema')
local standing = require('scheduler.standing')
local tickets = require('store.tickets')
local trees = require('scheduler.trees')
local workers = require('scheduler.workers')

local M = {}

local PAGE = 100

local function page(list, entries, row)
  local rows = {}
  for i, entry in ipairs(entries) do
    rows[i] = row((list:parse(entry)))
  end
  return { rows = rows, cursor = entries[PAGE] or false }
end

local function forwards(list, cursor, row)
  return page(list, list:first(nil, PAGE, cursor), row)
end

-- `paused` is the recovery pause, which began at `epoch` and waits for `absent` leases.
function M.summary()
  return {
    now = ctx.now, paused = ctx.head.paused > 0, epoch = ctx.head.epoch, absent = recovery.state().absent,
    clients = lists.leases:count(), tenants = lists.tenants:count(), busy_tenants = lists.busy_tenants:count(),
  }
end

function M.queue(name)
  local queue = schema.Queue.get(name)
  return {
    name = name, maximum = queue.maximum, paused = queue.paused, servers = queue.servers,
    running = queue.running, waiting = queue.waiting, scheduled = queue.scheduled, failed = queue.failed,
    parents = queue.parents, max_waiting = queue.max_waiting,
  }
end

function M.queues(cursor)
  return forwards(lists.queues, cursor, M.queue)
end

function M.servers(cursor)
  return forwards(lists.servers, cursor, function(name)
    local server = schema.Server.get(name)
    return { name = name, running = server.running, override = server.override, stated = server.maximum }
  end)
end

-- Workers name their crews, so that a set of tasks is sent once.
function M.workers(cursor)
  local crews, seen = {}, {}
  local reply = forwards(lists.workers, cursor, function(lease)
    local worker, process = schema.Worker.get(lease), schema.Lease.get(lease)
    local crew = schema.Crew.get(worker.crew)
    if not seen[crew] then crews[#crews + 1] = { name = crew.name, queues = crew.queues, tasks = crew.tasks } end
    seen[crew] = true
    return {
      server = worker.server, maximum = worker.maximum, host = process.host, pid = process.pid, crew = crew.name,
      running = lists.running:count(lease), connected = messages.connected(lease),
      slots = select(2, workers.room(worker, 0)),
    }
  end)
  reply.crews = crews
  return reply
end

function M.tenant(name)
  local tenant = schema.Tenant.get(name)
  return {
    name = name, weight = tenant.weight, maximum = tenant.maximum, paused = tenant.paused, running = tenant.running,
    waiting = tenant.waiting,
  }
end

-- All that have jobs or settings, the longest backlogs first to within a factor of two.
function M.tenants(cursor)
  return page(lists.tenants, lists.tenants:last(nil, PAGE, cursor), M.tenant)
end

function M.busy_tenants(cursor)
  return forwards(lists.busy_tenants, cursor, M.tenant)
end

-- An operator's limits. `per` is 0 for a semaphore, and for all of a rate's periods.
function M.limits(cursor)
  return forwards(lists.limits, cursor, function(stored)
    local name, per = needs.split(stored)
    local record = needs.kind(name) == 'rate' and not per and rates.family(name) or resources.get(stored)
    return { name = name, per = per or 0, limit = record.override }
  end)
end

M.resource = standing.resource

function M.holders(name, cursor)
  local reply = page(lists.holders, lists.holders:first(name, PAGE, cursor), function(id)
    return require('admission.describe').ticket(tickets.get(id), name)
  end)
  reply.now = ctx.now
  return reply
end

function M.job(id)
  local job = endings.find(id)
  if not job then return false end
  local row = describe.job(job)
  row.body = bodies.get(job, bodies.BODY)
  return row
end

-- What a job or a client's ticket waits for, if that is a resource.
function M.obstacle(id)
  local t = tickets.get(id)
  return t and describe.obstacle(t)
end

-- One of a parent's children that has not ended. They start in order, so it looks just before as many as have ended.
function M.open_child(id)
  local parent = jobs.get(id)
  local tree = parent and parent.tree
  local last = tree and math.min(tree.size - tree.open, tree.made - 1) or -1
  for number = math.max(last - 2 * PAGE, 0), last do
    local child = jobs.get(trees.child_id(tree.id, number))
    if child and not jobs.ENDED[child.status] then return child.id end
  end
end

function M.ready_job_of(tenant)
  return listing.of_tenant(schema.Tenant.get(tenant))
end

function M.history()
  return history.read()
end

return M
