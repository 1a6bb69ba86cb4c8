-- A list is a range of a sorted set whose scores are all 0. An entry is the list's `prefix`, the name of its
-- owner if it is `owned`, up to three numbers that sort as `order` packs them, and an id.
-- Lua's own `<` on strings follows the server's locale, so only Redis ever compares entries.

local ctx = require('store.context')
local names = require('store.names')
local writes = require('store.writes')

local call, pack, END = redis.call, struct.pack, names.END
local LAST = '\255'

local List = {}
List.__index = List

function List:entry(owner, id, a, b, c)
  local order = self.order and pack(self.order, a, b, c) or ''
  if self.owned then return self.prefix .. owner .. END .. order .. id end
  return self.prefix .. order .. id
end

-- Returns the id, the numbers as a, b and c, and the owner.
function List:parse(entry)
  local at, owner = 2, nil
  if self.owned then
    at = entry:find(END, 2, true) + 1
    owner = entry:sub(2, at - 2)
  end
  if not self.order then return entry:sub(at), nil, nil, nil, owner end
  local a, b, c, rest = struct.unpack(self.order, entry, at)
  if rest then return entry:sub(rest), a, b, c, owner end
  if c then return entry:sub(c), a, b, nil, owner end
  return entry:sub(b), a, nil, nil, owner
end

-- The ids of up to `count` entries of one owner. It is quicker than `parse`.
function List:ids_in(entries, count)
  local ids = {}
  local start = entries[1] and #entries[1] - #self:parse(entries[1]) + 1
  for i = 1, math.min(count, #entries) do
    ids[i] = entries[i]:sub(start)
  end
  return ids
end

function List.owner(_, entry)
  return entry:sub(2, entry:find(END, 2, true) - 1)
end

-- The entry must be absent.
function List:add(owner, id, a, b, c)
  writes.change(self, self:entry(owner, id, a, b, c), true)
end

-- The entry must be there.
function List:remove(owner, id, a, b, c)
  writes.change(self, self:entry(owner, id, a, b, c), false)
end

function List:delete(entry)
  writes.change(self, entry, false)
end

local function read(list, command, ...)
  if ctx.changes[list] then writes.flush(list) end
  return call(command, ctx.keys[list.key], ...)
end

function List:has(owner, id, a, b, c)
  return read(self, 'ZSCORE', self:entry(owner, id, a, b, c)) ~= false
end

-- Adds or removes an entry that may be so already.
function List:set(present, owner, id, a, b, c)
  if self:has(owner, id, a, b, c) ~= present then writes.change(self, self:entry(owner, id, a, b, c), present) end
end

-- The first `count` entries that begin with `start` after the prefix, past the entry `after` if there is one.
function List:starting(start, count, after)
  local from = after and '(' .. after or '[' .. self.prefix .. start
  return read(self, 'ZRANGEBYLEX', from, '(' .. self.prefix .. start .. LAST, 'LIMIT', '0', count)
end

-- For an owner whose entries this call has not changed, so that nothing need be written first.
function List:had_any(owner)
  local start = self.prefix .. owner .. END
  return call('ZLEXCOUNT', ctx.keys[self.key], '[' .. start, '(' .. start .. LAST) > 0
end

-- An owner's first entries, or with no owner the list's.
function List:first(owner, count, after)
  return self:starting(owner and owner .. END or '', count, after)
end

function List:last(owner, count, before)
  local start = self.prefix .. (owner and owner .. END or '')
  return read(self, 'ZREVRANGEBYLEX', '(' .. (before or start .. LAST), '[' .. start, 'LIMIT', '0', count)
end

function List:ids(owner, count)
  local entries = self:first(owner, count)
  for i = 1, #entries do
    entries[i] = self:parse(entries[i])
  end
  return entries
end

-- An owner's first entries that sort before these numbers.
function List:before(owner, count, a, b, c)
  local from = '[' .. self.prefix .. (owner and owner .. END or '')
  return read(self, 'ZRANGEBYLEX', from, '(' .. self:entry(owner, '', a, b or 0, c or 0), 'LIMIT', '0', count)
end

-- For a list in order of time: its first entries whose time has come, and the time of its first.
function List:due(owner, count)
  return self:before(owner, count, ctx.now + 1)
end

function List:earliest()
  local entry = self:first(nil, '1')[1]
  return entry and select(2, self:parse(entry)) or names.NEVER
end

-- Counts as `starting` reads, up to the entry `before` if there is one.
function List:count_starting(start, before)
  return read(self, 'ZLEXCOUNT', '[' .. self.prefix .. start, '(' .. (before or self.prefix .. start .. LAST))
end

function List:count(owner, before)
  return self:count_starting(owner and owner .. END or '', before)
end

-- What to pass as `after` to skip the rest of an owner's entries.
function List:past(owner)
  return self.prefix .. owner .. END .. LAST
end

-- The first `count` owners whose names begin with `start`, however many entries each has, past the owner `after`.
function List:owners(start, count, after)
  local owners = {}
  while #owners < count do
    local entry = self:starting(start, '1', after and self:past(after))[1]
    if not entry then break end
    after = self:owner(entry)
    owners[#owners + 1] = after
  end
  return owners
end

return List
