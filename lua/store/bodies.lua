-- A job's arguments and its outcome. A short one is part of its record. A long one has a field of its own, so that a
-- change of state does not copy it, and a large one never passes through Lua: the client writes and reads that field.
-- Between the client and the engine, each is therefore either a string or a table that names a `field`.

local ctx = require('store.context')
local jobs = require('store.jobs')
local lists = require('store.lists')
local records = require('store.records')
local schema = require('store.schema')
local writes = require('store.writes')

local M = {
  BODY = { inline = 'body', at = 'body_at', prefix = 'b' },
  OUTCOME = { inline = 'outcome', at = 'outcome_at', prefix = 'o' },
}

local SHORT, LARGE = 512, 2 ^ 18

-- Stages. A client opens one before it writes a large body, or the pages of a large group, so that what it wrote
-- can be found and removed if it dies. The body's field is named as the stage is.
-- A tree's large arguments are numbered fields of its stage. They are the tree's, and only lent to its jobs.

function M.page_field(stage, number)
  return ('%s:%d'):format(stage, number)
end

function M.lent_field(stage, number)
  return ('%s/%d'):format(stage, number)
end

function M.is_lent(field)
  return field and field:find('^u.*/') ~= nil
end

-- Whether a stage has its large arguments up to a number. They are written in order, so only the last can be missing.
function M.has_lent(stage, number)
  return number == 0
    or stage.bodies >= number and redis.call('HEXISTS', ctx.keys.jobs, M.lent_field(stage.name, number)) == 1
end

-- Removes the `bodies` of a stage or a tree, for as long as the budget lasts.
function M.discard_lent(owner, stage)
  while (owner.bodies or 0) > 0 and ctx.budget > 0 do
    writes.set_field(M.lent_field(stage, owner.bodies), false)
    owner.bodies, ctx.budget = owner.bodies - 1, ctx.budget - 10
  end
  return (owner.bodies or 0) == 0
end

function M.open_stage(name, client)
  local stage = schema.Stage.get(name)
  if stage.client == '' then lists.stages:add(client, name) end
  stage.client = client
  records.touch(stage)
  return stage
end

local function uses(job, field)
  local waiting = job.successor and job.successor.body
  return job.body_at == field or job.outcome_at == field or type(waiting) == 'table' and waiting.field == field
end

-- Removes what no job has taken. True when it is done, which may take several calls.
function M.close_stage(name)
  local stage = schema.Stage.get(name)
  records.touch(stage)
  if not M.discard_lent(stage, name) then return false end
  while stage.pages > 0 do
    if ctx.budget <= 0 then return false end
    writes.set_field(M.page_field(name, stage.pages), false)
    stage.pages, ctx.budget = stage.pages - 1, ctx.budget - 1
  end
  local job = stage.job ~= '' and jobs.get(stage.job)
  if not (job and uses(job, name)) then writes.set_field(name, false) end
  if stage.client ~= '' then lists.stages:remove(stage.client, name) end
  schema.Stage.clear(stage)
  return true
end

-- False for a large body that is not there: Redis was full, or the stage has been swept.
function M.has_arrived(value)
  return type(value) == 'string'
    or schema.Stage.get(value.field).client ~= '' and redis.call('HEXISTS', ctx.keys.jobs, value.field) == 1
end

-- Keeps a large body from being removed with its stage, for as long as this job refers to it.
function M.claim(job, value)
  local stage = type(value) == 'table' and schema.Stage.get(value.field)
  if stage and stage.client ~= '' then
    stage.job = job.id
    records.touch(stage)
  end
end

function M.discard(value)
  if type(value) == 'table' then writes.set_field(value.field, false) end
end

-- `part` is BODY or OUTCOME.
function M.set(job, part, value)
  local old, field = job[part.at], nil
  if type(value) == 'table' then
    field = value.field
    M.claim(job, value)
  elseif #value > SHORT then
    field = part.prefix .. job.id
    writes.set_field(field, value)
  end
  if old and old ~= field and not M.is_lent(old) then writes.set_field(old, false) end
  job[part.inline] = field and '' or value
  if field ~= old then job[part.at] = field end
end

function M.get(job, part)
  local field = job[part.at]
  if not field then return job[part.inline] end
  local unwritten = ctx.fields and ctx.fields[field]
  if not unwritten and redis.call('HSTRLEN', ctx.keys.jobs, field) > LARGE then return { field = field } end
  return writes.field(field)
end

return M
