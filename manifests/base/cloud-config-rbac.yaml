# The Secret in which Magnum keeps the cluster's trust, and no other.
# Keep resourceNames in step with LANDB_CLOUD_CONFIG_SECRET.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: landb-alias-agent-cloud-config
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [cloud-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: landb-alias-agent-cloud-config
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: landb-alias-agent-cloud-config
subjects:
  - kind: ServiceAccount
    name: landb-alias-agent
    namespace: landb-system
