# Adds scraping and alerts for the Prometheus Operator, whose CRDs it needs, and
# a dashboard for Grafana's sidecar. It changes nothing in the agent.
#
# Many Prometheus installations select only objects with a label of their own:
# see docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
  - rules.yaml
configMapGenerator:
  - name: landb-alias-agent-dashboard
    namespace: landb-system
    files:
      - landb-alias-agent.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: landb-alias-agent
        grafana_dashboard: "1"
