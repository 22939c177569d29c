# Generated from manifests/components/monitoring/podmonitor.yaml by `make manifests`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: landb-alias-agent
  namespace: landb-system
  labels:
    app.kubernetes.io/name: landb-alias-agent
spec:
  # The rules and the dashboard select on job, and name each agent by node.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: landb-alias-agent
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
