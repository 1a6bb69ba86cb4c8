-- Gives back what hangs on leases that have ended or been replaced.

local bodies = require('store.bodies')
local ctx = require('store.context')
local endings = require('scheduler.endings')
local grants = require('admission.grants')
local leases = require('leases.leases')
local lifecycle = require('scheduler.lifecycle')
local lists = require('store.lists')
local tickets = require('store.tickets')
local timers = require('leases.timers')

local M = {}

local function sweep_list(list, client, generation, action)
  local count = math.max(math.floor(ctx.budget / 2), 1)
  local entries = list:starting(client, count)
  for _, entry in ipairs(entries) do
    local lease = list:owner(entry)
    if leases.generation(lease) >= generation then return true end
    if ctx.budget <= 0 then return false end
    ctx.budget = ctx.budget - 1
    action((list:parse(entry)), lease)
  end
  return #entries < count
end

local function ticket(id)
  local t = tickets.get(id)
  ctx.budget = ctx.budget - #t.needs / 2
  return t
end

-- Sweeps a client's leases before a `generation`. True when it is done.
function M.before(client, generation, died)
  local function give_back(id)
    local job = ticket(id)
    job.lapsed = { token = job.token, died = died }
    lifecycle.give_back(job, died)
  end
  return sweep_list(lists.running, client, generation, give_back)
    and sweep_list(lists.tickets, client, generation, function(id) grants.drop(ticket(id)) end)
    and sweep_list(lists.watched, client, generation, endings.unwatch)
end

-- Removes what no job or tree has taken of one stage.
function M.stage(name)
  if name and not bodies.close_stage(name) then timers.later('close stage', name) end
end

local function close_stages(client)
  if leases.starting(client)[1] then return true end
  local names = lists.stages:ids(client, '100')
  for _, name in ipairs(names) do
    if not bodies.close_stage(name) then return false end
  end
  return #names < 100
end

-- `event` is 'died' or 'closed'. True when it is done.
function M.after(event, lease)
  local client = leases.client(lease)
  if M.before(client, leases.generation(lease) + 1, event == 'died') and close_stages(client) then return true end
  lists.expiries:set(false, nil, timers.name(event, lease), ctx.now)
  timers.expire_at(ctx.now, event, lease) -- not a chore, for it goes on during a pause
  timers.continue()
end

return M
