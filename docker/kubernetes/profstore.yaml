# One profstore with a volume of its own. docs/docker.md has the commands, and makes the Secret.

apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: profstore
  namespace: profstore
spec:
  serviceName: profstore
  replicas: 1 # a store has one server
  selector:
    matchLabels: {app.kubernetes.io/name: profstore}
  template:
    metadata:
      labels: {app.kubernetes.io/name: profstore}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set PROFSTORE_PORT and others, after the Service
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would open the files to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: profstore
          image: profstore # replace with the name in your registry
          env:
            - name: PROFSTORE_SEND_TOKEN
              valueFrom:
                secretKeyRef: {name: profstore, key: send-token}
            - name: PROFSTORE_MAX_SIZE # the oldest profiles make room; it may be passed by 10%
              value: 16GiB
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi} # twice PROFSTORE_MEMORY
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce] # a block device: SQLite's log does not work over NFS
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: profstore
  namespace: profstore
spec:
  selector: {app.kubernetes.io/name: profstore}
  ports:
    - {name: grpc, port: 4317, appProtocol: grpc}
    - {name: http, port: 4318}
