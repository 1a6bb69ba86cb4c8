-- A resource for people: who has it and who waits for it, in its line or held back by the scheduler.

local ctx = require('store.context')
local describe = require('admission.describe')
local limits = require('admission.limits')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local rates = require('admission.rates')
local tickets = require('store.tickets')
local units = require('admission.units')

local M = {}

local SLICE = 200

-- A lock, a semaphore, or one period of a rate. Returns its row, and the ids of its first holders and waiters.
local function part(name, count)
  local res = units.resource(name)
  local held = { total = res.waiting, first = res.waiting > 0 and lists.line:ids(name, count) or {} }
  if needs.kind(name) == 'lock' then
    listing.behind_turns(held, name, count, res.used > 0)
  else
    listing.behind_gates(held, name .. names.PART, count)
  end
  return {
    per = select(2, needs.split(name)) or 0, used = res.used, stated = res.stated, override = res.override,
    reserved = res.reserved, waiting = held.total, aside = lists.aside:count(name),
  }, { holders = describe.holder_ids(res, count), waiters = held.first }
end

-- It has one of its `parts` for each period if it is a rate, and otherwise just one. `override` and `paused_until` are
-- for all of a rate's periods. Of the first `count` holders, and as many waiters, it lists a slice after the first
-- `skip`. If there are more, `next` is what to skip for them.
function M.resource(name, count, skip)
  local family, stop = needs.kind(name) == 'rate' and rates.family(name), math.min(count, skip + SLICE)
  local reply = {
    name = name, now = ctx.now, parts = {}, holders = {}, waiters = {}, next = false,
    override = family and family.override or -1, paused_until = family and family.paused_until or 0,
  }
  local passed = { holders = 0, waiters = 0 }
  for i, each in ipairs(family and limits.periods(name) or { name }) do
    local row, found = part(each, stop)
    reply.parts[i] = row
    for role, ids in pairs(found) do
      for at = math.max(skip - passed[role], 0) + 1, math.min(#ids, stop - passed[role]) do
        table.insert(reply[role], describe.ticket(tickets.get(ids[at]), each))
      end
      passed[role] = passed[role] + #ids
      if stop < count and passed[role] >= stop then reply.next = stop end
    end
  end
  return reply
end

return M
