{{- with .Values.secretEnv }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "landb.name" $ }}-env
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list $ dict) | nindent 4 }}
data:
  {{- range $name, $value := . }}
  {{- if hasPrefix "LANDB_" $name }}
    {{- fail (printf "secretEnv.%s: give it under settings, which the Roles and the affinity follow." $name) }}
  {{- end }}
  {{- if not (kindIs "invalid" $value) }}
  {{ quote $name }}: {{ include "landb.text" $value | b64enc | quote }}
  {{- end }}
  {{- end }}
{{- end }}
