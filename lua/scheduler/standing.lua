-- A resource for people: who has it and who waits for it, in its line or held back by the scheduler.

local ctx = require('store.context')
local describe = require('admission.describe')
local limits = require('admission.limits')
local lines = require('admission.lines')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local rates = require('admission.rates')
local units = require('admission.units')

local M = {}

-- A lock, a semaphore, or one period of a rate.
local function part(name, count)
  local res = units.resource(name)
  local held = { total = res.waiting, first = lines.front(res, count) }
  if needs.kind(name) == 'lock' then
    listing.behind_turns(held, name, count, res.used > 0)
  else
    listing.behind_gates(held, name .. names.PART, count)
  end
  for i, t in ipairs(held.first) do
    held.first[i] = describe.ticket(t, name)
  end
  return {
    per = select(2, needs.split(name)) or 0, used = res.used, stated = res.stated, override = res.override,
    reserved = res.reserved, waiting = held.total, aside = lists.aside:count(name),
    holders = describe.holders(res, count), waiters = held.first,
  }
end

-- It has one of its `parts` for each period if it is a rate, and otherwise just one. Each lists up to `count` holders
-- and as many waiters. `override` and `paused_until` are for all of a rate's periods.
function M.resource(name, count)
  local family, parts = needs.kind(name) == 'rate' and rates.family(name), {}
  for i, each in ipairs(family and limits.periods(name) or { name }) do
    parts[i] = part(each, count)
  end
  return {
    name = name, now = ctx.now, parts = parts, override = family and family.override or -1,
    paused_until = family and family.paused_until or 0,
  }
end

return M
