-- Fills a worker's free slots. This is the only place where a job asks for its resources.

local bodies = require('store.bodies')
local counts = require('scheduler.counts')
local ctx = require('store.context')
local gates = require('scheduler.gates')
local grants = require('admission.grants')
local head = require('store.head')
local jobs = require('store.jobs')
local lifecycle = require('scheduler.lifecycle')
local lists = require('store.lists')
local places = require('scheduler.places')
local ready = require('scheduler.ready')
local records = require('store.records')
local recovery = require('leases.recovery')
local schema = require('store.schema')
local search = require('scheduler.search')
local shares = require('scheduler.shares')
local trees = require('scheduler.trees')
local turns = require('scheduler.turns')
local wakeups = require('scheduler.wakeups')
local workers = require('scheduler.workers')

local M = {}

local NO_GROUP = { tree = '', size = 0 }
local MAX_JOBS, MAX_BYTES = 128, 4 * 2 ^ 20

-- A delivery, as the worker gets it and as it brings it back in `work.adopt`. There is one for every job, so it is
-- a list, which leaves out the end that most jobs do not need.
local function row_of(job, body)
  local row = {
    job.id, job.token, job.queue, job.task, job.tenant, job.spec, body, job.rank, job.due, job.created,
    job.attempt, job.failures, job.deaths,
  }
  if job.unrouted or job.parent or job.group or job.deadline then
    local group = job.group or NO_GROUP
    for _, value in ipairs({ job.unrouted or false, job.parent and job.parent.id or '', group.tree, group.size,
      job.deadline ~= nil }) do
      row[#row + 1] = value
    end
  end
  return row
end

function M.delivery(row)
  local d = {}
  d.id, d.token, d.queue, d.task, d.tenant, d.spec, d.body, d.rank, d.due, d.created, d.attempt, d.failures, d.deaths =
    unpack(row)
  local _, _, tree, size = unpack(row, 14, 17)
  d.group = size and size > 0 and { tree = tree, size = size } or nil
  return d
end

-- A descendant that needs more of what its ancestors hold goes first: those in line may be waiting for them.
local function place_in_line(job)
  for _, held in ipairs(job.kept or {}) do
    for _, need in ipairs(job.needs) do
      if need.name == held.name then return job.time end
    end
  end
  return head.stamp()
end

-- Whether a gate is shut on the job, and so on its whole route. It opens to a job of a higher priority.
local function is_held_back(job, pick)
  local need, keeper = gates.in_the_way(job)
  while need and keeper.rank > job.rank do
    places.send_back(keeper)
    need, keeper = gates.in_the_way(job)
  end
  if need then gates.hold_back(pick.path[job.tenant == '' and 1 or 2], job, need) end
  return need ~= nil
end

-- True if the job has been granted all that it needs. Otherwise it waits somewhere else now, or its route does.
local function admit(job, pick)
  ctx.budget = ctx.budget - 1 - #job.needs
  if turns.in_the_way(job) then return places.send_back(job) end
  if job.offered == 0 and is_held_back(job, pick) then return false end
  if job.asked == 0 then job.asked = place_in_line(job) end
  if not grants.ask(job) then return lifecycle.moved(job) end
  job.rated = job.rated or gates.is_for_a_rate(pick.path[#pick.path - 1]) or nil
  return true
end

-- Whether the job of an entry may follow the last of its lane, and whether it comes before the rest of its queue.
local function is_next(pick, entry, number, charged, tag)
  if not (pick.rival or pick.next_queue) then return true, true end
  if tag and not pick.next_queue and tag ~= pick.rival.lead then -- ages matter only between equal tags
    local in_turn = tag < pick.rival.lead
    return in_turn or number <= pick.run and charged > 0, in_turn
  end
  local _, time, tie = lists.ready:parse(entry)
  local sharing = ctx.head.shared > 0
  local in_turn = not pick.rival or ready.precedes(tag or pick.lead, time, tie, pick.rival)
  if in_turn and not (pick.next_queue and (sharing and pick.next_queue.lead == pick.lane.rank
      or not ready.precedes(pick.lane.rank, time, tie, pick.next_queue))) then
    return true, true
  end
  return number <= pick.run and charged > 0, in_turn
end

-- Starts up to `count` of a lane's first jobs.
local function take(pick, count, claim)
  local lane, entries, charged = pick.lane, pick.entries, 0
  local ids = lists.ready:ids_in(entries, count)
  if lane.needs == '' and not (pick.rival or pick.next_queue) then
    jobs.prefetch(ids)
  elseif lane.needs == '' and pick.run > 1 then
    jobs.prefetch({ unpack(ids, 1, math.min(pick.run, #ids)) })
  end
  local news, tag, last = ctx.new_work, nil, 0
  for i = 1, #ids do
    local id, goes, in_turn = ids[i], true, true
    if i > 1 then goes, in_turn = is_next(pick, entries[i], i, charged, tag) end
    if not goes or ctx.budget <= 0 or claim.bytes > MAX_BYTES or ctx.new_work ~= news then break end
    local job = jobs.get(id)
    job.lane = lane
    if job.deadline and job.deadline <= ctx.now and job.attempt == 0 then
      lifecycle.expire(id)
    elseif #job.needs > 0 and not admit(job, pick) then
      job.lane = false
      return
    elseif job.tree then
      trees.resume(job)
    else
      if job.token == 0 then job.token = head.stamp() end
      if ctx.head.shared > 0 then tag = shares.charge(job, in_turn) end
      lifecycle.start(job, claim.worker.server)
      local body = bodies.get(job, bodies.BODY) or ''
      claim.rows[#claim.rows + 1], charged = row_of(job, body), charged + job.charge
      claim.bytes = claim.bytes + (type(body) == 'string' and #body or 2 ^ 18)
    end
    last = i
  end
  if last > 0 then lane.thinned = not entries[last + 1] end
  if tag and pick.rival and entries[last + 1] and lane.parent and ctx.new_work == news then
    local _, time, tie = lists.ready:parse(entries[last + 1])
    ready.rekey(lane, tag, time, tie) -- or the next search would, and then begin again
  end
  return last == #entries and lane.tenant == ''
end

-- How many of the pick's jobs may start. The last slot of a server or a queue may have to be left to another worker,
-- so it is taken by itself.
local function count_for(pick, look, worker, server_room, own_room)
  local count = math.min(look.want, math.min(server_room, own_room) - (look.owed and 1 or 0))
  if count > 0 and server_room <= count and schema.Server.get(worker.server).mixed then
    count = server_room > 1 and server_room - 1 or wakeups.leaves_server(worker, pick) and 0 or 1
  end
  if count == 0 or pick.lane.queue == ready.ANY_QUEUE then return count end
  local queue = schema.Queue.get(pick.lane.queue)
  local room = counts.room(queue)
  if pick.passed and room <= count then
    room = room > 1 and room - 1 or wakeups.leaves_queue(worker, pick) and 0 or 1
    look.closed[queue.name] = room == 0
  end
  if pick.lane.tenant ~= '' then room = math.min(room, counts.room(schema.Tenant.get(pick.lane.tenant))) end
  return math.min(count, room)
end

-- While queues take turns, one that has been served goes to the back: but only for those who pass over its first job,
-- if this worker has, or the workers that can run that job might never come to it.
local function end_turn(pick, started)
  local node, takes_turns = pick.path[#pick.path], ctx.head.shared > 0 and pick.next_queue
  local queue = started > 0 and node.queue ~= ready.ANY_QUEUE and schema.Queue.get(node.queue)
  if queue then
    queue.overtaken = pick.passed and queue.maximum > 0 and queue.overtaken + started or 0
    queue.passed_at = pick.passed and takes_turns and head.stamp() or 0
  end
  if takes_turns and node.parent and not (pick.passed and node.queue ~= ready.ANY_QUEUE) then
    ready.rekey(node, node.rank, ctx.now, head.stamp())
  end
end

-- True if the call's work ran out before the worker's slots and jobs did.
local function fill(claim, look, running)
  local worker, rows, news = claim.worker, claim.rows, ctx.new_work
  while true do
    local server_room, own_room = workers.room(worker, running + #rows)
    look.want = math.min(server_room, own_room, MAX_JOBS - #rows)
    if server_room <= 0 or own_room <= 0 then return false end
    if look.want == 0 or claim.bytes > MAX_BYTES or ctx.budget <= 0 then return true end
    if ctx.new_work ~= news then search.begin_again(look) end
    news = ctx.new_work
    local pick = search.next(look)
    if not pick then return ctx.budget <= 0 end
    if not recovery.may_grant() then return false end
    local count = count_for(pick, look, worker, server_room, own_room)
    if count == 0 and not look.closed[pick.lane.queue] then return false end
    if count > 0 then
      local before = #rows
      local emptied = take(pick, count, claim)
      end_turn(pick, #rows - before)
      if emptied and not (pick.rival or pick.next_queue) and ctx.new_work == news then return false end
    end
  end
end

-- `running` is the number of jobs that the worker has, and `cursor` what its last claim returned.
-- Returns its new jobs' rows, and a cursor if it should claim again at once.
function M.claim(worker, running, cursor)
  local claim = { worker = worker, rows = {}, bytes = 0 }
  local look = search.look(worker.crew, function(queue) return workers.may_use(worker, queue) end, cursor)
  if worker.awaited > 0 then
    worker.awaited = 0
    records.touch(worker)
  end
  local room = math.min(workers.room(worker, running))
  if room > 0 then places.promote(math.min(room, MAX_JOBS)) end
  ctx.in_vain = not ctx.new_work
  ready.note_work() -- what it leaves may suit another
  local more = head.has_backlog() and fill(claim, look, running)
  running = running + #claim.rows
  workers.set_idle(worker, select(2, workers.room(worker, running)) > 0 and not more and running or -1)
  worker.looked_at, ctx.in_vain = ctx.new_work, ctx.in_vain and #claim.rows == 0
  if ctx.head.idle == (worker.idle >= 0 and 1 or 0) then ctx.left_at = ctx.new_work end
  return claim.rows, more and search.cursor(look)
end

return M
