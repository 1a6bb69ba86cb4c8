-- Opening, renewing and closing a lease. A client checks in after a recovery by opening a new one, restoring to it
-- what it has, and saying `ready`, which sweeps whatever else its old ones had.

local ctx = require('store.context')
local endings = require('scheduler.endings')
local grants = require('admission.grants')
local head = require('store.head')
local history = require('scheduler.history')
local leases = require('leases.leases')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')
local needs = require('store.needs')
local places = require('scheduler.places')
local recovery = require('leases.recovery')
local sweep = require('scheduler.sweep')
local timers = require('leases.timers')
local units = require('admission.units')
local wakeups = require('scheduler.wakeups')
local workers = require('scheduler.workers')

local M = {}

local LOOK_AGAIN = 5e5

-- Whether other clients have had leases in a namespace that is not there. Each listens on the channel `present`, as
-- does the caller's `earlier` inbox.
local function was_wiped(channels)
  local listeners = channels and redis.call('PUBSUB', 'SHARDNUMSUB', channels.present, channels.earlier)
  return listeners and listeners[2] > listeners[4]
end

local function create(resumed, channels)
  head.create_keys()
  if was_wiped(channels) then
    local cause = 'all its keys were deleted'
    recovery.begin_after_damage(cause, true)
    return require('repair.care').count(cause, { 'all but the holds and running jobs of live clients' })
  end
  recovery.begin()
  if resumed then recovery.resume() end
end

-- `length` and `lag` are for `recovery.cover`. An operator may have `resumed` the server, and `told` is what INFO says
-- if scripts may not run it. An `heir` may restore its client's holds, and the rates granted after `horizon`.
function M.open(term, host, pid, length, lag, resumed, told, channels)
  local earlier, created = leases.starting(leases.client(ctx.me)), not ctx.head.history
  for _, record in ipairs(earlier) do
    if leases.generation(record.name) >= leases.generation(ctx.me) then return 'late' end
  end
  ctx.told = told
  if created then create(resumed, channels) end
  recovery.may_grant()
  recovery.cover(length, lag)
  recovery.remember(term)
  if created then recovery.try_to_end() end
  local heir = ctx.head.paused > 0
  for _, record in ipairs(earlier) do
    heir = heir or record.heir or leases.has_checked_in(record.name)
    leases.fence(record)
  end
  leases.open(term, host, pid, heir)
  local pause = ctx.head.paused > 0 and recovery.state() or { horizon = names.NEVER, damage = '' }
  return { heir = heir, horizon = pause.horizon, damage = pause.damage, epoch = ctx.head.epoch }
end

function M.restore(id, spec, token, ends)
  grants.restore(id, spec, token, ends)
end

-- A grant whose rates this history does not know to be spent.
function M.respend(spec, token)
  for _, need in ipairs(needs.parse(spec)) do
    units.spend(need, token, need.weight)
  end
end

-- False while there is more to sweep.
function M.ready()
  recovery.may_grant()
  if leases.get(ctx.me).opened ~= ctx.head.epoch then
    ctx.gone = true
    return false
  end
  if leases.has_checked_in(ctx.me) then return true end
  local swept = sweep.before(leases.client(ctx.me), leases.generation(ctx.me), false)
  if swept then leases.check_in() end
  return swept
end

-- When the caller should call next for the sake of jobs, if it is one of those who keep their time.
local function next_timer()
  for _, lease in ipairs(workers.get(ctx.me) and wakeups.timekeepers() or {}) do
    if lease == ctx.me then
      return math.min(ctx.head.scheduled, ctx.head.paused == 0 and lists.chores:earliest() or names.NEVER)
    end
  end
  return names.NEVER
end

-- Renews the lease, and does the upkeep that nothing else brings about. A `probe` is sent through the inbox to test it.
function M.beat(probe)
  recovery.may_grant()
  if not leases.has_checked_in(ctx.me) then
    ctx.gone = true
    return false
  end
  local record = leases.get(ctx.me)
  record.reprieved = false
  leases.renew(record, ctx.now + record.term)
  ctx.head.expiry = lists.expiries:earliest()
  places.promote(200)
  history.sample()
  local evicted = endings.trim()
  if endings.expire(100) or evicted > 0 then timers.continue() end
  if probe > 0 then messages.probe(probe) end
  return {
    now = ctx.now, paused = ctx.head.paused, paused_at_most = recovery.limit(), next_timer = next_timer(),
    revoked = lists.revoked:ids(ctx.me, '-1'), evicted = evicted,
  }
end

-- Stands for `beat` during a rebuild. Nothing is granted until every lease has had a full term after that.
function M.beat_in_rebuild()
  return { now = ctx.now, paused = 0, paused_at_most = 0, next_timer = ctx.now + LOOK_AGAIN, revoked = {}, evicted = 0 }
end

-- An operator's word that no client from before is alive. It ends the wait for unknown leases, and with `known` for
-- those too that have not begun to check in. The caller repeats it while the pause lasts. It is said of a restart,
-- and so not of the pause after a repair.
function M.resume(known)
  if recovery.may_grant() or not leases.has_checked_in(ctx.me) or recovery.state().damage ~= '' then return false end
  recovery.resume()
  for _, record in ipairs(known and leases.starting('') or {}) do
    if ctx.budget > 0 and record.opened ~= ctx.head.epoch then
      ctx.budget = ctx.budget - 1
      leases.close(record.name, false)
    end
  end
  recovery.try_to_end()
  return true
end

-- False while there is more to give back or to hand on.
function M.close()
  if not ctx.head.history then return true end
  local record = leases.get(ctx.me)
  if record then leases.fence(record) end
  local swept = sweep.after('closed', ctx.me)
  if ctx.unserved then grants.serve() end
  return swept and ctx.budget > 0
end

-- Ends the leases of a process that has exited, and those of its children.
function M.evict(process, died)
  for _, record in ipairs(leases.starting(process)) do
    leases.close(record.name, died)
  end
end

return M
