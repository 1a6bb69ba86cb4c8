-- What is due at a time. No process is in charge: any call runs what is due, and those who wait are told when to call.
-- A timer is the kind of an event and its subject. An expiry ends a lease or a hold, so every waiter is told of the
-- next. A chore is anything else, and waits out a recovery pause.

local ctx = require('store.context')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')

local M = {}

function M.name(kind, subject)
  return kind .. names.PART .. subject
end

function M.expire_at(at, kind, subject)
  lists.expiries:add(nil, M.name(kind, subject), at)
  if at < ctx.head.expiry then ctx.head.expiry = at end
end

function M.cancel_expiry(at, kind, subject)
  lists.expiries:remove(nil, M.name(kind, subject), at)
end

function M.plan_chore(at, kind, subject)
  lists.chores:set(true, nil, M.name(kind, subject), at)
  if at < ctx.head.chore then ctx.head.chore = at end
end

function M.cancel_chore(at, kind, subject)
  lists.chores:set(false, nil, M.name(kind, subject), at)
end

-- Has the workers call at a time, when no client may be waiting for it.
function M.alarm_workers(at)
  if at < (ctx.alarm or names.NEVER) then ctx.alarm = at end
end

-- A call does bounded work. This asks the caller for another.
function M.continue()
  if not ctx.continued then messages.alarm(ctx.me, ctx.now) end
  ctx.continued = true
end

-- Leaves the rest of some work to the next call.
function M.later(kind, subject)
  M.plan_chore(ctx.now, kind, subject)
  if ctx.head.paused == 0 then M.continue() end
end

local function take_first(list, next_field)
  local entry = list:first(nil, '1')[1]
  local id, at
  if entry then id, at = list:parse(entry) end
  ctx.head[next_field] = at or names.NEVER
  if not entry or at > ctx.now then return end
  list:delete(entry)
  ctx.budget = ctx.budget - 1
  return id:match('^(.-)\253(.*)$')
end

-- Each removes the first timer that is due, and returns its kind and subject.

function M.next_expiry()
  if ctx.head.expiry <= ctx.now then return take_first(lists.expiries, 'expiry') end
end

function M.next_chore()
  if ctx.head.chore <= ctx.now and ctx.head.paused == 0 then return take_first(lists.chores, 'chore') end
end

function M.any_due()
  local head, now = ctx.head, ctx.now
  if head.expiry <= now then return true end
  return (head.paused == 0 and head.chore or head.paused) <= now
end

return M
