# For the chart that `make push IMAGE=registry.example.org/team/landb-alias-agent:1.0.0` pushes.
apiVersion: v1
kind: Secret
metadata:
  name: landb-alias-agent-charts
  namespace: argocd
  labels:
    argocd.argoproj.io/secret-type: repository
stringData:
  name: landb-alias-agent-charts
  type: helm
  url: registry.example.org/team/charts
  enableOCI: "true"
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: landb-alias-agent
  namespace: argocd
spec:
  project: default
  source:
    repoURL: registry.example.org/team/charts
    chart: landb-alias-agent
    targetRevision: 1.0.0
    helm:
      valuesObject:
        settings:
          # The default: a node serves while one of these is open.
          servingPorts: [443, 80]
          # Or go by the endpoints of the controller's Service.
          # ingressService: [kube-system/cern-magnum-traefik]
          # ingressService: [kube-system/cern-magnum-ingress-nginx-controller]  # unconfirmed
          # ingressNodeSets: [MY WEB SERVERS]
  destination:
    server: https://kubernetes.default.svc
    namespace: landb-system
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      - CreateNamespace=true
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: restricted
