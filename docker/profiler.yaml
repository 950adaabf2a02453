# The eBPF profiler of compose.yaml. It sends to the Collector, which adds host.name.

receivers:
  profiling:
    samples_per_second: 19

exporters:
  otlp_grpc:
    endpoint: collector:4317
    tls:
      insecure: true

service:
  pipelines:
    profiles:
      receivers: [profiling]
      exporters: [otlp_grpc]
