-- Totals, ages and the demand for slots, for the monitor.

local ages = require('scheduler.ages')
local ctx = require('store.context')
local demand = require('scheduler.demand')
local listing = require('scheduler.listing')
local lists = require('store.lists')
local names = require('store.names')
local needs = require('store.needs')

local M = {}

local EDGES = 3000

local function by_kind(count)
  local counts = {}
  for kind, letter in pairs(needs.LETTERS) do
    counts[kind] = count(letter)
  end
  return counts
end

-- By kind of resource: `holds`, `waiters`, and the reservations that are `offers` to jobs.
function M.totals()
  return {
    holds = by_kind(function(letter) return lists.holders:count_starting(letter) end),
    offers = by_kind(function(letter) return lists.offers:count_starting(letter) end),
    waiters = by_kind(function(letter)
      local held = { total = lists.line:count_starting(letter), first = {} }
      if letter ~= needs.LETTERS.lock then
        listing.behind_gates(held, letter, 0)
        return held.total
      end
      return held.total + ctx.head.waiting - lists.ready:count() - lists.blocked:count() -- the rest are behind a turn
    end),
  }
end

-- By kind, some of the other reservations: those of tickets that stand in a line.
function M.reservations(cursor)
  local entries, counts = lists.edges:first(nil, EDGES, cursor), by_kind(function() return 0 end)
  for _, entry in ipairs(entries) do
    local kind = entry:sub(-1) == names.END and needs.kind(entry:sub(2, 2))
    if kind then counts[kind] = counts[kind] + 1 end
  end
  return { rows = { counts }, cursor = entries[EDGES] or false }
end

local function page(rows, cursor)
  return { now = ctx.now, rows = rows, cursor = cursor }
end

function M.ages(source, cursor)
  return page(ages.sweep(source, cursor))
end

function M.ages_of(ids)
  local rows, done = ages.of(ids)
  return { rows = rows, done = done }
end

function M.demand(queue, cursor)
  return page(demand.ready(queue, cursor))
end

function M.due_demand(cursor)
  return page(demand.due(cursor))
end

return M
