-- Walks through many jobs or resources, a bounded stretch at a time, so a page may be short and not the last.
-- A cursor is the number of a source, and the last entry that was read of it.
-- A search has `parts`: spellings, in lower case, of which a name or an id must have one.

local ctx = require('store.context')
local describe = require('scheduler.describe')
local endings = require('scheduler.endings')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local names = require('store.names')
local nodes = require('store.nodes')
local ready = require('scheduler.ready')

local M = {}

-- A call's work, in entries that it only looks at.
local WORK, COMMAND, JOB, BYTES = 2000, 10, 20, 100
local CHUNK = 500

local function has_part(text, parts)
  if not parts then return true end
  text = text:lower()
  for i = 1, #parts do
    if text:find(parts[i], 1, true) then return true end
  end
  return false
end

-- `read` adds to the walk's rows from a source, and returns the entry after which there may be more.
local function walk(sources, cursor, query, read)
  local state = { rows = {}, work = WORK, query = query, room = query.count }
  local at, after = cursor and cursor:byte() or 1, cursor and #cursor > 1 and cursor:sub(2)
  while sources[at] and state.work > 0 and state.room > 0 do
    local source = sources[at]
    after = (not after or after:sub(1, 1) == source.list.prefix) and read(source, after, state)
    if not after then at = at + 1 end
  end
  return { now = ctx.now, rows = state.rows, cursor = sources[at] and string.char(at) .. (after or '') or false }
end

local function add(state, row)
  state.rows[#state.rows + 1], state.room = row, state.room - 1
end

-- Jobs

local function of_queue(list, queue, count, after)
  return list:first(queue, count, after)
end

local function newest(list, _, count, after)
  return list:last(nil, count, after)
end

local function is_due(entry)
  return select(2, lists.scheduled:parse(entry)) <= ctx.now
end

local JOBS = {
  { status = 'scheduled', list = lists.scheduled, read = function(list, _, count, after)
    return list:first(nil, count, after and not is_due(after) and after or list:entry(nil, '', ctx.now + 1, 0, 0))
  end },
  { status = 'waiting', list = lists.ready, read = function(list, queue, count, after)
    return list:starting(queue and listing.lanes_of(queue) or '', count, after)
  end },
  { status = 'waiting', list = lists.ready, read = function(list, queue, count, after)
    return queue and list:starting(listing.lanes_of(ready.ANY_QUEUE), count, after) or {}
  end },
  { status = 'waiting', list = lists.blocked, read = of_queue },
  { status = 'waiting', list = lists.turns, names_queue = true },
  { status = 'waiting', list = lists.parents, read = of_queue },
  { status = 'waiting', list = lists.scheduled, goes_on = is_due },
  { status = 'running', list = lists.running },
  { status = 'done', list = lists.done, read = newest },
  { status = 'failed', list = lists.failures, read = newest },
  { status = 'cancelled', list = lists.cancelled, read = newest },
}

local function consider_job(source, entry, state)
  local query = state.query
  if not has_part(entry, query.parts) then return end
  if source.names_queue and query.queue and not entry:find(names.PART .. query.queue, 1, true) then return end
  local id = source.list:parse(entry)
  if not has_part(id:sub(2), query.parts) then return end
  local job = endings.find(id)
  state.work = state.work - JOB / 2 - (job and #job.needs or 0)
  if job and describe.status(job) == source.status and listing.is_listed_once(job, source.list, entry)
    and job.queue == (query.queue or job.queue) and job.task == (query.task or job.task)
    and job.tenant == (query.tenant or job.tenant) then
    local row = query.brief and describe.brief(job, query.outcomes) or describe.job(job)
    state.work = state.work - (query.brief and 0 or JOB) - #row.outcome / BYTES
    add(state, row)
  end
end

-- The id of a lane has the task and the tenant of all its jobs, so another's backlog costs one read.
local function in_other_lane(list, entry, query)
  if list ~= lists.ready or not (query.task or query.tenant) then return false end
  local task, tenant = nodes.task_and_tenant(list:owner(entry))
  return task ~= (query.task or task) or tenant ~= (query.tenant or tenant)
end

local function read_jobs(source, after, state)
  local query, list = state.query, source.list
  if query.status and query.status ~= source.status then return end
  local count = query.parts and CHUNK or 100
  local entries = source.read and source.read(list, query.queue, count, after) or list:first(nil, count, after)
  state.work = state.work - COMMAND - #entries
  for _, entry in ipairs(entries) do
    if source.goes_on and not source.goes_on(entry) then return end
    if not in_other_lane(list, entry, query) then consider_job(source, entry, state) end
    if state.room == 0 or state.work <= -CHUNK then return entry end
  end
  local last = entries[count]
  return last and in_other_lane(list, last, query) and list:past(list:owner(last)) or last
end

-- Up to `count` jobs, of a `status`, a `queue`, a `task` or a `tenant` if the query has one. Failed ones come newest
-- first, and other ended ones by when they expire, the last first. `brief` rows have `outcomes` only if asked.
function M.jobs(query, cursor)
  return walk(JOBS, cursor, query, read_jobs)
end

-- Resources

-- Those that are `notable` have an operator's setting or a line.
local NAMES = {
  { list = lists.limits, kind = 's', notable = true }, { list = lists.limits, kind = 'r', notable = true },
  { list = lists.rates, kind = 'r', notable = true },
  { list = lists.line, kind = 's', notable = true }, { list = lists.line, kind = 'r', notable = true },
  { list = lists.aside, kind = 's', notable = true }, { list = lists.aside, kind = 'r', notable = true },
  { list = lists.line, kind = 'l', notable = true }, { list = lists.aside, kind = 'l', notable = true },
  { list = lists.turns, kind = 'l', notable = true, sparse = true },
  { list = lists.holders, kind = 's' }, { list = lists.spent, kind = 'r' },
  { list = lists.offers, kind = 's' }, { list = lists.offers, kind = 'r' }, { list = lists.edges, kind = 's' },
  { list = lists.holders, kind = 'l' }, { list = lists.offers, kind = 'l' }, { list = lists.edges, kind = 'l' },
}

local function name_in(entry)
  return entry:match('^.([^\253\254]*)')
end

-- In a `sparse` source most names have one entry, a job's own turn, and are idle. It is searched only so far.
local function read_names(source, after, state)
  local query, list = state.query, source.list
  if not query.kinds:find(source.kind, 1, true) or query.notable and not source.notable then return end
  local count, sparse = state.chunk or 16, source.sparse and not query.parts
  local entries, last = list:starting(source.kind, count, after), nil
  state.work = state.work - COMMAND - #entries
  for i, entry in ipairs(entries) do
    local name = has_part(entry, query.parts) and name_in(entry)
    if name and name ~= last then
      last = name
      local idle = sparse and (entries[i + 1] and name_in(entries[i + 1]) ~= name
        or not entries[i + 1] and list:count_starting(name .. names.PART) == 1)
      if not idle and has_part(name:sub(2), query.parts) then add(state, name) end
      if state.room == 0 then count = i break end
    end
  end
  last = entries[count]
  if not last or sparse and state.work <= 0 then return end
  state.chunk = name_in(entries[1]) == name_in(last) and 4 or math.min(4 * count, CHUNK)
  if not list.owned then return last end
  if list == lists.turns then return list.prefix .. name_in(last) .. names.PART .. '\255' end
  return list:past(list:owner(last))
end

-- Up to `count` names of resources in use, of the `kinds` whose letters the query has. A name may come more than once.
function M.resources(query, cursor)
  return walk(NAMES, cursor, query, read_names)
end

return M
