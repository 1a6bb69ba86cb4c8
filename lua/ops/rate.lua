-- What can be said about a rate after it has been granted.

local ctx = require('store.context')
local head = require('store.head')
local limits = require('admission.limits')
local needs = require('store.needs')
local units = require('admission.units')

local M = {}

-- Replaces the weights of the rates in `spec`, which were granted with `token`, by their true `cost`. What is over
-- is spent from now. Returns the token of that, or 0.
function M.settle(spec, token, cost)
  local overrun = 0
  for _, need in ipairs(needs.parse(spec)) do
    if cost > need.weight and overrun == 0 then overrun = head.stamp() end
    units.spend(need, cost > need.weight and overrun or token, cost - need.weight)
  end
  return overrun
end

-- Returns for how long the rate is now paused.
function M.pause(name, duration)
  return limits.pause(name, ctx.now + duration) - ctx.now
end

return M
