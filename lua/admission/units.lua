-- Taking and returning a resource's units. Who may take them is decided in grants.lua.

local ctx = require('store.context')
local lists = require('store.lists')
local needs = require('store.needs')
local rates = require('admission.rates')
local records = require('store.records')
local resources = require('store.resources')
local timers = require('leases.timers')

local M = {}

-- Puts a resource's line on the list that `grants.serve` works through.
function M.reconsider(res)
  if res.waiting > 0 and not res.unserved then
    local unserved = ctx.unserved or {}
    res.unserved, unserved[#unserved + 1], ctx.unserved = true, res, unserved
  end
end

local function inherit(res)
  local family, per = needs.split(res.name)
  if rates.family(family).bequeathed <= ctx.now then return end
  require('admission.bequests').inherit(res, family, per)
  if res.used > 0 then M.visit(res, rates.empty_at(res)) end
end

-- A resource as it stands now.
function M.resource(name)
  local res = ctx.cache[name]
  if res then return res end
  res = resources.get(name)
  if needs.kind(name) ~= 'rate' then
    -- Without its record, a resource that is held would look free.
    if not res.stored and lists.holders:had_any(name) then error('a resource has holders and no record') end
    return res
  end
  if res.used > 0 and rates.trim(res) then M.reconsider(res) end
  if not res.stored then inherit(res) end
  return res
end

-- Has the first call after `at` look at the resource.
function M.visit(res, at)
  if res.visit > 0 then
    if res.visit <= at then return end
    timers.cancel_chore(res.visit, 'visit', res.name)
  end
  res.visit = at
  timers.plan_chore(at, 'visit', res.name)
  records.touch(res)
end

-- With nobody waiting, one visit after a rate's last units return is enough to remove its record.
function M.visited(name)
  local res = M.resource(name)
  if res.visit <= ctx.now then res.visit = 0 end
  records.touch(res)
  M.reconsider(res)
  if res.used > 0 and needs.kind(name) == 'rate' then
    local empty_at = rates.empty_at(res)
    if empty_at then M.visit(res, empty_at) end
  end
end

-- The limit in force for a need: an operator's, or else the one that it states.
function M.limit(res, need)
  if res.override >= 0 then return res.override end
  local override = need.family and rates.family(need.family).override or -1
  return override >= 0 and override or need.limit
end

local function is_paused(need)
  return need.family and rates.family(need.family).paused_until > ctx.now
end

function M.fits(res, need)
  local limit = M.limit(res, need)
  if res.cap > 0 and res.cap < limit and limit == need.limit then limit = res.cap end
  return res.used + need.weight <= limit and not is_paused(need)
end

-- A reservation can outlast the limit that it was made under, or meet a restored hold or a higher limit.
function M.within_limits(t)
  for _, need in ipairs(t.needs) do
    local res = M.resource(need.name)
    if res.used > M.limit(res, need) or is_paused(need) then return false end
  end
  return true
end

-- Reserves the need at t.at and moves on to the next.
function M.reserve(t)
  local need = t.needs[t.at]
  local res = M.resource(need.name)
  res.used, res.reserved, res.stated, t.at = res.used + need.weight, res.reserved + 1, need.limit, t.at + 1
  -- Those who state a higher limit can fill a resource past that of a reservation, which sends its ticket back.
  -- So that this does not go on for ever, the oldest ticket that was sent back holds them to its own.
  if t.senior and need.kind ~= 'lock' and (res.cap == 0 or t.asked < res.capped_by) then
    res.cap, res.capped_by = need.limit, t.asked
  end
  records.touch(res)
end

local function end_reservation(t, res)
  res.reserved = res.reserved - 1
  if res.cap > 0 and res.capped_by == t.asked then
    res.cap, res.capped_by = 0, 0
    M.reconsider(res)
  end
  records.touch(res)
end

-- Returns all that the ticket has reserved or holds. The units of a rate that was granted are spent.
function M.release(t)
  for i = 1, t.at - 1 do
    local need = t.needs[i]
    if t.token == 0 or need.kind ~= 'rate' then
      local res = M.resource(need.name)
      if t.token == 0 then end_reservation(t, res) else lists.holders:remove(need.name, t.id) end
      res.used = res.used - need.weight
      records.touch(res)
      M.reconsider(res)
    end
  end
  t.at, t.token = 1, 0
  records.touch(t)
end

-- Spends units of a rate at the time of `token`, or with a negative `change` gives some back.
function M.spend(need, token, change)
  local res = M.resource(need.name)
  res.used, res.stated = res.used + rates.log(res, need.per, token, change), need.limit
  if res.visit == 0 then M.visit(res, rates.empty_at(res) or ctx.now) end
  records.touch(res)
  M.reconsider(res)
end

-- Turns reservations into a hold. A `restored` hold's rates are accounted for apart from it.
function M.commit(t, token, restored)
  for i = 1, #t.needs do
    local need = t.needs[i]
    local res = M.resource(need.name)
    end_reservation(t, res)
    if need.kind == 'rate' then
      res.used = res.used - need.weight
      M.spend(need, token, restored and 0 or need.weight)
    else
      lists.holders:add(need.name, t.id)
    end
  end
  t.token = token
  records.touch(t)
end

-- Takes everything whatever the limits say, for a hold that exists already outside this Redis.
function M.impose(t, token)
  while t.at <= #t.needs do
    M.reserve(t)
  end
  M.commit(t, token, true)
  ctx.head.clock = math.max(ctx.head.clock, token)
end

return M
