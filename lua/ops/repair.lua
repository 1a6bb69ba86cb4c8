-- Checking and mending what is stored; see repair/.

local care = require('repair.care')
local check = require('repair.check')
local ctx = require('store.context')
local keys = require('repair.keys')
local schema = require('store.schema')

local M = {}

-- A step of the check; see `check.step`. The first `cursor` is empty. With a `budget` that is enough for the whole
-- namespace, it adds up every count. After a change in the same call, such as a timer's, it stays where it is.
function M.check(cursor, budget)
  if ctx.changed[1] or ctx.undo[1] or ctx.fields or next(ctx.changes) then
    return { problems = {}, cursor = cursor, partial = false }
  end
  ctx.budget = budget or ctx.budget
  return check.step(cursor ~= '' and cursor)
end

-- Begins a rebuild, which the calls that follow carry out. Returns why it cannot, if so.
function M.rebuild()
  if not keys.may_scan() then return keys.NEEDS_HSCAN end
  local faults, words = keys.faults()
  if faults then keys.make_way(faults) end
  care.begin(words or 'an operator asked for it', faults)
end

-- How many repairs there have been, and of the last its `age`, its `cause` and what was `lost`.
function M.last()
  local state = schema.Repair.get('')
  return { count = state.count, age = ctx.now - state.at, cause = state.cause, lost = state.lost or {} }
end

return M
