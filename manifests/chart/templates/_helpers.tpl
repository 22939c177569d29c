{{/*
Helm drops a section that a values file leaves empty, so the templates read
(.Values.section).key, which does not fail on that.
*/}}

{{- define "landb.name" -}}
{{ .Values.fullnameOverride | default .Values.nameOverride | default "landb-alias-agent" }}
{{- end }}

{{- define "landb.serviceAccount" -}}
{{ (.Values.serviceAccount).name | default (eq (toString (.Values.serviceAccount).create) "false" | ternary "default" (include "landb.name" .)) }}
{{- end }}

{{/*
No value changes this. A DaemonSet's selector is immutable, and the alerts and
the dashboard select on the job that comes from it.
*/}}
{{- define "landb.selector" -}}
app.kubernetes.io/name: landb-alias-agent
{{- end }}

{{/* Takes (list $ LABELS), and adds the chart's own. */}}
{{- define "landb.labels" -}}
{{- $root := first . }}
{{- $labels := include "landb.strings" (last .) | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/instance" $root.Release.Name }}
{{- $_ = set $labels "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- $_ = set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._") }}
{{- merge (include "landb.selector" . | fromYaml) $labels | toYaml }}
{{- end }}

{{/* A value as text. toString would write 12345678 as 1.2345678e+07. */}}
{{- define "landb.text" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else if kindIs "slice" . }}{{ join "," . }}
{{- else }}{{ toJson . }}
{{- end }}
{{- end }}

{{/*
Takes (list WHERE VALUE). YAML reads 1.10 as 1.1 and 0042 as 34, and by now what was typed is lost.
--set gives an integer only if it prints as it was typed, so that passes.
*/}}
{{- define "landb.refuseNumber" -}}
{{- range kindIs "slice" (last .) | ternary (last .) (list (last .)) }}
  {{- if kindIs "float64" . }}
    {{- fail (printf "%s: YAML read this text as a number, which may have changed it; put it in quotes." (first $)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Refuses such numbers in every value that is text, but for settings and args. */}}
{{- define "landb.refuseNumbers" -}}
{{- $maps := pick .Values "image" "env" "secretEnv" "nodeSelector" "podLabels" "podAnnotations" }}
{{- range list "podMonitor" "prometheusRule" "dashboard" }}
  {{- $_ := set $maps (print . ".labels") (get $.Values . | default dict).labels }}
{{- end }}
{{- $_ := set $maps "serviceAccount.annotations" (.Values.serviceAccount).annotations }}
{{- range $where, $map := $maps }}
  {{- range $key, $value := $map }}{{ include "landb.refuseNumber" (list (print $where "." $key) $value) }}{{ end }}
{{- end }}
{{- end }}

{{/* A map with each value as text, and without those that are null. */}}
{{- define "landb.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
  {{- if not (kindIs "invalid" $value) }}
    {{- $_ := set $strings $key (include "landb.text" $value) }}
  {{- end }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/* Takes (list $ FILE KIND), and gives that object of a copy from manifests/. */}}
{{- define "landb.copied" -}}
{{- range (first .).Files.Get (print "files/" (index . 1)) | replace "\r" "" | splitList "\n---\n" }}
  {{- if eq (fromYaml .).kind (last $) }}{{ . }}{{ end }}
{{- end }}
{{- end }}
