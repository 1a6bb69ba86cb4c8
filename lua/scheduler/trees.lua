-- Trees of jobs. A job that returns a call or a group becomes a parent: its slot is free, and it keeps what it holds
-- until all below it has ended. First its children run, and then one step: the call, the join, or `otherwise`.
--
-- A parent's `tree` has
--   id, size, made        its children are named by the id and a number; the first `made` of them exist
--   stage, page, pages    the rest are in these pages of rows
--   bodies                how many large arguments it has there
--   open, failures        the children and the step that have not ended; the children that ended badly
--   culprit, step         the id of one of those, and of the step
--   joins                 whether the join's and `otherwise`'s rows are stored
--   walk, at              'cancel' or 'retry' if it is going through its children, and how far it has come
--   released, keep, keep_failed
-- A descendant's `parent` has that job's `id`, the id of its `tree`, whether this is its `step`, and its `depth`.
-- A step that follows children has their `group`: the id of the `tree`, and its `size`.
-- A whole tree is kept for as long as its root is, and a parent's result is found by following its steps.

local bodies = require('store.bodies')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local head = require('store.head')
local jobs = require('store.jobs')
local lifecycle = require('scheduler.lifecycle')
local places = require('scheduler.places')
local records = require('store.records')
local schema = require('store.schema')
local timers = require('leases.timers')
local writes = require('store.writes')

local M = {}

local MAX_DEPTH, MAX_KEPT = 200, 1000
local COST = 2 -- of making, visiting or removing a descendant, in the budget's steps

function M.child_id(tree_id, number)
  return ('j%s.%d'):format(tree_id, number)
end

function M.joins_field(tree)
  return 'n' .. tree.id
end

function M.parent_of(job)
  local parent = job.parent and jobs.get(job.parent.id)
  return parent and parent.tree and parent.tree.id == job.parent.tree and parent
end

-- The job whose outcome is the result of one that is done.
function M.last_step(job)
  while job.tree and job.tree.step do
    job, ctx.budget = jobs.get(job.tree.step), ctx.budget - 1
  end
  return job
end

-- What stays held while a descendant waits. A step may enter it again, unless there is a group in between.
local function kept_for(parent, is_step)
  local kept = {}
  for i, held in ipairs(parent.kept or {}) do
    local entered = is_step and held.entered or nil
    kept[i] = { name = held.name, holder = held.holder, weight = held.weight, entered = entered }
  end
  for i = 1, parent.at - 1 do
    local need = parent.needs[i]
    if need.kind ~= 'rate' then
      kept[#kept + 1] = { name = need.name, holder = parent.id, weight = need.weight, entered = is_step or nil }
    end
  end
  return kept[1] and kept
end

local function needs_what_was_released(job, parent)
  for _, need in ipairs(parent.tree.released and job.needs or {}) do
    for _, released in ipairs(parent.needs) do
      if need.name == released.name and need.kind ~= 'rate' then return true end
    end
  end
  return false
end

local function link_to(parent, is_step)
  local depth = parent.parent and parent.parent.depth or 0
  return { id = parent.id, tree = parent.tree.id, step = is_step or nil, depth = depth + 1 }
end

-- A step has its parent's place in line, and children come just before it, so that started work finishes first.
local function beget(parent, row, id, is_step, kept)
  local order = lifecycle.order(row)
  order.id, order.rank, order.tenant = id, order.rank or parent.rank, order.tenant or parent.tenant
  local job = lifecycle.new(order, kept)
  job.parent = link_to(parent, is_step)
  if is_step and parent.tree.size > 0 then job.group = { tree = parent.tree.id, size = parent.tree.size } end
  if job.due <= ctx.now and not needs_what_was_released(job, parent) then
    if is_step then job.time, job.tie = parent.time, parent.tie else job.time = parent.time - 1 end
  end
  ctx.budget = ctx.budget - COST - #job.needs - #(kept or '') / 4
  if parent.cancelled then lifecycle.finish_cancelled(job) else places.submit(job, job.due) end
end

local function begin_step(parent, row)
  local tree = parent.tree
  tree.step, tree.open = ('j%x'):format(head.stamp()), tree.open + 1
  beget(parent, row, tree.step, true, kept_for(parent, true))
end

-- An error names each job on the way down to the one that failed. In a deep tree, the last few will do.
local function shorten(error)
  local starts = {}
  for at in error:gmatch("()its %a+ '%x+%.?%d*' %(") do
    starts[#starts + 1] = at
  end
  return #starts > 3 and '... ' .. error:sub(starts[#starts - 2]) or error
end

local function fail(parent, role, id)
  local job = jobs.get(id)
  local summary, traceback = ('%d of its children failed'):format(parent.tree.failures), ''
  if job and (job.status == 'failed' or job.status == 'cancelled') then
    local outcome = bodies.get(job, bodies.OUTCOME)
    local cause = type(outcome) == 'string' and outcome ~= '' and cmsgpack.unpack(outcome) or {}
    local how = job.status == 'failed' and 'failed' or 'was cancelled'
    summary = ("its %s '%s' (%s) %s"):format(role, id:sub(2), job.task, how)
    if cause[1] then summary = summary .. ': ' .. (job.tree and shorten(cause[1]) or cause[1]) end
    traceback = cause[2]
  end
  lifecycle.finish(parent, 'failed', endings.error(summary, traceback), parent.tree.keep_failed)
end

-- Does what comes next, if nothing below the parent is left to end.
local function go_on(parent)
  local tree = parent.tree
  records.touch(parent)
  if tree.open > 0 or tree.walk then return end
  if parent.cancelled then return lifecycle.finish_cancelled(parent) end
  if tree.joins and not tree.step then
    local row = cmsgpack.unpack(writes.field(M.joins_field(tree)))[tree.failures == 0 and 'join' or 'otherwise']
    if row then return begin_step(parent, row) end
  end
  if tree.failures > 0 then return fail(parent, 'child', tree.culprit) end
  if tree.step and jobs.get(tree.step).status ~= 'done' then return fail(parent, 'step', tree.step) end
  lifecycle.finish(parent, 'done', '', tree.keep)
end

local function count_ending(parent, job)
  local tree = parent.tree
  tree.open = tree.open - 1
  if job.status ~= 'done' and not job.parent.step then
    tree.failures, tree.culprit = tree.failures + 1, tree.failures > 0 and tree.culprit or job.id
  end
end

function M.descendant_ended(job)
  local parent = M.parent_of(job)
  if not (parent and parent.status == 'parent') then return endings.orphan(job) end
  count_ending(parent, job)
  go_on(parent)
end

local function make_page(parent)
  local tree, kept = parent.tree, kept_for(parent, false)
  tree.page = tree.page + 1
  local field = bodies.page_field(tree.stage, tree.page)
  local rows, ids = cmsgpack.unpack(writes.field(field)), {}
  for i = 1, #rows do
    ids[i] = M.child_id(tree.id, tree.made + i - 1)
  end
  jobs.prefetch(ids)
  for i, id in ipairs(ids) do
    local known = jobs.get(id) -- a worker has brought it back, after Redis lost that it was made
    tree.made = tree.made + 1
    if known then
      known.parent = link_to(parent, false)
      records.touch(known)
      if jobs.ENDED[known.status] then count_ending(parent, known) end
    else
      beget(parent, rows[i], id, false, kept)
    end
  end
  writes.set_field(field, false)
  if tree.page < tree.pages then ctx.budget = 0 end -- a page cannot be split, so a second might overrun it
end

local function is_bad(job)
  return job.status == 'failed' or job.status == 'cancelled'
end

local function visit_child(tree)
  local child = jobs.get(M.child_id(tree.id, tree.at))
  tree.at, ctx.budget = tree.at + 1, ctx.budget - COST - (child and #child.needs or 0)
  if tree.walk == 'cancel' and child and not jobs.ENDED[child.status] then
    lifecycle.cancel(child)
    ctx.budget = ctx.budget - 2 * COST -- the call's own operations, such as a worker's, come on top
  elseif tree.walk == 'retry' and child and is_bad(child) and child.ended < tree.since then
    tree.open = tree.open + 1
    lifecycle.retry(child)
    ctx.budget = ctx.budget - 2 * COST
  end
end

-- Makes the children that are still in pages, and goes through those that exist, for as long as the budget lasts.
function M.grow(id)
  local parent = jobs.get(id)
  if not (parent and parent.status == 'parent') then return end
  local tree = parent.tree
  while ctx.budget > 0 and (tree.walk or tree.page < tree.pages) do
    if not tree.walk then
      make_page(parent)
    elseif tree.at < tree.made then
      visit_child(tree)
    else
      tree.walk = false
    end
  end
  if tree.walk or tree.page < tree.pages then timers.later('grow', id) end
  go_on(parent)
end

function M.cancel(parent)
  if parent.status ~= 'parent' then return end
  local tree = parent.tree
  local step = tree.step and jobs.get(tree.step)
  if step and not jobs.ENDED[step.status] then lifecycle.cancel(step) end
  if tree.walk == 'retry' then tree.failures = tree.failures + 1 end -- it stands for those that were not reached
  tree.walk, tree.at = not step and 'cancel', 0
  M.grow(parent.id)
end

-- A step that goes on no longer needs a parent that is itself a step and holds nothing. So a chain of any length
-- has three jobs at most.
local function splice_above(job)
  local middle = job.parent and job.parent.step and M.parent_of(job)
  local top = middle and middle.parent and middle.parent.step and M.parent_of(middle)
  if not top or middle.tree.failures > 0 or middle.cancelled or middle.watched then return end
  for i = 1, middle.at - 1 do
    if middle.needs[i].kind ~= 'rate' then return end
  end
  job.parent, top.tree.step, middle.tree.step = middle.parent, job.id, false
  if bodies.is_lent(job.body_at) then bodies.set(job, bodies.BODY, '') end -- it goes with the middle's tree
  records.touch(top)
  lifecycle.erase(middle)
end

-- False if what was sent ahead of a plan has been swept, with the lease of the client that sent it.
function M.has_arrived(plan)
  local stage = plan.stage and schema.Stage.get(plan.stage)
  return not stage or stage.pages == (plan.pages or 0) and bodies.has_lent(stage, plan.bodies or 0)
end

-- Makes a parent of a job that is running, or is in no place. A `plan` has `keep` and `keep_failed`, and either a
-- `call` or a group: its `size`, the `pages` in its `stage`, the `last` page, `join`, `otherwise` and `release`.
-- Either may have large `bodies` in the stage.
function M.open(job, plan)
  if job.parent and job.parent.depth >= MAX_DEPTH or #job.needs + #(job.kept or '') > MAX_KEPT then
    local why = 'a tree may be %d jobs deep and hold %d locks and permits, and this one has reached that'
    return lifecycle.finish(job, 'failed', endings.error(why:format(MAX_DEPTH, MAX_KEPT)), plan.keep_failed)
  end
  splice_above(job)
  local id = ('%x'):format(head.stamp())
  local tree = {
    id = id, size = plan.size or 0, made = 0, stage = plan.stage or 'u' .. id, page = 0, pages = plan.pages or 0,
    open = plan.size or 0, failures = 0, released = plan.release, keep = plan.keep, keep_failed = plan.keep_failed,
    joins = plan.join ~= nil or plan.otherwise ~= nil, bodies = plan.bodies,
  }
  if plan.stage then
    local stage = schema.Stage.get(plan.stage)
    stage.pages, stage.bodies = 0, 0
    bodies.close_stage(plan.stage)
  end
  if plan.last then
    tree.pages = tree.pages + 1
    writes.set_field(bodies.page_field(tree.stage, tree.pages), plan.last)
  end
  if tree.joins then
    writes.set_field(M.joins_field(tree), cmsgpack.pack({ join = plan.join, otherwise = plan.otherwise }))
  end
  places.leave(job, false, not plan.release)
  job.tree, job.progress = tree, nil
  bodies.set(job, bodies.OUTCOME, '')
  places.put(job, 'parent')
  if plan.call then begin_step(job, plan.call) end
  M.grow(job.id)
end

-- Goes on with the tree of a parent that is being retried, and has been granted what it holds.
function M.resume(job)
  if job.status ~= 'ready' then return end
  local tree = job.tree
  if job.token == 0 then job.token = head.stamp() end
  places.start(job, 'parent', job.server)
  if tree.released then places.withdraw(job) end
  local step = tree.step and jobs.get(tree.step)
  if tree.failures > 0 then
    if step then lifecycle.erase(step) end
    tree.step, tree.failures, tree.walk, tree.at, tree.since = false, 0, 'retry', 0, ctx.now
  elseif step and is_bad(step) then
    tree.open = tree.open + 1
    lifecycle.retry(step)
  end
  M.grow(job.id)
end

-- Retries a descendant: alone while its parent still waits for its siblings, and otherwise with all that has failed
-- above it. False if that cannot be done yet.
function M.retry(job)
  local parent = M.parent_of(job)
  if parent and is_bad(parent) then return M.retry(parent) end
  if parent then
    local tree = parent.tree
    if parent.status ~= 'parent' or parent.cancelled or tree.step or tree.walk then return false end
    tree.open, tree.failures = tree.open + 1, tree.failures - 1
    records.touch(parent)
  end
  lifecycle.retry(job)
  return true
end

-- Removes what is left of a tree whose parent has gone.
function M.discard(tree)
  local function erase(id)
    local job = jobs.get(id)
    if job and jobs.ENDED[job.status] then lifecycle.erase(job) end
    ctx.budget = ctx.budget - COST
  end
  while ctx.budget > 0 and (tree.step or tree.made > 0 or tree.page < tree.pages) do
    if tree.step then
      erase(tree.step)
      tree.step = false
    elseif tree.made > 0 then
      tree.made = tree.made - 1
      erase(M.child_id(tree.id, tree.made))
    else
      tree.page, ctx.budget = tree.page + 1, ctx.budget - 1
      writes.set_field(bodies.page_field(tree.stage, tree.page), false)
    end
  end
  if tree.joins then writes.set_field(M.joins_field(tree), false) end
  if tree.step or tree.made > 0 or tree.page < tree.pages or not bodies.discard_lent(tree, tree.stage) then
    timers.later('discard', cmsgpack.pack(tree))
  end
end

return M
