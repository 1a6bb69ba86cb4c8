-- Records are fields of the two hashes. Each is read at most once a call, changed in the cache, and written at its end.
-- A record has its `field`, whether it is `stored`, and a `type` with its `key` and a function to `encode` it.

local ctx = require('store.context')
local writes = require('store.writes')

local M = {}

function M.touch(record)
  if not record.touched then
    local changed = ctx.changed
    record.touched, changed[#changed + 1] = true, record
  end
end

-- Puts a new record in the cache, in place of any that had its field.
function M.create(record)
  local old = ctx.cache[record.field]
  if old then old.replaced, record.stored = true, old.stored end
  ctx.cache[record.field] = record
  M.touch(record)
  return record
end

-- Brings the lists of a type's changed records up to date before the call's end.
function M.save(type)
  for _, record in ipairs(ctx.changed) do
    if record.type == type then type.saving(record) end
  end
end

-- Writes all that the call has changed. A record that encodes to nothing is removed.
function M.commit(set, deleted)
  local changed, keys = ctx.changed, ctx.keys
  for i = 1, #changed do
    local record = changed[i]
    if not record.replaced then
      local value, key = record.type.encode(record), keys[record.type.key]
      if value then
        writes.append(set, 'HSET', key, record.field, value)
      elseif record.stored then
        writes.append(deleted, 'HDEL', key, record.field)
      end
    end
  end
  writes.commit(set, deleted)
end

-- A type of record in `state`, from its `prefix` and its `fields`: names, each followed by its default. It is a msgpack
-- list that ends at the last value that is no default, so fields may be added at the end. A record with nothing but
-- defaults is not stored, so `get` always returns one. While it is stored its name is in the list `listed`, and
-- `saving` is called before it is written.
function M.define(type)
  local order, defaults = {}, {}
  for i = 2, #type.fields, 2 do
    order[i / 2], defaults[type.fields[i - 1]] = type.fields[i - 1], type.fields[i]
  end
  local with_defaults = { __index = defaults }
  type.key = 'state'

  -- A record with nothing but defaults, whatever is stored.
  function type.blank(name, stored)
    local field = type.prefix .. name
    local record = { type = type, field = field, name = name, stored = stored, touched = false }
    ctx.cache[field] = setmetatable(record, with_defaults)
    return record
  end

  function type.get(name)
    local field = type.prefix .. name
    local record = ctx.cache[field]
    if record then return record end
    local stored = redis.call('HGET', ctx.keys.state, field)
    record = type.blank(name, stored and true)
    local values = stored and cmsgpack.unpack(stored)
    for i = 1, values and #values or 0 do
      if values[i] ~= defaults[order[i]] then record[order[i]] = values[i] end
    end
    return record
  end

  function type.clear(record)
    for name in pairs(defaults) do
      record[name] = nil
    end
    M.touch(record)
  end

  function type.encode(record)
    if type.saving then type.saving(record) end
    local last = #order
    while last > 0 and record[order[last]] == defaults[order[last]] do
      last = last - 1
    end
    if type.listed and (last > 0) ~= record.stored then
      if last > 0 then type.listed:add(nil, record.name) else type.listed:remove(nil, record.name) end
    end
    local values = { nil, nil, nil, nil }
    for i = 1, last do
      values[i] = record[order[i]]
    end
    return last > 0 and cmsgpack.pack(values)
  end

  return type
end

return M
