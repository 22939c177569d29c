apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: landb-alias-agent
  namespace: landb-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: landb-alias-agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Each dead node counts as unavailable, so enough of them would use up any smaller
      # allowance and stall an upgrade. No name is lost while agents are stopped.
      # Never use maxSurge: two agents on a node would both write to its server.
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: landb-alias-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        prometheus.io/path: /metrics
    spec:
      serviceAccountName: landb-alias-agent
      priorityClassName: system-node-critical
      # A Service named landb-something would otherwise inject LANDB_* variables.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: localhost/landb-alias-agent:dev
          # Settings go here and never in args, so that `kubectl set env` changes
          # them and a command run through `kubectl exec` sees them.
          env:
            - name: LANDB_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Where the agent checks that the ingress controller listens.
            - name: LANDB_NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: LANDB_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: LANDB_CLOUD_CONFIG_SECRET
              value: kube-system/cloud-config
            - name: LANDB_CHECK_DNS
              value: "true"
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 10m
              memory: 48Mi
            # Room for 50,000 Ingresses, or for a command run through `kubectl exec`.
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # The one message that names a bad setting then shows in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
