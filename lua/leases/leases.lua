-- The life of a lease. Its id is its client's, a slash, and a generation of fixed width.
-- A client's newer lease answers for what its older ones left.

local ctx = require('store.context')
local events = require('store.events')
local head = require('store.head')
local lists = require('store.lists')
local records = require('store.records')
local recovery = require('leases.recovery')
local schema = require('store.schema')
local timers = require('leases.timers')

local M = {}

local REPRIEVE = 1e6 -- a client tries to reconnect at least twice in this time

function M.client(lease)
  return lease:match('^.*/')
end

function M.generation(lease)
  return tonumber(lease:match('/(%x+)$'), 16)
end

-- The record of a lease that is open, or false.
function M.get(lease)
  local record = schema.Lease.get(lease)
  return record.term > 0 and record
end

-- The open leases whose ids begin with `start`: a client's, or a process's.
function M.starting(start)
  local found = {}
  for _, entry in ipairs(lists.leases:starting(start, '-1')) do
    found[#found + 1] = M.get((lists.leases:parse(entry))) or nil
  end
  return found
end

function M.has_checked_in(lease)
  return head.last_call(lease).epoch == ctx.head.epoch
end

function M.renew(record, ends)
  if record.ends > 0 then timers.cancel_expiry(record.ends, 'lease due', record.name) end
  record.ends = ends
  timers.expire_at(ends, 'lease due', record.name)
  records.touch(record)
end

function M.open(term, host, pid, heir)
  local record = schema.Lease.get(ctx.me)
  record.term, record.host, record.pid, record.opened, record.heir = term, host, pid, ctx.head.epoch, heir
  M.renew(record, ctx.now + term)
  head.set_epoch(ctx.me, 0)
  recovery.count_absent(1)
end

function M.check_in()
  head.set_epoch(ctx.me, ctx.head.epoch)
  recovery.count_absent(-1)
end

-- Makes the lease unknown. What hangs on it stays until it is swept.
function M.fence(record)
  local lease = record.name
  if not M.has_checked_in(lease) then recovery.count_absent(-1) end
  if record.ends > 0 then timers.cancel_expiry(record.ends, 'lease due', lease) end
  schema.Lease.clear(record)
  head.set_epoch(lease, false)
  events.emit('fenced', lease)
  if lease == ctx.me then ctx.gone = true end
end

-- Its running jobs spend a delivery if its process `died`.
function M.close(lease, died)
  local record = M.get(lease)
  if record then M.fence(record) end
  events.emit(died and 'died' or 'closed', lease)
end

function M.expire(lease)
  local record, facts = M.get(lease), ctx.head
  local late = ctx.now - record.ends
  record.ends = 0
  if not M.has_checked_in(lease) and ctx.now < facts.epoch + record.term then
    M.renew(record, facts.epoch + record.term) -- its last renewals may have been lost
  elseif late > REPRIEVE and not record.reprieved and lists.running:first(lease, '1')[1] then
    -- Nobody at all has called since it ended, so it may be Redis that was away, and its jobs are not to blame.
    record.reprieved = true
    M.renew(record, ctx.now + math.min(REPRIEVE, record.term))
  else
    M.close(lease, true)
  end
end

return M
