# promtool test rules alerts.test.yml. Each alert is checked where it must be quiet and where it must fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: The monitor goes away
    interval: 1m
    input_series:
      - { series: 'coord_up{coord_namespace="n"}', values: 1x5 stale }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordMonitorMissing", alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordMonitorMissing", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{}', value: 1 }

  - name: Redis is down only when no monitor reaches it
    interval: 1m
    input_series:
      - { series: 'coord_up{coord_namespace="n", instance="a"}', values: 0x10 }
      - { series: 'coord_up{coord_namespace="n", instance="b"}', values: 1x4 0x5 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordRedisUnreachable", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordRedisUnreachable", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{coord_namespace="n"}', value: 1 }

  - name: A short pause is normal
    interval: 1m
    input_series:
      - { series: 'coord_recovering{coord_namespace="n"}', values: 0 1 0 0 1x5 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordRecoveryStuck", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordRecoveryStuck", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{coord_namespace="n"}', value: 1 }

  - name: A queue without a worker, unless it is paused
    interval: 1m
    input_series:
      - { series: 'coord_queue_unserved_tasks{coord_namespace="n", queue="a"}', values: 1x10 }
      - { series: 'coord_queue_unserved_tasks{coord_namespace="n", queue="b"}', values: 1x10 }
      - { series: 'coord_queue_paused{coord_namespace="n", queue="a"}', values: 0x10 }
      - { series: 'coord_queue_paused{coord_namespace="n", queue="b"}', values: 1x10 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueUnserved", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueUnserved", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{coord_namespace="n", queue="a"}', value: 1 }

  - name: An old job, unless its queue is paused
    interval: 1m
    input_series:
      - { series: 'coord_queue_oldest_waiting_seconds{coord_namespace="n", queue="a"}', values: 0+60x30 }
      - { series: 'coord_queue_oldest_waiting_seconds{coord_namespace="n", queue="b"}', values: 0+60x30 }
      - { series: 'coord_queue_paused{coord_namespace="n", queue="b"}', values: 1x30 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueBehind", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueBehind", alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - { labels: '{coord_namespace="n", queue="a"}', value: 1 }
    alert_rule_test:
      - alertname: CoordQueueBehind
        eval_time: 22m
        exp_alerts:
          - exp_labels: { coord_namespace: "n", queue: a, severity: warning }
            exp_annotations:
              summary: A job in queue a has waited 22m 0s.
              runbook_url: docs/operations.md#coordqueuebehind

  - name: Jobs that lack a slot, and not a backlog on a key
    interval: 1m
    input_series:
      - { series: 'coord_queue_oldest_startable_seconds{coord_namespace="n", queue="a"}', values: 0+60x30 }
      - { series: 'coord_queue_oldest_startable_seconds{coord_namespace="n", queue="b"}', values: 0x7 3000 0x22 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordSlotsShort", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordSlotsShort", alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - { labels: '{coord_namespace="n", queue="a"}', value: 1 }

  - name: A paused queue matters only with jobs in it
    interval: 1m
    input_series:
      - { series: 'coord_queue_paused{coord_namespace="n", queue="a"}', values: 1x70 }
      - { series: 'coord_queue_paused{coord_namespace="n", queue="b"}', values: 1x70 }
      - { series: 'coord_queue_oldest_waiting_seconds{coord_namespace="n", queue="a"}', values: 1+60x70 }
      - { series: 'coord_queue_oldest_waiting_seconds{coord_namespace="n", queue="b"}', values: 0x70 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueLeftPaused", alertstate="firing"})
        eval_time: 59m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordQueueLeftPaused", alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - { labels: '{coord_namespace="n", queue="a"}', value: 1 }

  - name: An old waiter
    interval: 1m
    input_series:
      - { series: 'coord_oldest_waiter_seconds{coord_namespace="n", kind="lock"}', values: 0+60x30 }
      - { series: 'coord_oldest_waiter_seconds{coord_namespace="n", kind="rate"}', values: 30x30 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLongWait", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLongWait", alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - { labels: '{coord_namespace="n", kind="lock"}', value: 1 }

  - name: An old hold
    interval: 1m
    input_series:
      - { series: 'coord_oldest_hold_seconds{coord_namespace="n", kind="lock"}', values: 0+60x70 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLongHold", alertstate="firing"})
        eval_time: 65m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLongHold", alertstate="firing"})
        eval_time: 67m
        exp_samples:
          - { labels: '{coord_namespace="n", kind="lock"}', value: 1 }

  - name: A tick that nobody acts on
    interval: 1m
    input_series:
      - { series: 'coord_cron_overdue_seconds{coord_namespace="n", task="t"}', values: 0+60x10 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordCronOverdue", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordCronOverdue", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{coord_namespace="n", task="t"}', value: 1 }

  - name: Failures count, and retries do not
    interval: 1m
    input_series:
      - { series: 'coord_worker_jobs_total{coord_namespace="n", queue="a", outcome="done"}', values: 0+10x20 }
      - { series: 'coord_worker_jobs_total{coord_namespace="n", queue="a", outcome="failed"}', values: 0+5x20 }
      - { series: 'coord_worker_jobs_total{coord_namespace="n", queue="b", outcome="done"}', values: 0+10x20 }
      - { series: 'coord_worker_jobs_total{coord_namespace="n", queue="b", outcome="failed"}', values: 0+1x20 }
      - { series: 'coord_worker_jobs_total{coord_namespace="n", queue="b", outcome="retry"}', values: 0+50x20 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordJobsFailing", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordJobsFailing", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{coord_namespace="n", queue="a"}', value: 1 }

  - name: One of two processes is stuck
    interval: 1m
    input_series:
      - { series: 'coord_worker_processes{coord_namespace="n", server="A"}', values: 2x20 }
      - { series: 'coord_worker_ready_processes{coord_namespace="n", server="A"}', values: 2 1 2 2 1x10 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordWorkerNotReady", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordWorkerNotReady", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{coord_namespace="n", server="A"}', value: 1 }

  - name: One restart is not a loop
    interval: 1m
    input_series:
      - { series: 'coord_worker_restarts_total{coord_namespace="n", server="A"}', values: 0x4 1x5 2 3 4 4 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordWorkerRestarting", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordWorkerRestarting", alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - { labels: '{coord_namespace="n", server="A"}', value: 1 }

  - name: A worker's lease and a service's
    interval: 1m
    input_series:
      - { series: 'coord_worker_lease_losses_total{coord_namespace="n", instance="a"}', values: 0x4 1x5 }
      - { series: 'coord_client_lease_losses_total{coord_namespace="n", instance="b"}', values: 0x4 1x5 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLeaseLost", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordLeaseLost", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{coord_namespace="n", instance="a"}', value: 1 }
          - { labels: '{coord_namespace="n", instance="b"}', value: 1 }

  - name: A job that ignores its timeout
    interval: 1m
    input_series:
      - { series: 'coord_worker_overdue_jobs{coord_namespace="n", server="A"}', values: 0 1 0 1x10 }
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordJobWontStop", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="CoordJobWontStop", alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - { labels: '{coord_namespace="n", server="A"}', value: 1 }
