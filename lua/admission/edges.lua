-- An edge says that a resource stays taken until a `waiter` gets through the line of another, `to`: because the waiter
-- has reserved it, or because a `holder` that the waiter keeps has it. Only tickets that stand in a line have edges.

local lists = require('store.lists')
local names = require('store.names')

local M = {}

local END = names.END

function M.any(t)
  return t.at > 1 or t.kept ~= nil
end

-- `write` is the method that adds an entry to a list, or the one that removes it.
function M.write(t, write)
  local rest = t.needs[t.at].name .. END .. t.id .. END
  for i = 1, t.at - 1 do
    write(lists.edges, t.needs[i].name, rest)
  end
  for _, held in ipairs(t.kept or {}) do
    write(lists.edges, held.name, rest .. held.holder)
  end
end

-- The first edges from a resource, past those that lead to the resource `after`.
function M.from(name, count, after)
  local edges = lists.edges:first(name, count, after and lists.edges:entry(name, after .. END .. '\255'))
  for i, entry in ipairs(edges) do
    local to, waiter, holder = lists.edges:parse(entry):match('^(.-)\254(.-)\254(.*)$')
    edges[i] = { from = name, to = to, waiter = waiter, holder = holder ~= '' and holder }
  end
  return edges
end

return M
