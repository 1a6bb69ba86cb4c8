-- Resource records.

local ctx = require('store.context')

local M = {}

local USUAL, RARE = '<dIII', '<didId' -- the second follows if any of it is set

local Resource = { key = 'state' }

function Resource.encode(res)
  if res.used == 0 and res.waiting == 0 and res.override < 0 then return false end
  local packed = struct.pack(USUAL, res.used, res.waiting, res.reserved, res.stated)
  if res.demand == 0 and res.override < 0 and res.visit == 0 and res.cap == 0 then return packed end
  return packed .. struct.pack(RARE, res.demand, res.override, res.visit, res.cap, res.capped_by)
end

function M.get(name)
  local res = ctx.cache[name]
  if res then return res end
  local stored = redis.call('HGET', ctx.keys.state, name)
  res = {
    type = Resource, field = name, stored = stored, touched = false, name = name,
    used = 0, -- the weight of its holds and reservations, and of a rate's log
    waiting = 0, reserved = 0, -- the number of tickets in its line, and of reservations
    stated = 0, override = -1, -- the limit that was last asked with, and an operator's
    demand = 0, -- the weight of a rate's line
    visit = 0, -- when its line is next looked at
    cap = 0, capped_by = 0, -- a limit to which one ticket holds the others, and when that ticket asked
  }
  if stored then
    local rest
    res.used, res.waiting, res.reserved, res.stated, rest = struct.unpack(USUAL, stored)
    if rest <= #stored then
      res.demand, res.override, res.visit, res.cap, res.capped_by = struct.unpack(RARE, stored, rest)
    end
  end
  ctx.cache[name] = res
  return res
end

return M
