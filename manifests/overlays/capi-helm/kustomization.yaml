# For a cluster made by Magnum's capi-helm driver. To name any other Secret, copy
# this folder and edit secret-name.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - secret-name.yaml
components:
  - ../../components/other-secret
