-- Names inside keys, fields and entries. Users' names are UTF-8, which never has these two bytes.

local M = {
  END = '\254', -- closes the owner's name in an entry
  PART = '\253', -- stands between the parts of a name
  NEVER = 2 ^ 53, -- as a time
}

-- A set of names is one string, with each name between two END bytes, so that it is searched without unpacking.
function M.has(set, name)
  return set:find(M.END .. name .. M.END, 1, true) ~= nil
end

function M.members(set)
  return set:gmatch('[^\254]+')
end

-- Stands for a text that may be long.
function M.digest(text)
  return redis.sha1hex(text):sub(1, 20)
end

return M
