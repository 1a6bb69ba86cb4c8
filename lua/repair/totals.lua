-- Whether the counts add up. Each test returns what is wrong, if anything.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local lists = require('store.lists')
local schema = require('store.schema')

local M = {}

local MANY = 300 -- so many queues are not added up in one step
local QUEUE_COUNTS = { 'scheduled', 'waiting', 'running', 'parents', 'failed', 'named' }

function M.is_sound(head)
  return head.history and not head.history:find('%X') and head.clock >= 0 and head.clock < 2 * ctx.now
end

function M.head()
  local head = ctx.head
  if not M.is_sound(head) then return 'the head is missing or garbled' end
  if head.expiry > lists.expiries:earliest() or head.chore > lists.chores:earliest()
    or head.scheduled > lists.scheduled:earliest() then
    return 'a timer would be missed'
  end
  if head.idle ~= lists.idle:count() then return 'idle workers are miscounted' end
  if lists.watchers:count() ~= lists.watched:count() then return 'those who wait for jobs are miscounted' end
  if schema.Recovery.get('').run == '' then return 'the record of the last recovery is missing' end
end

-- The queues' counts against the lengths of the lists.
function M.queues()
  local queues = lists.queues:ids(nil, MANY)
  if queues[MANY] then return end
  local sum = { scheduled = 0, waiting = 0, running = 0, failed = 0 }
  for _, name in ipairs(queues) do
    for count, value in pairs(sum) do
      sum[count] = value + schema.Queue.get(name)[count]
    end
  end
  ctx.budget = ctx.budget - #queues / 2
  local listed = lists.ready:count() + lists.blocked:count()
  if sum.scheduled ~= lists.scheduled:count() or sum.failed ~= lists.failures:count()
    or sum.running < lists.running:count() or sum.waiting ~= ctx.head.waiting
    or sum.waiting < listed or sum.waiting > listed + lists.turns:count() then
    return 'the queues miscount their jobs'
  end
end

-- Every count against the records. `found` has all of them, by noun.
function M.exact(found)
  local tally = {}
  local function add(record, count)
    tally[record] = tally[record] or {}
    tally[record][count] = (tally[record][count] or 0) + 1
  end
  for _, t in ipairs(found.ticket or {}) do
    if t.slot then
      add(schema.Queue.get(t.slot.queue), 'running')
      add(schema.Server.get(t.slot.server), 'running')
    end
  end
  for _, job in ipairs(found.job or {}) do
    local count = counts.OF[job.status]
    if count then add(schema.Queue.get(job.queue), count) end
    if count == 'running' then add(schema.Server.get(job.server), count) end
    if count and job.tenant ~= '' then add(schema.Tenant.get(job.tenant), count) end
    if count == 'waiting' and job.tenant ~= '' then add(schema.Queue.get(job.queue), 'named') end
  end
  for noun, fields in pairs({ queue = QUEUE_COUNTS, server = { 'running' }, tenant = { 'waiting', 'running' } }) do
    for _, record in ipairs(found[noun] or {}) do
      for _, count in ipairs(fields) do
        if record[count] ~= (tally[record] and tally[record][count] or 0) then
          return ("%s '%s' miscounts its %s jobs"):format(noun, record.name, count)
        end
      end
    end
  end
end

return M
