-- What each kind of record implies. A subject has a `noun`, a function to `get` a record by name, and functions that
--   entries(record, want)   call `want` as `List.add` is called, for each entry that the record should have
--   fault(record)           say what else is wrong with it, if anything

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local edges = require('admission.edges')
local handlers = require('handlers')
local head = require('store.head')
local jobs = require('store.jobs')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')
local nodes = require('store.nodes')
local ready = require('scheduler.ready')
local resources = require('store.resources')
local schema = require('store.schema')
local tickets = require('store.tickets')
local timers = require('leases.timers')
local trees = require('scheduler.trees')
local turns = require('scheduler.turns')

local S = {}
local M = { OF = S }

local FEW = 100 -- a resource's units are added up only if each of its lists is shorter

local function exists(field)
  return redis.call('HEXISTS', ctx.keys.jobs, field) == 1
end

-- Reads a record of the schema, and fails if a field has the wrong type.
function M.typed(kind, name)
  local record = kind.get(name)
  for i = 2, #kind.fields, 2 do
    assert(kind.fields[i] == false or type(record[kind.fields[i - 1]]) == type(kind.fields[i]))
  end
  return record
end

local function plain(noun, kind, entries, fault)
  local function get(name)
    local record = M.typed(kind, name)
    return record.stored and record
  end
  S[noun] = { noun = noun, prefix = kind.prefix, get = get, fault = fault, entries = function(record, want)
    if kind.listed then want(kind.listed, nil, record.name) end
    if entries then entries(record, want) end
  end }
end

plain('lease', schema.Lease, function(lease, want)
  want(lists.expiries, nil, timers.name('lease due', lease.name), lease.ends)
end, function(lease)
  return not head.last_call(lease.name).epoch and 'has lost its last call'
end)

plain('queue', schema.Queue, nil, function(queue)
  return (queue.parents ~= lists.parents:count(queue.name) or queue.waiting < lists.blocked:count(queue.name))
    and 'miscounts its jobs'
end)

plain('worker', schema.Worker, function(worker, want)
  want(lists.staff, worker.server, worker.name)
  if worker.idle >= 0 then want(lists.idle, worker.crew, worker.name, worker.idle) end
end, function(worker)
  return not (S.crew.get(worker.crew) and S.lease.get(worker.name)) and 'has lost its crew or its lease'
    or schema.Server.get(worker.server).maximum < worker.maximum and 'has lost its server'
end)

plain('tenant', schema.Tenant, function(tenant, want)
  if tenant.size >= 0 then want(lists.tenants, nil, tenant.name, tenant.size) end
  if tenant.busy then want(lists.busy_tenants, nil, tenant.name) end
end)

plain('share', schema.Share, function(share, want)
  local clock, tenant = share.name:match('^(.-)\253(.*)$')
  if share.listed >= 0 then want(lists.tags, clock, tenant, share.listed) end
end)

plain('gate', schema.Gate, nil, function(gate)
  local job = jobs.get(gate.job)
  return not (job and job.gate == gate.name) and 'is shut by no job'
end)

plain('stage', schema.Stage, function(stage, want)
  if stage.client ~= '' then want(lists.stages, stage.client, stage.name) end
end)

plain('rate', schema.Rate, function(rate, want)
  if rate.override >= 0 then want(lists.limits, nil, rate.name) end
  if rate.paused_until > 0 then want(lists.chores, nil, timers.name('pause due', rate.name), rate.paused_until) end
end)

plain('server', schema.Server)
plain('crew', schema.Crew)
plain('history', schema.History)
plain('recovery', schema.Recovery)

S.call = { noun = 'call', prefix = 'L', entries = function() end }

function S.call.get(lease)
  return head.last_call(lease).epoch and head.last_call(lease)
end

function S.call.fault(last)
  return not S.lease.get(last.lease) and 'has lost its lease'
end

-- Resources

S.resource = { noun = 'resource', prefix = '' }

function S.resource.get(name)
  local res = resources.get(name)
  return res.stored and res
end

function S.resource.entries(res, want)
  if res.override >= 0 then want(lists.limits, nil, res.name) end
  if res.visit > 0 then want(lists.chores, nil, timers.name('visit', res.name), res.visit) end
end

local function weight_on(name, ids)
  local sum = 0
  for _, id in ipairs(ids) do
    local t = tickets.get(id)
    for _, need in ipairs(t and t.needs or needs.NONE) do
      if need.name == name then sum = sum + need.weight end
    end
  end
  return sum
end

function S.resource.fault(res)
  local name = res.name
  if res.waiting ~= lists.line:count(name) then return 'miscounts its line' end
  local holders, reserving = lists.holders:ids(name, FEW), lists.offers:ids(name, FEW)
  local from, log = edges.from(name, FEW), lists.spent:first(name, FEW)
  ctx.budget = ctx.budget - (#holders + #reserving + #from + #log) / 4
  if holders[FEW] or reserving[FEW] or from[FEW] or log[FEW] then return end
  for _, edge in ipairs(from) do
    if not edge.holder then reserving[#reserving + 1] = edge.waiter end
  end
  local used = weight_on(name, holders) + weight_on(name, reserving)
  for _, entry in ipairs(log) do
    used = used + select(3, lists.spent:parse(entry))
  end
  return (res.used ~= used or res.reserved ~= #reserving) and 'miscounts its units'
end

-- Tickets and jobs

local function admission_entries(t, want)
  for i = 1, t.at - 1 do
    local need = t.needs[i]
    if t.token > 0 and need.kind ~= 'rate' then want(lists.holders, need.name, t.id) end
    if t.offered and t.offered > 0 then want(lists.offers, need.name, t.id, t.offered) end
  end
  if t.place == 0 then return end
  want(t.aside and lists.aside or lists.line, t.needs[t.at].name, t.id, t.place)
  if not t.aside then edges.write(t, want) end
end

S.ticket = { noun = 'ticket', prefix = '', get = tickets.get }

function S.ticket.entries(t, want)
  admission_entries(t, want)
  if t.lease ~= '' then want(lists.tickets, t.lease, t.id) end
  if t.revoked then want(lists.revoked, t.lease, t.id) end
  if t.ends > 0 then want(lists.expiries, nil, timers.name('hold due', t.id), t.ends) end
end

S.job = { noun = 'job', prefix = '' }

function S.job.get(id)
  local job = jobs.get(id)
  assert(not job or job.status)
  return job
end

function S.job.entries(job, want)
  local status = job.status
  if status == 'scheduled' then
    want(lists.scheduled, nil, job.id, job.due, job.rank, job.created)
  elseif status == 'ready' then
    want(lists.ready, ready.lane_of(job).id, job.id, job.time, job.tie)
  elseif status == 'standing' or status == 'aside' then
    want(lists.blocked, job.queue, job.id, job.rank, job.time, job.tie)
  elseif status == 'running' then
    want(lists.running, job.lease, job.id)
  elseif status == 'parent' then
    want(lists.parents, job.queue, job.id, job.created)
  elseif jobs.ENDED[status] then
    if job.expires < names.NEVER then want(lists[status] or lists.done, nil, job.id, job.expires) end
    if status == 'failed' then want(lists.failures, nil, job.id, job.ended) end
  end
  local has = (counts.OF[status] == 'waiting' or job.ordered) and turns.ALL or status == 'running' and turns.EXCLUSIVE
  for _, need in ipairs(has and job.needs or needs.NONE) do
    if need.kind == 'lock' and has[need.weight] then
      want(lists.turns, turns.line(job, need), job.id, job.rank, job.time, job.tie)
    end
  end
  if job.deadline and job.deadline < names.NEVER and job.attempt == 0 then
    want(lists.chores, nil, timers.name('deadline', job.id), job.deadline)
  end
  admission_entries(job, want)
end

function M.has_lost(job, part)
  return job[part.at] and not exists(job[part.at])
end

-- Whether the rows are gone of the children or the step that a parent has yet to make.
function M.has_lost_rows(tree)
  return tree.page < tree.pages and not exists(bodies.page_field(tree.stage, tree.page + 1))
    or tree.joins and not exists(trees.joins_field(tree))
end

function S.job.fault(job)
  local count = counts.OF[job.status]
  if count and schema.Queue.get(job.queue)[count] <= 0 then return 'is not counted in its queue' end
  if job.tenant ~= '' and (count == 'waiting' or count == 'running') and schema.Tenant.get(job.tenant)[count] <= 0 then
    return 'is not counted for its tenant'
  end
  if job.status == 'ready' and not ready.lane_of(job).parent then return 'has lost its lane' end
  if job.status == 'behind' and not turns.in_the_way(job) then return 'is behind no other' end
  if job.gate and schema.Gate.get(job.gate).job ~= job.id then return 'has lost its gate' end
  if M.has_lost(job, bodies.BODY) or M.has_lost(job, bodies.OUTCOME) then return 'has lost a long value' end
  local tree = job.status == 'parent' and job.tree
  if tree and (M.has_lost_rows(tree) or tree.step and not jobs.get(tree.step)) then return 'has a broken tree' end
end

S.node = { noun = 'node', prefix = 'N' }

function S.node.get(id)
  local node = nodes.get(id)
  return node.parent and node
end

function S.node.entries(node, want)
  if node.parked ~= '' then return want(lists.parked, node.parked, node.id, node.since) end
  want(lists.children, node.parent, node.id, node.lead, node.time, node.tie)
end

function S.node.fault(node)
  return node.parked == '' and node.parent ~= nodes.ROOT and not S.node.get(node.parent) and 'has lost its parent'
end

S.schedule = { noun = 'schedule', prefix = 'c' }

function S.schedule.get(task)
  local stored = redis.call('HGET', ctx.keys.jobs, 'c' .. task)
  return stored and assert(cmsgpack.unpack(stored).expression) and { name = task }
end

function S.schedule.entries(schedule, want)
  want(lists.schedules, nil, schedule.name)
end

-- Finding the subject. Each of these returns it and the record's name, or nothing.

local BY_LETTER = {
  state = {
    I = S.lease, L = S.call, Q = S.queue, V = S.server, C = S.crew, W = S.worker, T = S.tenant, U = S.share, G = S.gate,
    Z = S.stage, N = S.node, t = S.ticket, l = S.resource, s = S.resource, r = S.resource,
  },
  jobs = { j = S.job, c = S.schedule },
}
local BY_FIELD = { History = S.history, Recovering = S.recovery }

-- The fields that have subjects, for HSCAN.
M.PATTERNS = { state = '[^A]*', jobs = '[jc]*' }

function M.of_field(key, field)
  local subject = key == 'state' and BY_FIELD[field] or BY_LETTER[key][field:sub(1, 1)]
  if needs.kind(field) == 'rate' and subject and needs.split(field) == field then subject = S.rate end
  if subject then return subject, field:sub(#subject.prefix + 1) end
end

local function by_id(subject)
  return function(id) return subject, id end
end

local function ticket_or_job(id)
  return tickets.is_job(id) and S.job or S.ticket, id
end

local function limited(name)
  assert(needs.kind(name))
  return M.of_field('state', name)
end

-- The other timers may outlive what they were for.
local TIMED = { ['lease due'] = S.lease, ['hold due'] = S.ticket, deadline = S.job }

local function timed(timer)
  local kind, name = timer:match('^(.-)\253(.*)$')
  assert(handlers[kind])
  return TIMED[kind], name
end

local job = by_id(S.job)

-- For each list, whose an entry is, from its id and its owner. False for those that are not derived from records.
M.OF_LIST = {
  leases = by_id(S.lease), expiries = timed, chores = timed, tickets = by_id(S.ticket), revoked = by_id(S.ticket),
  running = job, watched = false, stages = by_id(S.stage),
  holders = ticket_or_job, line = ticket_or_job, aside = ticket_or_job, offers = ticket_or_job, spent = false,
  edges = function(rest) return ticket_or_job(rest:match('\254(.-)\254')) end,
  limits = limited, rates = limited,
  scheduled = job, turns = job, ready = job, blocked = job, parents = job, watchers = false,
  done = job, failed = job, cancelled = job, failures = job,
  children = by_id(S.node), parked = by_id(S.node),
  tags = function(tenant, clock) return S.share, clock .. names.PART .. tenant end,
  crews = by_id(S.crew), workers = by_id(S.worker), staff = by_id(S.worker), idle = by_id(S.worker),
  queues = by_id(S.queue), servers = by_id(S.server), schedules = by_id(S.schedule),
  tenants = by_id(S.tenant), busy_tenants = by_id(S.tenant),
}

local LIST_NAMES = {}
for name, list in pairs(lists) do
  LIST_NAMES[list.key .. list.prefix] = name
end

-- The name of the list that an entry is in.
function M.list_of(key, entry)
  return LIST_NAMES[key .. entry:sub(1, 1)]
end

-- A record, for people.
function M.describe(subject, name)
  if subject == S.job or subject == S.rate or subject == S.resource then
    return ("%s '%s'"):format(needs.kind(name) or 'job', needs.split(name):sub(2))
  end
  return name == '' and 'the ' .. subject.noun or ("%s '%s'"):format(subject.noun, name:gsub('[\253\254]', '/'))
end

return M
