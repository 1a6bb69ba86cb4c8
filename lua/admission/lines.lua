-- Lines: who waits for a resource, and in what order. A ticket stands in one line at a time.

local edges = require('admission.edges')
local head = require('store.head')
local lists = require('store.lists')
local messages = require('leases.messages')
local needs = require('store.needs')
local records = require('store.records')
local tickets = require('store.tickets')
local timers = require('leases.timers')
local units = require('admission.units')

local M = {}

local function stand(t, change)
  local need, write = t.needs[t.at], change > 0 and lists.line.add or lists.line.remove
  local res = units.resource(need.name)
  write(lists.line, need.name, t.id, t.place)
  if edges.any(t) then edges.write(t, write) end
  res.waiting = res.waiting + change
  if need.per then res.demand = res.demand + change * need.weight end
  if res.stated == 0 then res.stated = need.limit end
  records.touch(res)
  records.touch(t)
  units.reconsider(res)
end

function M.leave(t)
  if t.aside then lists.aside:remove(t.needs[t.at].name, t.id, t.place) else stand(t, -1) end
  t.place, t.aside = 0, nil
end

-- Joins the line of the need at t.at. A ticket that was set aside has its old place again.
function M.join(t)
  local place = t.aside and t.place or (t.senior or t.at == 1) and t.asked or head.stamp()
  if t.aside then M.leave(t) end
  t.place = place
  stand(t, 1)
end

local function give_up_reservations(t)
  local at = t.at
  if at == 1 then return end
  units.release(t)
  needs.lead_with(t, at)
end

-- Returns a waiter's reservations. It keeps its place in its present line, which becomes its first.
function M.give_way(t)
  stand(t, -1)
  give_up_reservations(t)
  stand(t, 1)
end

-- For a waiter that cannot be served now: it is not connected, or is heavier than the limit.
function M.set_aside(t)
  stand(t, -1)
  give_up_reservations(t)
  t.aside = true
  lists.aside:add(t.needs[t.at].name, t.id, t.place)
end

-- Replaces what a waiter keeps.
function M.keep(t, kept)
  if not t.aside then stand(t, -1) end
  t.kept = kept or nil
  records.touch(t)
  if not t.aside then stand(t, 1) end
end

-- The first `count` tickets in a resource's line.
function M.front(res, count)
  local front = lists.line:ids(res.name, count)
  for i = 1, #front do
    front[i] = tickets.get(front[i])
  end
  return front
end

-- Has the front of the line call at a time. Several are told, in case the first has died, but not those whose
-- leases are `exempt`. For a ticket that has no lease, the workers call.
function M.alarm(res, at, exempt)
  local told = {}
  for _, t in ipairs(M.front(res, '3')) do
    if t.lease == '' then
      timers.alarm_workers(at)
    elseif not told[t.lease] and not (exempt and exempt(t.lease)) then
      messages.alarm(t.lease, at)
    end
    told[t.lease] = true
  end
end

return M
