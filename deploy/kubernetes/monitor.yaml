apiVersion: apps/v1
kind: Deployment
metadata:
  name: coord-monitor
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: coord-monitor }
  template:
    metadata:
      labels: { app.kubernetes.io/name: coord-monitor }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9810" }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: monitor
          image: coord
          args: [monitor, --host=0.0.0.0, --port=9810]
          envFrom:
            - secretRef: { name: coord }
          ports:
            - { name: http, containerPort: 9810 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # It stays ready while Redis is down, in order to report that.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 96Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
# The console speaks plain HTTP and may have no password, so this is reachable only inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: coord-monitor
  labels: { app.kubernetes.io/name: coord-monitor }
spec:
  selector: { app.kubernetes.io/name: coord-monitor }
  ports:
    - { name: http, port: 9810, targetPort: http }
