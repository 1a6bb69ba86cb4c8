-- The pause after a restart or a promotion, when the server may not know of the last grants. It lasts until every
-- known lease has checked in or run out, and for one lease from the server's start, which covers those that it does
-- not know. `head.paused` is that last time, and `head.epoch` is when the history changed.

local ctx = require('store.context')
local events = require('store.events')
local head = require('store.head')
local lists = require('store.lists')
local messages = require('leases.messages')
local records = require('store.records')

local M = {}

local MEMORY = 86400e6 -- how long the longest lease is remembered once no client opens one
local UNCOVERED = 1 -- as `head.paused`: no client has said yet how long a lease is

function M.state()
  return require('store.schema').Recovery.get('') -- not above: a lock's call need not load it
end

-- Where scripts may not run INFO, only a client that opens a lease tells what it would say.
local function info(section)
  local allowed, text = pcall(redis.call, 'INFO', section)
  return allowed and text or ctx.told
end

-- The server's run id, and the latest moment at which it can have started: uptime is in whole seconds.
function M.server()
  local text = info('server')
  return text:match('run_id:(%x+)'), (math.floor(ctx.now / 1e6) - text:match('uptime_in_seconds:(%d+)') + 1) * 1e6
end

function M.begin()
  local state, facts = M.state(), ctx.head
  local run, booted = M.server()
  if facts.paused == 0 then state.damage = '' end
  if run ~= state.run then
    state.booted = math.max(booted, facts.paused > 0 and state.booted or 0)
  elseif facts.paused == 0 then
    state.booted = 0
  end
  if facts.paused == 0 then state.known, state.horizon = facts.started, facts.spent end
  state.run, state.absent = run, lists.leases:count()
  facts.history, facts.epoch = info('replication'):match('master_replid:(%x+)'), head.stamp()
  facts.paused, ctx.may_grant = math.max(facts.paused, UNCOVERED), false
  records.touch(state)
  messages.alarm_everyone()
end

-- The same after a repair. If it is `blind` to some leases, the server is as one that has just started.
function M.begin_after_damage(cause, blind)
  M.begin()
  local state = M.state()
  state.damage, state.known = cause, 0 -- a job that is missing may not have ended
  if blind then state.booted = ctx.now end
end

-- False during the pause. The first use in a call sees whether the history has changed.
function M.may_grant()
  if ctx.may_grant == nil then
    local text = info('replication')
    if text and not text:find('master_replid:' .. ctx.head.history, 1, true) then M.begin() end
    ctx.may_grant = ctx.head.paused == 0
  end
  return ctx.may_grant
end

-- Lengthens the pause to cover unknown leases of `length`, or of the longest remembered. With a `lag`, the
-- server was promoted and may have missed any lease, so the pause counts from that long after the change.
function M.cover(length, lag)
  local state, facts = M.state(), ctx.head
  if facts.paused == 0 or state.booted == 0 then return end
  facts.paused = math.max(facts.paused, (lag and facts.epoch + lag or state.booted) + math.max(length, state.longest))
end

function M.remember(term)
  local state = M.state()
  if term < state.longest and (ctx.head.paused > 0 or ctx.now < state.seen + MEMORY) then return end
  state.longest, state.seen = term, ctx.now
  records.touch(state)
end

-- Takes an operator's word that there is no lease that the server does not know.
function M.resume()
  M.state().booted, ctx.head.paused = 0, UNCOVERED
  records.touch(M.state())
end

-- When the pause is over at the latest, or 0.
function M.limit()
  return ctx.head.paused > 0 and math.max(ctx.head.paused, ctx.head.epoch + M.state().longest) or 0
end

function M.count_absent(change)
  local state = M.state()
  state.absent = state.absent + change
  records.touch(state)
end

function M.try_to_end()
  local facts = ctx.head
  if facts.paused == 0 or ctx.now < facts.paused then return end
  local state = M.state()
  if state.absent > 0 or facts.paused == UNCOVERED and state.booted > 0 then return end
  facts.paused, ctx.may_grant = 0, true
  events.emit('resumed')
end

return M
