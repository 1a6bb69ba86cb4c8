-- Asking for resources, giving them back, and changing when a hold ends.

local ctx = require('store.context')
local grants = require('admission.grants')
local head = require('store.head')
local lines = require('admission.lines')
local lists = require('store.lists')
local messages = require('leases.messages')
local names = require('store.names')
local needs = require('store.needs')
local rates = require('admission.rates')
local recovery = require('leases.recovery')
local tickets = require('store.tickets')
local units = require('admission.units')

local M = {}

-- Ends a wait, and says what was in its way. A recovery pause is not contention, so there it does neither.
local function give_up(t)
  if not recovery.may_grant() then return false end
  local need, retry_after = t.needs[t.at], nil
  local res = units.resource(need.name)
  grants.drop(t)
  for _, other in ipairs(t.needs) do
    local rate = other.kind == 'rate' and units.resource(other.name)
    local wait = rate and rates.retry_after(rate, other, units.limit(rate, other))
    if wait and (wait > 0 or other == need) then retry_after = math.max(retry_after or 0, wait) end
  end
  return {
    name = need.family or need.name, used = res.used, limit = units.limit(res, need), waiting = res.waiting,
    holders = require('admission.describe').holders(res, 3), retry_after = retry_after or false, now = ctx.now,
    paused = need.family ~= nil and rates.family(need.family).paused_until > ctx.now,
  }
end

-- The hold ends after a `term`, unless that is 0. With `last` it does not wait, nor if `max_waiting` already do.
-- Returns the token, or minus the time of asking if it waits, or why it is busy.
-- Asking again, with the time when it first `asked`, finds a missed grant and returns one set aside to its place.
function M.acquire(id, spec, term, asked, last, max_waiting)
  local again = asked and asked > 0
  local t = again and tickets.get(id)
  if t and t.lease ~= ctx.me then
    grants.drop(t)
    t = false
  end
  if not t then
    t = tickets.create(id, ctx.me, spec, again and asked or head.stamp(), term or 0)
    lists.tickets:add(ctx.me, id)
  end
  if grants.ask(t) then
    local token = t.token
    if needs.only_rates(t.needs) then grants.drop(t) end -- there is nothing to hold
    return token
  end
  if t.dropped then return -t.asked end
  local crowded = max_waiting and not again and units.resource(t.needs[t.at].name).waiting > max_waiting
  return (last or crowded) and give_up(t) or -t.asked
end

-- The caller's own ticket, or a detached hold, which is anyone's.
local function own(id)
  local t = not tickets.is_job(id) and tickets.get(id)
  return t and (t.lease == ctx.me or t.lease == '') and t
end

-- Returns whether there was something to release.
function M.release(id)
  local t = own(id)
  if t then grants.drop(t) end
  return t and true
end

-- Returns when the hold now ends, or nothing if it has ended.
function M.extend(id, term)
  local t = own(id)
  if not t or t.token == 0 or t.revoked then return false end
  grants.end_at(t, ctx.now + term)
  return t.ends
end

local function lease_record(lease)
  return require('store.schema').Lease.get(lease) -- not above: a lock's call need not load it
end

-- The same, and the hold no longer depends on its lease.
function M.detach(id, term)
  local ends = M.extend(id, term)
  local t = ends and tickets.get(id)
  if t and t.lease == ctx.me then
    lists.tickets:remove(ctx.me, id)
    t.lease, t.taker = '', { host = lease_record(ctx.me).host, pid = lease_record(ctx.me).pid }
  end
  return ends
end

-- The holder is told, and gives the hold back. Each renewal tells it too, so it cannot trust the hold past the present
-- end of its lease. Returns when the hold ends at the latest.
function M.revoke(id)
  local t = not tickets.is_job(id) and tickets.get(id)
  if not t or t.token == 0 then return false end
  local lease_ends = lease_record(t.lease).ends
  if lease_ends == 0 then
    grants.drop(t)
    return ctx.now
  end
  grants.end_at(t, math.min(t.ends > 0 and t.ends or names.NEVER, lease_ends))
  if not t.revoked then lists.revoked:add(t.lease, id) end
  t.revoked = true
  messages.alarm(t.lease, ctx.now)
  return t.ends
end

-- Says which holds stay taken while a ticket waits. False during a recovery pause, when tickets stand in lines that
-- they have no conflict with.
function M.keeping(id, holder_ids)
  local t = tickets.get(id)
  if not t or t.token > 0 then return true end
  if not recovery.may_grant() then return false end
  local kept, seen = {}, {}
  for _, holder_id in ipairs(holder_ids) do
    local holder = not seen[holder_id] and tickets.get(holder_id)
    seen[holder_id] = true
    for _, need in ipairs(holder and holder.token > 0 and holder.needs or needs.NONE) do
      if need.kind ~= 'rate' then kept[#kept + 1] = { name = need.name, holder = holder_id } end
    end
    for _, held in ipairs(holder and holder.token > 0 and holder.task and holder.kept or needs.NONE) do
      kept[#kept + 1] = { name = held.name, holder = held.holder } -- by a job's ancestors
    end
  end
  lines.keep(t, kept[1] and kept)
  if not t.aside then grants.check_for_deadlock(t) end
  return true
end

-- Whether anyone holds a resource.
function M.locked(name)
  if needs.kind(name) == 'rate' then return false end
  return lists.holders:first(name, '1')[1] ~= nil
end

return M
