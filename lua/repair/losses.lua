-- The rebuild under way, and what it has found to be lost.

local ctx = require('store.context')
local head = require('store.head')
local keys = require('repair.keys')
local records = require('store.records')
local subjects = require('repair.subjects')
local writes = require('store.writes')

local M = {}

local MOST_NAMED = 20
local ASIDE = '!' -- begins the field of a record that could not be read

local Rebuild = records.define({ prefix = head.REBUILD, fields = {
  'stage', 0, 'cursor', false,
  'cause', '', 'started', 0,
  'history', '', -- a cursor of HSCAN means nothing to another server
  'blind', false, -- whether there may be leases that it does not know
  'forgot_rates', false,
  'lost', false, 'more', false, -- sentences, and whether there would be more
  'jobs', 0, -- those that the queues counted, less those that it has found
  'blamed', 0, -- records that were set aside because a step failed on them
} })

M.Rebuild = Rebuild

function M.note(sentence)
  local rebuild = Rebuild.get('')
  rebuild.lost = rebuild.lost or {}
  for _, known in ipairs(rebuild.lost) do
    if known == sentence then return end
  end
  if #rebuild.lost < MOST_NAMED then table.insert(rebuild.lost, sentence) else rebuild.more = true end
end

-- The other records are derived, or their clients restore them.
local MISSED = {
  job = '%s', schedule = '%s, until a worker declares it', ticket = '%s, if it was a detached hold',
  queue = 'any settings of %s', server = 'any settings of %s', tenant = 'any settings of %s',
  rate = 'any settings of %s', resource = 'any limit set for %s',
}

-- For a record that is gone or unreadable.
function M.record(subject, name)
  if MISSED[subject.noun] then M.note(MISSED[subject.noun]:format(subjects.describe(subject, name))) end
  if subject == subjects.OF.lease then Rebuild.get('').blind = true end
  if subject == subjects.OF.job then
    writes.set_field('b' .. name, false)
    writes.set_field('o' .. name, false)
  end
end

-- Removes a record that cannot be read. One of the `jobs` hash may be the only copy of something, so it is kept.
function M.set_aside(key, field)
  local stored = redis.call('HGET', ctx.keys[key], field)
  if not stored then return end
  local subject, name = subjects.of_field(key, field)
  if key == 'jobs' then
    redis.call('HSET', ctx.keys.jobs, ASIDE .. field, stored)
    M.note(('%s, whose unreadable record is now the field %s%s'):format(subjects.describe(subject, name), ASIDE, field))
  else
    M.record(subject, name)
  end
  redis.call('HDEL', ctx.keys[key], field)
  ctx.cache[field] = nil
end

-- A record by its field, or nothing if there is none or it has just been set aside.
function M.read(key, field)
  local subject, name = subjects.of_field(key, field)
  local readable, record = keys.try(subject.get, name)
  if readable then return record end
  M.set_aside(key, field)
end

return M
