# Takes the credentials from another Secret than kube-system/cloud-config, and
# moves the right to read it along. List among your resources a copy of
# overlays/os-trustee/secret-name.yaml that names the Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replacements:
  - source: {kind: ConfigMap, name: secret-name, fieldPath: data.secret}
    targets:
      - select: {kind: DaemonSet, name: landb-alias-agent}
        fieldPaths:
          - spec.template.spec.containers.[name=agent].env.[name=LANDB_CLOUD_CONFIG_SECRET].value
  - source: {kind: ConfigMap, name: secret-name, fieldPath: data.secret, options: {delimiter: /, index: 1}}
    targets:
      - select: {kind: Role, name: landb-alias-agent-cloud-config}
        fieldPaths: [rules.0.resourceNames.0]
  - source: {kind: ConfigMap, name: secret-name, fieldPath: data.secret, options: {delimiter: /, index: 0}}
    targets:
      - select: {name: landb-alias-agent-cloud-config}
        fieldPaths: [metadata.namespace]
