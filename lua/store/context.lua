-- All that one call knows. Modules outlive a call, so they keep their state here, and main empties it first.
--
--   keys, now, me, full     main         the five keys by name, the time, the caller's lease, and whether Redis is full
--   budget                  anyone       the work left to this call, in steps of about one ticket
--   head                    store.head   the namespace's most used facts
--   cache, changed          store.records
--   changes, fields, undo, redo, damaged   store.writes
--   events                  store.events
--   replies, outbox, connected             leases.messages
--   may_grant, told         leases.recovery
--   continued, alarm        leases.timers
--   gone                    leases.leases   the caller's lease has ended in this call
--   unserved                admission.units
--   share, tenant           scheduler.shares, scheduler.counts   the last that was used
--   lane                    scheduler.ready   the last that was looked up
--   new_work                scheduler.ready   counts what may have given a worker something to start
--   visiting                repair.rebuild    the record to blame if the step fails
--   left_at, in_vain        scheduler.wakeups, scheduler.claims

return {}
