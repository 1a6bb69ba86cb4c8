-- Tenants' shares of a queue and rank, by start-time fair queueing. Each tenant has a tag, and the lowest goes next.
-- A start adds the job's likely length, over the tenant's weight, and its end corrects that. A tag never falls, so
-- that the tree of ready jobs stays in order: what was charged and not used is credit for the next starts.
-- The queue's clock shows the tag of its latest start. No tenant starts behind it, so idleness earns nothing.
-- A queue has clocks only from when a tenant's job waits in it until it is empty.

local ctx = require('store.context')
local head = require('store.head')
local lists = require('store.lists')
local names = require('store.names')
local records = require('store.records')
local schema = require('store.schema')
local timers = require('leases.timers')

local M = {}

local FIRST_GUESS = 1e4 -- the length of a job, until one has ended
local SMOOTHING, SLOW_SMOOTHING = 0.2, 0.02
local RUN, RUN_TIME = 8, 1e5 -- the most jobs in a run, and the most of their time
local STEADY = 1 / 12 -- it may have more jobs, up to this part of what each tenant has had since the last one joined
local SWEEP = 64 -- starts between looks for tenants to forget; a newcomer's counts for more, as it adds one
local UNROUTED = 'default' -- the queue that counts a job until a worker has said where it belongs

local function clock_of(queue_name, rank)
  local clocks = ctx.head.shared > 0 and schema.Queue.get(queue_name).clocks
  return clocks and clocks[rank]
end

local function share_of(clock_id, tenant)
  local share = schema.Share.get(clock_id .. names.PART .. tenant)
  share.clock, share.tenant = clock_id, tenant
  return share
end

-- Forgets up to `count` tenants whose tags are below `tag`. True if there may be more.
local function forget(clock_id, tag, count)
  local entries = lists.tags:before(clock_id, count, tag)
  for _, entry in ipairs(entries) do
    local share = share_of(clock_id, (lists.tags:parse(entry)))
    if share.tag < tag then share.tag, share.credit, share.mean = -1, 0, 0 end
    share.relist = true
    records.touch(share)
  end
  ctx.budget = ctx.budget - #entries / 2
  return #entries == count
end

-- The tag with which a job's lane joins the tree.
function M.first_tag(job)
  local clock = clock_of(job.queue, job.rank)
  if not clock then
    if job.tenant == '' then return 0 end
    local queue = schema.Queue.get(job.queue)
    if not queue.clocks then queue.clocks, ctx.head.shared = {}, ctx.head.shared + 1 end
    clock = { id = ('%x'):format(head.stamp()), shows = 0, mean = FIRST_GUESS, starts = 0, joined = 0 }
    queue.clocks[job.rank] = clock
    records.touch(queue)
  end
  return math.max(clock.shows, share_of(clock.id, job.tenant).tag)
end

-- The tag of a lane that is in the tree. Short jobs start in a `run` of several, which saves a search for each, unless
-- a rival is at or behind the `level`: that is a newcomer, or the same tenant's other lane. Returns those two as well,
-- and whether this tenant is a newcomer itself.
function M.tag(lane)
  local clock = clock_of(lane.queue == '' and UNROUTED or lane.queue, lane.rank)
  if not clock then return lane.lead, 1, 0 end
  local share = share_of(clock.id, lane.tenant)
  local tag, length = math.max(lane.lead, share.tag), share.mean > 0 and share.mean or clock.mean
  local weight = lane.tenant == '' and 1 or schema.Tenant.get(lane.tenant).weight
  local steady = (clock.shows - clock.joined) * weight * STEADY
  local run = length == FIRST_GUESS and 1 or math.floor(math.min(RUN_TIME / length, math.max(RUN, steady / length)))
  return tag, math.max(run, 1), math.max(tag, clock.shows), share.tag < 0
end

-- The time for which a job uses up the scarcest of its rates, if the rate `settled` has that `cost`.
local function scarcest(job, settled, cost)
  local time = 0
  for _, need in ipairs(job.needs) do
    if need.per then time = math.max(time, (need.family == settled and cost or need.weight) * need.per / need.limit) end
  end
  return time
end

-- The same in as many slots as its queue has lately used. It has to be slot-time, or a debt from when slots were
-- scarce would take far too many jobs to pay off.
local function rate_time(job, clock)
  local slots = schema.Queue.get(job.queue).running + 1
  clock.slots = clock.slots and clock.slots + SLOW_SMOOTHING * (slots - clock.slots) or slots
  return scarcest(job) * clock.slots
end

local NO_TENANT = { weight = 1 }

-- The share that a job is charged to, with its `queue`, its `face` on the clock and its tenant's `settings`. Jobs of
-- one tenant mostly come in a row, so the last is remembered.
local function account(job)
  local share = ctx.share
  if share and share.tenant == job.tenant and share.queue.name == job.queue and share.rank == job.rank then
    return share
  end
  local clock = clock_of(job.queue, job.rank)
  if not clock then return end
  share = share_of(clock.id, job.tenant)
  share.queue, share.rank, share.face = schema.Queue.get(job.queue), job.rank, clock
  share.settings = job.tenant == '' and NO_TENANT or schema.Tenant.get(job.tenant)
  ctx.share = share
  records.touch(share)
  records.touch(share.queue)
  return share
end

-- Charges for a job that starts: for its units if a rate is what held it up, and otherwise for its slot. Only a start
-- `in_turn` moves the clock. Returns the tenant's tag.
function M.charge(job, in_turn)
  local share = account(job)
  if not share then return end
  local clock, weight, new = share.face, share.settings.weight, share.tag < 0
  local cost = job.rated and rate_time(job, clock) or share.mean > 0 and share.mean or clock.mean
  -- Credit never pays all: what long jobs leave when they turn short would stop the clock, and starve those past it.
  local least = job.rated and 0 or math.min(cost, clock.mean) / 2
  local start, paid = share.tag > clock.shows and share.tag or clock.shows, math.min(share.credit, cost - least)
  if share.tag < start then clock.joined = start end
  -- Whatever its credit, it moves past the clock, which is where a newcomer stands.
  share.tag, share.credit = start + (cost - paid) / weight + 1, share.credit - paid
  job.charge = job.rated and 0 or cost
  if in_turn and not job.unrouted then
    -- A newcomer moves it on by its share, or a stream of them would keep everyone else waiting for ever.
    clock.shows = start + (new and cost / (weight * (lists.tenants:count() + 2)) or 0)
    clock.starts = clock.starts + (new and 8 or 1)
    if clock.starts >= SWEEP then
      clock.starts = 0
      forget(clock.id, start, SWEEP / 4)
    end
  end
  return share.tag
end

local function amend(share, change)
  local owed = change - share.credit
  if share.tag < 0 then share.tag = share.face.shows end
  if owed > 0 then share.tag = share.tag + owed / share.settings.weight end
  share.credit = owed < 0 and -owed or 0
end

-- Corrects the charge for the units of a running job, which has learnt the true `cost` of a rate.
function M.settle(job, rate, cost)
  local share = job.charge == 0 and account(job)
  if share and share.face.slots then amend(share, (scarcest(job, rate, cost) - scarcest(job)) * share.face.slots) end
end

-- Corrects the charge for a job that has stopped.
function M.correct(job)
  local share, charged = account(job), job.charge
  job.charge = 0
  if not share then return end
  local clock, length = share.face, ctx.now > job.started and ctx.now - job.started or 1
  amend(share, length - charged)
  share.mean = share.mean > 0 and share.mean + SMOOTHING * (length - share.mean) or length
  clock.mean = clock.mean + SMOOTHING * (length - clock.mean)
end

function M.forget_clock(clock_id)
  records.save(schema.Share) -- so that all are listed
  if ctx.budget <= 0 or forget(clock_id, math.huge, 200) then timers.later('forget clock', clock_id) end
end

function M.queue_emptied(queue)
  if not queue.clocks or queue.waiting + queue.running > 0 then return end
  for _, clock in pairs(queue.clocks) do
    M.forget_clock(clock.id)
  end
  queue.clocks, ctx.head.shared, ctx.share = false, ctx.head.shared - 1, nil
end

return M
