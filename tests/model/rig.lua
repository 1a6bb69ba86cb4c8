-- Goes before the bundle, which then finds this `redis`: the test decides the time, the history and the subscribers.

local function server() return redis end -- the global is another table while a library loads
local world, published, commands

local redis = {
  error_reply = function(text) return server().error_reply(text) end,
  sha1hex = function(text) return server().sha1hex(text) end,
  pcall = function(...) return server().pcall(...) end,
  call = function(command, ...)
    commands = commands + 1
    if command == 'TIME' then return world.time end
    if command == 'INFO' then return world.info end
    if command == 'PUBSUB' then return { '', world.subscribed[select(2, ...)] or 0 } end
    if command == 'SPUBLISH' then return table.insert(published, { ... }) end
    return server().call(command, ...)
  end,
}

-- Stands in for the engine's main module, and adds to its reply what the call has done.
local function observed(engine, ctx)
  return function(keys, arguments)
    world, published, commands = cmsgpack.unpack(table.remove(arguments)), {}, 0
    local reply, jobs = engine(keys, arguments), {}
    for _, record in ipairs(ctx.changed) do
      if record.task and record.status and not record.replaced then
        jobs[#jobs + 1] = { record.id, record.body, record.status, record.started }
      end
    end
    return cmsgpack.pack({ reply, published, jobs, commands, ctx.damaged or false })
  end
end
