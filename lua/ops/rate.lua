-- What can be said about a rate after it has been granted. Each report has a `stamp`: if that is past the horizon
-- of a later history, its client tells that history again.

local ctx = require('store.context')
local head = require('store.head')
local jobs = require('store.jobs')
local leases = require('leases.leases')
local limits = require('admission.limits')
local needs = require('store.needs')
local recovery = require('leases.recovery')
local shares = require('scheduler.shares')
local units = require('admission.units')

local M = {}

local function stamp()
  recovery.may_grant() -- first, so that a change of history takes its horizon from before this
  ctx.head.spent = head.stamp()
  return ctx.head.spent
end

-- Replaces the weights of the rates in `spec`, which were granted with `token`, by their true `cost`. What is over
-- is spent from the stamp. During a recovery the horizon stands still, so a refund made then must be told only `once`.
-- If the grant was a job's, its tenant is charged the true cost too.
function M.settle(spec, token, cost, job_id)
  local now, recovering = stamp(), not recovery.may_grant()
  -- This history may not know the grant yet. The caller is about to check in, and then tells it of both.
  if recovering and not leases.has_checked_in(ctx.me) then return { stamp = now, once = false } end
  -- A client that missed a recovery has not restored its grants, and a refund would take from those of others.
  local known = token > ctx.head.epoch or token <= recovery.state().horizon or leases.get(ctx.me).heir
  local job, charged = job_id and ctx.head.shared > 0 and jobs.get(job_id), {}
  for _, need in ipairs(needs.parse(spec)) do
    if not known then units.spend(need, token, need.weight) end
    units.spend(need, cost > need.weight and now or token, cost - need.weight)
    if job and job.token == token and not charged[need.family] then shares.settle(job, need.family, cost) end
    charged[need.family] = true
  end
  return { stamp = now, once = recovering or not known }
end

-- Units of the grant `token` that this history does not know to have come back.
function M.refund(spec, token)
  for _, need in ipairs(needs.parse(spec)) do
    units.spend(need, token, -need.weight)
  end
end

-- `ends` is for this pause, and `left` for the longest that is in force.
function M.pause(name, duration)
  local ends = ctx.now + duration
  return { stamp = stamp(), ends = ends, left = limits.pause(name, ends) - ctx.now }
end

-- A pause that this history does not know.
function M.pause_until(name, ends)
  limits.pause(name, ends)
end

function M.resume(name)
  limits.resume(name)
end

return M
