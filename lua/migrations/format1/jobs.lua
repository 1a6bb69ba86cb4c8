-- Format 1's jobs. Each record is rewritten under its id. Long bodies and errors stay in their fields, unread.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local jobs = require('store.jobs')
local layout = require('migrations.format1.layout')
local lifecycle = require('scheduler.lifecycle')
local lists = require('store.lists')
local places = require('scheduler.places')
local resources = require('migrations.format1.resources')
local turns = require('scheduler.turns')

local M = {}

-- These have the same entries in both formats.
local SHARED = { [lists.scheduled] = true, [lists.done] = true, [lists.failed] = true, [lists.cancelled] = true }

local function rewrite(id, old)
  local job = jobs.create(id, old.queue, old.task, '', old.rank, old.due, old.asked)
  job.stored, job.mark, job.started, job.server = true, old.mark, old.started, old.server
  job.attempt, job.failures, job.deaths = old.attempt, old.failures, old.deaths
  if old.spec ~= '' then lifecycle.set_needs(job, old.spec) end
  local body_at = old.spilled and 'b' .. id
  if old.status == 'done' then
    job.outcome, job.outcome_at = old.body, body_at
  else
    job.body, job.body_at = old.body, body_at
    if old.started > 0 and redis.call('HEXISTS', ctx.keys.jobs, 'o' .. id) == 1 then job.outcome_at = 'o' .. id end
  end
  return job
end

local function keep_ended(job, old)
  job.ended, job.expires, job.due, job.time = old.due, old.since, old.asked, old.asked
  counts.set_status(job, old.status)
  lists[old.status]:add(nil, job.id, job.expires)
  if old.status == 'failed' then lists.failures:add(nil, job.id, job.ended) end
end

-- A job that had had its turn on its locks stayed ahead of those in line, though a retry had made it due after them.
-- Now only its time says so.
local function stay_ahead(job)
  local line = layout.lists.turn_line
  for _, need in ipairs(job.needs) do
    local turn = need.kind == 'lock' and layout.turn(need.name, job.queue)
    local first = turn and line:first(turn, '1', line:entry(turn, '', job.rank, 1, 0))[1]
    if first then
      local _, rank, time, tie = line:parse(first)
      if rank == job.rank and (time < job.time or time == job.time and tie < job.tie) then job.time = time - 1 end
    end
  end
end

local function place(job, old)
  if old.at > 1 or old.senior then stay_ahead(job) end
  if old.status == 'scheduled' then
    job.ordered = old.at > 1 or nil
    if job.ordered then turns.join(job, turns.ALL) end
    places.put(job, 'scheduled')
    ctx.head.scheduled = math.min(ctx.head.scheduled, job.due)
  elseif old.cancelled then
    endings.keep(job, 'cancelled', '', endings.KEEP_CANCELLED)
  else
    if old.status == 'running' then job.deaths = math.min(job.deaths + 1, 255) end -- its lease has run out
    places.line_up(job)
    ctx.budget = ctx.budget - 0.5
  end
end

-- For an entry of any list that has jobs. One that waited for several locks is in the line of each.
function M.convert(entry, list, step)
  local id = list:parse(entry)
  local old, exists = false, true
  if not ctx.cache[id] then old, exists = layout.job(id) end
  if old or not exists or not SHARED[list] then list:delete(entry) end
  if not old then return end
  local job = rewrite(id, old)
  step.jobs = step.jobs + 1
  if jobs.ENDED[old.status] then
    ctx.budget = ctx.budget - #job.needs / 4
    return keep_ended(job, old)
  end
  resources.forget(job.needs, step.dropped, job.queue)
  place(job, old)
end

return M
