-- The order of a queue's jobs on a lock. Only the first is ready, so a backlog on one key costs the others nothing.
-- A turn keeps nothing from clients or other queues: the lock itself is taken when the job starts.
-- A job has its turn until it ends. On a lock that it shares, it passes it on when it starts.

local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local ready = require('scheduler.ready')

local M = {
  -- Which of a job's locks, by the weight with which it needs them.
  ALL = { [1] = true, [needs.EXCLUSIVE] = true },
  SHARED = { [1] = true },
  EXCLUSIVE = { [needs.EXCLUSIVE] = true },
}

function M.line(job, need)
  return need.name .. names.PART .. ready.circle(job)
end

function M.first(line)
  local id = lists.turns:ids(line, '1')[1]
  return id and jobs.get(id)
end

function M.has_any(job)
  for _, need in ipairs(job.needs) do
    if need.kind == 'lock' then return true end
  end
  return false
end

-- The lock on which another job comes first, and that job. Nothing if it is the job's turn on all.
function M.in_the_way(job)
  for _, need in ipairs(job.needs) do
    local first = need.kind == 'lock' and lists.turns:ids(M.line(job, need), '1')[1]
    if first and first ~= job.id then return need, first end
  end
end

function M.join(job, which)
  for _, need in ipairs(job.needs) do
    if need.kind == 'lock' and which[need.weight] then
      lists.turns:add(M.line(job, need), job.id, job.rank, job.time, job.tie)
    end
  end
end

-- Calls `come` with each job whose turn has now come on all its locks.
function M.leave(job, which, come)
  for _, need in ipairs(job.needs) do
    if need.kind == 'lock' and which[need.weight] then
      local line = M.line(job, need)
      lists.turns:remove(line, job.id, job.rank, job.time, job.tie)
      local first = M.first(line)
      if first and first.status == 'behind' and (#first.needs == 1 or not M.in_the_way(first)) then come(first) end
    end
  end
end

return M
