{{- if (.Values.podMonitor).enabled }}
{{- $spec := (include "landb.copied" (list . "podmonitor.yaml" "PodMonitor") | fromYaml).spec }}
{{- range $key, $value := pick .Values.podMonitor "interval" "scrapeTimeout" }}
  {{- if $value }}{{ $_ := set (first $spec.podMetricsEndpoints) $key $value }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "landb.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list . .Values.podMonitor.labels) | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "landb.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- (include "landb.copied" (list . "rules.yaml" "PrometheusRule") | fromYaml).spec | toYaml | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "landb.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list . (.Values.dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
data: {{- dict "landb-alias-agent.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
  {{- /* toYaml drops the last line's end. */}}
{{ end }}
