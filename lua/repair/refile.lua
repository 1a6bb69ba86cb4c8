-- The second half of a rebuild: each record that is left gets its entries and counts again, as if it were new.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local head = require('store.head')
local jobs = require('store.jobs')
local leases = require('leases.leases')
local lists = require('store.lists')
local losses = require('repair.losses')
local needs = require('store.needs')
local places = require('scheduler.places')
local records = require('store.records')
local recovery = require('leases.recovery')
local resources = require('store.resources')
local subjects = require('repair.subjects')
local timers = require('leases.timers')
local trees = require('scheduler.trees')
local turns = require('scheduler.turns')
local units = require('admission.units')

local M = {}

local S = subjects.OF
local USUAL_TERM = 15e6

-- An entry of the rates' log.
function M.spent(entry)
  local _, returns, count, _, name = lists.spent:parse(entry)
  local res = resources.get(name)
  res.used = res.used + count
  units.visit(res, returns)
  records.touch(res)
  ctx.budget = ctx.budget - 0.5
end

-- Has what hangs on a lease swept, unless its client checks in first.
local function sweep_later(lease)
  local term = recovery.state().longest
  lists.expiries:set(true, nil, timers.name('closed', lease),
    losses.Rebuild.get('').started + (term > 0 and term or USUAL_TERM))
end

local function check_lease(lease)
  if lease == '' or leases.get(lease) then return end
  losses.Rebuild.get('').blind = true
  sweep_later(lease)
end

-- HSCAN may return a field twice.
local function is_filed(subject, record)
  local key, entry
  subject.entries(record, function(list, ...)
    if not entry then key, entry = list.key, list:entry(...) end
  end)
  return record.filed or entry and redis.call('ZSCORE', ctx.keys[key], entry)
end

local function impose(t)
  t.at = 1
  units.impose(t, t.token)
end

local function file_ticket(t)
  impose(t)
  S.ticket.entries(t, function(list, ...) list:set(true, ...) end)
  if t.slot then counts.occupy(1, t.slot.queue, t.slot.server) end
  check_lease(t.lease)
end

local function file_ended(job, status)
  if job.parent then losses.read('jobs', job.parent.id) end
  endings.enter(job, status)
  if job.parent and not trees.parent_of(job) then endings.orphan(job) end
end

local function file_waiting(job, status)
  job.at, job.asked, job.place, job.offered = 1, 0, 0, 0
  job.aside, job.senior, job.gate = nil, nil, nil
  if status ~= 'scheduled' then return places.line_up(job) end
  if job.ordered then turns.join(job, turns.ALL) end
  places.put(job, status)
end

local function file_started(job, status)
  job.charge = 0
  if job.at > 1 then impose(job) end
  places.put(job, status)
  if status == 'running' then turns.join(job, turns.EXCLUSIVE) end
  check_lease(job.lease)
end

local function file_job(job)
  local status, rebuild = job.status, losses.Rebuild.get('')
  for noun, part in pairs({ arguments = bodies.BODY, outcome = bodies.OUTCOME }) do
    if subjects.has_lost(job, part) then
      losses.note(('the %s of %s'):format(noun, subjects.describe(S.job, job.id)))
      bodies.set(job, part, '')
    end
  end
  job.status, ctx.head.clock = 'gone', math.max(ctx.head.clock, job.started)
  if jobs.ENDED[status] then return file_ended(job, status) end
  if status == 'running' or status == 'parent' then file_started(job, status) else file_waiting(job, status) end
  S.job.entries(job, function(list, ...)
    if list == lists.chores then list:add(...) end
  end)
  if status ~= 'running' then rebuild.jobs = rebuild.jobs - 1 end
end

local FILE = {
  ticket = file_ticket,
  job = file_job,
  schedule = function(schedule) lists.schedules:add(nil, schedule.name) end,
  call = function(last)
    check_lease(last.lease)
    if not leases.get(last.lease) then head.set_epoch(last.lease, false) end
  end,
}

function M.field(key, field)
  local subject = subjects.of_field(key, field)
  local record = losses.read(key, field)
  if not record then return end
  if subject == S.stage then return record.client ~= '' and sweep_later(record.client .. '0') end
  if is_filed(subject, record) then return end
  record.filed, ctx.budget = true, ctx.budget - #(record.needs or needs.NONE)
  FILE[subject.noun](record)
end

M.PATTERNS = { state = '[tLZ]*', jobs = subjects.PATTERNS.jobs }

-- A parent that has lost a child, a step or the rows of either fails once the rest has ended.
local function break_tree(parent, culprit)
  local tree = parent.tree
  if tree.failures == 0 then tree.failures, tree.culprit = 1, culprit end
  losses.note('part of the tree of ' .. subjects.describe(S.job, parent.id))
end

-- Counts again what a parent waits for. `count` has how far that has come. True when it is done.
function M.tree(parent, count)
  local tree = parent.tree
  records.touch(parent)
  while count.at < tree.made do
    if ctx.budget <= 0 then return false end
    local id = trees.child_id(tree.id, count.at)
    local child = jobs.get(id)
    if not (child or tree.step) then break_tree(parent, id) end
    if child and not jobs.ENDED[child.status] then count.open = count.open + 1 end
    count.at, ctx.budget = count.at + 1, ctx.budget - 0.5
  end
  local step = tree.step and jobs.get(tree.step)
  if subjects.has_lost_rows(tree) or tree.step and not step then
    break_tree(parent, tree.step or trees.child_id(tree.id, tree.made))
    tree.size, tree.pages, tree.joins, tree.step = tree.made, tree.page, false, step and step.id
  end
  tree.open = tree.size - tree.made + count.open + (step and not jobs.ENDED[step.status] and 1 or 0)
  timers.plan_chore(ctx.now, 'grow', parent.id)
  return true
end

return M
