-- A rate is a semaphore whose units come back with time. Its log says when, and how many.

local ctx = require('store.context')
local lists = require('store.lists')
local records = require('store.records')

local M = {}

local STEPS = 1000 -- times are rounded up to this part of the period, which bounds the log

-- What an operator has set for all the periods of the need's name.
function M.family(name)
  return require('store.schema').Rate.get(name) -- not above: a lock's call need not load it
end

-- Takes the units that have come back off the log. True if there were any.
function M.trim(res)
  local due = lists.spent:due(res.name, 2 * STEPS)
  for _, entry in ipairs(due) do
    local _, _, units = lists.spent:parse(entry)
    res.used = res.used - units
    lists.spent:delete(entry)
    records.touch(res)
  end
  return #due > 0
end

-- Logs more units, or fewer, as spent at the time of `token`. Returns the change that it could make.
function M.log(res, per, token, change)
  local step = math.ceil(per / STEPS)
  local returns = math.ceil((token + per) / step) * step
  if returns <= ctx.now then return 0 end
  local entry, logged = lists.spent:first(res.name, '1', lists.spent:entry(res.name, '', returns, 0))[1], 0
  if entry then
    local _, time, units = lists.spent:parse(entry)
    if time == returns then
      logged = units
      lists.spent:delete(entry)
    end
  end
  change = math.max(change, -logged)
  if logged + change > 0 then lists.spent:add(res.name, '', returns, logged + change) end
  ctx.head.spent = math.max(ctx.head.spent, token)
  return change
end

-- When the last of the log returns.
function M.empty_at(res)
  local entry = lists.spent:last(res.name, '1')[1]
  return entry and select(2, lists.spent:parse(entry))
end

-- When `lacking` more units will have returned, or nothing if the log does not hold so many.
local function returned(res, lacking)
  if lacking <= 0 then return ctx.now end
  local after
  repeat
    local entries = lists.spent:first(res.name, after and '256' or '4', after)
    for _, entry in ipairs(entries) do
      local _, time, units = lists.spent:parse(entry)
      lacking = lacking - units
      if lacking <= 0 then return time end
    end
    after = entries[#entries]
  until not after
end

-- When the need will fit. Nothing if it is not time that it waits for, but a reservation.
function M.fits_at(res, need, limit)
  local time = returned(res, res.used + need.weight - limit)
  time = time and math.max(time, M.family(need.family).paused_until)
  return time and time > ctx.now and time
end

-- Microseconds until a new request would pass, if all who wait now are served first. One that an operator's limit
-- keeps out is told a period at least, or its caller would spin.
function M.retry_after(res, need, limit)
  local least = need.weight > limit and 1 or 0
  limit = math.max(limit, 1)
  local periods = math.max(least, math.ceil((res.demand + need.weight) / limit) - 1)
  local time = returned(res, res.used + res.demand + need.weight - (periods + 1) * limit) or ctx.now + need.per
  return math.max(time, M.family(need.family).paused_until) - ctx.now + periods * need.per
end

return M
