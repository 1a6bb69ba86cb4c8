-- The first half of a rebuild: it removes all that can be derived, and leaves the records that cannot.

local ctx = require('store.context')
local head = require('store.head')
local keys = require('repair.keys')
local lists = require('store.lists')
local losses = require('repair.losses')
local names = require('store.names')
local records = require('store.records')
local schema = require('store.schema')
local subjects = require('repair.subjects')
local timers = require('leases.timers')

local M = {}

local S = subjects.OF

function M.head()
  local facts = ctx.head
  facts.expiry, facts.chore, facts.scheduled = names.NEVER, names.NEVER, names.NEVER
  facts.idle, facts.recheck, facts.shared, facts.waiting = 0, 0, 0, 0
end

local function restore_pause(name, ends)
  local rate = schema.Rate.get(name)
  if rate.stored then return end
  rate.paused_until = ends
  records.touch(rate)
end

-- An entry is the last trace of a record that is gone. True if the entry stays: nothing else knows a rate's units, or
-- what is left of a tree that is being removed.
local function take_leave(key, entry)
  local list_name = subjects.list_of(key, entry)
  local id, time, _, _, owner = lists[list_name]:parse(entry)
  if list_name == 'spent' then return subjects.of_field('state', owner) == S.resource end
  if list_name == 'chores' then
    local kind, what = id:match('^(.-)\253(.*)$')
    if kind == 'discard' then return cmsgpack.unpack(what).made ~= nil end
    if kind == 'pause due' then restore_pause(what, time) end
  end
  local whose = subjects.OF_LIST[list_name]
  if not whose then return end
  local subject, name = whose(id, owner)
  local hash = subject and ((subject == S.job or subject == S.schedule) and 'jobs' or 'state')
  if hash and redis.call('HEXISTS', ctx.keys[hash], subject.prefix .. name) == 0 then losses.record(subject, name) end
end

function M.entries(key, entries)
  local removed = {}
  for _, entry in ipairs(entries) do
    local readable, stays = keys.try(take_leave, key, entry)
    if not (readable and stays or entry == head.SENTINELS[key].name) then removed[#removed + 1] = entry end
  end
  if removed[1] then redis.call('ZREM', ctx.keys[key], unpack(removed)) end
  ctx.budget = ctx.budget - #entries / 2
end

local function defaults(record, ...)
  local fields = record.type.fields
  for _, name in ipairs({ ... }) do
    for i = 1, #fields, 2 do
      if fields[i] == name then record[name] = fields[i + 1] end
    end
  end
end

local function as_it_is() end

-- What is reset in each kind of record that stays. The others are derived, or come back when workers register.
local STAYING = {
  lease = as_it_is, call = as_it_is, ticket = as_it_is, stage = as_it_is, history = as_it_is, recovery = as_it_is,
  rate = function(rate)
    if rate.bequeathed > 0 then timers.plan_chore(rate.bequeathed, 'bequest due', rate.name) end
  end,
  queue = function(queue)
    local rebuild = losses.Rebuild.get('')
    rebuild.jobs = rebuild.jobs + queue.scheduled + queue.waiting + queue.parents
    defaults(queue, 'scheduled', 'waiting', 'running', 'parents', 'failed', 'named', 'overtaken', 'parked', 'clocks',
      'passed_at')
  end,
  server = function(server) defaults(server, 'running', 'maximum', 'mixed') end,
  tenant = function(tenant) defaults(tenant, 'waiting', 'running', 'queues', 'parked', 'size', 'busy') end,
  resource = function(res)
    res.used, res.waiting, res.reserved, res.demand, res.visit, res.cap, res.capped_by = 0, 0, 0, 0, 0, 0, 0
  end,
}

-- A field of `state`. What stays gets its entries again, but for a hold, which is imposed once all counts are 0.
-- A waiter's ticket goes: its client asks again, with its place.
function M.field(field)
  local subject, name = subjects.of_field('state', field)
  if not subject then return end
  local reset = STAYING[subject.noun]
  local record = reset and losses.read('state', field)
  if not record or subject == S.ticket and record.token == 0 then return redis.call('HDEL', ctx.keys.state, field) end
  if subject == S.ticket or subject == S.call then return end
  reset(record)
  records.touch(record)
  subject.entries(record, function(list, ...) list:set(true, ...) end)
  if subject == S.lease then
    losses.read('state', S.call.prefix .. name)
    head.set_epoch(name, 0)
  end
end

return M
