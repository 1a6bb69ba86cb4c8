-- What every call reads first: the format, the namespace's most used facts, and the caller's last call.

local ctx = require('store.context')
local names = require('store.names')
local writes = require('store.writes')

local M = {
  FORMAT = 2,
  REBUILD = 'Rebuild', -- this field is there while the namespace is being rebuilt; see repair/
}

local HEAD, LAST_CALL = '<ddddddddddddddc40', '>dd'
local LONG = 2048 -- a longer reply has a field of its own, which the next call need not read
local NEVER = names.NEVER

-- `history` is the server's replication id, and false in a namespace that has yet to be created.
local function decode(stored)
  local head = {
    clock = 0, -- the last stamp
    expiry = NEVER, chore = NEVER, scheduled = NEVER, -- no later than the first of each list
    epoch = 0, paused = 0, -- when the history last changed, and the least time to which grants pause, or 0
    idle = 0, -- workers with a free slot
    recheck = 0, -- when to see whether those that were woken have come
    shared = 0, -- queues that tenants share
    waiting = 0, done = 0, failed = 0, -- jobs, now and in all
    started = 0, spent = 0, -- the last tokens that started a job and that spent a rate
    history = false,
  }
  if stored then
    head.clock, head.expiry, head.chore, head.scheduled, head.epoch, head.paused, head.idle, head.recheck,
      head.shared, head.waiting, head.done, head.failed, head.started, head.spent, head.history =
      struct.unpack(HEAD, stored)
  end
  return head
end

M.new = decode

local function encode(head)
  return struct.pack(HEAD, head.clock, head.expiry, head.chore, head.scheduled, head.epoch, head.paused, head.idle,
    head.recheck, head.shared, head.waiting, head.done, head.failed, head.started, head.spent, head.history)
end

local function decode_call(lease, stored)
  local last = { lease = lease, sequence = 0, epoch = false, reply = '', long = false, touched = false }
  if stored then
    local sequence, epoch, rest = struct.unpack(LAST_CALL, stored)
    last.sequence, last.epoch, last.reply = sequence, epoch, stored:sub(rest)
    last.long = sequence > 0 and last.reply == ''
  end
  ctx.cache['L' .. lease] = last
  return last
end

-- Sets `ctx.head`. Returns the namespace's format, if it has one, the caller's last call, and whether it is being
-- rebuilt.
function M.load()
  local format, head, last, journal, rebuild =
    unpack(redis.call('HMGET', ctx.keys.state, 'Format', 'Head', 'L' .. ctx.me, writes.JOURNAL, M.REBUILD))
  format = tonumber(format)
  if format and format > M.FORMAT then return format end
  if journal then
    writes.replay(journal)
    return M.load()
  end
  if format and format < M.FORMAT then return format end
  ctx.head = decode(head)
  return format, decode_call(ctx.me, last), rebuild ~= false
end

-- Sets `ctx.head` whatever the format, for a migration.
function M.load_facts()
  ctx.head = decode(redis.call('HGET', ctx.keys.state, 'Head'))
end

-- A lease's last numbered call: its `sequence` and `reply`. `epoch` is the one in which the lease has checked in,
-- 0 if it has yet to, and false if the lease is unknown.
function M.last_call(lease)
  return ctx.cache['L' .. lease] or decode_call(lease, redis.call('HGET', ctx.keys.state, 'L' .. lease))
end

function M.reply_of(last)
  return last.long and redis.call('HGET', ctx.keys.state, 'A' .. last.lease) or last.reply
end

function M.remember(last, sequence, reply)
  last.sequence, last.reply = sequence, reply
  if not last.touched then last.touched, last.next, ctx.head.calls = true, ctx.head.calls, last end
end

function M.set_epoch(lease, epoch)
  local last = M.last_call(lease)
  last.epoch = epoch
  M.remember(last, 0, '')
end

-- A unique, rising number near the time: fencing tokens, and places in line.
function M.stamp()
  local head = ctx.head
  head.clock = head.clock < ctx.now and ctx.now or head.clock + 1
  return head.clock
end

-- Returns the commands that store all this, as `records.commit` takes them.
function M.commands()
  local set, deleted, state, last = {}, {}, ctx.keys.state, ctx.head.calls
  writes.append(set, 'HSET', state, 'Head', encode(ctx.head))
  while last do
    local field, long = 'L' .. last.lease, #last.reply > LONG
    if last.epoch then
      local numbers = struct.pack(LAST_CALL, last.sequence, last.epoch)
      writes.append(set, 'HSET', state, field, numbers .. (long and '' or last.reply))
    else
      writes.append(deleted, 'HDEL', state, field)
    end
    if long then
      writes.append(set, 'HSET', state, 'A' .. last.lease, last.reply)
    elseif last.long then
      writes.append(deleted, 'HDEL', state, 'A' .. last.lease)
    end
    last = last.next
  end
  return set, deleted
end

-- No key is ever empty, or Cluster could not migrate the slot. The sorted sets' entry is long enough to make them
-- skip lists, which are faster here than the compact encoding.
local IN_A_SET = { command = 'ZSCORE', name = string.rep('~', 65) }
M.SENTINELS = {
  state = { command = 'HGET', name = 'Format' }, jobs = { command = 'HGET', name = '~' },
  index = IN_A_SET, backlog = IN_A_SET, ended = IN_A_SET,
}

-- Without the backlog, a new job would seem to be the first in line. A call that is `damaged` looks for lost keys.
function M.has_backlog()
  local found = redis.call(IN_A_SET.command, ctx.keys.backlog, IN_A_SET.name)
  if not found then ctx.damaged = true end
  return found
end

function M.create_keys()
  for _, key in ipairs({ 'index', 'backlog', 'ended' }) do
    redis.call('ZADD', ctx.keys[key], '0', IN_A_SET.name)
  end
  redis.call('HSET', ctx.keys.jobs, M.SENTINELS.jobs.name, '')
  redis.call('HSET', ctx.keys.state, 'Format', M.FORMAT)
end

return M
