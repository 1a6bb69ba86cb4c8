-- Sending a large body or a large group in steps; see store/bodies.lua.

local bodies = require('store.bodies')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local leases = require('leases.leases')
local sweep = require('scheduler.sweep')
local writes = require('store.writes')

local M = {}

function M.open(name)
  bodies.open_stage(name, leases.client(ctx.me))
end

-- Stores a group's page of rows. Pages are numbered from 1. False if earlier ones have been swept.
function M.add(name, number, page)
  local stage = bodies.open_stage(name, leases.client(ctx.me))
  if ctx.full then return endings.make_room() end
  if number > stage.pages + 1 then return false end
  stage.pages = math.max(stage.pages, number)
  writes.set_field(bodies.page_field(name, number), page)
  return true
end

-- The same for a large argument in a tree, which the client writes beside this call whatever it returns.
function M.add_body(name, number)
  local stage = bodies.open_stage(name, leases.client(ctx.me))
  local in_order = bodies.has_lent(stage, number - 1)
  stage.bodies = math.max(stage.bodies, number)
  return ctx.full and endings.make_room() or in_order
end

-- A client reads a large body beside this call, which shows that its lease and the server's history still hold.
function M.read()
end

function M.close(name)
  sweep.stage(name)
end

return M
