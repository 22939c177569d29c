# Input for the component other-secret. It is never sent to the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: secret-name
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  secret: openstack-system/cloud-config # NAMESPACE/NAME
