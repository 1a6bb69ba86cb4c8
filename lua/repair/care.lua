-- When to check and when to rebuild. This runs after a call, apart from it, so that it works when every call fails.
--
-- Renewals take the check a step further now and then, and a call that fails or meets damage hurries it. Only a finding
-- begins a rebuild, so an error that leaves the namespace whole causes none.

local check = require('repair.check')
local ctx = require('store.context')
local head = require('store.head')
local keys = require('repair.keys')
local leases = require('leases.leases')
local losses = require('repair.losses')
local messages = require('leases.messages')
local rebuild = require('repair.rebuild')
local records = require('store.records')
local schema = require('store.schema')
local subjects = require('repair.subjects')
local totals = require('repair.totals')
local writes = require('store.writes')

local M = {}

local PATROL, PATROL_BUDGET = 1e6, 100 -- the least time between unhurried steps, and their size
local LEAD = 25e4 -- one client takes the steps, so that Redis does not work for all; another leads after this silence
local REST = 10 -- a hurried check that finds nothing is followed by none for so many times its length
local AT_ONCE, LONGEST_WAIT = 3, 3600e6 -- rebuilds in a row that lost no key; more wait twice as long each time
local MOST_BLAMED = 20
local RECENT = 86400e6

-- One that is garbled starts afresh.
local function or_fresh(kind)
  if not keys.try(subjects.typed, kind, '') then
    redis.call('HSET', ctx.keys.state, kind.prefix, cmsgpack.pack({}))
    ctx.cache[kind.prefix] = nil
  end
  return kind.get('')
end

-- Loads what `head.load` does, whatever state it is in. A head that is garbled is taken for missing.
local function load_head()
  local journal = redis.call('HGET', ctx.keys.state, writes.JOURNAL)
  if journal and not keys.try(writes.replay, journal) then redis.call('HDEL', ctx.keys.state, writes.JOURNAL) end
  if not (keys.try(head.load_facts) and totals.is_sound(ctx.head)) then ctx.head = head.new() end
end

function M.begin(cause, faults)
  if not keys.may_scan() then error(('the namespace is damaged: %s; %s'):format(cause, keys.NEEDS_HSCAN), 0) end
  local state = schema.Repair.get('')
  state.cursor, state.hurried = false, 0
  records.touch(state)
  rebuild.begin(cause, faults or {})
end

-- Takes a step of the check. Returns a finding that may begin a rebuild now.
local function patrol(state, suspect)
  if suspect and state.hurried == 0 and ctx.now >= state.rested then state.hurried, state.cursor = ctx.now, false end
  if state.hurried == 0 then ctx.budget = PATROL_BUDGET end
  local step = check.step(state.cursor)
  state.cursor, state.checked = step.cursor, ctx.now
  if step.problems[1] and ctx.now >= state.allowed and (suspect or keys.may_scan()) then
    state.streak = ctx.now < state.allowed + LONGEST_WAIT and state.streak + 1 or 1
    state.allowed = ctx.now + (state.streak < AT_ONCE and 0 or math.min(2 ^ state.streak * 1e6, LONGEST_WAIT))
    return step.problems[1]
  end
  if not step.cursor and state.hurried > 0 then
    state.rested, state.hurried = ctx.now + REST * (ctx.now - state.hurried), 0
  end
end

-- For a rebuild or a wipe. One that has lost nothing does not hide a recent one that has.
function M.count(cause, lost)
  local state = schema.Repair.get('')
  state.count = state.count + 1
  if lost[1] or not state.lost or ctx.now > state.at + RECENT then
    state.at, state.cause, state.lost = ctx.now, cause, lost[1] ~= nil and lost
  end
  records.touch(state)
end

-- Does what is due, and returns whether there was anything.
local function work(call, state, under_way, faults, words)
  local finding
  if faults or not ctx.head.history or under_way.stored and under_way.stage == 0 then
    finding = words or 'the head was missing or garbled'
  elseif under_way.stage > 0 then
    local outcome = call.leads and rebuild.step()
    if outcome then M.count(outcome.cause, outcome.lost) end
    return true -- a renewal must write something, for a replica to confirm
  elseif call.suspect or state.hurried > 0 and call.leads or ctx.now >= state.checked + PATROL then
    finding = patrol(state, call.suspect)
  else
    return false
  end
  call.found = finding
  if finding then M.begin(finding, faults) end
  return true
end

-- Returns whether the caller should take another.
local function step(call)
  local faults, words = keys.faults()
  if faults and keys.are_absent() then return false end
  if faults then
    call.found = words
    keys.make_way(faults)
  end
  local format = tonumber(redis.call('HGET', ctx.keys.state, 'Format'))
  if format and format ~= head.FORMAT then return false end
  load_head()
  local state, under_way, client = or_fresh(schema.Repair), or_fresh(losses.Rebuild), leases.client(call.lease) or ''
  call.leads = state.leader == client or ctx.now > state.stepped + LEAD or under_way.stage + state.hurried == 0
  if not work(call, state, under_way, faults, words) then return false end
  call.blind = call.blind or under_way.blind
  if call.leads then state.leader, state.stepped = client, ctx.now end
  records.touch(state)
  local going = call.leads and under_way.stage > 0
  if going and ctx.budget <= 0 or call.leads and state.hurried > 0 then messages.alarm(call.lease, ctx.now) end
  records.commit(head.commands())
  if ctx.outbox then messages.publish() end
  return going and ctx.budget > 0
end

-- A record that can be read may still make no sense. A few such do not stop the rebuild.
local function blame(record)
  head.load_facts()
  local under_way = losses.Rebuild.get('')
  if under_way.blamed >= MOST_BLAMED then return false end
  under_way.blamed = under_way.blamed + 1
  records.touch(under_way)
  losses.set_aside(record.key, record.field)
  records.commit(head.commands())
  return true
end

-- Follows a `call` of a `lease`, which may be `suspect`. It notes in the call what it has `found`, whether the caller
-- `leads`, and whether the rebuild is `blind`. `apart` runs a function as a call of its own, and returns as pcall does.
-- Returns why it has failed, if it has.
function M.follow(call, apart)
  local budget
  repeat
    local succeeded, going = apart(function()
      ctx.budget = budget or ctx.budget
      return step(call)
    end)
    if not succeeded then
      local record = not keys.is_refusal(going) and ctx.visiting
      local blamed = record and select(2, apart(function() return blame(record) end)) == true
      return not blamed and going or nil
    end
    budget = ctx.budget
  until not going
end

return M
