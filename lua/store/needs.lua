-- What a ticket needs. A resource's name is the letter of its kind and the user's name, and for a rate its period too.

local names = require('store.names')

local M = {
  EXCLUSIVE = 2 ^ 31, -- a lock's limit, and a writer's weight
  LETTERS = { lock = 'l', semaphore = 's', rate = 'r' },
  NONE = {},
}

local KINDS = { [108] = 'lock', [115] = 'semaphore', [114] = 'rate' }

function M.kind(name)
  return KINDS[name:byte()]
end

-- Each period of a rate is a resource of its own. `family` is the name without it.
function M.rate_name(family, per)
  return ('%s%s%.0f'):format(family, names.PART, per)
end

-- Returns the name that clients know, and the period if there is one.
function M.split(name)
  local family, per = name:match('^(.*)\253(.*)$')
  return family or name, per and tonumber(per)
end

-- Unpacks a `spec` into needs with a `name`, `kind`, `weight` and `limit`, and for a rate its `per` and `family`.
-- It leaves out those whose names are in the set `without`, and puts the one at `lead` first.
function M.parse(spec, lead, without)
  if spec == '' then return M.NONE end
  local needs, at = { nil }, 1
  while at <= #spec do
    local name, weight, limit
    name, weight, limit, at = struct.unpack('>Hc0I4I4', spec, at)
    local need = { name = name, kind = KINDS[name:byte()], weight = weight, limit = limit }
    if need.kind == 'rate' then
      need.per, at = struct.unpack('>d', spec, at)
      need.family, need.name = name, M.rate_name(name, need.per)
    end
    if not (without and without[name]) then needs[#needs + 1] = need end
  end
  if lead and lead > 1 then table.insert(needs, 1, table.remove(needs, lead)) end
  return needs
end

function M.only_rates(needs)
  for i = 1, #needs do
    if needs[i].kind ~= 'rate' then return false end
  end
  return true
end

-- Makes the need at `at` a ticket's first, with the others as they were stated.
function M.lead_with(t, at)
  if at > 1 then t.lead = at <= t.lead and at - 1 or at end
  t.needs = M.parse(t.spec, t.lead, t.covered)
end

return M
