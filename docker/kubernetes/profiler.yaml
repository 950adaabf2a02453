# On each node, a Collector with the eBPF profiler as its receiver. The profiler knows only process
# and container ids, so the Collector adds the host, the namespace and the workload.

apiVersion: v1
kind: ConfigMap
metadata:
  name: profiler
  namespace: profstore
data:
  collector.yaml: |
    receivers:
      profiling:
        samples_per_second: 19

    processors:
      resource/host:
        attributes:
          - key: host.name
            value: ${env:NODE_NAME}
            action: insert
      k8s_attributes:
        filter:
          node_from_env_var: NODE_NAME
        pod_association:
          - sources:
              - {from: resource_attribute, name: container.id}
        extract:
          metadata:
            - container.id
            - k8s.container.name
            - k8s.pod.name
            - k8s.namespace.name
            - k8s.deployment.name
            - k8s.statefulset.name
            - k8s.daemonset.name
            - k8s.cronjob.name
            - k8s.job.name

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
          receivers: [profiling]
          processors: [resource/host, k8s_attributes]
          exporters: [otlp_grpc/profstore]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profiler
  namespace: profstore
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: profiler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: profiler}
    spec:
      serviceAccountName: profiler
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: collector
          image: otel/opentelemetry-collector-ebpf-profiler:0.165.0
          args: [--config=/etc/profiler/collector.yaml, --feature-gates=service.profilesSupport]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: SEND_TOKEN
              valueFrom:
                secretKeyRef: {name: profstore, key: send-token}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            privileged: true # to load its programs into the kernel
          volumeMounts:
            - {name: config, mountPath: /etc/profiler}
            - {name: tracing, mountPath: /sys/kernel/tracing, readOnly: true}
      volumes:
        - name: config
          configMap: {name: profiler}
        - name: tracing
          hostPath: {path: /sys/kernel/tracing}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: profiler
  namespace: profstore
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: profstore-profiler
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: profstore-profiler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: profstore-profiler}
subjects:
  - {kind: ServiceAccount, name: profiler, namespace: profstore}
