-- The migration from format 1 to 2. The formats share fields and prefixes, so each stage empties its list before a
-- later one writes there. A step never spans two stages.

local clients = require('migrations.format1.clients')
local jobs = require('migrations.format1.jobs')
local layout = require('migrations.format1.layout')
local lists = require('store.lists')
local resources = require('migrations.format1.resources')
local schema = require('store.schema')

local old = layout.lists
local LIGHT, RECORD, HEAVY = 0.4, 1.5, 3 -- what a visit takes of the call's budget, besides what it needs

local function drop(entry, list)
  list:delete(entry)
end

local function drop_lane(entry, list, step)
  step.dropped['N' .. list:parse(entry)] = true
  list:delete(entry)
end

-- Keeps an operator's settings. The counts begin at 0, and each job is counted as it is converted.
local function keep_settings(type, read)
  return function(entry, list)
    local name = list:parse(entry)
    local record = type.blank(name, true)
    type.clear(record)
    for setting, value in pairs(read(name) or {}) do
      record[setting] = value
    end
  end
end

local function stage(list, visit, cost)
  return { list = list, visit = visit, cost = cost }
end

return {
  admit = clients.admit,
  stages = {
    -- What only served clients, or is worked out again
    stage(old.revoked, drop, LIGHT),
    stage(old.watchers, drop, LIGHT),
    stage(old.visits, drop, LIGHT),
    stage(old.holders, drop, LIGHT),
    stage(old.offers, drop, LIGHT),
    stage(old.edges, drop, LIGHT),
    stage(old.turn_holders, drop, LIGHT),
    stage(old.lanes, drop_lane, LIGHT),
    stage(old.owned, resources.drop_owned, RECORD),
    stage(old.expiries, resources.drop_expiry, RECORD),

    -- Settings
    stage(lists.limits, resources.empty_limited, RECORD),
    stage(lists.queues, keep_settings(schema.Queue, layout.queue), RECORD),
    stage(lists.servers, keep_settings(schema.Server, layout.server), RECORD),

    -- Jobs. Those that may have had their turn come before those in line for it.
    stage(old.running, jobs.convert, RECORD),
    stage(lists.scheduled, jobs.convert, RECORD),
    stage(old.line, jobs.convert, RECORD),
    stage(old.aside, jobs.convert, RECORD),
    stage(old.ready, jobs.convert, RECORD),
    stage(old.turn_line, jobs.convert, RECORD),
    stage(lists.done, jobs.convert, RECORD),
    stage(lists.failed, jobs.convert, RECORD),
    stage(lists.cancelled, jobs.convert, RECORD),

    -- What stays taken
    stage(old.spent, resources.drop_rate, LIGHT),
    stage(old.spent, resources.bequeath, HEAVY),
    stage(old.expiries, resources.convert_hold, HEAVY),
  },
}
