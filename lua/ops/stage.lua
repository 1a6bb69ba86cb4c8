-- Sending a large body or a large group in steps; see store/bodies.lua.

local bodies = require('store.bodies')
local ctx = require('store.context')
local leases = require('leases.leases')
local writes = require('store.writes')

local M = {}

function M.open(name)
  bodies.open_stage(name, leases.client(ctx.me))
end

-- Stores a group's page of rows. Pages are numbered from 1. False if Redis is full, or earlier ones have been swept.
function M.add(name, number, page)
  local stage = bodies.open_stage(name, leases.client(ctx.me))
  if ctx.full or number > stage.pages + 1 then return false end
  stage.pages = math.max(stage.pages, number)
  writes.set_field(bodies.page_field(name, number), page)
  return true
end

-- A client reads a large body beside this call, which shows that its lease and the server's history still hold.
function M.read()
end

-- False while there is more to remove.
function M.close(name)
  return bodies.close_stage(name)
end

return M
