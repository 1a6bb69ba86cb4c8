-- The last hour, for charts: the namespace's totals at the first renewal of each minute.

local ctx = require('store.context')
local records = require('store.records')
local schema = require('store.schema')

local M = {}

local MINUTE, KEPT = 60e6, 61

local function totals(minute)
  return { minute = minute, done = ctx.head.done, failed = ctx.head.failed, waiting = ctx.head.waiting }
end

function M.sample()
  local history, minute = schema.History.get(''), math.floor(ctx.now / MINUTE)
  if minute == history.sampled then return end
  history.sampled, history.minutes = minute, history.minutes or {}
  table.insert(history.minutes, totals(minute))
  if #history.minutes > KEPT then table.remove(history.minutes, 1) end
  records.touch(history)
end

-- The samples, and last the totals as they are now.
function M.read()
  local rows = { unpack(schema.History.get('').minutes or {}) }
  rows[#rows + 1] = totals(math.floor(ctx.now / MINUTE) + 1)
  return rows
end

return M
