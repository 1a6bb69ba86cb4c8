-- Answers every call on a namespace of another format. An older one is converted, one bounded step a call.
--
-- The migration from format n has `admit`, which waits until no client of that format can be alive, and then `stages`.
-- Meanwhile the format is n.5, which both releases refuse. A step commits its work together with its place, so any
-- client can take the next.

local ctx = require('store.context')
local head = require('store.head')
local records = require('store.records')
local writes = require('store.writes')

local M = {}

local MIGRATIONS = { 'migrations.format1.stages' } -- by the format that they convert
local HALF = 0.5

local Progress = records.define({ prefix = 'Migration', fields = {
  'steps', 0, 'jobs', 0, -- done so far
  'stage', 1, 'after', false, -- the last entry of that stage's list that it has visited
  'history', '', 'noticed', 0, -- for `admit`: a history that the old engine has not seen, and since when it is known
} })

-- A stage visits each entry of its `list`. True once it has.
local function work(stage, progress, step)
  local count = math.ceil(ctx.budget / stage.cost)
  local entries = stage.list:first(nil, count, progress.after or nil)
  for _, entry in ipairs(entries) do
    if ctx.budget <= 0 then return false end
    ctx.budget, progress.after = ctx.budget - stage.cost, entry
    stage.visit(entry, stage.list, step)
  end
  return #entries < count
end

-- Returns the format after this step.
local function advance(format, stages, progress, step)
  head.load_facts()
  if work(stages[progress.stage], progress, step) then progress.stage, progress.after = progress.stage + 1, false end
  return stages[progress.stage] and format or format + HALF
end

local function migrate(format, seen, pause, resumed)
  local migration, progress = require(MIGRATIONS[math.floor(format)]), Progress.get('')
  local reply = { steps = progress.steps, jobs = progress.jobs, led = false, done = false, waiting = false }
  if seen ~= progress.steps then return reply end -- another client leads, and Redis need not work for both

  local step = { jobs = 0, dropped = {} } -- the jobs that it converts, and the fields of `state` that it removes
  local next_format = format
  if format % 1 == HALF then
    next_format = advance(format, migration.stages, progress, step)
  else
    local admitted
    admitted, reply.waiting = migration.admit(progress, step, pause, resumed)
    if admitted then next_format = format + HALF end
  end
  if not reply.waiting then
    progress.steps, progress.jobs = progress.steps + 1, progress.jobs + step.jobs
    records.touch(progress)
  end
  reply.steps, reply.jobs, reply.led, reply.done = progress.steps, progress.jobs, true, next_format == head.FORMAT
  if next_format > format and next_format % 1 == 0 then Progress.clear(progress) end

  local set, deleted = {}, {}
  if ctx.head then set, deleted = head.commands() end
  if next_format ~= format then writes.append(set, 'HSET', ctx.keys.state, 'Format', next_format) end
  for field in pairs(step.dropped) do
    writes.append(deleted, 'HDEL', ctx.keys.state, field)
  end
  records.commit(set, deleted)
  return reply
end

-- Takes the namespace's format, and the call's first operation. ops/format.lua describes the one that it serves.
function M.answer(format, file, name, ...)
  if not MIGRATIONS[math.floor(format)] then return redis.error_reply(('FORMAT %s'):format(format)) end
  if file ~= 'format' or name ~= 'migrate' then return redis.error_reply('OUTDATED the namespace is not migrated') end
  return cmsgpack.pack({ false, 0, migrate(format, ...) })
end

return M
