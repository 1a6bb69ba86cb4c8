-- The pause after a restart or a promotion. It lasts until every known lease has checked in or run
-- out, and for one lease from the server's start, which covers the leases that it does not know.
-- `ns.paused` is that last time, and `ns.epoch` is when the history changed.

local FORMAT = '>dddBc40'
local MEMORY = 86400e6 -- how long the longest lease is remembered once no client opens one

-- `booted` is 0 if no lease can be unknown. `longest` is a term, last opened at `seen`.
function M.state()
  if not cache.Recovery then
    local state = { type = 'recovery', absent = 0, booted = 0, horizon = 0, run = '', longest = 0, seen = 0 }
    local stored = call('HGET', STATE, 'Recovery')
    local _, rest
    if stored then state.absent, state.booted, state.horizon, _, state.run, rest = unpack_struct(FORMAT, stored) end
    if stored and #stored > rest then state.longest, state.seen = unpack_struct('>dd', stored, rest) end
    cache.Recovery = state
  end
  return cache.Recovery
end

function M.encode(state)
  local first = pack(FORMAT, state.absent, state.booted, state.horizon, 0, state.run)
  return first .. pack('>dd', state.longest, state.seen)
end

-- Where scripts may not run INFO, only a client that opens a lease tells what it would say.
function M.info(section)
  local allowed, info = pcall(call, 'INFO', section)
  return allowed and info or ns.told
end

function M.begin(replication)
  local state = M.state()
  local server = M.info('server')
  local run = server:match('run_id:(%x+)')
  if run ~= state.run then
    -- Uptime is in whole seconds; this is the latest moment at which the server can have started.
    state.booted = (math.floor(now / 1e6) - server:match('uptime_in_seconds:(%d+)') + 1) * 1e6
  elseif ns.paused == 0 then
    state.booted = 0
  end
  if ns.paused == 0 then state.horizon = tonumber(call('HGET', STATE, 'Spent')) or 0 end
  state.run, state.absent = run, index.count(INDEX, 'c')
  ns.history, ns.epoch = replication:match('master_replid:(%x+)'), records.stamp()
  ns.paused, ns.may_grant = math.max(ns.paused, 1), false
  records.touch(state)
  messages.ring_everyone()
end

-- Lengthens the pause to cover unknown leases of `length`, or of the longest remembered. With a `lag`, the
-- server was promoted and may have missed any lease, so the pause counts from that long after the change.
function M.cover(length, lag)
  local state = M.state()
  if ns.paused == 0 or state.booted == 0 then return end
  ns.paused = math.max(ns.paused, (lag and ns.epoch + lag or state.booted) + math.max(length, state.longest))
  if ns.paused > now then ns.due = math.min(ns.due, ns.paused) end
end

function M.remember(term)
  local state = M.state()
  if term < state.longest and (ns.paused > 0 or now < state.seen + MEMORY) then return end
  state.longest, state.seen = term, now
  records.touch(state)
end

-- When the pause is over at the latest, or 0.
function M.limit()
  return ns.paused > 0 and math.max(ns.paused, ns.epoch + M.state().longest) or 0
end

function M.count_absent(change)
  local state = M.state()
  state.absent = state.absent + change
  records.touch(state)
end

function M.try_to_end()
  local state = M.state()
  if ns.paused == 0 or state.absent > 0 or now < ns.paused then return end
  if ns.paused == 1 and state.booted > 0 then return end -- no client has said yet how long a lease is
  ns.paused, ns.may_grant, ns.new_work = 0, true, true
end
