-- The check of what is stored: every record has its entries, every entry its record, and the counts add up.
-- A step tests only what it reads itself, so other calls may run between steps. It writes nothing, and must not follow
-- a change in the same call.

local ctx = require('store.context')
local head = require('store.head')
local keys = require('repair.keys')
local lists = require('store.lists')
local subjects = require('repair.subjects')
local totals = require('repair.totals')

local M = {}

local PAGE, MOST_PROBLEMS = 50, 20
local HASHES = { state = true, jobs = true }
local COUNTED = { holders = true, line = true, offers = true, spent = true } -- in their resource's record

local function note(step, problem)
  local problems = step.problems
  if problem and not step.noted[problem] and #problems < MOST_PROBLEMS then
    step.noted[problem], problems[#problems + 1] = true, problem
  end
end

-- Returns the set of the entries that the record should have, or nothing if there is no such record.
local function read(step, subject, name)
  local record, wanted = subject.get(name), {}
  if not record then return end
  subject.entries(record, function(list, ...)
    wanted[list:entry(...)], ctx.budget = list, ctx.budget - 0.25
  end)
  step.records[subject.noun] = step.records[subject.noun] or {}
  table.insert(step.records[subject.noun], record)
  return wanted, subject.fault and subject.fault(record)
end

-- The same, once a step, and it notes what is wrong.
local function examine(step, subject, name)
  local id = subject.noun .. name
  if step.examined[id] == nil then
    local readable, wanted, fault = keys.try(read, step, subject, name)
    fault = not readable and 'cannot be read' or fault or not wanted and 'is missing'
    step.examined[id], ctx.budget = readable and wanted or false, ctx.budget - 0.5
    if fault then note(step, subjects.describe(subject, name) .. ' ' .. fault) end
  end
  return step.examined[id]
end

local function check_field(step, key, field)
  local subject, name = subjects.of_field(key, field)
  for entry, list in pairs(subject and examine(step, subject, name) or {}) do
    if not redis.call('ZSCORE', ctx.keys[list.key], entry) then
      note(step, subjects.describe(subject, name) .. ' is not in the list ' .. subjects.list_of(list.key, entry))
    end
  end
end

local function check_entry(step, key, entry)
  local list_name = subjects.list_of(key, entry)
  local id, _, _, _, owner = lists[list_name]:parse(entry)
  local whose = subjects.OF_LIST[list_name]
  if COUNTED[list_name] then examine(step, subjects.OF.resource, owner) end
  if not whose then return end
  local subject, name = whose(id, owner)
  local wanted = subject and examine(step, subject, name)
  if wanted and not wanted[entry] then
    note(step, ('%s should not be in the list %s'):format(subjects.describe(subject, name), list_name))
  end
end

-- Checks a page of a key, and returns where the next begins.
local function check_page(step, key, at)
  local page
  if HASHES[key] then
    page, at = keys.scan(key, at, subjects.PATTERNS[key], PAGE)
    step.partial = step.partial or not page
    for i = 1, page and #page or 0, 2 do
      check_field(step, key, page[i])
    end
  else
    page, at = keys.entries(key, at, PAGE)
    for _, entry in ipairs(page) do
      if entry ~= head.SENTINELS[key].name and not keys.try(check_entry, step, key, entry) then
        note(step, ('the key %s has an entry that cannot be read'):format(key))
      end
    end
  end
  ctx.budget = ctx.budget - 1 - (page and #page or 0) / 2
  return at
end

local ORDER = { 'state', 'index', 'backlog', 'jobs', 'ended' } -- ended jobs matter least

local function note_totals(step, test, ...)
  local readable, problem = keys.try(test, ...)
  note(step, not readable and 'the counts cannot be read' or problem)
end

-- Goes on from a `cursor`, or begins. Returns the `problems` that it has found, the `cursor` of the next step if there
-- is one, and whether the check is `partial`, because without HSCAN it cannot find a record that no entry names.
function M.step(cursor)
  local faults, words = keys.faults()
  if faults then return { problems = { words }, cursor = false, partial = false } end
  local step = { problems = {}, noted = {}, examined = {}, records = {}, partial = false }
  local number, at = 1, false
  if cursor then
    number, at = cmsgpack.unpack(cursor)
  else
    note_totals(step, totals.head)
    note_totals(step, totals.queues)
  end
  repeat
    at = check_page(step, ORDER[number], at) or false
    number = at and number or number + 1
  until not ORDER[number] or ctx.budget <= 0
  if not (cursor or ORDER[number] or step.partial or step.problems[1]) then
    note_totals(step, totals.exact, step.records)
  end
  cursor = ORDER[number] ~= nil and cmsgpack.pack(number, at)
  return { problems = step.problems, cursor = cursor, partial = step.partial }
end

return M
