-- Opening, renewing and closing a lease. A client checks in after a recovery by opening a new one,
-- restoring to it what it has, and saying `ready`, which sweeps whatever else its old ones had.

-- Every key always exists, or Cluster could not migrate the slot. The sorted sets' entry is long enough
-- to make them skip lists, which are faster here than the compact encoding.
local function create_keys()
  call('HSET', STATE, 'Format', FORMAT_VERSION)
  call('HSET', JOBS, '~', '')
  for _, key in ipairs({ INDEX, BACKLOG, ENDED }) do
    call('ZADD', key, '0', string.rep('~', 65))
  end
end

-- term, host, pid, the length and lag for recovery.cover, whether an operator has resumed the server, and
-- what INFO says if scripts may not run it. Returns { heir, horizon }, or why it was refused.
function M.open(op)
  local term = op[3]
  ns.told = op[9]
  local earlier = index.first(INDEX, 'c' .. me:match('^.*/'), '-1')
  if call('ZLEXCOUNT', INDEX, '[c' .. me, '(c' .. me:match('^.*/') .. '\255') > 0 then return 'late' end
  create_keys()
  local created = not ns.history
  if created then recovery.begin(recovery.info('replication')) else admission.may_grant() end
  if created and op[8] then recovery.state().booted = 0 end
  recovery.cover(op[6], op[7])
  recovery.remember(term)
  if created then recovery.try_to_end() end
  local heir = ns.paused > 0
  for _, entry in ipairs(earlier) do
    local record = leases.get(entry:sub(2))
    heir = heir or record.heir or leases.epoch(entry:sub(2)) == ns.epoch
    leases.fence(entry:sub(2), record)
  end
  leases.set_epoch(me, 0)
  recovery.count_absent(1)
  call('ZADD', INDEX, '0', 'c' .. me)
  leases.renew(me, { term = term, host = op[4], pid = op[5], opened = ns.epoch, heir = heir }, now + term)
  return { heir, ns.paused > 0 and recovery.state().horizon or NEVER } -- outside a pause, every rate is known
end

-- id, needs, token, when it ends. With a queue and a server too, it stands for a job's code that
-- still runs after its lease was lost, and takes a slot of each.
function M.restore(op)
  local old = tickets.get(op[3])
  if old and call('ZSCORE', INDEX, 'v' .. old.lease .. END .. old.id) then
    call('ZADD', INDEX, '0', 'v' .. me .. END .. old.id) -- it stays revoked
    op[6] = math.max(op[6], old.ends)
  end
  if old then admission.drop(old) end
  local t = tickets.new(op[3], me, op[4], op[5], 0)
  units.impose(t, op[5])
  call('ZADD', INDEX, '0', 'w' .. me .. END .. t.id)
  if op[6] > 0 then timers.end_hold(t, op[6]) end
  if op[7] then
    t.note = cmsgpack.pack(op[7], op[8])
    queues.occupy(1, op[7], op[8])
  end
  admission.settle()
end

-- needs, token: a grant whose rates this history does not know to be spent.
function M.respend(op)
  local latest = math.max(op[4], tonumber(call('HGET', STATE, 'Spent')) or 0)
  for _, need in ipairs(tickets.parse(op[3])) do
    if need.kind == 'r' and op[4] + need.per > now then
      local res = resources.get(need.name)
      res.used, res.stated = res.used + need.weight, need.limit
      records.touch(res)
      rates.spend(res, need.weight, op[4] + need.per, need.per, latest)
    end
  end
end

-- False while there is more to sweep.
function M.ready()
  admission.may_grant()
  if leases.get(me).opened ~= ns.epoch then
    ns.gone = true
    return false
  end
  if leases.epoch(me) == ns.epoch then return true end
  local swept = leases.sweep(me, false, false)
  if swept then
    leases.set_epoch(me, ns.epoch)
    recovery.count_absent(-1)
    if ns.paused > 0 then timers.run() end
  end
  admission.settle()
  return swept
end

-- When the caller should call next for the sake of jobs, if it is one of those who keep their time.
local function next_job_timer()
  if not call('ZSCORE', INDEX, 'p' .. me) then return NEVER end
  for _, lease in ipairs(nudges.timekeepers()) do
    if lease == me then return math.min(ns.scheduled, ns.paused == 0 and index.earliest(INDEX, 'k') or NEVER) end
  end
  return NEVER
end

-- A number to send through the inbox as a test of it, or 0. Renews the lease, and returns the time,
-- when the pause ends at the latest, the pause, when to call next, and the holds that were revoked.
function M.beat(op)
  admission.may_grant()
  if leases.epoch(me) ~= ns.epoch then
    ns.gone = true
    return false
  end
  local record = leases.get(me)
  leases.renew(me, record, now + record.term)
  ns.expiry = index.earliest(INDEX, 'x')
  lifecycle.promote('200')
  if results.expire(100) then timers.continue() end
  if op[3] > 0 then call('SPUBLISH', messages.inbox(me), cmsgpack.pack({ { 'probe', '', op[3] } })) end
  local revoked = index.first(INDEX, 'v' .. me .. END, '-1')
  for i, entry in ipairs(revoked) do
    revoked[i] = index.tail(entry, 0)
  end
  return { now, recovery.limit(), ns.paused, next_job_timer(), revoked }
end

-- An operator's word that no client from before is alive. Ends the wait for unknown leases and, if the
-- argument is true, for known ones that have not begun to check in. The caller repeats it while the pause lasts.
function M.resume(op)
  if admission.may_grant() or leases.epoch(me) ~= ns.epoch then return false end
  local state = recovery.state()
  state.booted, ns.paused = 0, 1
  records.touch(state)
  for _, entry in ipairs(op[3] and index.first(INDEX, 'c', '-1') or {}) do
    if ns.budget <= 0 then break end
    if leases.get(entry:sub(2)).opened ~= ns.epoch then
      ns.budget = ns.budget - 1
      leases.close(entry:sub(2), false)
    end
  end
  timers.run()
  return true
end

local function finish_closing(done)
  if ns.paused > 0 then timers.run() end
  admission.settle()
  return done
end

-- False while there is more to give back.
function M.close()
  if not ns.history then return true end
  return finish_closing(leases.close(me, false)) and ns.budget > 0
end

-- A process's id, and whether it died unasked. Ends its leases and its children's, once they have exited.
function M.evict(op)
  for _, entry in ipairs(index.first(INDEX, 'c' .. op[3], '-1')) do
    leases.close(entry:sub(2), op[4])
  end
  return finish_closing(true)
end
