-- Finding jobs in the lists that they are in, for those who inspect.

local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local nodes = require('store.nodes')
local turns = require('scheduler.turns')

local M = {}

local FAR = 500 -- entries, or lanes, that a search reads of each list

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

local function add_lanes(found, node)
  if node.kind == 'lane' then
    found[#found + 1] = node.id
  elseif #found < FAR then
    for _, entry in ipairs(lists.children:first(node.id, FAR - #found)) do
      add_lanes(found, nodes.listed(entry))
    end
  end
end

-- The jobs that wait for a resource but do not stand in its line: how many, and the first `count`. They are behind
-- another job on a lock, or behind a gate. `start` begins the names of resources, and all that it begins are counted.
function M.held_back(start, count)
  local total, first, list, owners = 0, {}, lists.ready, {}
  if needs.kind(start) == 'lock' then
    list, owners = lists.turns, lists.turns:owners(start, 20)
  else
    for _, entry in ipairs(lists.parked:starting('gate' .. names.PART .. start, 100)) do
      add_lanes(owners, nodes.get((lists.parked:parse(entry))))
    end
  end
  for _, owner in ipairs(owners) do
    total = total + list:count(owner)
    for i, id in ipairs(list:ids(owner, math.max(count - #first, 0) + 1)) do
      local job = jobs.get(id)
      if list == lists.turns and i == 1 and job.status ~= 'behind' and job.status ~= 'ready' then
        total = total - 1 -- it runs, or stands in the line itself
      elseif #first < count then
        first[#first + 1] = job
      end
    end
  end
  return total, first
end

return M
