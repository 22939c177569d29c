{{- if ne (toString (.Values.serviceAccount).create) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "landb.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list . dict) | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{- include "landb.strings" . | nindent 4 }}
  {{- end }}
{{- end }}
