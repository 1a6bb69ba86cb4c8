-- Finds the next job that a crew could start, by walking down the tree of ready jobs.
--
-- A `look` is the state of one worker's searches in a call. It has a `crew`, a function that says which queues it
-- `may_use`, and how many jobs it would `want`. It remembers what it has passed over, so no search repeats that.
-- A `pick` has a `lane`, its first `entries`, the key of the first as `lead`, `time` and `tie`, and the `path` of nodes
-- from the lane up to the queue. Its `rival` is the next node in its queue, and `next_queue` the next queue's. It has
-- `passed` something if its queue has an earlier job that this crew cannot run. shares.lua says what its `run` is.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local lists = require('store.lists')
local names = require('store.names')
local nodes = require('store.nodes')
local ready = require('scheduler.ready')
local records = require('store.records')
local schema = require('store.schema')
local shares = require('scheduler.shares')

local M = {
  OVERTAKEN = 8, -- after so many starts that passed over a job, a worker that can run it keeps a slot free for it
}

local STEP = 0.15 -- the cost of passing over a node
local SHORT_WALK = 4 -- a full queue has room again soon, so it is parked only if there are many

-- `cursor` is where an earlier call's search was cut short.
function M.look(crew_name, may_use, cursor)
  local look = { crew = schema.Crew.get(crew_name), may_use = may_use, want = 1, after = {}, closed = {}, full = 0 }
  if cursor then look.after = cmsgpack.unpack(cursor) end
  return look
end

function M.cursor(look)
  return cmsgpack.pack(look.after)
end

local function serves(crew, node)
  return (crew.queues == '' or node.queue == ready.ANY_QUEUE or names.has(crew.queues, node.queue))
    and (node.kind == 'queue' or names.has(crew.tasks, node.task))
end

-- Parks a node that no crew at all serves, so that it costs nothing until a new one comes.
local function park_if_unknown(node, look)
  -- The caller's crew may be new, and a record is listed only at the end of the call.
  look.crews = look.crews or { schema.Worker.get(ctx.me).crew, unpack(lists.crews:ids(nil, '1000')) }
  for _, name in ipairs(look.crews) do
    if name ~= '' and serves(schema.Crew.get(name), node) then return false end
  end
  ready.park(node, 'crew', '')
  return true
end

local function park_until_room(node, kind, record)
  record.parked = true
  records.touch(record)
  ready.park(node, kind, record.name)
end

-- Iterates over a node's children, each with the one after it, and its entry.
local function children(parent, after)
  local entries, at, count = {}, 1, 1
  return function()
    if at > #entries or at == #entries and #entries == count then
      if count > 1 and #entries < count then return end
      count = count == 1 and 2 or 32
      entries, at = lists.children:first(parent, count, after), 1
    end
    local entry, following = entries[at], entries[at + 1]
    if not entry then return end
    after, at = entry, at + 1
    return nodes.listed(entry), following and nodes.listed(following), entry
  end
end

local function earlier(one, other)
  if one and other then return ready.precedes(one.lead, one.time, one.tie, other) and one or other end
  return one or other
end

-- Gives the nodes of a path the key that the pick has turned out to have.
local function correct(pick)
  for _, node in ipairs(pick.path) do
    ready.rekey(node, node.kind == 'queue' and node.rank or pick.lead, pick.time, pick.tie)
  end
  ctx.budget = ctx.budget - 0.5
end

local function pick_lane(lane, look)
  local tenant = lane.tenant ~= '' and schema.Tenant.get(lane.tenant)
  if tenant and counts.room(tenant) <= 0 then return park_until_room(lane, 'tenant', tenant) end
  local lead, run, level, new = shares.tag(lane)
  local entries = lists.ready:first(lane.id, (tenant and math.min(look.want, math.max(run, 8)) or look.want) + 1)
  if not entries[1] then return ready.drop(lane) end
  local _, time, tie = lists.ready:parse(entries[1])
  return {
    lane = lane, entries = entries, lead = lead, time = time, tie = tie, path = { lane },
    run = run, level = level, new = new,
  }
end

local pick_below

-- Returns the pick, or nothing and whether the tree has changed so that it is worth looking again.
local function try_children(parent, look)
  local in_queue = parent.kind == 'queue'
  for child, rival, entry in children(parent.id, in_queue and look.after[parent.id]) do
    if ctx.budget <= 0 then return end
    if in_queue and not serves(look.crew, child) then
      ctx.budget = ctx.budget - STEP
      if not park_if_unknown(child, look) then look.after[parent.id] = entry end
    else
      local pick = pick_below(child, look)
      if not pick then return nil, true end
      if rival and not ready.precedes(pick.lead, pick.time, pick.tie, rival) then
        if ready.precedes(rival.lead, rival.time, rival.tie, pick) then return correct(pick), true end
      end
      -- Newcomers need not make way for each other, and a route's other lanes are other tenants'.
      if rival and rival.lead <= pick.level and not (pick.new and parent.kind == 'route') then pick.run = 1 end
      pick.rival, pick.path[#pick.path + 1] = earlier(rival, pick.rival), parent
      return pick
    end
  end
end

function pick_below(node, look)
  if node.kind == 'lane' then return pick_lane(node, look) end
  local pick, again
  repeat
    pick, again = try_children(node, look)
  until not (again and node.parent)
  return pick
end

local function is_open(node, look)
  if not serves(look.crew, node) then return false, park_if_unknown(node, look) end
  if node.queue == ready.ANY_QUEUE then return true end
  local queue = schema.Queue.get(node.queue)
  if look.closed[node.queue] or not look.may_use(queue) then return false end
  if counts.room(queue) > 0 then return true end
  if queue.overtaken >= M.OVERTAKEN and not queue.paused then
    local first = children(node.id)()
    look.owed = look.owed or serves(look.crew, first)
    return false
  end
  look.full = look.full + 1
  if queue.paused or look.full > SHORT_WALK then return false, park_until_room(node, 'queue', queue) or true end
  return false
end

-- Where a pick stands among the queues. While tenants share any, queues take turns, and its node says whose it is.
local function position(node, pick)
  local passed_at = ctx.head.shared > 0 and pick.passed and schema.Queue.get(node.queue).passed_at or 0
  if passed_at > node.time then return { lead = node.lead, time = passed_at, tie = passed_at } end
  if ctx.head.shared > 0 or ready.precedes(node.lead, pick.time, pick.tie, node) then return node end
  return { lead = node.lead, time = pick.time, tie = pick.tie }
end

-- Returns the best pick, and whether the tree has changed so that the search must begin again.
local function try_queues(look)
  local best
  for node, following, entry in children(nodes.ROOT, look.after[nodes.ROOT]) do
    if best and earlier(best.position, node) ~= node then
      best.next_queue = earlier(best.next_queue, node)
      return best
    end
    local open, parked = is_open(node, look)
    local pick = open and pick_below(node, look)
    if ctx.budget <= 0 and not pick then return best end
    if pick then
      pick.passed = look.after[node.id] ~= nil
      pick.position = position(node, pick)
      if following and not pick.passed and earlier(pick.position, following) == following
        and ready.precedes(node.lead, node.time, node.tie, pick.position) then
        return correct(pick), true
      end
      local other = best
      if not best or earlier(best.position, pick.position) == pick.position then best = pick else other = pick end
      best.next_queue = earlier(best.next_queue, other and other.position)
    elseif not (best or parked) then
      look.after[nodes.ROOT], look.after[node.id], ctx.budget = entry, nil, ctx.budget - STEP
    end
  end
  return best
end

-- The next pick. If there is none and the budget is spent, the search has been cut short.
function M.next(look)
  local pick, again
  repeat
    pick, again = try_queues(look)
  until not again or ctx.budget <= 0
  return pick
end

-- Jobs have become ready since the last search, perhaps among what it passed over.
function M.begin_again(look)
  look.after = {}
end

return M
