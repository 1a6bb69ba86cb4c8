-- The nodes of the tree of ready jobs; see scheduler/ready.lua. A node's id says all that it stands for.

local ctx = require('store.context')
local lists = require('store.lists')
local names = require('store.names')

local M = { ROOT = '' }

local PART = names.PART
local LETTERS = { queue = 'q', gate = 'g', route = 'r', lane = 'l' }
local KINDS = { q = 'queue', g = 'gate', r = 'route', l = 'lane' }
local LAYOUT = '<ddddHc0Hc0'

-- `needs` is a digest of what the jobs need, or for a gate the kind and digest of its resource.
function M.id(kind, rank, queue, task, needs, tenant)
  return LETTERS[kind] .. queue .. PART .. string.char(48 + math.floor(rank / 64), 48 + rank % 64) .. task .. PART
    .. needs .. PART .. tenant
end

local Node = { key = 'state' }

function Node.encode(node)
  return node.parent and struct.pack(LAYOUT, node.lead, node.time, node.tie, node.since, #node.parent, node.parent,
    #node.parked, node.parked)
end

local function named(id)
  local field = 'N' .. id
  local node = ctx.cache[field]
  if node then return node end
  local letter, queue, rank, task, needs, tenant =
    id:match('^(.)([^\253]*)\253(..)([^\253]*)\253([^\253]*)\253(.*)$')
  local high, low = rank:byte(1, 2)
  node = {
    type = Node, field = field, stored = nil, touched = false, id = id, kind = KINDS[letter],
    rank = (high - 48) * 64 + low - 48, queue = queue, task = task, needs = needs, tenant = tenant,
    parent = false, -- false if the node does not exist
    lead = 0, time = 0, tie = 0, -- its key among its parent's children
    parked = '', since = 0, -- what it waits for, if it is not among them
  }
  ctx.cache[field] = node
  return node
end

function M.task_and_tenant(id)
  local node = named(id)
  return node.task, node.tenant
end

function M.get(id)
  local node = named(id)
  if node.stored == nil then
    node.stored = redis.call('HGET', ctx.keys.state, node.field)
    if node.stored then
      node.lead, node.time, node.tie, node.since, node.parent, node.parked = struct.unpack(LAYOUT, node.stored)
    end
  end
  return node
end

-- The node of an entry of `lists.children`, which says all that its record would.
function M.listed(entry)
  local id, lead, time, tie, parent = lists.children:parse(entry)
  local node = named(id)
  if node.stored == nil then
    node.stored, node.parent, node.lead, node.time, node.tie = true, parent, lead, time, tie
  end
  return node
end

return M
