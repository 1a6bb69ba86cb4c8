-- Messages to clients: a kind, a subject and a value. They are hints, for whatever they report is stored too.

local ctx = require('store.context')
local head = require('store.head')

local M = {}

local function inbox(lease)
  return ctx.keys.state .. ':' .. lease
end

local function add(lease, channel, kind, subject, value)
  local messages
  if lease == ctx.me then
    messages = ctx.replies or {}
    ctx.replies = messages
  else
    ctx.outbox = ctx.outbox or {}
    messages = ctx.outbox[channel] or {}
    ctx.outbox[channel] = messages
  end
  messages[#messages + 1] = { kind, subject, value }
end

function M.connected(lease)
  if lease == ctx.me then return not ctx.gone end
  ctx.connected = ctx.connected or {}
  if ctx.connected[lease] == nil then
    ctx.connected[lease] = redis.call('PUBSUB', 'SHARDNUMSUB', inbox(lease))[2] > 0
  end
  return ctx.connected[lease] and head.last_call(lease).epoch ~= false
end

-- The inbox is read by whoever waits. The caller gets its own messages in its reply instead.
function M.tell(lease, kind, subject, value)
  add(lease, inbox(lease), kind, subject, value)
end

-- Tests the caller's inbox itself.
function M.probe(number)
  add(false, inbox(ctx.me), 'probe', '', number)
end

-- Asks a client's heartbeat, which is always listening, to call at a time.
function M.alarm(lease, at)
  add(lease, ctx.keys.state .. ':bell:' .. lease, 'alarm', '', at)
end

function M.alarm_everyone()
  add(false, ctx.keys.state .. ':bell', 'alarm', '', 0)
end

function M.publish()
  for channel, messages in pairs(ctx.outbox) do
    redis.call('SPUBLISH', channel, cmsgpack.pack(messages))
  end
end

return M
