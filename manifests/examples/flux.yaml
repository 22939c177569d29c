# For the chart that `make push IMAGE=registry.example.org/team/landb-alias-agent:1.0.0` pushes.
apiVersion: v1
kind: Namespace
metadata:
  name: landb-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: landb-alias-agent
  namespace: landb-system
spec:
  interval: 1h
  url: oci://registry.example.org/team/charts/landb-alias-agent
  ref:
    tag: 1.0.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: landb-alias-agent
  namespace: landb-system
spec:
  interval: 1h
  chartRef:
    kind: OCIRepository
    name: landb-alias-agent
  # One dead node keeps a DaemonSet from being ready, which would fail the release.
  install:
    disableWait: true
  upgrade:
    disableWait: true
  values:
    settings:
      # The default: a node serves while one of these is open.
      servingPorts: [443, 80]
      # Or go by the endpoints of the controller's Service.
      # ingressService: [kube-system/cern-magnum-traefik]
      # ingressService: [kube-system/cern-magnum-ingress-nginx-controller]  # unconfirmed
      # ingressNodeSets: [MY WEB SERVERS]
