# Trusts a private CA beside the image's public roots, whatever the source of
# credentials. Magnum's ca-file is a path on the host, which the pod cannot see.
# Every key of this ConfigMap is read as PEM:
#
#   kubectl -n landb-system create configmap openstack-ca --from-file=ca-bundle.crt
#
# The roots are read once, so restart the DaemonSet after changing them.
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
                  - name: SSL_CERT_DIR
                    value: /etc/openstack-ca
                volumeMounts:
                  - name: openstack-ca
                    mountPath: /etc/openstack-ca
                    readOnly: true
            volumes:
              - name: openstack-ca
                configMap:
                  name: openstack-ca
