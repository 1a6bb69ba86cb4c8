-- The life of a ticket: it passes its resources one by one, is granted, and ends.

-- False during a recovery pause. A restarted or promoted server may not know the last grants.
function M.may_grant()
  if ns.may_grant == nil then
    local info = recovery.info('replication')
    local found = info and info:find(ns.history, 1, true)
    -- 50 is the 2 of master_replid2: the history before this one.
    if info and (not found or info:byte(found - 2) == 50) then recovery.begin(info) end
    ns.may_grant = ns.paused == 0
  end
  return ns.may_grant
end

local function grant(t)
  units.commit(t, records.stamp())
  if t.term > 0 then timers.end_hold(t, t.token + t.term) end
  if not t.asking then messages.tell(t.lease, 'granted', t.id, t.token) end
end

-- Passes every resource that is free and has no line, then joins a line or completes.
function M.advance(t)
  local needs = t.needs
  records.touch(t)
  while t.at <= #needs do
    local last, free = t.group and t.group > t.at and t.group or t.at, true
    for i = t.at, last do
      local need = needs[i]
      local res = resources.get(need.name)
      free = free and res.waiting == 0 and units.fits(res, need)
    end
    if not (free and (ns.may_grant or M.may_grant())) then return lines.join(t) end
    while t.at <= last do
      units.reserve(t)
    end
  end
  if t.queue then return lanes.offer(t) end
  if #needs == 1 or units.within_limits(t) then return grant(t) end
  units.release(t, 1)
  t.senior = true
  return M.advance(t)
end

-- Takes a ticket out of its line and returns its units from the need `from` on.
function M.withdraw(t, from)
  if t.place ~= '' then lines.leave(t) end
  units.release(t, from)
  records.touch(t)
end

-- Ends a client's ticket, whatever its state.
function M.drop(t)
  M.withdraw(t, 1)
  t.ended = true
  if t.lease ~= '' then call('ZREM', INDEX, 'w' .. t.lease .. END .. t.id) end
  if t.ends > 0 then timers.forget_hold(t) end
  if t.note ~= '' and t.lease ~= '' then queues.occupy(-1, cmsgpack.unpack(t.note)) end
end

-- Hands freed units to those in line. Every operation that frees units or joins a line ends with it.
function M.settle()
  if ns.unserved then lines.serve_all() end
end
