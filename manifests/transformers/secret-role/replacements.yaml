apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: secret-role
replacements:
  # The Role and its binding go back to the Secret's namespace.
  - source:
      kind: DaemonSet
      name: landb-alias-agent
      fieldPath: spec.template.spec.containers.[name=agent].env.[name=LANDB_CLOUD_CONFIG_SECRET].value
      options: {delimiter: /, index: 0}
    targets:
      - select: {name: landb-alias-agent-cloud-config}
        fieldPaths: [metadata.namespace]
  # Kustomize does not follow a subject from another namespace.
  - source: {kind: ServiceAccount, name: landb-alias-agent, fieldPath: metadata.namespace}
    targets:
      - select: {kind: RoleBinding, name: landb-alias-agent-cloud-config}
        fieldPaths: [subjects.0.namespace]
