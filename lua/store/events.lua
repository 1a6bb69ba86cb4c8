-- How a layer tells those above it what has happened. main drains the list, and handlers.lua says who acts.

local ctx = require('store.context')

local M = {}

function M.emit(kind, subject)
  local events = ctx.events or {}
  events[#events + 1], ctx.events = { kind = kind, subject = subject }, events
end

-- The events so far, or nothing.
function M.take()
  local events = ctx.events
  ctx.events = nil
  return events
end

return M
