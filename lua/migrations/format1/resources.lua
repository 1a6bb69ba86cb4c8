-- Format 1's tickets, resources and rates. Once its clients have gone, only detached holds hold anything, so every
-- resource's record is removed, and those holds then take their units again.

local bequests = require('admission.bequests')
local ctx = require('store.context')
local grants = require('admission.grants')
local layout = require('migrations.format1.layout')
local lists = require('store.lists')
local needs = require('store.needs')
local records = require('store.records')
local resources = require('store.resources')
local tickets = require('store.tickets')
local units = require('admission.units')

local M = {}

-- Removes the records of what a ticket needs, or a job of a `queue`. One with an operator's limit is emptied instead.
function M.forget(wanted, dropped, queue)
  for _, need in ipairs(wanted) do
    local name = need.family or need.name
    if need.kind ~= 'semaphore' or not lists.limits:has(nil, name) then dropped[name] = true end
    if queue then dropped[layout.turn(name, queue)] = true end
  end
  ctx.budget = ctx.budget - #wanted
end

-- A resource's record has the same layout in both formats.
function M.empty_limited(entry, list)
  local res = resources.get((list:parse(entry)))
  res.used, res.waiting, res.reserved, res.demand, res.visit, res.cap, res.capped_by = 0, 0, 0, 0, 0, 0, 0
  records.touch(res)
end

-- Whether it was a ticket that is still there.
local function forget_ticket(id, step)
  local t = layout.is_ticket(id) and layout.ticket(id)
  if t then M.forget(needs.parse(t.spec), step.dropped) end
  return t
end

function M.drop_owned(entry, list, step)
  local id = list:parse(entry)
  if forget_ticket(id, step) then step.dropped[id] = true end
  list:delete(entry)
end

-- Leaves the expiries of detached holds, which are the only tickets by now.
function M.drop_expiry(entry, list, step)
  if not forget_ticket(list:parse(entry), step) then list:delete(entry) end
end

function M.drop_rate(entry, list, step)
  step.dropped[list:owner(entry)] = true
end

function M.bequeath(entry, list)
  local _, returns, count, _, family = list:parse(entry)
  if returns > ctx.now then bequests.add(family, returns, count) end
  list:delete(entry)
end

function M.convert_hold(entry, list)
  local id = list:parse(entry)
  if not layout.is_ticket(id) then return end -- the timer of one that has been converted
  local old = layout.ticket(id)
  local t = tickets.create(id, '', old.spec, old.asked, old.term)
  t.stored, t.taker = true, cmsgpack.unpack(old.note)
  list:delete(entry)
  units.impose(t, old.token)
  grants.end_at(t, old.ends)
  ctx.budget = ctx.budget - #t.needs
end

return M
