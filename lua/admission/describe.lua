-- Tickets for people: in errors, snapshots and listings.

local edges = require('admission.edges')
local lists = require('store.lists')
local needs = require('store.needs')
local schema = require('store.schema')
local tickets = require('store.tickets')

local M = {}

-- With no `token`, the ticket waits or has a reservation. `weight` is on the resource `name`.
-- A `parent` holds for its tree.
function M.ticket(t, name)
  local process, weight = t.taker or schema.Lease.get(t.lease), 0
  for _, need in ipairs(t.needs) do
    if need.name == name then weight = need.weight end
  end
  return {
    id = t.id, job = t.task ~= nil, task = t.task or '', host = process.host, pid = process.pid,
    detached = t.taker ~= nil, token = t.token, asked = t.due or t.asked, ends = t.ends or 0, weight = weight,
    parent = t.status == 'parent', tenant = t.tenant or '',
  }
end

-- Those who hold a resource, and then those who have reserved it: at least `count`, if there are so many.
function M.holder_ids(res, count)
  local ids = lists.holders:ids(res.name, count)
  if res.reserved > 0 then
    for _, id in ipairs(lists.offers:ids(res.name, count)) do
      ids[#ids + 1] = id
    end
    for _, edge in ipairs(edges.from(res.name, count)) do
      if not edge.holder then ids[#ids + 1] = edge.waiter end
    end
  end
  return ids
end

function M.holders(res, count)
  local ids, rows = M.holder_ids(res, count), {}
  for i = 1, math.min(#ids, count) do
    rows[i] = M.ticket(tickets.get(ids[i]), res.name)
  end
  return rows
end

-- The steps of a deadlock: each a resource's `name` and its `holder`.
function M.deadlock(path)
  local steps = {}
  for i, edge in ipairs(path) do
    steps[i] = { name = (needs.split(edge.from)), holder = M.ticket(tickets.get(edge.holder), edge.from) }
  end
  return steps
end

return M
