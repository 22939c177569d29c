# A namespace of its own, because the right to delete Leases in kube-system
# would reach those of the control plane.
apiVersion: v1
kind: Namespace
metadata:
  name: landb-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
