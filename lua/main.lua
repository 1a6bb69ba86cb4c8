-- One call: a client's batch of operations, run once and as a whole. README.md describes the request and the reply.

local ctx = require('store.context')
local events = require('store.events')
local grants = require('admission.grants')
local head = require('store.head')
local messages = require('leases.messages')
local names = require('store.names')
local records = require('store.records')
local recovery = require('leases.recovery')
local timers = require('leases.timers')
local writes = require('store.writes')

local BUDGET, LEAST_BUDGET = 300, 100
local UPKEEP = 0 -- a higher sequence number is a call that must not run twice, and a lower one needs no lease

local function begin(keys, me, full)
  for name in pairs(ctx) do
    ctx[name] = nil
  end
  local state, index, jobs, backlog, ended = unpack(keys)
  local seconds, microseconds = unpack(redis.call('TIME'))
  ctx.keys = { state = state, index = index, jobs = jobs, backlog = backlog, ended = ended }
  ctx.now, ctx.me, ctx.full, ctx.budget = seconds * 1e6 + microseconds, me, full, BUDGET
  ctx.cache, ctx.changed, ctx.changes, ctx.undo = {}, {}, {}, {}
end

-- Follows up all that has happened, until nothing more does.
local function drain()
  while ctx.unserved or ctx.events do
    if ctx.unserved then grants.serve() end
    for _, event in ipairs(events.take() or {}) do
      require('handlers')[event.kind](event.subject)
    end
  end
end

local function run_each(next_timer)
  while ctx.budget > 0 do
    local kind, subject = next_timer()
    if not kind then return end
    events.emit(kind, subject)
    drain()
  end
end

local function run_timers()
  recovery.may_grant() -- after a change of history, leases get a full term
  run_each(timers.next_expiry)
  recovery.try_to_end()
  drain()
  run_each(timers.next_chore)
  if ctx.budget <= 0 then timers.continue() end
end

-- Returns what to answer in place of running the call, if anything.
local function refusal(sequence, last)
  if sequence < UPKEEP then return end
  if not last.epoch then return redis.error_reply('STALE the lease is unknown') end
  if sequence == UPKEEP then return end
  if last.epoch ~= ctx.head.epoch then return redis.error_reply('STALE the history of this server has changed') end
  if sequence < last.sequence then return redis.error_reply('LATE a newer call has run') end
  if sequence == last.sequence then
    redis.call('HSET', ctx.keys.state, 'Format', head.FORMAT) -- WAIT confirms nothing without a write
    return head.reply_of(last)
  end
end

local function operate(file, name, ...)
  return require('ops.' .. file)[name](...)
end

-- Returns the reply, or nothing if the call has to wait for a rebuild.
local function run(sequence, request)
  local format, last, rebuilding = head.load()
  if format and format ~= head.FORMAT then
    return require('migrations.driver').answer(format, unpack(request[3] or {}))
  end
  if rebuilding or not (ctx.head.history or require('repair.keys').are_absent()) then return end
  local refused = refusal(sequence, last)
  if refused then return refused end

  if timers.any_due() then
    run_timers()
    ctx.budget = math.max(ctx.budget, LEAST_BUDGET) -- the caller's own operations get a share
  end
  local reply = { false, 0, false } -- messages and the next expiry, and then a result for each operation
  for i = 3, #request do
    if ctx.gone and sequence >= UPKEEP then break end
    reply[i] = operate(unpack(request[i])) or false
    drain()
  end
  if not ctx.head.history then return cmsgpack.pack(reply) end -- there is no namespace, and none was asked for
  if ctx.head.paused > 0 and timers.any_due() then run_timers() end -- this may have been the last to check in
  if ctx.new_work and ctx.head.idle > 0 then require('scheduler.wakeups').send() end
  if ctx.alarm then require('scheduler.wakeups').send_alarm(ctx.alarm) end

  reply[1], reply[2] = ctx.replies or false, ctx.head.expiry
  local packed = cmsgpack.pack(reply)
  if sequence > UPKEEP and not ctx.gone then head.remember(last, sequence, packed) end
  records.commit(head.commands())
  if ctx.outbox then messages.publish() end
  if ctx.gone and sequence >= UPKEEP then return redis.error_reply('STALE the lease has ended') end
  return packed
end

-- An error of Redis's own does not say which line sent the command. The stack is still there for `error` to tell.
local function located(failure)
  failure = tostring(type(failure) == 'table' and failure.err or failure)
  if failure:find('user_%a+:%d+') then return failure end
  return select(2, pcall(error, failure, 4))
end

-- Runs a function all or nothing, and returns as pcall does.
local function attempt(work, keys, me, full)
  ctx.undo, ctx.redo = {}, nil
  local succeeded, result = xpcall(function()
    begin(keys, me, full)
    return work()
  end, located)
  if not succeeded then pcall(writes.recover) end
  return succeeded, result
end

-- The answer to a call that a rebuild has held back. Leases are renewed, so that no hold is lost however long it takes.
local function meanwhile(call, file, name)
  if file ~= 'lease' or name ~= 'beat' then
    return redis.error_reply((call.leads and 'REBUILD' or 'REBUILDING') .. ' the namespace is being repaired')
  end
  if not (call.known or call.blind) then return redis.error_reply('STALE the lease is unknown') end
  return cmsgpack.pack({ false, names.NEVER, operate('lease', 'beat_in_rebuild') })
end

-- A second argument says that Redis is full.
return function(keys, arguments)
  local request = cmsgpack.unpack(arguments[1])
  local me, sequence = unpack(request, 1, 2)
  local succeeded, reply = attempt(function() return run(sequence, request) end, keys, me, arguments[2] ~= nil)
  if succeeded and reply and sequence ~= UPKEEP and not ctx.damaged then return reply end

  local call = { lease = me, suspect = not succeeded or ctx.damaged, held = succeeded and not reply }
  call.known = call.held and head.last_call(me).epoch
  local trouble = require('repair.care').follow(call, function(work) return attempt(work, keys, '') end)
  if not succeeded then return redis.error_reply('ENGINE ' .. (call.found and trouble or reply)) end
  if not call.held then return reply end
  if trouble then return redis.error_reply('ENGINE ' .. trouble) end
  return meanwhile(call, unpack(request[math.max(#request, 3)] or {}))
end
