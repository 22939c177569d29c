# The settings that we recommend. DNS follows 15 minutes late, so they take a node
# out of DNS before its machine goes, and delay or hold a removal that may be a
# slip. docs/maintenance.md says what that means for your routines.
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
                  - name: LANDB_GUARD_REMOVALS
                    value: "true"
                  - name: LANDB_KEEP_LAST_INGRESS_NODE
                    value: "true"
                  - name: LANDB_NOT_READY_GRACE
                    value: 2m
                  - name: LANDB_WITHDRAW_ON
                    value: cordon,exclude-label,deletion,network-unavailable
