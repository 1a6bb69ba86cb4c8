-- Checking and mending what is stored; see repair/.

local ctx = require('store.context')

local M = {}

-- A step of the check; see `check.step`. The first `cursor` is empty. With a `budget` that is enough for the whole
-- namespace, it adds up every count. After a change in the same call, such as a timer's, it stays where it is.
function M.check(cursor, budget)
  if ctx.changed[1] or ctx.undo[1] or ctx.fields or next(ctx.changes) then
    return { problems = {}, cursor = cursor, partial = false }
  end
  ctx.budget = budget or ctx.budget
  return require('repair.check').step(cursor ~= '' and cursor)
end

return M
