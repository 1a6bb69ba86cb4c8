# Redis, two servers, the monitor, Prometheus and Grafana on one host. README.md shows how to start it.
name: coord

x-coord: &coord
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: &environment
    COORD_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
  depends_on: [redis]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped

x-worker: &worker
  <<: *coord
  networks: [store, metrics]
  # The drain takes up to 25 s, and stopping what is left up to 6 s more.
  stop_grace_period: 40s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9811/readyz', timeout=4)"]
    interval: 15s
    timeout: 5s

services:
  redis:
    image: redis:8
    command: [redis-server, /etc/coord-redis.conf]
    configs:
      - { source: redis, target: /etc/coord-redis.conf }
    volumes: ["redis:/data"]
    networks: [store]
    restart: unless-stopped

  server-a:
    <<: *worker
    command: [worker, tasks, --server=A, --max-jobs=4, --processes=2, --metrics-host=0.0.0.0, --metrics-port=9811]

  server-b:
    <<: *worker
    command: [worker, tasks, --server=B, --max-jobs=2, --metrics-host=0.0.0.0, --metrics-port=9811]

  monitor:
    <<: *coord
    command: [monitor, --host=0.0.0.0, --port=9810]
    environment:
      <<: *environment
      COORD_MONITOR_PASSWORD: ${COORD_MONITOR_PASSWORD:-}
    networks: [store, metrics]
    ports: ["127.0.0.1:9810:9810"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    networks: [metrics]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/coord.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/coord.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/coord.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/coord.json:ro
      - grafana:/var/lib/grafana
    networks: [metrics]
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

configs:
  redis:
    content: |
      requirepass "${REDIS_PASSWORD:?set it in deploy/.env}"
      appendonly yes
      appendfsync always
      maxmemory-policy noeviction

networks:
  store: { internal: true }
  metrics: {}

volumes: { redis: {}, prometheus: {}, grafana: {} }
