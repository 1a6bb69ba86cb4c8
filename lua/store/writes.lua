-- Every write to Redis. Redis keeps what a script wrote before it failed, so a call is made all or nothing here:
-- entries of lists are written only when they must be and can be undone, and hashes are written last.

local ctx = require('store.context')

local M = { JOURNAL = 'Journal' }

local call = redis.call
local MOST = 4000 -- arguments of one command; `unpack` takes fewer than 8,000

-- A command is its `name`, its `key` and then its arguments. Returns the sum of Redis's answers.
local function send(command)
  local count, sum = #command, 0
  for first = 1, count, MOST do
    local last = first + MOST > count and count or first + MOST - 1
    sum = sum + call(command.name, command.key, unpack(command, first, last))
  end
  return sum
end

-- Appends to the command for a key, among `commands` by key.
function M.append(commands, name, key, first, second)
  local command = commands[key]
  if command then
    local count = #command
    command[count + 1], command[count + 2] = first, second
  else
    commands[key] = { first, second, nil, nil, nil, nil, nil, nil, name = name, key = key }
  end
end

local append = M.append

-- `changes` has for each list its entries, true if added and false if removed.
local function commands_for(changes, reversed)
  local added, removed = {}, {}
  for list, entries in pairs(changes) do
    local key = ctx.keys[list.key]
    for entry, present in pairs(entries) do
      if present ~= reversed then append(added, 'ZADD', key, '0', entry) else append(removed, 'ZREM', key, entry) end
    end
  end
  return added, removed
end

-- An entry is only ever added if it is absent and removed if it is there, so any other answer shows damage.
local function write_lists(changes)
  ctx.undo[#ctx.undo + 1] = changes
  local added, removed = commands_for(changes, false)
  for _, command in pairs(added) do
    if 2 * send(command) ~= #command then ctx.damaged = true end
  end
  for _, command in pairs(removed) do
    if send(command) ~= #command then ctx.damaged = true end
  end
end

function M.change(list, entry, present)
  local entries = ctx.changes[list]
  if not entries then
    ctx.changes[list] = { [entry] = present }
  elseif entries[entry] == nil then
    entries[entry] = present
  elseif entries[entry] ~= present then
    entries[entry] = nil
  else
    ctx.damaged = true
  end
end

-- Before a list is read.
function M.flush(list)
  local entries = ctx.changes[list]
  ctx.changes[list] = nil
  if next(entries) then write_lists({ [list] = entries }) end
end

-- For a field of the `jobs` hash that is no record. False removes it.
function M.set_field(field, value)
  ctx.fields = ctx.fields or {}
  ctx.fields[field] = value
end

function M.field(field)
  local value = ctx.fields and ctx.fields[field]
  if value == nil then return call('HGET', ctx.keys.jobs, field) end
  return value
end

-- Ends the call's writing. `set` and `deleted` have the records' commands, by key.
function M.commit(set, deleted)
  if ctx.fields then
    for field, value in pairs(ctx.fields) do
      append(value and set or deleted, value and 'HSET' or 'HDEL', ctx.keys.jobs, field, value or nil)
    end
  end
  if next(ctx.changes) then write_lists(ctx.changes) end
  local rest = { nil, nil }
  for _, command in pairs(set) do
    rest[#rest + 1] = command
  end
  for _, command in pairs(deleted) do
    rest[#rest + 1] = command
  end
  for i = 1, #rest do
    send(rest[i])
    ctx.redo = rest -- a hash cannot be put back, so from here on the way is forward
  end
end

local function undoing()
  local commands = {}
  for i = #ctx.undo, 1, -1 do
    for _, by_key in ipairs({ commands_for(ctx.undo[i], true) }) do
      for _, command in pairs(by_key) do
        commands[#commands + 1] = command
      end
    end
  end
  return commands
end

local function send_all(commands)
  for _, command in ipairs(commands) do
    send(command)
  end
end

-- After an error: takes back the call, or finishes it. What Redis refuses for now goes in the journal.
function M.recover()
  local commands = ctx.redo or undoing()
  if not pcall(send_all, commands) then call('HSET', ctx.keys.state, M.JOURNAL, cmsgpack.pack(commands)) end
end

-- No call may run before this has.
function M.replay(journal)
  send_all(cmsgpack.unpack(journal))
  call('HDEL', ctx.keys.state, M.JOURNAL)
end

return M
