-- The five keys. Each has a sentinel, so one that has been deleted is known even after later calls have written to it.

local ctx = require('store.context')
local head = require('store.head')

local M = {
  ALL = { 'state', 'jobs', 'index', 'backlog', 'ended' },
  NEEDS_HSCAN = 'a repair needs HSCAN, which this user may not run; add +hscan to its ACL',
}

-- Whether an error is Redis's, which begins with a code, and so says nothing of what was read.
function M.is_refusal(failure)
  failure = type(failure) == 'table' and failure.err or failure
  return failure:gsub('^[%a_@]+:%d+: ', ''):find('^%u%u%u+ ') ~= nil
end

local function unless_refused(succeeded, ...)
  if not succeeded and M.is_refusal((...)) then error((...), 0) end
  return succeeded, ...
end

-- As pcall, for reading what may be garbled.
function M.try(...)
  return unless_refused(pcall(...))
end

local function fault_of(key)
  local found = redis.pcall(head.SENTINELS[key].command, ctx.keys[key], head.SENTINELS[key].name)
  if not found then return 'was deleted' end
  if type(found) ~= 'table' then return key == 'state' and not tonumber(found) and 'has a garbled format' end
  return found.err:find('WRONGTYPE', 1, true) and 'has the wrong type' or error(found.err, 0)
end

-- What is wrong with each key that is not whole, and the same in words. Nothing if all are.
function M.faults()
  local faults, words = {}, {}
  for _, key in ipairs(M.ALL) do
    faults[key] = fault_of(key) or nil
    words[#words + 1] = faults[key] and ('the key %s %s'):format(key, faults[key])
  end
  if words[1] then return faults, table.concat(words, ', ') end
end

-- Whether there is no namespace at all, as against one that has lost keys.
function M.are_absent()
  for _, key in ipairs(M.ALL) do
    if fault_of(key) ~= 'was deleted' then return false end
  end
  return true
end

-- Removes the keys that have the wrong type.
function M.make_way(faults)
  for key, fault in pairs(faults) do
    if fault == 'has the wrong type' and type(redis.pcall('DEL', ctx.keys[key])) == 'table' then
      error(('%s has the wrong type; delete it, or allow this user +del'):format(ctx.keys[key]), 0)
    end
  end
end

-- A page of a hash's fields, each followed by its value, and the cursor of the next if there is one.
-- Nothing if the user may not run HSCAN. The pattern keeps large values out of Lua.
function M.scan(key, cursor, pattern, count)
  local reply = redis.pcall('HSCAN', ctx.keys[key], cursor or '0', 'MATCH', pattern, 'COUNT', count)
  if not reply.err then return reply[2], reply[1] ~= '0' and reply[1] end
  if not (reply.err:find("can't run this command", 1, true) or reply.err:find('no permissions', 1, true)) then
    error(reply.err, 0)
  end
end

function M.may_scan()
  return M.scan('state', nil, 'Format', 1) ~= nil
end

-- A page of a sorted set's entries, past the entry `after`, and the last if there may be more.
function M.entries(key, after, count)
  local entries = redis.call('ZRANGEBYLEX', ctx.keys[key], after and '(' .. after or '-', '+', 'LIMIT', '0', count)
  return entries, entries[count]
end

return M
