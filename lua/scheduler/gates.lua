-- A job asks for its resources only when a slot is free for it. If it has to wait for a semaphore or a rate, it stands
-- in that line for its whole queue, and shuts a gate on the others that need the same. So a backlog of any length puts
-- one job in front of a client, and which job comes next is left to the tree, with its priorities and tenants.

local jobs = require('store.jobs')
local names = require('store.names')
local nodes = require('store.nodes')
local ready = require('scheduler.ready')
local records = require('store.records')
local schema = require('store.schema')
local units = require('admission.units')

local M = {}

local function name_of(job, need)
  return need.name .. names.PART .. ready.circle(job)
end

-- The need whose gate is shut on a job, and the job that has shut it.
function M.in_the_way(job)
  for _, need in ipairs(job.needs) do
    local keeper = need.kind ~= 'lock' and schema.Gate.get(name_of(job, need)).job
    if keeper and keeper ~= '' and keeper ~= job.id then return need, jobs.get(keeper) end
  end
end

-- Parks a job's route behind a gate. Routes share a node there, so that they are all woken in one step.
function M.hold_back(route, job, need)
  local name = name_of(job, need)
  local gate = nodes.get(nodes.id('gate', route.rank, route.queue, route.task, need.kind .. names.digest(name), ''))
  if route.parent ~= gate.id then ready.move(route, gate) end
  ready.park(gate, 'gate', name)
end

function M.is_for_a_rate(node)
  return node.kind == 'gate' and node.needs:find('^rate') ~= nil
end

local function set_keeper(name, id)
  local gate = schema.Gate.get(name)
  gate.job = id
  records.touch(gate)
end

-- Opens or shuts gates to suit the line in which the job stands now, if any.
-- One that is too heavy for the limit holds nobody up, unless the limit is 0 and nobody could pass.
function M.update(job)
  local need = job.place > 0 and job.needs[job.at]
  local shuts = need and need.kind ~= 'lock' and (not job.aside or units.limit(units.resource(need.name), need) == 0)
  local name = shuts and name_of(job, need)
  if job.gate and job.gate ~= name then
    set_keeper(job.gate, '')
    ready.wake('gate', job.gate)
    job.gate = nil
  end
  if name and schema.Gate.get(name).job == '' then
    set_keeper(name, job.id)
    job.gate = name
  end
  if need and need.kind == 'rate' then job.rated = true end
end

return M
