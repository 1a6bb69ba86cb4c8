-- Ticket records. A ticket has reserved its `needs` before `at`, and stands at `place` in the line of that one.
-- It has been granted once it has a `token`. A job's record has these fields too, so admission treats it as a ticket.

local ctx = require('store.context')
local needs = require('store.needs')
local records = require('store.records')

local M = {}

local LAYOUT = '<HHdddddBc0Ic0'
local JOB = ('j'):byte()

local Ticket = { key = 'state' }

function Ticket.encode(t)
  if t.dropped then return false end
  local packed = struct.pack(LAYOUT, t.at, t.lead, t.asked, t.place, t.token, t.term, t.ends, #t.lease, t.lease,
    #t.spec, t.spec)
  if not (t.aside or t.senior or t.kept or t.taker or t.slot or t.revoked) then return packed end
  return packed .. cmsgpack.pack({
    aside = t.aside, -- it is out of its line for now, and keeps its place
    senior = t.senior, -- it has been sent back, and joins each line at the place of when it `asked`
    kept = t.kept, -- what stays taken while it waits: a list of a resource's `name` and its `holder`
    taker = t.taker, -- the `host` and `pid` that took a detached hold, which has no lease
    slot = t.slot, -- the `queue` and `server` of a job whose code it stands for
    revoked = t.revoked,
  })
end

local function new(id, lease, spec, lead, asked, term)
  return {
    type = Ticket, field = id, touched = false, id = id, lease = lease, spec = spec, needs = needs.parse(spec, lead),
    at = 1, lead = lead, asked = asked, place = 0, token = 0,
    term = term, ends = 0, -- for how long it may be held and until when, or 0
  }
end

function M.create(id, lease, spec, asked, term)
  return records.create(new(id, lease, spec, 0, asked, term))
end

function M.is_job(id)
  return id:byte() == JOB
end

-- A client's ticket or a job, or false.
function M.get(id)
  if id:byte() == JOB then return require('store.jobs').get(id) end -- not above: a lock's call need not load it
  local t = ctx.cache[id]
  if t then return not t.dropped and t end
  local stored = redis.call('HGET', ctx.keys.state, id)
  if not stored then return false end
  local at, lead, asked, place, token, term, ends, lease, spec, rest = struct.unpack(LAYOUT, stored)
  t = new(id, lease, spec, lead, asked, term)
  t.at, t.place, t.token, t.ends, t.stored = at, place, token, ends, true
  if rest <= #stored then
    for name, value in pairs(cmsgpack.unpack(stored:sub(rest))) do
      t[name] = value
    end
  end
  ctx.cache[id] = t
  return t
end

return M
