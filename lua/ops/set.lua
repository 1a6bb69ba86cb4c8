-- An operator's settings. Each takes a table of what is to change.

local counts = require('scheduler.counts')
local limits = require('admission.limits')
local messages = require('leases.messages')
local needs = require('store.needs')
local records = require('store.records')
local schema = require('store.schema')
local workers = require('scheduler.workers')

local M = {}

local function change(record, changes)
  for name, value in pairs(changes) do
    record[name] = value
  end
  records.touch(record)
  return record
end

-- A semaphore's or a rate's limit, or -1 for none. A rate's is for the period `per`, or else for each of its periods.
-- If the rate is in use, but not with that period, it changes nothing and returns the periods that are.
function M.limit(name, limit, per)
  local others = {}
  for _, resource in ipairs(per and limit >= 0 and limits.periods(name) or {}) do
    others[#others + 1] = select(2, needs.split(resource))
    if others[#others] == per then
      others = {}
      break
    end
  end
  if others[1] then return others end
  limits.set(name, per, limit)
end

-- maximum, servers, paused, max_waiting
function M.queue(name, changes)
  counts.reopen('queue', change(schema.Queue.get(name), changes))
end

-- weight, maximum, paused
function M.tenant(name, changes)
  counts.reopen('tenant', change(schema.Tenant.get(name), changes))
end

-- override: its maximum, or -1 for none
function M.server(name, changes)
  change(schema.Server.get(name), changes)
  for _, worker in ipairs(workers.of_server(name)) do
    messages.tell(worker.name, 'work', '', 0)
  end
end

return M
