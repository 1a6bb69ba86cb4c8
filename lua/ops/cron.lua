-- Cron schedules. Workers work out the ticks, and the first to report one enqueues its job.
-- A schedule has an `expression`, a `zone`, a `queue`, the `next` tick, and the id of the `last` job.

local ctx = require('store.context')
local jobs = require('store.jobs')
local lifecycle = require('scheduler.lifecycle')
local lists = require('store.lists')
local writes = require('store.writes')

local M = {}

local PREFIX = 'c'

function M.get(task)
  local stored = writes.field(PREFIX .. task)
  local schedule = stored and cmsgpack.unpack(stored)
  if schedule then schedule.task = task end
  return schedule
end

local function put(task, schedule)
  writes.set_field(PREFIX .. task, schedule and cmsgpack.pack(schedule))
  lists.schedules:set(schedule and true, nil, task)
  return M.get(task)
end

-- Returns how many of the tasks had a schedule.
function M.remove(tasks)
  local removed = 0
  for _, task in ipairs(tasks) do
    if M.get(task) then removed = removed + (put(task, false) or 1) end
  end
  return removed
end

-- Stores a task's schedule if it has none, or with `replace` if that differs. One that it had under one of its
-- `aliases` goes on where it was.
function M.declare(task, schedule, replace, aliases)
  local old = M.get(task)
  for _, alias in ipairs(aliases) do
    old = old or M.get(alias)
  end
  M.remove(aliases)
  if old and (not replace or old.expression == schedule.expression and old.zone == schedule.zone) then
    schedule.expression, schedule.zone, schedule.next = old.expression, old.zone, old.next
  end
  if old and not replace then schedule.queue = old.queue end
  schedule.last = old and old.last or ''
  return put(task, schedule)
end

-- `known` is the next tick as the worker knows it, `tick` the latest that is due, and `following` the one after.
function M.tick(task, known, tick, following, row)
  local schedule = M.get(task)
  if not (schedule and schedule.next == known and tick <= ctx.now) then return schedule end
  local last, order = schedule.last ~= '' and jobs.get(schedule.last), lifecycle.order(row)
  if (not last or jobs.ENDED[last.status]) and lifecycle.enqueue(order) == true then schedule.last = order.id end
  schedule.next = following
  return put(task, schedule)
end

function M.list()
  local schedules = lists.schedules:ids(nil, '2000')
  for i, task in ipairs(schedules) do
    schedules[i] = M.get(task)
  end
  return { now = ctx.now, schedules = schedules }
end

return M
