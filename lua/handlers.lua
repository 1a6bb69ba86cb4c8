-- Who acts on each event and timer. This is the only way up from a lower layer to a higher one.

local counts = require('scheduler.counts')
local ctx = require('store.context')
local grants = require('admission.grants')
local leases = require('leases.leases')
local lifecycle = require('scheduler.lifecycle')
local limits = require('admission.limits')
local ready = require('scheduler.ready')
local shares = require('scheduler.shares')
local sweep = require('scheduler.sweep')
local timers = require('leases.timers')
local trees = require('scheduler.trees')
local units = require('admission.units')
local workers = require('scheduler.workers')

return {
  -- From the leases
  ['lease due'] = leases.expire,
  ['fenced'] = workers.dismiss,
  ['died'] = function(lease) sweep.after('died', lease) end,
  ['closed'] = function(lease) sweep.after('closed', lease) end,
  ['resumed'] = function()
    ready.note_work()
    timers.alarm_workers(math.min(ctx.head.chore, ctx.head.scheduled))
  end,

  -- From admission
  ['hold due'] = grants.expire,
  ['visit'] = units.visited,
  ['review'] = limits.review,
  ['limit changed'] = limits.look_for_deadlocks,
  ['pause due'] = limits.end_pause,
  ['bequest due'] = function(name) require('admission.bequests').expire(name) end,
  ['moved'] = lifecycle.moved,
  ['slot freed'] = function(slot) counts.occupy(-1, slot.queue, slot.server) end,

  -- From the scheduler's lower parts to its higher ones, and work that is left over
  ['thinned'] = ready.tidy,
  ['wake'] = ready.wake_page,
  ['recheck'] = ready.note_work,
  ['deadline'] = lifecycle.expire,
  ['queue emptied'] = shares.queue_emptied,
  ['forget clock'] = shares.forget_clock,
  ['descendant ended'] = trees.descendant_ended,
  ['tree cancelled'] = trees.cancel,
  ['tree retried'] = trees.resume,
  ['tree dropped'] = trees.discard,
  ['close stage'] = sweep.stage,
  ['grow'] = trees.grow,
  ['discard'] = function(packed) trees.discard(cmsgpack.unpack(packed)) end,
}
