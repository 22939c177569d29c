{{- if ne (toString (.Values.rbac).create) "false" }}
{{- $name := include "landb.name" . }}
{{- $roles := list
  (dict "kind" "ClusterRole" "name" $name
    "rules" (include "landb.copied" (list . "rbac.yaml" "ClusterRole") | fromYaml).rules)
  (dict "kind" "Role" "name" $name "namespace" (include "landb.leaseNamespace" .)
    "rules" (include "landb.copied" (list . "rbac.yaml" "Role") | fromYaml).rules) }}
{{- with include "landb.setting" (list . "LANDB_CLOUD_CONFIG_SECRET") }}
  {{- if not (regexMatch "^[^/]+/[^/]+$" .) }}
    {{- fail (printf "cloud-config-secret is %q. It must be NAMESPACE/NAME, such as kube-system/cloud-config." .) }}
  {{- end }}
  {{- $secret := lower . | nospace | splitList "/" }}
  {{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (rest $secret) "verbs" (list "get") }}
  {{- $roles = append $roles (dict "kind" "Role" "name" (print $name "-cloud-config") "namespace" (first $secret) "rules" (list $rule)) }}
{{- end }}
{{- range $roles }}
{{- $metadata := set (pick . "name" "namespace") "labels" (include "landb.labels" (list $ dict) | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "landb.serviceAccount" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
