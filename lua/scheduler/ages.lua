-- Ages for the monitor. Nothing is indexed by age, so it reads tickets a page at a time and reports the oldest of each
-- `sort` and `name`: 'hold' and 'line' for a resource (all locks are the one resource 'l'), 'running' for a queue, and
-- 'waiting' for a queue and a `task`.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local describe = require('scheduler.describe')
local lists = require('store.lists')
local names = require('store.names')
local tickets = require('store.tickets')

local M = {}

local WORK = 150 -- in tickets

-- Of a list that is in order of age it reads only the `heads`: so many of each owner, and of each rank if `ranked`.
local SOURCES = {
  holders = { list = lists.holders },
  running = { list = lists.running },
  clients = { list = lists.tickets, heads = 3 },
  lines = { list = lists.line },
  aside = { list = lists.aside },
  turns = { list = lists.turns, heads = 2, ranked = true },
  ready = { list = lists.ready, heads = 1 },
  due = { list = lists.scheduled },
}

local function note(found, sort, name, task, since, id)
  local key, age = table.concat({ sort, name, task }, names.END), math.max(ctx.now - since, 0)
  local row = found.by_subject[key]
  if not row then
    row = { sort = sort, name = name, task = task, age = -1 }
    found.by_subject[key], found.rows[#found.rows + 1] = row, row
  end
  if age > row.age then row.age, row.id = age, id end
end

local function resource_of(need)
  return need.kind == 'lock' and 'l' or need.family or need.name
end

local function weigh(found, id)
  local t = tickets.get(id)
  found.work = found.work - 1 - (t and #t.needs / 2 or 0)
  if not t then return end
  if t.status == 'running' then
    note(found, 'running', t.queue, '', t.started, id)
  elseif counts.OF[t.status or ''] == 'waiting' or t.status == 'scheduled' and t.due <= ctx.now then
    note(found, 'waiting', t.queue, t.task, math.max(t.due, t.created), id)
  end
  if t.token > 0 then
    for i = 1, t.at - 1 do
      if t.needs[i].kind ~= 'rate' then note(found, 'hold', resource_of(t.needs[i]), '', t.token, id) end
    end
  else
    local need = describe.in_the_way(t)
    if need then note(found, 'line', resource_of(need), '', t.task and math.max(t.due, t.created) or t.asked, id) end
  end
end

local function begin()
  return { rows = {}, by_subject = {}, work = WORK }
end

-- Returns rows, and the cursor from which to go on, or false at the source's end.
function M.sweep(name, cursor)
  local source, found = SOURCES[name], begin()
  local list = source.list
  while found.work > 0 do
    local entries = list:first(nil, source.heads or 50, cursor)
    if not entries[1] then return found.rows, false end
    local group = source.heads and entries[1]:sub(1, entries[1]:find(names.END, 2, true) + (source.ranked and 2 or 0))
    for _, entry in ipairs(entries) do
      if group and entry:sub(1, #group) ~= group or not group and found.work <= 0 then break end
      local id, time = list:parse(entry)
      if list == lists.scheduled and time > ctx.now then return found.rows, false end
      weigh(found, id)
      cursor = entry
    end
    if group then cursor, found.work = group .. '\255', found.work - 1 end
  end
  return found.rows, cursor
end

-- Returns rows for the first so many of the ids, and how many that is.
function M.of(ids)
  local found, done = begin(), 0
  while done < #ids and found.work > 0 do
    done = done + 1
    weigh(found, ids[done])
  end
  return found.rows, done
end

return M
