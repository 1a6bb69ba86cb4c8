-- Ready jobs wait in a tree, which a worker walks down to find its next; see search.lua.
--
--   root
--     queue      one for each rank of a queue; by rank, and then by the age of its next job
--       (gate)   over the routes that a resource has held up; see gates.lua
--       route    the jobs of one task that need the same semaphores and rates; by tag, and then by age
--         lane   those of one tenant, likewise. Jobs with no tenant have their lane in place of a route
--
-- A node's key is no later than that of anything below it. It may be earlier: the search corrects it when that matters.
-- A node that cannot be served is `parked`, with all that is below it, until what it waits for is woken.
-- A node with nothing below it is dropped.

local ctx = require('store.context')
local events = require('store.events')
local head = require('store.head')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local nodes = require('store.nodes')
local records = require('store.records')
local shares = require('scheduler.shares')
local timers = require('leases.timers')

local M = {
  ANY_QUEUE = '', -- stands for the queue of a job whose worker has yet to say where it belongs
}

local PAGE = 64

-- Something has happened that may give a worker a job to start.
function M.note_work()
  ctx.new_work = (ctx.new_work or 0) + 1
end

-- Whether a key comes before a node's.
function M.precedes(lead, time, tie, other)
  if lead ~= other.lead then return lead < other.lead end
  if time ~= other.time then return time < other.time end
  return tie < other.tie
end

-- Jobs wait apart from others if their ancestors hold something, so that each tree's reach the lines for themselves.
function M.circle(job)
  return job.kept and job.queue .. names.PART .. job.kept[#job.kept].holder or job.queue
end

function M.lane_of(job)
  if job.lane then return job.lane end
  local counted = ''
  -- In the order in which they were stated, as admission may change the other.
  for _, need in ipairs(job.lead > 1 and needs.parse(job.spec, 0, job.covered) or job.needs) do
    if need.kind ~= 'lock' and not job.reserved then counted = counted .. need.name .. names.END end
  end
  counted = counted == '' and '' or names.digest(counted .. M.circle(job))
  local queue, lane = job.unrouted and M.ANY_QUEUE or job.queue, ctx.lane
  if not (lane and lane.task == job.task and lane.queue == queue and lane.tenant == job.tenant and lane.needs == counted
      and lane.rank == job.rank) then
    ctx.lane = nodes.get(nodes.id('lane', job.rank, queue, job.task, counted, job.tenant))
  end
  return ctx.lane
end

local function first_parent(node)
  if node.kind == 'queue' then return nodes.ROOT end
  if node.tenant ~= '' then return nodes.id('route', node.rank, node.queue, node.task, node.needs, '') end
  return nodes.id('queue', node.rank, node.queue, '', '', '')
end

local function unlist(node)
  if node.parked ~= '' then
    lists.parked:remove(node.parked, node.id, node.since)
  else
    lists.children:remove(node.parent, node.id, node.lead, node.time, node.tie)
  end
  records.touch(node)
end

-- Gives a node another key, and creates it if need be.
function M.rekey(node, lead, time, tie)
  if node.parent and node.parked == '' then unlist(node) end
  node.parent, node.lead, node.time, node.tie = node.parent or first_parent(node), lead, time, tie
  if node.parked == '' then lists.children:add(node.parent, node.id, lead, time, tie) end
  records.touch(node)
end

-- Sees to it that a node exists with a key no later than this one, and so do those above it.
local function lift(node, lead, time, tie)
  if node.kind == 'queue' then
    if node.parent and ctx.head.shared > 0 then return end -- queues take turns while tenants share any
    lead = node.rank
  end
  if node.parent and not M.precedes(lead, time, tie, node) then return end
  M.rekey(node, lead, time, tie)
  if node.parent ~= nodes.ROOT and node.parked == '' then lift(nodes.get(node.parent), lead, time, tie) end
end

local function drop_if_empty(node)
  local below = node.kind == 'lane' and lists.ready or lists.children
  if node.parent and not below:first(node.id, '1')[1] then M.drop(node) end
end

local function left(parent)
  if parent ~= nodes.ROOT then drop_if_empty(nodes.get(parent)) end
end

function M.drop(node)
  local parent = node.parent
  unlist(node)
  node.parent, node.parked, node.thinned = false, '', false
  left(parent)
end

function M.add(job)
  local lane = M.lane_of(job)
  lists.ready:add(lane.id, job.id, job.time, job.tie)
  lift(lane, lane.parent and lane.lead or shares.first_tag(job), job.time, job.tie)
  M.note_work()
end

-- The lane is looked at once the operation is over, unless it is known by then to have more.
function M.remove(job)
  local lane = M.lane_of(job)
  lists.ready:remove(lane.id, job.id, job.time, job.tie)
  if not lane.thinned then events.emit('thinned', lane) end
  lane.thinned, job.lane = true, false
end

function M.tidy(lane)
  if lane.thinned then drop_if_empty(lane) end
  lane.thinned = false
end

local function list_again(node)
  lists.children:add(node.parent, node.id, node.lead, node.time, node.tie)
  if node.parent ~= nodes.ROOT then lift(nodes.get(node.parent), node.lead, node.time, node.tie) end
end

-- A node waits for a `kind` of thing with a `name`.
function M.park(node, kind, name)
  if node.parked ~= '' then return end
  unlist(node)
  node.parked, node.since, ctx.budget = kind .. names.PART .. name, head.stamp(), ctx.budget - 1
  lists.parked:add(node.parked, node.id, node.since)
  left(node.parent)
end

function M.move(node, parent)
  local old = node.parent
  unlist(node)
  node.parent = parent.id
  list_again(node)
  left(old)
end

-- `cursor` is what they wait for, and a stamp: those parked since then have been looked at again already.
function M.wake_page(cursor)
  local what, stamp = cmsgpack.unpack(cursor)
  local entries = lists.parked:before(what, PAGE, stamp)
  for _, entry in ipairs(entries) do
    local node = nodes.get((lists.parked:parse(entry)))
    unlist(node)
    node.parked, node.since, ctx.budget = '', 0, ctx.budget - 1
    list_again(node)
    M.note_work()
  end
  if entries[PAGE] then timers.later('wake', cursor) end
end

function M.wake(kind, name)
  M.wake_page(cmsgpack.pack(kind .. names.PART .. name, ctx.head.clock + 1))
end

return M
