# No `namespace:` here: it would move the Role for cloud-config out of kube-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: landb-alias-agent
resources:
  - namespace.yaml
  - landbalias.yaml
  - rbac.yaml
  - cloud-config-rbac.yaml
  - daemonset.yaml
