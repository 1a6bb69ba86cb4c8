-- Goes before the bundle, which then finds this `redis`: the test decides the time, the history and the subscribers.

local function server() return redis end -- the global is another table while a library loads
local world, published, cost

local redis = {
  error_reply = function(text) return server().error_reply(text) end,
  sha1hex = function(text) return server().sha1hex(text) end,
  pcall = function(...) return server().pcall(...) end,
  call = function(command, ...)
    if command == 'TIME' then return world.time end
    if command == 'INFO' then return world.info end
    if command == 'PUBSUB' then return { '', world.subscribed[select(2, ...)] or 0 } end
    if command == 'SPUBLISH' then return table.insert(published, { ... }) end
    local reply = server().call(command, ...)
    cost = cost + 1 + (type(reply) == 'table' and #reply or 0)
    return reply
  end,
}

local function changed_jobs(ctx)
  local jobs = {}
  for _, record in ipairs(ctx.changed) do
    if record.task and record.status and not record.replaced then
      jobs[#jobs + 1] = { record.id, record.body, record.status, record.started }
    end
  end
  return jobs
end

-- Stands in for the engine's main module, and adds to its reply what the call has done and any damage that was found.
local function observed(main, ctx, care)
  return function(keys, arguments)
    local follow, jobs, damage = care.follow, nil, false
    local function look()
      jobs, damage = changed_jobs(ctx), ctx.damaged and 'an entry was added that was there, or removed that was not'
    end
    function care.follow(call, apart) -- which empties the context
      look()
      local before, trouble = cost, follow(call, apart)
      cost, damage = before, damage or call.found
      return trouble
    end
    world, published, cost = cmsgpack.unpack(table.remove(arguments)), {}, 0
    local reply = main(keys, arguments)
    care.follow = follow
    if not jobs then look() end
    return cmsgpack.pack({ reply, published, jobs, cost, damage or false })
  end
end
