-- Jobs for people: in listings, and in answers to why they wait.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local gates = require('scheduler.gates')
local jobs = require('store.jobs')
local lists = require('store.lists')
local turns = require('scheduler.turns')

local M = {}

-- As users know it. A job whose time has come is waiting, even if no call has lined it up yet.
function M.status(job)
  if job.status == 'scheduled' then return job.due <= ctx.now and 'waiting' or 'scheduled' end
  return (counts.OF[job.status] == 'waiting' or job.status == 'parent') and 'waiting' or job.status
end

-- For a ticket or a job that waits for a resource: its `name` and `per`, the `weight` that it needs, how many are
-- `ahead` of it, whether it has been set `aside`, and the job that it is `behind`, if any.
function M.obstacle(t)
  local need, ahead, behind = t.place > 0 and t.needs[t.at], 0, nil
  if need then
    ahead = lists.line:count(need.name, lists.line:entry(need.name, t.id, t.place))
  elseif t.status == 'behind' then
    need, behind = turns.in_the_way(t)
    local line = turns.line(t, need)
    ahead = lists.turns:count(line, lists.turns:entry(line, t.id, t.rank, t.time, t.tie)) - 1
  elseif t.status == 'ready' and t.offered == 0 then
    need, behind = gates.in_the_way(t)
    behind = behind and behind.id
  end
  return need and {
    name = need.family or need.name, per = need.per or 0, weight = need.weight, ahead = ahead, aside = t.aside or false,
    behind = behind or '',
  } or false
end

-- `open` counts only children, and `culprit` is one that ended badly.
local function tree_of(job)
  local tree = job.tree
  local step = tree.step and jobs.get(tree.step)
  return {
    id = tree.id, size = tree.size, open = tree.open - (step and not jobs.ENDED[step.status] and 1 or 0),
    failures = tree.failures, step = tree.step or '', culprit = tree.failures > 0 and tree.culprit or '',
    released = tree.released or false, active = job.status == 'parent',
  }
end

function M.job(job)
  local obstacle = #job.needs > 0 and M.obstacle(job)
  return {
    id = job.id, status = M.status(job), queue = job.queue, task = job.task, tenant = job.tenant, rank = job.rank,
    created = job.created, due = job.due, started = job.started, ended = job.ended, deadline = job.deadline or 0,
    attempt = job.attempt, failures = job.failures, deaths = job.deaths, server = job.server, spec = job.spec,
    cancelling = job.cancelled or false, progress = job.progress or false,
    waiting_for = obstacle and { name = obstacle.name, per = obstacle.per },
    parent = job.parent and job.parent.id or '', tree = job.tree and tree_of(job) or false,
    outcome = job.status ~= 'done' and bodies.get(job, bodies.OUTCOME) or '', -- its last error
  }
end

return M
