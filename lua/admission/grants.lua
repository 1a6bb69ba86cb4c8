-- The life of a ticket: it passes its resources one by one, keeping each reserved, is granted, and ends.
--
-- A ticket with no lease has nobody to be told of a grant. Once it has passed everything it is only `offered`, until
-- a layer above `ask`s for it, and that layer hears whenever it has `moved`.

local ctx = require('store.context')
local edges = require('admission.edges')
local events = require('store.events')
local head = require('store.head')
local lines = require('admission.lines')
local lists = require('store.lists')
local messages = require('leases.messages')
local needs = require('store.needs')
local rates = require('admission.rates')
local records = require('store.records')
local recovery = require('leases.recovery')
local tickets = require('store.tickets')
local timers = require('leases.timers')
local units = require('admission.units')

local M = {}

local OFFER = 5e5 -- how long an offer keeps a resource from those who wait for it
local ALARM_STEP = 5e4 -- the ends of a busy lock's holds share their alarms

local function moved(t)
  if t.lease == '' then events.emit('moved', t) end
end

local function end_offer(t)
  for _, need in ipairs(t.needs) do
    lists.offers:remove(need.name, t.id, t.offered)
  end
  t.offered = 0
end

local function offer(t)
  t.offered = ctx.now
  for _, need in ipairs(t.needs) do
    lists.offers:add(need.name, t.id, t.offered)
    units.reconsider(units.resource(need.name))
  end
  moved(t)
end

-- Takes a ticket out of its line, and returns whatever it has reserved or holds.
function M.withdraw(t)
  if t.place > 0 then lines.leave(t) end
  if t.offered and t.offered > 0 then end_offer(t) end
  units.release(t)
end

-- Ends a client's ticket, whatever its state.
function M.drop(t)
  M.withdraw(t)
  t.dropped = true
  if t.lease ~= '' then lists.tickets:remove(t.lease, t.id) end
  if t.ends > 0 then
    if not t.expired then timers.cancel_expiry(t.ends, 'hold due', t.id) end
    if t.revoked then lists.revoked:remove(t.lease, t.id) end
  end
  if t.slot then events.emit('slot freed', t.slot) end
end

-- Makes a hold end at a time. Every reply has the next expiry in it, so a waiter that must renew its lease before
-- then need not be told.
function M.end_at(t, at)
  if t.ends > 0 then timers.cancel_expiry(t.ends, 'hold due', t.id) end
  t.ends = at
  records.touch(t)
  timers.expire_at(at, 'hold due', t.id)
  for _, need in ipairs(t.needs) do
    local res = units.resource(need.name)
    if res.waiting > 0 then
      lines.alarm(res, at + -at % ALARM_STEP, function(lease)
        return require('store.schema').Lease.get(lease).ends <= at
      end)
    end
  end
end

-- Gives the caller a hold that exists already outside this Redis, whatever the limits say.
function M.restore(id, spec, token, ends)
  local old = tickets.get(id)
  if old then M.drop(old) end
  local t = tickets.create(id, ctx.me, spec, token, 0)
  lists.tickets:add(ctx.me, id)
  units.impose(t, token)
  if old and old.revoked then
    t.revoked, ends = true, math.max(ends, old.ends)
    lists.revoked:add(ctx.me, id)
  end
  if ends > 0 then M.end_at(t, ends) end
  return t
end

function M.expire(id)
  local t = tickets.get(id)
  t.expired = true
  M.drop(t)
end

-- For a ticket that has joined a line, or has said what it keeps. One that closes a deadlock stops waiting.
function M.check_for_deadlock(t)
  local path = edges.any(t) and require('admission.deadlocks').check(t)
  if not path then return end
  path = require('admission.describe').deadlock(path)
  if t.lease == '' then
    M.withdraw(t)
    t.deadlock = path
  else
    messages.tell(t.lease, 'deadlock', t.id, path)
    M.drop(t)
  end
end

function M.join(t)
  lines.join(t)
  M.check_for_deadlock(t)
  moved(t)
end

-- Passes every resource that is free and has no line, then joins a line or completes.
local function advance(t)
  local wanted = t.needs
  while t.at <= #wanted do
    local need = wanted[t.at]
    local res = units.resource(need.name)
    if not (res.waiting == 0 and units.fits(res, need) and recovery.may_grant()) then return M.join(t) end
    units.reserve(t)
  end
  if t.lease == '' and not t.asking then return offer(t) end
  if (#wanted > 1 or t.lease == '') and not units.within_limits(t) then
    units.release(t)
    t.senior = true
    return advance(t)
  end
  units.commit(t, head.stamp())
  if t.term and t.term > 0 then M.end_at(t, t.token + t.term) end
  if not t.asking then messages.tell(t.lease, 'granted', t.id, t.token) end
end

local function set_aside(t)
  lines.set_aside(t)
  -- It says again what it keeps once it is back and still has to wait. Until then it is in no deadlock.
  if t.lease ~= '' and not messages.connected(t.lease) then t.kept = nil end
  moved(t)
end

local function wake_at(res, at)
  units.visit(res, at)
  lines.alarm(res, at)
end

-- Takes back a reservation that keeps a line waiting for nothing: an old offer, or that of a client that has gone.
local function take_back_reservation(res)
  local offered = lists.offers:ids(res.name, '1')[1]
  offered = offered and tickets.get(offered)
  if offered and ctx.now >= offered.offered + OFFER then
    M.withdraw(offered)
    offered.senior = true
    moved(offered)
    return true
  end
  if offered then wake_at(res, offered.offered + OFFER) end
  for _, edge in ipairs(edges.from(res.name, '3')) do
    local waiter = not edge.holder and tickets.get(edge.waiter)
    if waiter and waiter.lease ~= '' and not messages.connected(waiter.lease) then
      set_aside(waiter)
      return true
    end
  end
end

local function serve_line(res)
  while res.waiting > 0 do
    if res.stated == needs.EXCLUSIVE and res.used >= needs.EXCLUSIVE and res.reserved == 0 then return end
    if not recovery.may_grant() or ctx.budget <= 0 then
      units.visit(res, ctx.now)
      return ctx.may_grant and timers.continue()
    end
    local t = lines.front(res, '1')[1]
    local need = t.needs[t.at]
    local limit = units.limit(res, need)
    ctx.budget = ctx.budget - 1
    if need.weight > limit or t.lease ~= '' and not messages.connected(t.lease) then
      set_aside(t)
    elseif units.fits(res, need) then
      ctx.budget = ctx.budget - (#t.needs - 1) / 2
      lines.leave(t)
      units.reserve(t)
      advance(t)
    elseif res.reserved == 0 or not take_back_reservation(res) then
      local time = need.kind == 'rate' and rates.fits_at(res, need, res.cap > 0 and math.min(res.cap, limit) or limit)
      return time and wake_at(res, time)
    end
  end
end

-- Hands freed units to those in line. main does this after every operation.
function M.serve()
  local unserved, i = ctx.unserved, 1
  while unserved[i] do
    serve_line(unserved[i])
    unserved[i].unserved, i = false, i + 1
  end
  ctx.unserved = nil
end

-- Takes a ticket as far as it can go now. True if it has been granted; otherwise it waits, unless it is in a deadlock.
function M.ask(t)
  t.asking = true
  if t.offered and t.offered > 0 then end_offer(t) end
  if t.aside then
    M.join(t)
  elseif t.place > 0 then
    units.reconsider(units.resource(t.needs[t.at].name))
  elseif t.token == 0 then
    advance(t)
  end
  if ctx.unserved and t.token == 0 then M.serve() end
  t.asking = nil
  return t.token > 0
end

return M
