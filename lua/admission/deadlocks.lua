-- Cycles of edges. One can only close when a ticket joins a line, or says what it keeps.

local edges = require('admission.edges')
local lines = require('admission.lines')
local needs = require('store.needs')
local tickets = require('store.tickets')
local units = require('admission.units')

local M = {}

local MAX_EDGES, MAX_ROUNDS, MAX_AHEAD = 2000, 32, 100

-- Whether edges lead from a resource back to it. It skips most of those that join the same two.
local function on_cycle(start)
  local seen, queue, count = {}, { start }, 0
  for _, name in ipairs(queue) do
    local after
    repeat
      local page = edges.from(name, '8', after)
      for _, edge in ipairs(page) do
        if edge.to == start then return true end
        if not seen[edge.to] then seen[edge.to], queue[#queue + 1] = true, edge.to end
        after = edge.to
      end
      count = count + #page
      if count >= MAX_EDGES then return false end
    until #page < 8
  end
  return false
end

-- The edges that can be reached from a resource, listed by where they start and by where they end.
local function explore(start)
  local out, into, queue, count = { [start] = {} }, {}, { start }, 0
  for _, name in ipairs(queue) do
    if count >= MAX_EDGES then break end
    out[name] = edges.from(name, MAX_EDGES - count)
    count = count + #out[name]
    for _, edge in ipairs(out[name]) do
      into[edge.to] = into[edge.to] or {}
      table.insert(into[edge.to], edge)
      if not out[edge.to] then out[edge.to], queue[#queue + 1] = {}, edge.to end
    end
  end
  return out, into
end

-- The weight with which the edge's holder really holds its resource.
local function held(edge)
  local holder = edge.holder and tickets.get(edge.holder)
  for _, need in ipairs(holder and holder.token > 0 and holder.needs or needs.NONE) do
    if need.name == edge.from then return need.weight end
  end
  return 0
end

-- How much of a waiter's resource may stay taken if it is to pass, and so those before it in line. `fronts` is a cache.
local function room_for(waiter, fronts)
  local need = waiter.needs[waiter.at]
  if need.kind == 'lock' then return 0 end
  local res = units.resource(need.name)
  local room = math.max(units.limit(res, need) - need.weight, 0)
  fronts[res] = fronts[res] or lines.front(res, MAX_AHEAD)
  for _, t in ipairs(fronts[res]) do
    if t.place > waiter.place then break end
    local its = units.limit(res, t.needs[t.at]) - t.needs[t.at].weight
    if its >= 0 and its < room then room = its end -- one that is too heavy will be set aside
  end
  return room
end

-- The waiters that can never pass, each with its room: the others of them keep more than that.
local function stuck_waiters(out)
  local stuck, fronts = {}, {}
  for _, from in pairs(out) do
    for _, edge in ipairs(from) do
      if held(edge) > 0 then stuck[edge.waiter] = stuck[edge.waiter] or room_for(tickets.get(edge.waiter), fronts) end
    end
  end
  for _ = 1, MAX_ROUNDS do
    local pinned, freed = {}, false
    for name, from in pairs(out) do
      local counted = {}
      for _, edge in ipairs(from) do
        if stuck[edge.waiter] and edge.holder and not counted[edge.holder] then
          counted[edge.holder], pinned[name] = true, (pinned[name] or 0) + held(edge)
        end
      end
    end
    for id, room in pairs(stuck) do
      local waiter = tickets.get(id)
      if (pinned[waiter.needs[waiter.at].name] or 0) <= room then stuck[id], freed = nil, true end
    end
    if not freed then return stuck end
  end
  return {}
end

-- A path of held resources from t's line back to t, over the edges that `counts` accepts.
local function path_back(t, start, out, counts)
  local came_by, queue = { [start] = false }, { start }
  for _, name in ipairs(queue) do
    for _, edge in ipairs(out[name]) do
      if (edge.waiter == t.id or came_by[edge.to] == nil) and counts(edge) and held(edge) > 0 then
        if edge.waiter == t.id then
          local path, step = {}, edge
          while step do
            table.insert(path, 1, step)
            step = came_by[step.from]
          end
          return path
        end
        came_by[edge.to], queue[#queue + 1] = edge, edge.to
      end
    end
  end
end

local function find_deadlock(t, start, out)
  local path = path_back(t, start, out, function(edge) return needs.kind(edge.from) == 'lock' end)
  if path then return path end
  local stuck = stuck_waiters(out)
  return stuck[t.id] and path_back(t, start, out, function(edge) return stuck[edge.waiter] end)
end

-- Nobody has been told of a reservation, so one that lies on a cycle is simply given up. The oldest
-- waiter keeps its own if that ends the cycle: were all to give way, they could trade places for ever.
local function break_reservations(start, into)
  local seen, queue, waiters, oldest = { [start] = true }, { start }, {}, nil
  for _, name in ipairs(queue) do
    for _, edge in ipairs(into[name] or {}) do
      if not edge.holder then
        local waiter = tickets.get(edge.waiter)
        waiters[#waiters + 1] = waiter
        if not oldest or waiter.asked < oldest.asked then oldest = waiter end
      end
      if not seen[edge.from] then seen[edge.from], queue[#queue + 1] = true, edge.from end
    end
  end
  for _, waiter in ipairs(waiters) do
    if waiter ~= oldest then lines.give_way(waiter) end
  end
  if oldest and on_cycle(start) then lines.give_way(oldest) end
end

-- Resolves the cycles through a ticket that stands in a line. If it is in a deadlock, returns the edges of that.
function M.check(t)
  local start = t.needs[t.at].name
  if not on_cycle(start) then return end
  local out, into = explore(start)
  local path = t.kept and find_deadlock(t, start, out)
  if not path then break_reservations(start, into) end
  return path
end

return M
