-- Every list: its key, its prefix, whether it has owners, and its order. Each comment gives owner: order, id.

local List = require('store.list')

local TIME, OWNED = '>I7', true

local function list(key, prefix, owned, order)
  return setmetatable({ key = key, prefix = prefix, owned = owned, order = order }, List)
end

return {
  -- Leases and timers
  leases = list('index', 'c'), -- lease
  expiries = list('index', 'x', not OWNED, TIME), -- time, timer
  chores = list('index', 'k', not OWNED, TIME), -- time, timer
  tickets = list('index', 'w', OWNED), -- lease: ticket
  revoked = list('index', 'v', OWNED), -- lease: ticket
  running = list('index', 'r', OWNED), -- lease: job
  watched = list('index', 'W', OWNED), -- lease: job
  stages = list('index', 'S', OWNED), -- client: stage

  -- Admission
  holders = list('index', 'h', OWNED), -- resource: ticket
  line = list('index', 'l', OWNED, TIME), -- resource: place, ticket
  aside = list('index', 'z', OWNED, TIME), -- resource: place, ticket
  offers = list('index', 'o', OWNED, TIME), -- resource: when it was offered, ticket
  edges = list('index', 'e', OWNED), -- resource: the rest of the edge; see admission/edges.lua
  spent = list('index', 'g', OWNED, '>I7I6'), -- rate: when they return and how many units
  limits = list('index', 'm'), -- resource that has an operator's limit
  rates = list('index', 'R'), -- name of a rate that is paused, or has one limit for all its periods

  -- Jobs. One that has not ended is in exactly one of `scheduled`, `ready`, `blocked`, `running` and `parents`.
  scheduled = list('backlog', 's', not OWNED, '>I7HI7'), -- due time, rank and creation, job
  turns = list('backlog', 'k', OWNED, '>HI7I7'), -- lock and queue: rank, time and tie, job
  ready = list('backlog', 'R', OWNED, '>I7I7'), -- lane: time and tie, job
  blocked = list('backlog', 'b', OWNED, '>HI7I7'), -- queue: rank, time and tie, job
  parents = list('backlog', 'p', OWNED, TIME), -- queue: creation, job
  watchers = list('index', 'n', OWNED), -- job: lease
  done = list('ended', 'd', not OWNED, TIME), -- when it goes, job
  failed = list('ended', 'f', not OWNED, TIME),
  cancelled = list('ended', 'c', not OWNED, TIME),
  failures = list('ended', 'F', not OWNED, TIME), -- when it failed, job

  -- The scheduler
  children = list('index', 'a', OWNED, '>dI7I7'), -- node, or none for the root: lead, time and tie, node
  parked = list('index', 'b', OWNED, TIME), -- what it waits for: since when, node
  tags = list('index', 'f', OWNED, '>d'), -- clock: tag, tenant
  crews = list('index', 'C'), -- crew
  workers = list('index', 'p'), -- lease
  staff = list('index', 'y', OWNED), -- server: lease
  idle = list('index', 'i', OWNED, '>I4'), -- crew: running jobs, lease
  queues = list('index', 'q'), -- name
  servers = list('index', 's'),
  schedules = list('index', 'u'),
  tenants = list('index', 't', not OWNED, '>B'), -- bits of its number of waiting jobs, name
  busy_tenants = list('index', 'T'), -- name
}
