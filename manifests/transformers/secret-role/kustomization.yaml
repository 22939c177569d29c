# For a kustomization that sets `namespace:`, which moves the Role for the Secret
# along with all else. List this folder under `transformers:`, which run later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - replacements.yaml
