-- Jobs for people: in listings, and in answers to why they wait.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local turns = require('scheduler.turns')
local units = require('admission.units')

local M = {}

-- As users know it. A job whose time has come is waiting, even if no call has lined it up yet.
function M.status(job)
  if job.status == 'scheduled' then return job.due <= ctx.now and 'waiting' or 'scheduled' end
  return (counts.OF[job.status] == 'waiting' or job.status == 'parent') and 'waiting' or job.status
end

-- The need that holds up a ticket or a job, if one does, and the id of the job that it is behind there. A ready job
-- asks for nothing until there is a slot, but it would have to wait for what is not free now.
function M.in_the_way(t)
  if t.place > 0 then return t.needs[t.at] end
  if t.status ~= 'behind' and (t.status ~= 'ready' or t.offered > 0) then return end
  local need, first = turns.in_the_way(t)
  if need then return need, first end
  for _, wanted in ipairs(t.needs) do
    local res = units.resource(wanted.name)
    if res.waiting > 0 or not units.fits(res, wanted) then return wanted end
  end
end

-- The same as a row: the resource's `name` and `per`, the `weight` that it needs, and how many are `ahead` of it.
function M.obstacle(t)
  local need, behind = M.in_the_way(t)
  if not need then return false end
  local ahead
  if behind then
    local line = turns.line(t, need)
    ahead = lists.turns:count(line, lists.turns:entry(line, t.id, t.rank, t.time, t.tie))
  else
    ahead = lists.line:count(need.name, t.place > 0 and lists.line:entry(need.name, t.id, t.place) or nil)
  end
  return {
    name = need.family or need.name, per = need.per or 0, weight = need.weight, ahead = ahead, behind = behind or '',
  }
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

local function last_error(job)
  return job.status ~= 'done' and bodies.get(job, bodies.OUTCOME) or ''
end

-- What it takes to select a job and to change it. `needs` is their number.
function M.brief(job, with_outcome)
  return {
    id = job.id, status = M.status(job), created = job.created, ended = job.ended, needs = #job.needs,
    parent = job.status == 'parent', outcome = with_outcome and last_error(job) or '',
  }
end

function M.job(job)
  local need = #job.needs > 0 and M.in_the_way(job)
  return {
    id = job.id, status = M.status(job), queue = job.queue, task = job.task, tenant = job.tenant, rank = job.rank,
    created = job.created, due = job.due, started = job.started, ended = job.ended,
    deadline = job.attempt == 0 and job.ended == 0 and job.deadline ~= names.NEVER and job.deadline or 0,
    attempt = job.attempt, failures = job.failures, deaths = job.deaths, server = job.server, spec = job.spec,
    cancelling = job.cancelled or false, progress = job.progress or false,
    waiting_for = need and { name = need.family or need.name, per = need.per or 0 } or false,
    parent = job.parent and job.parent.id or '', tree = job.tree and tree_of(job) or false,
    outcome = last_error(job),
  }
end

return M
