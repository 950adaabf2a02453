# The Collector of compose.yaml: it names the host, and adds the token.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        max_recv_msg_size_mib: 64

processors:
  # Without this, equal process ids on two hosts would be one resource.
  resource/host:
    attributes:
      - key: host.name
        value: ${env:HOST_NAME}
        action: insert

exporters:
  otlp_grpc/profstore:
    endpoint: profstore:4317
    compression: zstd
    headers:
      authorization: Bearer ${env:SEND_TOKEN}
    tls:
      insecure: true

service:
  pipelines:
    profiles:
      receivers: [otlp]
      processors: [resource/host]
      exporters: [otlp_grpc/profstore]
