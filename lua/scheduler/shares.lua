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
    if share.tag < tag then
      share.tag, share.credit, share.mean = -1, 0, 0
      records.touch(share)
    end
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
    clock = { id = ('%x'):format(head.stamp()), shows = 0, mean = FIRST_GUESS }
    queue.clocks[job.rank] = clock
    records.touch(queue)
  end
  return math.max(clock.shows, share_of(clock.id, job.tenant).tag)
end

-- The tag of a lane that is in the tree.
function M.tag(lane)
  local clock = clock_of(lane.queue == '' and UNROUTED or lane.queue, lane.rank)
  return clock and math.max(lane.lead, share_of(clock.id, lane.tenant).tag) or lane.lead
end

local function weight_of(tenant)
  return tenant == '' and 1 or schema.Tenant.get(tenant).weight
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

-- Charges for a job that starts: for its units if a rate is what held it up, and otherwise for its slot. Only a start
-- `in_turn` moves the clock.
function M.charge(job, in_turn)
  local clock = clock_of(job.queue, job.rank)
  if not clock then return end
  local share, weight = share_of(clock.id, job.tenant), weight_of(job.tenant)
  local cost = job.rated and rate_time(job, clock) or share.mean > 0 and share.mean or clock.mean
  local start, paid = math.max(share.tag, clock.shows), math.min(share.credit, cost)
  if in_turn and not job.unrouted then
    -- A newcomer moves it on by its share, or a stream of them would keep everyone else waiting for ever.
    clock.shows = start + (share.tag < 0 and cost / (weight * (lists.tenants:count() + 2)) or 0)
    local queue = schema.Queue.get(job.queue)
    if share.tag < 0 or not queue.swept then forget(clock.id, start, 4) end
    queue.swept = true
    records.touch(queue)
  end
  share.tag, share.credit = math.max(start + (cost - paid) / weight, clock.shows), share.credit - paid
  job.charge = job.rated and 0 or cost
  records.touch(share)
end

local function amend(share, clock, change)
  local owed = change - share.credit
  share.tag = (share.tag < 0 and clock.shows or share.tag) + math.max(owed, 0) / weight_of(share.tenant)
  share.credit = math.max(-owed, 0)
  records.touch(share)
end

-- Corrects the charge for the units of a running job, which has learnt the true `cost` of a rate.
function M.settle(job, rate, cost)
  local clock = clock_of(job.queue, job.rank)
  if not (clock and clock.slots) or job.charge > 0 then return end
  amend(share_of(clock.id, job.tenant), clock, (scarcest(job, rate, cost) - scarcest(job)) * clock.slots)
end

-- Corrects the charge for a job that has stopped.
function M.correct(job)
  local clock, charged = clock_of(job.queue, job.rank), job.charge
  job.charge = 0
  if not clock then return end
  local share, length = share_of(clock.id, job.tenant), math.max(ctx.now - job.started, 1)
  amend(share, clock, length - charged)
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
  queue.clocks, ctx.head.shared = false, ctx.head.shared - 1
end

return M
