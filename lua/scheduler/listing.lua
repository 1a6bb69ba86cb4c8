-- Finding jobs in the lists that they are in, for those who inspect.

local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local nodes = require('store.nodes')
local turns = require('scheduler.turns')

local M = {}

local FAR = 500 -- entries, or lanes, that a search reads of each list
local LINES, ROUTES = 50, 200 -- the most that are read: of turns on one lock, and of routes

-- How the ids of a queue's lanes begin.
function M.lanes_of(queue)
  return 'l' .. queue .. names.PART
end

-- A job on several locks is in the line of each, and counts in the first.
function M.is_listed_once(job, list, entry)
  if list ~= lists.turns then return true end
  return job.status == 'behind' and list:owner(entry) == turns.line(job, job.needs[1])
end

-- A due job that is `wanted`: the first of some lane, one that stands in a line, or one that is behind another.
function M.find_waiting(wanted)
  for _, lane in ipairs(lists.ready:owners('', FAR)) do
    local job = jobs.get(lists.ready:ids(lane, '1')[1])
    if wanted(job) then return job end
  end
  for _, list in ipairs({ lists.blocked, lists.turns }) do
    for _, id in ipairs(list:ids(nil, FAR)) do
      local job = jobs.get(id)
      if job.status ~= 'running' and job.status ~= 'scheduled' and wanted(job) then return job end
    end
  end
end

-- How many jobs a lane or a route has, and how their entries begin.
local function count_below(node)
  local own = nodes.id('lane', node.rank, node.queue, node.task, node.needs, node.tenant)
  if node.kind == 'lane' then return lists.ready:count(own), own .. names.END end
  return lists.ready:count_starting(own) - lists.ready:count(own), own
end

local function add_first(held, list, entries)
  for _, entry in ipairs(entries) do
    held.first[#held.first + 1] = list:parse(entry)
  end
end

-- Each adds the jobs that wait for a resource outside its line to `held.total`, and ids to `held.first` until it has
-- `count`.

function M.behind_gates(held, start, count)
  local routes = ROUTES
  for _, parked in ipairs(lists.parked:starting('gate' .. names.PART .. start, routes)) do
    for _, entry in ipairs(routes > 0 and lists.children:first((lists.parked:parse(parked)), routes) or {}) do
      local total, lanes = count_below(nodes.listed(entry))
      local wanted = math.min(count - #held.first, total)
      held.total, routes = held.total + total, routes - 1
      if wanted > 0 then add_first(held, lists.ready, lists.ready:starting(lanes, wanted)) end
    end
  end
end

-- It looks among the first two of a line for those that run, or stand in the lock's own. The job whose turn it is
-- waits for the lock only if that is `taken`.
function M.behind_turns(held, lock, count, taken)
  for _, line in ipairs(lists.turns:owners(lock .. names.PART, LINES)) do
    local entries = lists.turns:first(line, math.max(count - #held.first, 0) + 2)
    held.total = held.total + lists.turns:count(line)
    for i = math.min(#entries, 2), 1, -1 do
      local job = jobs.get((lists.turns:parse(entries[i])))
      if not ((job.status == 'behind' or job.status == 'ready' and job.offered == 0) and (taken or i > 1)) then
        held.total = held.total - 1
        table.remove(entries, i)
      end
    end
    add_first(held, lists.turns, entries)
  end
end

-- What to pass as `after` to skip the lanes of all tenants that share this one's route, and how their ids begin.
function M.past_route(lane)
  local start = lane:match('^.*\253')
  return lists.ready.prefix .. start .. '\255', start
end

-- The id of one of a tenant's ready jobs, if its lane is on one of the first routes of its queues.
function M.of_tenant(tenant)
  local routes = ROUTES
  for queue in pairs(tenant.queues or {}) do
    local after, start
    while routes > 0 do
      local entry = lists.ready:starting(M.lanes_of(queue), '1', after)[1]
      routes = routes - 1
      if not entry then break end
      after, start = M.past_route(lists.ready:owner(entry))
      local id = lists.ready:ids(start .. tenant.name, '1')[1]
      if id then return id end
    end
  end
end

return M
