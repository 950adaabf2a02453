# An OpenTelemetry Collector (0.144 or later) that passes profiles on to profstore:
#
#   otelcol --config config/collector.yaml --feature-gates=service.profilesSupport
#
# A Collector and profstore listen on the same ports by default. If they share a host, move
# profstore, and say where it is:
#
#   scripts/run --grpc 127.0.0.1:14317 --http 127.0.0.1:14318
#   PROFILES_ENDPOINT=127.0.0.1:14317 otelcol --config ...

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
        max_recv_msg_size_mib: 64 # the default of 4 is too small for large profiles
      http:
        endpoint: 127.0.0.1:4318

processors:
  # Most profilers do not name their host. Without this, process 1234 on one host and process 1234
  # on another would be one resource. So run a Collector on each host; a sender's own value is kept.
  # In a container, /etc/hostname names the container: pass the node's name in, as ${env:NODE_NAME}.
  # The `extract` drops the line break that ends the file.
  resource/host:
    attributes:
      - { action: upsert, key: etc_hostname, value: "${file:/etc/hostname}" }
      - { action: extract, key: etc_hostname, pattern: '(?P<etc_hostname>\S+)' }
      - { action: insert, key: host.name, from_attribute: etc_hostname }
      - { action: delete, key: etc_hostname }

exporters:
  otlp_grpc/profstore:
    endpoint: ${env:PROFILES_ENDPOINT:-profstore:4317}
    compression: zstd # or gzip, snappy, none
    tls:
      insecure: true

service:
  pipelines:
    profiles:
      receivers: [otlp]
      processors: [resource/host]
      exporters: [otlp_grpc/profstore]
