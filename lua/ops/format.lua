-- The namespace's format.

local M = {}

-- Takes a step towards this release's format. While there is one to take, migrations/driver.lua answers instead.
-- It takes the `steps` of the last reply, how long to allow for leases that a restarted server has forgotten, and
-- whether an operator has said that there are none. Unless it is `done`, the reply has:
--   steps, jobs   the steps taken and the jobs converted so far
--   led           false if another client has taken a step since, in which case this one has not
--   waiting       false, or the number of old `leases` that may be alive, the `host` and `pid` of some `processes`,
--                 and how long is `left` for those that a restart has forgotten
function M.migrate()
  return { done = true }
end

return M
