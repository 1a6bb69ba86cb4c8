-- Jobs for people: in listings, and in answers to why they wait.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local gates = require('scheduler.gates')
local lists = require('store.lists')
local needs = require('store.needs')
local turns = require('scheduler.turns')

local M = {}

-- As users know it. A job whose time has come is waiting, even if no call has lined it up yet.
function M.status(job)
  if job.status == 'scheduled' then return job.due <= ctx.now and 'waiting' or 'scheduled' end
  return (counts.OF[job.status] == 'waiting' or job.status == 'parent') and 'waiting' or job.status
end

-- For a ticket or a job that waits for a resource: its `name`, the `weight` that it needs, how many are `ahead` of it,
-- whether it has been set `aside`, and the job that it is `behind`, if any.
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
    name = (needs.split(need.name)), weight = need.weight, ahead = ahead, aside = t.aside or false, behind = behind or '',
  } or false
end

function M.job(job)
  local obstacle, tree = #job.needs > 0 and M.obstacle(job), job.tree
  return {
    id = job.id, status = M.status(job), queue = job.queue, task = job.task, tenant = job.tenant, rank = job.rank,
    created = job.created, due = job.due, started = job.started, ended = job.ended, deadline = job.deadline or 0,
    attempt = job.attempt, failures = job.failures, deaths = job.deaths, server = job.server, spec = job.spec,
    cancelling = job.cancelled or false, waiting_for = obstacle and obstacle.name or '', progress = job.progress or false,
    parent = job.parent and job.parent.id or '',
    tree = tree and { id = tree.id, size = tree.size, open = tree.open, failures = tree.failures, step = tree.step or '' }
      or false,
  }
end

return M
