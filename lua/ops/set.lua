-- An operator's settings. Each takes a table of what is to change.

local counts = require('scheduler.counts')
local limits = require('admission.limits')
local messages = require('leases.messages')
local needs = require('store.needs')
local records = require('store.records')
local schema = require('store.schema')
local units = require('admission.units')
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
-- If what it names is not in use, and so may be a mistake, it returns the periods of that name's rate that are.
function M.limit(name, limit, per)
  local res = (per or needs.kind(name) ~= 'rate') and units.resource(per and needs.rate_name(name, per) or name)
  local doubtful = res and limit >= 0 and res.used + res.waiting == 0 and res.override < 0
  local others = {}
  for _, period in ipairs(doubtful and limits.periods(needs.LETTERS.rate .. name:sub(2)) or {}) do
    local other = units.resource(period)
    if other.used + other.waiting > 0 then others[#others + 1] = select(2, needs.split(period)) end
  end
  limits.set(name, per, limit)
  return others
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
