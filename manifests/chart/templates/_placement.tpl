{{- define "landb.nodeSelector" -}}
{{- $ours := dict "kubernetes.io/os" "linux" }}
{{- $selector := merge (include "landb.strings" .Values.nodeSelector | fromYaml) $ours }}
{{- if not (deepEqual $selector $ours) }}{{ include "landb.checkPlacement" (list . "nodeSelector") }}{{ end }}
{{- toYaml $selector }}
{{- end }}

{{- define "landb.checkPlacement" -}}
{{- if not (first .).Values.confirmPlacement }}
  {{- fail (printf "%s could keep the agents off an ingress node, which would then get no names: each agent writes only its own node's server. Remove it if it was meant for one replica, or use ingressOnly=true. If it lets an agent onto every ingress node, set confirmPlacement=true." (last .)) }}
{{- end }}
{{- end }}

{{/*
The user's affinity, narrowed under ingressOnly. A node must match any one term,
so each of the user's terms is repeated with each ingress label.
*/}}
{{- define "landb.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- if $affinity }}{{ include "landb.checkPlacement" (list . "affinity") }}{{ end }}
{{- if .Values.ingressOnly }}
  {{- $node := $affinity.nodeAffinity | default dict }}
  {{- $given := ($node.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) }}
  {{- $terms := list }}
  {{- /* The terms, as the agent reads them. */}}
  {{- $labels := regexReplaceAll "[ \\t]*([=/])[ \\t]*" (include "landb.setting" (list . "LANDB_INGRESS_NODE_LABELS")) "${1}" }}
  {{- range without (regexSplit "[\\s,;\\[\\]]" $labels -1) "-" }}
    {{- $parts := splitn "=" 2 . }}
    {{- $match := dict "key" (trimAll " \t\"'" $parts._0) "operator" "Exists" }}
    {{- if contains "=" . }}
      {{- $match = dict "key" $match.key "operator" "In" "values" (list (trimAll " \t\"'" $parts._1)) }}
    {{- end }}
    {{- if $match.key }}
      {{- range $given }}
        {{- $terms = append $terms (set (deepCopy .) "matchExpressions" (append (.matchExpressions | default list) $match)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
  {{- $_ = set $affinity "nodeAffinity" $node }}
{{- end }}
{{- with $affinity }}{{ toYaml . }}{{ end }}
{{- end }}
