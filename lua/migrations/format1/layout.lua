-- How format 1 stored things. It had the same five keys, and the same form of a list, a need and a cron schedule.

local ctx = require('store.context')
local List = require('store.list')
local names = require('store.names')

local M = {}

local TIME, PLACE, OWNED = '>I7', '>HI7I7', true

local function list(key, prefix, owned, order)
  return setmetatable({ key = key, prefix = prefix, owned = owned, order = order }, List)
end

-- Each comment gives owner: order, id. Lists that format 2 has too, with the same entries, are not here.
M.lists = {
  leases = list('index', 'c'), -- lease
  workers = list('index', 'p'), -- lease
  staff = list('index', 'y', OWNED), -- server: lease
  idle = list('index', 'i', not OWNED, '>I4'), -- running jobs, lease
  owned = list('index', 'w', OWNED), -- lease: a ticket, or n and a job that it watches
  revoked = list('index', 'v', OWNED),
  watchers = list('index', 'n', OWNED),
  expiries = list('index', 'x', not OWNED, TIME), -- time, a ticket or a timer that begins with a capital
  visits = list('index', 'k', not OWNED, TIME),
  holders = list('index', 'h', OWNED),
  offers = list('index', 'o', OWNED),
  edges = list('index', 'e', OWNED),
  spent = list('index', 'g', OWNED, '>I7I6'), -- a rate, whatever its period: when they return and how many units
  lanes = list('index', 'a', not OWNED, PLACE), -- its first job's order, lane
  running = list('index', 'r', OWNED), -- lease: job
  line = list('index', 'l', OWNED, PLACE), -- resource: place, ticket or job
  aside = list('index', 'z', OWNED, PLACE), -- resource or turn: place, ticket or job
  ready = list('backlog', 'r', OWNED, PLACE), -- lane: order, job
  turn_line = list('backlog', 'l', OWNED, PLACE), -- turn: rank, due time or 0 for a senior job, creation, job
  turn_holders = list('backlog', 'h', OWNED),
}

local HEAD, RECOVERY, TICKET = '<dddddddc40', '>dddBc40', '<BHHddddBc0Bc0Ic0Ic0Hc0'
local NO_ID = ('0'):rep(40)
local STATUSES = { 'scheduled', 'waiting', 'waiting', 'running', 'done', 'failed', 'cancelled' }
local JOB_FLAGS = { aside = 1, senior = 2, cancelled = 4, spilled = 16, history = 32, marked = 64 }

local function field(name)
  return redis.call('HGET', ctx.keys.state, name)
end

-- A job waited for its turn on a resource among the jobs of its queue. That was a resource too.
function M.turn(resource, queue)
  return 't' .. resource .. names.PART .. queue
end

function M.is_ticket(id)
  return id:sub(1, 1) == 't'
end

function M.head()
  local head, stored, _ = { clock = 0, epoch = 0, paused = 0, history = NO_ID }, field('head'), nil
  if stored then head.clock, _, _, _, head.epoch, head.paused, _, head.history = struct.unpack(HEAD, stored) end
  head.spent = tonumber(field('Spent')) or 0
  return head
end

M.Recovery = { key = 'state' }

function M.Recovery.get()
  local state = { type = M.Recovery, field = 'Recovery', absent = 0, booted = 0, horizon = 0, empty = 0, run = NO_ID }
  local stored = field(state.field)
  if stored then state.absent, state.booted, state.horizon, state.empty, state.run = struct.unpack(RECOVERY, stored) end
  return state
end

function M.Recovery.encode(state)
  return struct.pack(RECOVERY, state.absent, state.booted, state.horizon, state.empty, state.run)
end

-- Its `term`, when it `ends`, its `host` and `pid`, and the `epoch` in which it has checked in.
function M.lease(id)
  local about, last_call = unpack(redis.call('HMGET', ctx.keys.state, 'I' .. id, 'L' .. id))
  local lease = about and cmsgpack.unpack(about) or { term = 0, ends = 0 }
  lease.id, lease.epoch = id, last_call and select(2, struct.unpack('>dd', last_call))
  return lease
end

-- Each of the rest returns false if there is no such record.

function M.worker(lease)
  local stored = field('W' .. lease)
  if not stored then return false end
  local idle, _, server = struct.unpack('<idHc0', stored)
  return { idle = idle, server = server }
end

function M.queue(name)
  local stored = field('Q' .. name)
  if not stored then return false end
  local _, _, _, _, maximum, paused, servers = struct.unpack('<IIIIIBIc0', stored)
  return { maximum = maximum, paused = paused == 1, servers = servers }
end

function M.server(name)
  local stored = field('V' .. name)
  return stored and { override = select(2, struct.unpack('<Ii', stored)) }
end

-- A detached hold has no `lease`, and its `note` has the host and pid that took it.
function M.ticket(id)
  local stored, t, _ = field(id), { id = id }, nil
  if not stored then return false end
  _, _, _, t.asked, t.token, t.term, t.ends, _, t.lease, t.spec, _, t.note = struct.unpack(TICKET, stored)
  return t
end

-- Also returns whether there is a record, of whatever format.
-- Once it has ended, `due` is when it did and `since` when it expires. One that is done has its result as its body.
function M.job(id)
  local stored = redis.call('HGET', ctx.keys.jobs, id)
  local status = stored and STATUSES[stored:byte()]
  if not status then return false, stored ~= false end
  local _, flags, at, _, rank, due, asked, _, queue, task, spec, rest = struct.unpack('<BBHHHddBc0Hc0Hc0I3c0', stored)
  local job = {
    status = status, at = at, rank = rank, due = due, asked = asked, queue = queue, task = task, spec = spec,
    attempt = 0, failures = 0, deaths = 0, started = 0, since = 0, server = '',
  }
  if flags > 0 then
    for name, flag in pairs(JOB_FLAGS) do
      job[name] = flags % (2 * flag) >= flag or nil
    end
  end
  if job.marked then job.mark, rest = struct.unpack('<d', stored, rest) end
  if job.history then
    job.attempt, job.failures, job.deaths, job.started, job.since, _, job.server, rest =
      struct.unpack('<IIBddBc0Hc0', stored, rest)
  end
  job.body = stored:sub(rest)
  return job, true
end

return M
