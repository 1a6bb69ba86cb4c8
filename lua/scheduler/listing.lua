-- Finding jobs in the lists that they are in, for those who inspect.

local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local nodes = require('store.nodes')
local turns = require('scheduler.turns')

local M = {}

local FAR = 500 -- entries, or lanes, that a search reads of each list
local FEW = 50 -- queues, or routes, that wait for one resource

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

-- Each adds the jobs that wait for a resource outside its line to `held.total`, and up to `count` to `held.first`.

function M.behind_gates(held, start, count)
  for _, parked in ipairs(lists.parked:starting('gate' .. names.PART .. start, FEW)) do
    for _, entry in ipairs(lists.children:first((lists.parked:parse(parked)), FEW)) do
      local total, lanes = count_below(nodes.listed(entry))
      held.total = held.total + total
      for _, ready in ipairs(total > 0 and lists.ready:starting(lanes, math.min(count - #held.first, total)) or {}) do
        held.first[#held.first + 1] = jobs.get((lists.ready:parse(ready)))
      end
    end
  end
end

-- The job whose turn it is waits for the lock only if that is `taken`.
function M.behind_turns(held, lock, count, taken)
  for _, line in ipairs(lists.turns:owners(lock .. names.PART, FEW)) do
    held.total = held.total + lists.turns:count(line)
    for i, id in ipairs(lists.turns:ids(line, count - #held.first + 2)) do
      local job = jobs.get(id)
      if not ((job.status == 'behind' or job.status == 'ready' and job.offered == 0) and (taken or i > 1)) then
        held.total = held.total - 1
      elseif #held.first < count then
        held.first[#held.first + 1] = job
      end
    end
  end
end

return M
