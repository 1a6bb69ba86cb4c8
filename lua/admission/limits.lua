-- An operator's limits, which win over those that requests state.

local ctx = require('store.context')
local edges = require('admission.edges')
local events = require('store.events')
local grants = require('admission.grants')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local rates = require('admission.rates')
local records = require('store.records')
local tickets = require('store.tickets')
local timers = require('leases.timers')
local units = require('admission.units')

local M = {}

local PAGE, SUSPECTS = 100, 8

-- Returns a page of those set aside to their places. `cursor` is a resource's name and the last entry seen.
function M.review(cursor)
  local name, after = cmsgpack.unpack(cursor)
  local entries = lists.aside:first(name, PAGE, after)
  for _, entry in ipairs(entries) do
    local t = tickets.get((lists.aside:parse(entry)))
    if t and t.aside then grants.join(t) end
  end
  ctx.budget = ctx.budget - #entries
  if entries[PAGE] then timers.later('review', cmsgpack.pack(name, entries[PAGE])) end
end

-- A lower limit can close a cycle of waits that had a way out. Each such cycle has a waiter that keeps some of it.
function M.look_for_deadlocks(name)
  for _, edge in ipairs(edges.from(name, SUSPECTS)) do
    local t = edge.holder and tickets.get(edge.waiter)
    if t and t.place > 0 and not t.aside then
      grants.check_for_deadlock(t)
      if t.place == 0 then
        if t.lease == '' then events.emit('moved', t) end
        return timers.later('limit changed', name)
      end
    end
  end
end

local function changed(name)
  units.reconsider(units.resource(name))
  M.review(cmsgpack.pack(name, false)) -- before the line is served, as they may be older
  events.emit('limit changed', name)
end

-- The resources that a rate's name has in use, one for each period.
function M.periods(family)
  local found, seen, start = {}, {}, family .. names.PART
  local function note(name)
    if not seen[name] then seen[name], found[#found + 1] = true, name end
  end
  for _, list in ipairs({ lists.spent, lists.line, lists.aside, lists.offers }) do
    for _, name in ipairs(list:owners(start, PAGE)) do
      note(name)
    end
  end
  for _, entry in ipairs(lists.limits:starting(start, PAGE)) do
    note((lists.limits:parse(entry)))
  end
  return found
end

local function override(record, name, limit)
  record.override = limit
  records.touch(record)
  lists.limits:set(limit >= 0, nil, name)
end

-- Sets the limit of a semaphore or of one period of a rate, or else replaces those of all its periods. -1 is none.
function M.set(name, per, limit)
  if per or needs.kind(name) ~= 'rate' then
    name = per and needs.rate_name(name, per) or name
    override(units.resource(name), name, limit)
    return changed(name)
  end
  override(rates.family(name), name, limit)
  for _, each in ipairs(M.periods(name)) do
    override(units.resource(each), each, -1)
    changed(each)
  end
end

-- Stops the grants of all a rate's periods until a time. Of several pauses, the one that ends last wins.
function M.pause(name, ends)
  local family = rates.family(name)
  if ends > math.max(family.paused_until, ctx.now) then
    if family.paused_until > 0 then timers.cancel_chore(family.paused_until, 'pause due', name) end
    family.paused_until = ends
    timers.plan_chore(ends, 'pause due', name)
    records.touch(family)
  end
  return math.max(family.paused_until, ctx.now)
end

function M.end_pause(name)
  local family = rates.family(name)
  family.paused_until = 0
  records.touch(family)
end

-- Ends a pause before its time.
function M.resume(name)
  timers.cancel_chore(rates.family(name).paused_until, 'pause due', name)
  M.end_pause(name)
  for _, each in ipairs(M.periods(name)) do
    units.reconsider(units.resource(each))
  end
end

return M
