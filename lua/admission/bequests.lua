-- Units that were spent on a rate's name with no known period, which is how format 1 logged them. Each period that
-- comes into use starts with those that can have been its own.

local ctx = require('store.context')
local lists = require('store.lists')
local rates = require('admission.rates')
local records = require('store.records')
local timers = require('leases.timers')

local M = {}

local ENTRY = '>I7I6' -- when they return, and how many units
local ROUNDING = 1.001 -- times were rounded up by at most a thousandth of the period

-- Its `log` was `made` after the last unit was spent. The rate's own record says until when it is `bequeathed`.
local Bequest = records.define({ prefix = 'Y', fields = { 'log', '', 'made', 0 } })

-- In order of time.
function M.add(name, returns, units)
  local bequest, family = Bequest.get(name), rates.family(name)
  if family.bequeathed == 0 then timers.plan_chore(returns, 'bequest due', name) end
  bequest.log, bequest.made, family.bequeathed = bequest.log .. struct.pack(ENTRY, returns, units), ctx.now, returns
  records.touch(bequest)
  records.touch(family)
end

-- For a resource that has no record. Its copy keeps the record until all of it has returned.
function M.inherit(res, name, per)
  if lists.spent:first(res.name, '1')[1] then return end
  local bequest, at = Bequest.get(name), 1
  while at <= #bequest.log do
    local returns, units
    returns, units, at = struct.unpack(ENTRY, bequest.log, at)
    if returns > bequest.made + per * ROUNDING + 1 then break end
    if returns > ctx.now then
      lists.spent:add(res.name, '', returns, units)
      res.used, ctx.budget = res.used + units, ctx.budget - 0.2
    end
  end
end

function M.expire(name)
  local family = rates.family(name)
  if family.bequeathed > ctx.now then return timers.plan_chore(family.bequeathed, 'bequest due', name) end
  family.bequeathed = 0
  records.touch(family)
  Bequest.clear(Bequest.get(name))
end

return M
