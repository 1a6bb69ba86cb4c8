-- Waits until no client of format 1 can be alive, and then shuts them out. Until that moment the namespace stays one
-- that the old engine can use, since an old client may come at any time.

local ctx = require('store.context')
local head = require('store.head')
local layout = require('migrations.format1.layout')
local records = require('store.records')
local recovery = require('leases.recovery')

local M = {}

local PAGE, NAMED = 300, 10
local old = layout.lists

-- When the history changed, if the old engine has yet to see that it has.
local function unseen_change(facts, progress)
  local history = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
  if history == facts.history then return false end
  if history ~= progress.history then
    progress.history, progress.noticed = history, ctx.now
    records.touch(progress)
  end
  return progress.noticed
end

-- A lease that has not checked in since the history changed has a full term from then: renewals may have been lost.
-- Not so if an operator has `resumed` the server, and so said that no client from before is alive.
local function may_be_alive(lease, facts, change, resumed)
  local since = not resumed and (change or lease.epoch ~= facts.epoch and facts.epoch)
  return ctx.now < math.max(lease.ends, since and since + lease.term or 0)
end

-- Until when a client may be alive whose lease the server has forgotten.
local function forgotten_until(facts, state, pause)
  local run, booted = recovery.server()
  if run == state.run then booted = facts.paused > 0 and state.booted or 0 end
  return math.max(facts.paused, booted > 0 and booted + pause or 0)
end

-- The old engine looks at the format only when a client has no lease, so none may be left. This does what the old
-- engine would, and leaves the lease's timer, by which that one sweeps the rest.
local function fence(lease, facts, state, dropped)
  local id, worker = lease.id, layout.worker(lease.id)
  if lease.epoch ~= facts.epoch then state.absent = state.absent - 1 end
  old.leases:remove(nil, id)
  dropped['L' .. id], dropped['I' .. id], dropped['A' .. id], dropped['W' .. id] = true, true, true, true
  if not worker then return end
  old.workers:remove(nil, id)
  old.staff:remove(worker.server, id)
  if worker.idle >= 0 then old.idle:remove(nil, id, worker.idle) end
end

-- The old history is kept, so that a change that the old engine never saw makes this one pause by its own rules.
local function take_over(facts, state, dropped)
  head.load_facts()
  local new, recovering = ctx.head, recovery.state()
  new.clock, new.epoch, new.paused, new.history = facts.clock, facts.epoch, facts.paused, facts.history
  new.spent = facts.spent
  recovering.run, recovering.booted = state.run, state.booted
  recovering.known, recovering.horizon = facts.clock, state.horizon
  records.touch(recovering)
  dropped.head, dropped.Recovery, dropped.Spent = true, true, true
end

-- Returns whether the old clients are shut out now, and what it is waiting for, if anything.
function M.admit(progress, step, pause, resumed)
  local facts, state = layout.head(), layout.Recovery.get()
  local change, leases = unseen_change(facts, progress), old.leases:ids(nil, PAGE)
  local waiting = { leases = old.leases:count(), processes = {}, left = 0 }
  for i, id in ipairs(leases) do
    local lease = layout.lease(id)
    leases[i] = lease
    if not may_be_alive(lease, facts, change, resumed) then
      waiting.leases = waiting.leases - 1
    elseif #waiting.processes < NAMED then
      table.insert(waiting.processes, { host = lease.host, pid = lease.pid })
    end
  end
  if not resumed then waiting.left = math.max(forgotten_until(facts, state, pause) - ctx.now, 0) end
  if waiting.processes[1] or waiting.left > 0 then return false, waiting end

  for _, lease in ipairs(leases) do
    fence(lease, facts, state, step.dropped)
  end
  local all = #leases < PAGE
  if all then take_over(facts, state, step.dropped) else records.touch(state) end
  return all, false
end

return M
