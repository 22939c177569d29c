{{/* Every flag but node-name. A test compares them with the binary's. */}}
{{- define "landb.flags" -}}
cloud-config-secret cluster-id context dry-run gateway-class guard-removals host-annotations ingress-class
ingress-node-labels ingress-node-sets ingress-service keep-last-ingress-node kubeconfig logging-format
metrics-bind-address namespace node-host-template not-ready-grace not-serving-grace process-classless-ingress
provider publish-services removal-delay resync-period suffix-offset suffix-policy sweep-period v vmodule
withdraw-on zap-devel zap-log-level
{{- end }}

{{/* The flags that need no value. */}}
{{- define "landb.switches" -}}
dry-run guard-removals keep-last-ingress-node process-classless-ingress publish-services zap-devel
{{- end }}

{{- define "landb.guarded" -}}
LANDB_GUARD_REMOVALS: "true"
LANDB_KEEP_LAST_INGRESS_NODE: "true"
LANDB_NOT_READY_GRACE: 2m
LANDB_WITHDRAW_ON: cordon,exclude-label,deletion,network-unavailable
{{- end }}

{{/* Takes (list WHERE VARIABLE). The agent would only log a misspelt variable, and carry on without it. */}}
{{- define "landb.checkVariable" -}}
{{- $flag := last . | trimPrefix "LANDB_" | lower | replace "_" "-" }}
{{- if eq $flag "node-name" }}
  {{- fail (printf "%s: each agent is given the name of its own Node. With one name, all would write to one server." (first .)) }}
{{- else if not (regexSplit "\\s+" (include "landb.flags" .) -1 | has $flag) }}
  {{- fail (printf "%s is no setting of the agent. docs/settings.md lists them." (first .)) }}
{{- end }}
{{- end }}

{{/* args as variables. It takes --flag=value, --flag value, and a switch alone for true. */}}
{{- define "landb.args" -}}
{{- $variables := dict }}
{{- $awaiting := "" }}
{{- $bare := dict }}
{{- range .Values.args }}
  {{- $arg := include "landb.text" . | trim }}
  {{- if hasPrefix "-" $arg }}
    {{- $parts := regexSplit "\\s*=|\\s+" $arg 2 }}
    {{- $flag := eq (first $parts) "-n" | ternary "namespace" (first $parts | trimAll "-" | lower | replace "_" "-") }}
    {{- $name := print "LANDB_" (upper $flag | replace "-" "_") }}
    {{- include "landb.checkVariable" (list (print "args: " (first $parts)) $name) }}
    {{- $_ := set $variables $name (rest $parts | first | default (eq (len $parts) 1 | ternary "true" "")) }}
    {{- $awaiting = eq (len $parts) 1 | ternary $name "" }}
    {{- if and $awaiting (not (include "landb.switches" . | splitList " " | has $flag)) }}{{ $_ = set $bare $name $arg }}{{ end }}
  {{- else if and $arg $awaiting }}
    {{- $_ := set $variables $awaiting $arg }}
    {{- $_ = unset $bare $awaiting }}
    {{- $awaiting = "" }}
  {{- else if $arg }}
    {{- fail (printf "args: %q is not --flag=value. In [brackets] and in --set, a comma ends an item unless it is quoted or escaped." $arg) }}
  {{- end }}
{{- end }}
{{- range $bare }}{{ fail (printf "args: %s needs a value, as in %s=VALUE." . .) }}{{ end }}
{{- toYaml $variables }}
{{- end }}

{{/* NAMESPACE/NAME of the Secret that cloudConfig names, or nothing. */}}
{{- define "landb.cloudConfig" -}}
{{- $config := .Values.cloudConfig | default dict }}
{{- $enabled := $config.enabled }}
{{- if kindIs "invalid" $enabled }}
  {{- $enabled = not (or .Values.envFromSecret (.Values.env).OS_AUTH_URL (.Values.env).OS_CLOUD (.Values.secretEnv).OS_AUTH_URL (.Values.secretEnv).OS_CLOUD) }}
{{- end }}
{{- if $enabled }}{{ $config.namespace | default "kube-system" }}/{{ $config.name | default "cloud-config" }}{{ end }}
{{- end }}

{{/*
The pod's plain variables. Each source wins over those before it. The Roles, the
affinity and the port are worked out from the result, so they follow a setting
however it was given.
*/}}
{{- define "landb.variables" -}}
{{- $variables := dict "LANDB_CLOUD_CONFIG_SECRET" (include "landb.cloudConfig" .) }}
{{- if ne (toString .Values.guarded) "false" }}
  {{- $variables = merge $variables (include "landb.guarded" . | fromYaml) }}
{{- end }}
{{- if (.Values.privateCA).configMap }}
  {{- $_ := set $variables "SSL_CERT_DIR" "/etc/openstack-ca" }}
{{- end }}
{{- range $key, $value := include "landb.strings" .Values.settings | fromYaml }}
  {{- /* An empty text leaves the default, as null does. An empty list means none. */}}
  {{- if or (trim $value) (kindIs "slice" (get $.Values.settings $key)) }}
    {{- $_ := set $variables (print "LANDB_" (snakecase $key | upper)) $value }}
  {{- end }}
{{- end }}
{{- range $name, $value := include "landb.strings" .Values.env | fromYaml }}
  {{- if hasPrefix "LANDB_" $name }}{{ include "landb.checkVariable" (list (print "env." $name) $name) }}{{ end }}
  {{- $_ := set $variables $name $value }}
{{- end }}
{{- range $name, $value := include "landb.args" . | fromYaml }}
  {{- $_ := set $variables $name $value }}
{{- end }}

{{- /* An empty variable counts as unset, which for this list is not the same as empty. */}}
{{- if and (hasKey $variables "LANDB_HOST_ANNOTATIONS") (not $variables.LANDB_HOST_ANNOTATIONS) }}
  {{- $_ := set $variables "LANDB_HOST_ANNOTATIONS" "," }}
{{- end }}
{{- if and .Values.ingressOnly (not $variables.LANDB_INGRESS_NODE_LABELS) }}
  {{- $_ := set $variables "LANDB_INGRESS_NODE_LABELS" "node-role.kubernetes.io/ingress,role=ingress" }}
{{- end }}
{{- range $name, $value := $variables }}
  {{- if and (hasPrefix "LANDB_" $name) (not $value) }}{{ $_ := unset $variables $name }}{{ end }}
{{- end }}
{{- toYaml $variables }}
{{- end }}

{{/* Takes (list $ VARIABLE), and gives its value without the spaces and quotes that the agent drops too. */}}
{{- define "landb.setting" -}}
{{ get (include "landb.variables" (first .) | fromYaml) (last .) | trimAll " \t\r\n\"'" }}
{{- end }}

{{- define "landb.leaseNamespace" -}}
{{- $namespace := include "landb.setting" (list . "LANDB_NAMESPACE") | lower | default .Release.Namespace }}
{{- if has $namespace (list "kube-system" "kube-node-lease") }}
  {{- fail (printf "The agents may delete any Lease of the namespace that holds theirs, and in %s that would reach the control plane's and the nodes'. Install with --namespace=landb-system --create-namespace, or set settings.namespace to another namespace that exists." $namespace) }}
{{- end }}
{{- $namespace }}
{{- end }}

{{- define "landb.port" -}}
{{- $address := include "landb.setting" (list . "LANDB_METRICS_BIND_ADDRESS") | default ":8080" }}
{{- if not (regexMatch "^(0\\.0\\.0\\.0|\\[::\\])?:[1-9][0-9]{0,4}$" $address) }}
  {{- fail (printf "metrics-bind-address is %q, where the kubelet's probes cannot reach the agent. Give :PORT." $address) }}
{{- end }}
{{- splitList ":" $address | last }}
{{- end }}
