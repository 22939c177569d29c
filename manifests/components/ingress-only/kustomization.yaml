# Runs the agent on ingress nodes only, so that no other node holds credentials.
# The price: sets declared on other nodes are not kept up, and a node that loses
# its label loses its agent. The leader then takes its names off its server, once
# another node has them. Unlabelling every ingress node leaves no agent at all, so
# the names stay and no Event says so.
#
# The affinity must mirror LANDB_INGRESS_NODE_LABELS, term for term.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: landb-alias-agent
        namespace: landb-system
      spec:
        template:
          spec:
            containers:
              - name: agent
                env:
                  - name: LANDB_INGRESS_NODE_LABELS
                    value: node-role.kubernetes.io/ingress,role=ingress
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions:
                        - key: node-role.kubernetes.io/ingress
                          operator: Exists
                    - matchExpressions:
                        - key: role
                          operator: In
                          values: [ingress]
