{{- /* Helm never upgrades what is in crds/, so the CRD is a template. */}}
{{- $kinds := list "CustomResourceDefinition" }}
{{- if ne (toString (.Values.rbac).create) "false" }}
  {{- $kinds = append $kinds "ClusterRole" }}
{{- end }}
{{- range $kinds }}
{{- $object := include "landb.copied" (list $ "landbalias.yaml" .) | fromYaml }}
{{- $_ := set $object.metadata "labels" (include "landb.labels" (list $ $object.metadata.labels) | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
