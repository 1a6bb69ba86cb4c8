apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: coord-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: coord-worker }
  minReplicaCount: 1 # cron ticks are enqueued by workers
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # The slots that would be in use. Jobs that wait for a key, a rate or a maximum ask for none.
        query: >-
          sum(max by (queue) (coord_queue_jobs{coord_namespace="default", status="running"}))
          + sum(max by (queue) (coord_queue_startable_jobs{coord_namespace="default"}))
        threshold: "4" # a worker's --max-jobs
        ignoreNullValues: "false" # an outage of the monitor or of Redis is no reason to scale in
