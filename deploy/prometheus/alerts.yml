# The thresholds suit jobs and holds of seconds to minutes.
# Put the address of your copy of the docs before each runbook_url.
groups:
  - name: coord
    rules:
      - alert: CoordMonitorMissing
        expr: absent(coord_up)
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "No coord monitor is being scraped, so most of these alerts cannot fire."
          runbook_url: docs/operations.md#coordmonitormissing

      - alert: CoordRedisUnreachable
        expr: max by (coord_namespace) (coord_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The monitor of {{ $labels.coord_namespace }} cannot use Redis."
          runbook_url: docs/operations.md#coordredisunreachable

      - alert: CoordRecoveryStuck
        expr: max by (coord_namespace) (coord_recovering) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Grants in {{ $labels.coord_namespace }} have been paused for 2 minutes."
          runbook_url: docs/operations.md#coordrecoverystuck

      - alert: CoordQueueUnserved
        expr: >-
          max by (coord_namespace, queue) (coord_queue_unserved_tasks) > 0
          unless on (coord_namespace, queue) coord_queue_paused == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Queue {{ $labels.queue }} has jobs that no live worker can run."
          runbook_url: docs/operations.md#coordqueueunserved

      - alert: CoordQueueBehind
        expr: >-
          max by (coord_namespace, queue) (coord_queue_oldest_waiting_seconds) > 900
          unless on (coord_namespace, queue) coord_queue_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job in queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."
          runbook_url: docs/operations.md#coordqueuebehind

      - alert: CoordSlotsShort
        expr: max by (coord_namespace, queue) (coord_queue_oldest_startable_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} has jobs that lack only a slot, one due {{ $value | humanizeDuration }} ago."
          runbook_url: docs/operations.md#coordslotsshort

      - alert: CoordQueueLeftPaused
        expr: >-
          max by (coord_namespace, queue) (coord_queue_paused) == 1
          and on (coord_namespace, queue) coord_queue_oldest_waiting_seconds > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} has been paused for an hour with jobs waiting."
          runbook_url: docs/operations.md#coordqueueleftpaused

      - alert: CoordLongWait
        expr: max by (coord_namespace, kind) (coord_oldest_waiter_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Something has waited {{ $value | humanizeDuration }} for a {{ $labels.kind }}."
          runbook_url: docs/operations.md#coordlongwait

      - alert: CoordLongHold
        expr: max by (coord_namespace, kind) (coord_oldest_hold_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.kind }} has been held for {{ $value | humanizeDuration }}."
          runbook_url: docs/operations.md#coordlonghold

      - alert: CoordCronOverdue
        expr: max by (coord_namespace, task) (coord_cron_overdue_seconds) > 120
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "The schedule of {{ $labels.task }} is {{ $value | humanizeDuration }} overdue."
          runbook_url: docs/operations.md#coordcronoverdue

      - alert: CoordJobsFailing
        expr: >-
          sum by (coord_namespace, queue) (rate(coord_worker_jobs_total{outcome="failed"}[15m]))
          / sum by (coord_namespace, queue) (rate(coord_worker_jobs_total{outcome=~"done|failed"}[15m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the jobs in queue {{ $labels.queue }} fail."
          runbook_url: docs/operations.md#coordjobsfailing

      - alert: CoordWorkerNotReady
        expr: coord_worker_ready_processes < coord_worker_processes
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A process of server {{ $labels.server }} takes no jobs."
          runbook_url: docs/operations.md#coordworkernotready

      - alert: CoordWorkerRestarting
        expr: increase(coord_worker_restarts_total[15m]) > 2.5
        labels: { severity: warning }
        annotations:
          summary: "The processes of server {{ $labels.server }} keep dying."
          runbook_url: docs/operations.md#coordworkerrestarting

      - alert: CoordLeaseLost
        expr: >-
          increase(coord_worker_lease_losses_total[15m]) > 0
          or increase(coord_client_lease_losses_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has lost a lease, and with it what it held."
          runbook_url: docs/operations.md#coordleaselost

      - alert: CoordJobWontStop
        expr: coord_worker_overdue_jobs > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job on server {{ $labels.server }} still runs after being told to stop."
          runbook_url: docs/operations.md#coordjobwontstop
