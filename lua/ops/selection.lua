-- Changing many jobs. A client reads which they are, with `find` or by browsing, and then changes each.

local describe = require('scheduler.describe')
local endings = require('scheduler.endings')
local changes = require('ops.job')

local M = {}

function M.find(id)
  local job = endings.find(id)
  return job and describe.brief(job)
end

-- Answers as `job[how]` does. It leaves alone a later job with that id, and one that no longer has the `status`.
function M.change(how, id, created, status)
  local job = endings.find(id)
  if not job then return false end
  if job.created ~= created or status and describe.status(job) ~= status then return 0 end
  return changes[how](id)
end

return M
