{{- /* Helm never upgrades what is in crds/, so the CRD is a template. */}}
{{- $kinds := list "CustomResourceDefinition" }}
{{- if ne (toString (.Values.rbac).create) "false" }}
  {{- $kinds = append $kinds "ClusterRole" }}
{{- end }}
{{- range $kinds }}
{{- with include "landb.copied" (list $ "landbalias.yaml" .) | fromYaml }}
{{- $_ := set .metadata "labels" (include "landb.labels" (list $ .metadata.labels) | fromYaml) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
