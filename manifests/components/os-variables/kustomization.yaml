# Takes the credentials from OS_* variables, and gives up the right to read
# kube-system/cloud-config. The variables are the keys of a Secret:
#
#   kubectl -n landb-system create secret generic openstack-credentials --from-env-file=openstack.env
#
# A pod reads its variables once, so restart the DaemonSet after changing them.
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
                  - name: LANDB_CLOUD_CONFIG_SECRET
                    $patch: delete
                envFrom:
                  - secretRef:
                      name: openstack-credentials
  - patch: |-
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        name: landb-alias-agent-cloud-config
        namespace: kube-system
  - patch: |-
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: landb-alias-agent-cloud-config
        namespace: kube-system
