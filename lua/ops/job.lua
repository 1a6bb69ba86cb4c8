-- What clients do with jobs. For an id that is unknown or has expired, each returns false.

local bodies = require('store.bodies')
local ctx = require('store.context')
local describe = require('scheduler.describe')
local endings = require('scheduler.endings')
local jobs = require('store.jobs')
local lifecycle = require('scheduler.lifecycle')
local places = require('scheduler.places')
local records = require('store.records')
local trees = require('scheduler.trees')

local M = {}

local MAX_BYTES = 2 ^ 20

-- Takes rows for `lifecycle.order`, and returns what `lifecycle.enqueue` says of each.
function M.enqueue(rows)
  if ctx.full then return endings.make_room() end
  local orders, ids = {}, {}
  for i = 1, #rows do
    orders[i] = lifecycle.order(rows[i])
    ids[i] = orders[i].id
  end
  jobs.prefetch(ids)
  for i = 1, #orders do
    orders[i] = lifecycle.enqueue(orders[i])
  end
  return orders
end

-- The same for a job with no task, which is the parent of a group from the start.
function M.enqueue_group(row, plan)
  if ctx.full then return endings.make_room() end
  local order = lifecycle.order(row)
  local old = jobs.get(order.id)
  local is_repeat = old and (not order.options.mark or old.mark == order.options.mark)
  if not is_repeat and not trees.has_arrived(plan) then return { 'missing' } end
  -- A successor cannot have a plan.
  if not is_repeat and old and old.cancelled and not old.parent then return { 'stopping' } end
  local verdict = lifecycle.enqueue(order)
  local job = jobs.get(order.id)
  if job ~= old then trees.open(job, plan) end
  return { verdict }
end

function M.status(id)
  local job = endings.find(id)
  return job and describe.status(job)
end

-- The `outcome` of one that has ended and the task that is its `maker`, or the `group` whose results are its own.
local function ending(job)
  local row = { id = job.id, status = describe.status(job), outcome = '', group = false }
  row.in_tree = (job.tree or job.parent) ~= nil
  if job.status == 'done' then
    job = trees.last_step(job)
    row.group = job.tree and { tree = job.tree.id, size = job.tree.size } or false
  end
  row.maker = job.task
  if jobs.ENDED[job.status] then row.outcome = bodies.get(job, bodies.OUTCOME) end
  return row
end

-- If it has not ended, the caller is told when it does.
function M.watch(id)
  local job = endings.find(id)
  if job and not jobs.ENDED[job.status] then endings.watch(job) end
  return job and ending(job)
end

function M.unwatch(id)
  endings.unwatch(id, ctx.me)
end

-- The endings of some of a group's children from the number `first` on, up to `count` or one that is not there.
function M.children(tree_id, first, count)
  local ids, rows, bytes = {}, {}, 0
  for i = 1, math.min(count, 500) do
    ids[i] = trees.child_id(tree_id, first + i - 1)
  end
  jobs.prefetch(ids)
  for i, id in ipairs(ids) do
    local job = jobs.get(id)
    if not job or bytes > MAX_BYTES or i > 1 and ctx.budget <= 0 then break end
    rows[i] = ending(job)
    bytes = bytes + #rows[i].outcome
  end
  return rows
end

-- Returns 1 if the job will end as cancelled, and 0 if it had ended.
function M.cancel(id)
  local job = endings.find(id)
  if not job or jobs.ENDED[job.status] then return job and 0 end
  lifecycle.cancel(job)
  return 1
end

-- Returns 1 if a job now waits that had failed, been cancelled or been put off, and otherwise 0.
function M.retry(id)
  local job = endings.find(id)
  if not job then return false end
  if job.status == 'failed' or job.status == 'cancelled' then return trees.retry(job) and 1 or 0 end
  if job.status ~= 'scheduled' or job.started == 0 then return 0 end
  lifecycle.hasten(job)
  return 1
end

-- Returns 1 if an ended job was removed, and 0 if it has not ended or is kept for its parent.
function M.forget(id)
  local job = endings.find(id)
  if not job or not jobs.ENDED[job.status] or trees.parent_of(job) then return job and 0 end
  lifecycle.erase(job)
  return 1
end

-- What a delivery says of how far it has come. It is stored as it is.
function M.progress(id, token, progress)
  local job = jobs.get(id)
  if job and job.status == 'running' and job.token == token then
    job.progress = progress
    records.touch(job)
  end
end

-- A delivery's code waits for the result of another job, or with no `awaited` has stopped waiting for `before`.
-- If that job can never start, returns what it lacks.
function M.await(id, token, awaited, holds, before)
  local job = jobs.get(id)
  if not (job and job.status == 'running' and job.token == token) then return end
  if not awaited and job.awaits ~= before then return end
  job.awaits = awaited or nil
  records.touch(job)
  local lacking = awaited and require('scheduler.stalls').find(job, holds)
  if lacking then job.awaits = nil end -- the others need not fail too
  return lacking
end

-- For tests: makes the first scheduled job due now. Returns whether there was one, or work is left over.
function M.hasten()
  if ctx.head.paused == 0 and ctx.head.chore <= ctx.now then return true end
  local job = places.first_scheduled()
  if job then lifecycle.hasten(job) end
  return job and true
end

return M
