-- The plain records, each with its fields and their defaults. Those on the busiest paths have files of their own.

local define = require('store.records').define
local lists = require('store.lists')

local M = {}

M.Lease = define({ prefix = 'I', listed = lists.leases, fields = {
  'term', 0, 'ends', 0, 'host', '', 'pid', 0,
  'opened', 0, -- the epoch in which it was opened
  'heir', false, -- whether it may restore what its client holds
  'reprieved', false, -- whether it has had a moment more, after an outage
} })

M.Recovery = define({ prefix = 'Recovering', fields = {
  'absent', 0, -- leases that have yet to check in
  'run', '', 'booted', 0, -- the server's run id, and its start if it may not know every lease
  'longest', 0, 'seen', 0, -- the longest term of a lease, and when one was last opened
  'known', 0, 'horizon', 0, -- `head.started` and `head.spent` from before the change of history
  'damage', '', -- what caused the pause, if it was no change of history
} })

-- What holds for all the periods of a rate's name.
M.Rate = define({ prefix = '', listed = lists.rates, fields = {
  'paused_until', 0, 'override', -1,
  'bequeathed', 0, -- until when units are out that belong to no period; see admission/bequests.lua
} })

M.Queue = define({ prefix = 'Q', listed = lists.queues, fields = {
  'scheduled', 0, 'waiting', 0, 'running', 0, 'parents', 0, 'failed', 0,
  'named', 0, -- of those waiting, the jobs that have a tenant
  'maximum', 0, 'paused', false, 'servers', '', 'max_waiting', 0,
  'overtaken', 0, -- starts in a row that passed over an older job
  'parked', false, -- whether any of its nodes is
  'clocks', false, -- by rank, once a tenant's job has waited; see scheduler/shares.lua
  'passed_at', 0, -- while queues take turns: its last start, if that passed over an older job
} })

M.Server = define({ prefix = 'V', listed = lists.servers, fields = {
  'running', 0, 'override', -1,
  'maximum', 0, -- the largest that its workers state
  'mixed', false, -- whether they are of more than one crew
} })

-- Workers that know the same tasks and serve the same queues. Both are sets of names, and no queues means any.
M.Crew = define({ prefix = 'C', listed = lists.crews, fields = { 'size', 0, 'tasks', '', 'queues', '' } })

M.Worker = define({ prefix = 'W', listed = lists.workers, fields = {
  'crew', '', 'server', '', 'maximum', 0, 'processes', 0,
  'idle', -1, -- how many jobs it runs, if it is listed as having a free slot
  'awaited', 0, -- until when others leave it a slot
} })

-- The busiest tenants can be found because each is listed by the size of its backlog, roughly.
local function relist(tenant)
  local needed = tenant.waiting + tenant.running + tenant.maximum > 0 or tenant.paused or tenant.weight ~= 1
  local size, busy = needed and select(2, math.frexp(tenant.waiting)) or -1, tenant.running > 0
  if size ~= tenant.size then
    if tenant.size >= 0 then lists.tenants:remove(nil, tenant.name, tenant.size) end
    if needed then lists.tenants:add(nil, tenant.name, size) end
  end
  if busy and not tenant.busy then lists.busy_tenants:add(nil, tenant.name) end
  if tenant.busy and not busy then lists.busy_tenants:remove(nil, tenant.name) end
  tenant.size, tenant.busy = size, busy
end

M.Tenant = define({ prefix = 'T', saving = relist, fields = {
  'waiting', 0, 'running', 0,
  'queues', false, -- its waiting jobs, by queue
  'weight', 1, 'maximum', 0, 'paused', false,
  'parked', false, -- whether any of its lanes is
  'size', -1, 'busy', false, -- how it is listed
} })

-- It is listed by a tag that it once had, until someone finds that too low and has it `relist`.
local function retag(share)
  if share.tag == share.listed or share.listed >= 0 and not share.relist then return end
  if share.listed >= 0 then lists.tags:remove(share.clock, share.tenant, share.listed) end
  if share.tag >= 0 then lists.tags:add(share.clock, share.tenant, share.tag) end
  share.listed = share.tag
end

-- A tenant's use of a queue and rank, named by the clock and the tenant.
M.Share = define({ prefix = 'U', saving = retag, fields = {
  'tag', -1, 'listed', -1,
  'credit', 0, -- what it was charged and did not use
  'mean', 0, -- the recent length of its jobs
} })

-- The one job that stands in a resource's line for all of its queue; see scheduler/gates.lua.
M.Gate = define({ prefix = 'G', fields = { 'job', '' } })

-- Something large that a client is sending in several steps; see store/bodies.lua.
M.Stage = define({ prefix = 'Z', fields = { 'client', '', 'pages', 0, 'job', '', 'bodies', 0 } })

-- The last hour: rows of a minute, the jobs that were done and that failed until then, and those that waited.
M.History = define({ prefix = 'History', fields = { 'minutes', false, 'evicted', 0, 'sampled', 0 } })

-- The repairs so far, and the check that goes on in the background; see repair/care.lua.
M.Repair = define({ prefix = 'Repair', fields = {
  'count', 0, 'at', 0, 'cause', '', 'lost', false, -- all but the first are of the last
  'streak', 0, 'allowed', 0, -- rebuilds that came close together, and when a finding may begin the next
  'cursor', false, 'checked', 0, -- where the check is, and since when
  'hurried', 0, 'rested', 0, -- since when it goes at full speed, or 0; and when it may again
  'leader', '', 'stepped', 0, -- the client that took the last step, and when
} })

return M
