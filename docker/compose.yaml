# profstore, fed by an OpenTelemetry Collector and the eBPF profiler, on a Linux host:
#
#   docker/make-env
#   docker compose -f docker/compose.yaml up -d                      profstore on localhost:4318
#   docker compose -f docker/compose.yaml --profile grafana up -d    and Grafana on localhost:3000

services:
  profstore:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: profstore
    container_name: profstore
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      PROFSTORE_SEND_TOKEN: ${SEND_TOKEN:?run docker/make-env}
      PROFSTORE_READ_TOKEN: ${READ_TOKEN:?run docker/make-env}
      # Either of these, once set, deletes the oldest profiles.
      # PROFSTORE_RETENTION: 14d
      # PROFSTORE_MAX_SIZE: 20GB
    ports:
      - 127.0.0.1:4318:4318
    volumes:
      - profiles:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/collector.yaml, --feature-gates=service.profilesSupport]
    restart: unless-stopped
    depends_on:
      profstore:
        condition: service_healthy
    environment:
      SEND_TOKEN: ${SEND_TOKEN:?run docker/make-env}
      HOST_NAME: ${HOST_NAME:?run docker/make-env}
    ports:
      - 127.0.0.1:4317:4317 # for the host's own OTLP senders
    volumes:
      - ./collector.yaml:/etc/collector.yaml:ro

  # It samples every process of the host from the kernel, so it needs these rights.
  profiler:
    image: otel/opentelemetry-collector-ebpf-profiler:0.165.0
    command: [--config=/etc/profiler.yaml, --feature-gates=service.profilesSupport]
    restart: unless-stopped
    depends_on: [collector]
    privileged: true
    pid: host
    volumes:
      - ./profiler.yaml:/etc/profiler.yaml:ro
      - /sys/kernel/debug:/sys/kernel/debug:ro
      - /sys/kernel/tracing:/sys/kernel/tracing:ro
      - /sys/fs/cgroup:/sys/fs/cgroup:ro

  grafana:
    profiles: [grafana]
    image: grafana/grafana:latest
    restart: unless-stopped
    depends_on:
      profstore:
        condition: service_healthy
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run docker/make-env}
      GF_PLUGINS_PREINSTALL: grafana-pyroscope-app # Profiles Drilldown
      READ_TOKEN: ${READ_TOKEN:?run docker/make-env}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/profstore.yaml:ro
      - grafana:/var/lib/grafana

volumes:
  profiles:
  grafana:
