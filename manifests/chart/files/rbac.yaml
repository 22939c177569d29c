# Generated from manifests/base/rbac.yaml by `make manifests`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: landb-alias-agent
  namespace: landb-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: landb-alias-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, ingressclasses]
    verbs: [list, watch]
  # The next three are used only under a setting, and granted here so that
  # setting it is enough. LANDB_GATEWAY_CLASS:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, httproutes, grpcroutes, tlsroutes]
    verbs: [list, watch]
  # LANDB_PUBLISH_SERVICES and LANDB_INGRESS_SERVICE:
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # The leader reports on each name in the namespace that asks for it.
  - apiGroups: [landb.cern.ch]
    resources: [landbaliases]
    verbs: [get, list, watch, create, update, delete]
  # The UID of kube-system is the cluster's id.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # An Event lives in the namespace of the object that it is about.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: landb-alias-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: landb-alias-agent
subjects:
  - kind: ServiceAccount
    name: landb-alias-agent
    namespace: landb-system
---
# The leader's Lease, the suffix claims, and the reports of nodes that have no claim.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: landb-alias-agent
  namespace: landb-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: landb-alias-agent
  namespace: landb-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: landb-alias-agent
subjects:
  - kind: ServiceAccount
    name: landb-alias-agent
    namespace: landb-system
