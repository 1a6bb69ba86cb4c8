-- Derives every list and count from the records again, a page in each step. Nothing else runs meanwhile but renewals,
-- so nothing is granted. It ends as a restart does: grants pause until the clients have restored what they hold.

local ctx = require('store.context')
local head = require('store.head')
local jobs = require('store.jobs')
local keys = require('repair.keys')
local lists = require('store.lists')
local losses = require('repair.losses')
local records = require('store.records')
local recovery = require('leases.recovery')
local refile = require('repair.refile')
local reset = require('repair.reset')
local subjects = require('repair.subjects')

local M = {}

local PAGE = 100
local NO_HISTORY = string.rep('0', 40)

-- What each key has that cannot be derived.
local ONLY_IN = {
  state = 'settings, detached holds and totals',
  jobs = 'all jobs but those that run, and schedules until a worker declares them',
  index = 'the units of rates that jobs and clients that are gone had spent',
}

-- A stage takes a cursor, does a page of work, and returns the next cursor if there is more.

local function clearing(key)
  return function(after)
    local entries, last = keys.entries(key, after, PAGE)
    reset.entries(key, entries)
    return last
  end
end

local function scanning(key, pattern, visit)
  return function(cursor)
    local page, following = keys.scan(key, cursor, pattern, PAGE)
    if not page then error(keys.NEEDS_HSCAN, 0) end
    for i = 1, #page, 2 do
      ctx.visiting = { key = key, field = page[i] }
      visit(key, page[i])
    end
    ctx.visiting, ctx.budget = nil, ctx.budget - math.max(#page * 0.75, 5)
    return following
  end
end

local function count_rates(after)
  local entries = lists.spent:first(nil, PAGE, after or nil)
  for _, entry in ipairs(entries) do
    refile.spent(entry)
  end
  return entries[PAGE]
end

local function count_trees(count)
  count = count or { at = 0, open = 0 }
  for _, entry in ipairs(lists.parents:first(nil, PAGE, count.after)) do
    ctx.budget = ctx.budget - 1
    if not refile.tree(jobs.get((lists.parents:parse(entry))), count) then return count end
    count = { at = 0, open = 0, after = entry }
  end
  return lists.parents:first(nil, '1', count.after)[1] and count
end

local STAGES = {
  reset.head, clearing('index'), clearing('backlog'), clearing('ended'),
  scanning('state', subjects.PATTERNS.state, function(_, field) reset.field(field) end),
  count_rates,
  scanning('state', refile.PATTERNS.state, refile.field),
  scanning('jobs', refile.PATTERNS.jobs, refile.field),
  count_trees,
}

local function history()
  local allowed, text = pcall(redis.call, 'INFO', 'replication')
  return allowed and text:match('master_replid:(%x+)') or ''
end

-- Begins, or begins again. `faults` are those of the keys.
function M.begin(cause, faults)
  local rebuild = losses.Rebuild.get('')
  if rebuild.stage == 0 then rebuild.cause = cause end
  rebuild.stage, rebuild.cursor, rebuild.started, rebuild.history, rebuild.jobs = 1, false, ctx.now, history(), 0
  for _, key in ipairs(keys.ALL) do
    if faults[key] and ONLY_IN[key] and not (key == 'state' and ctx.head.history) then losses.note(ONLY_IN[key]) end
  end
  rebuild.forgot_rates = rebuild.forgot_rates or faults.index ~= nil
  if not ctx.head.history then ctx.head.history, ctx.head.spent, rebuild.blind = NO_HISTORY, ctx.now, true end
  records.touch(rebuild)
  head.create_keys()
end

local function finish(rebuild)
  local facts, state = ctx.head, recovery.state()
  facts.expiry, facts.chore, facts.scheduled = lists.expiries:earliest(), lists.chores:earliest(),
    lists.scheduled:earliest()
  -- Where scripts may not run INFO, the next client that opens a lease puts this right.
  ctx.told = ('run_id:%s uptime_in_seconds:%d master_replid:%s'):format(state.run ~= '' and state.run or NO_HISTORY,
    ctx.now / 1e6 - 1, facts.history)
  recovery.begin_after_damage(rebuild.cause, rebuild.blind)
  if rebuild.forgot_rates then state.horizon = 0 end
  local lost = rebuild.lost or {}
  if rebuild.more then lost[#lost + 1] = 'and more' end
  if rebuild.jobs > 0 then table.insert(lost, 1, ('jobs that were waiting: %d'):format(rebuild.jobs)) end
  local outcome = { cause = rebuild.cause, lost = lost }
  losses.Rebuild.clear(rebuild)
  return outcome
end

-- Does a page of work. After the last it returns the `cause`, and what was `lost`.
function M.step()
  local rebuild = losses.Rebuild.get('')
  if rebuild.history ~= history() then return M.begin(rebuild.cause, {}) end
  if not STAGES[rebuild.stage] then return finish(rebuild) end
  rebuild.cursor = STAGES[rebuild.stage](rebuild.cursor) or false
  if not rebuild.cursor then rebuild.stage = rebuild.stage + 1 end
  records.touch(rebuild)
end

return M
