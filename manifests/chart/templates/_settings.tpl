{{/* What guarded: false stands for. */}}
{{- define "landb.unguarded" -}}
LANDB_GUARD_REMOVALS: "false"
LANDB_KEEP_LAST_INGRESS_NODE: "false"
LANDB_NOT_READY_GRACE: "0"
LANDB_SERVING_PORTS: none
LANDB_WITHDRAW_ON: none
{{- end }}

{{/*
Takes (list $ WHERE VARIABLE), and gives what files/flags.yaml says of its flag.
The agent would only log a misspelt variable, and carry on without it.
*/}}
{{- define "landb.flag" -}}
{{- $flags := (first .).Files.Get "files/flags.yaml" | fromYaml }}
{{- $flag := last . | trimPrefix "LANDB_" | lower | replace "_" "-" }}
{{- if eq $flag "node-name" }}
  {{- fail (printf "%s: each agent is given the name of its own Node. With one name, all would write to one server." (index . 1)) }}
{{- else if eq $flag "node-address" }}
  {{- fail (printf "%s: each agent is given the address of its own Node. To try no port, set settings.servingPorts to none." (index . 1)) }}
{{- else if not (hasKey $flags $flag) }}
  {{- fail (printf "%s is no setting of the agent. docs/settings.md lists them." (index . 1)) }}
{{- end }}
{{- get $flags $flag | toYaml }}
{{- end }}

{{/*
args as variables. It takes --flag=value, --flag value, and a switch alone for
true. A list that is given twice adds up, as it does on the command line.
*/}}
{{- define "landb.args" -}}
{{- $given := list }}
{{- range .Values.args }}
  {{- $arg := include "landb.text" . | trim }}
  {{- if hasPrefix "-" $arg }}
    {{- $parts := regexSplit "\\s*=|\\s+" $arg 2 }}
    {{- $name := eq (first $parts) "-n" | ternary "namespace" (first $parts) | trimAll "-" | upper | replace "-" "_" | print "LANDB_" }}
    {{- $flag := include "landb.flag" (list $ (print "args: " (first $parts)) $name) | fromYaml }}
    {{- $given = append $given (dict "arg" $arg "name" $name "flag" $flag "bare" (eq (len $parts) 1) "value" (last $parts)) }}
  {{- else if or (not $arg) (kindIs "invalid" .) }}
  {{- else if and $given (last $given).bare }}
    {{- if not (last $given).flag.numeric }}{{ include "landb.refuseNumber" (list (print "args: " (last $given).arg) .) }}{{ end }}
    {{- $_ := set (set (last $given) "value" $arg) "bare" false }}
  {{- else }}
    {{- fail (printf "args: %q is not --flag=value. In [brackets] and in --set, a comma ends an item unless it is quoted or escaped." $arg) }}
  {{- end }}
{{- end }}
{{- $variables := dict }}
{{- range $given }}
  {{- if and .bare (not .flag.switch) }}{{ fail (printf "args: %s needs a value, as in %s=VALUE." .arg .arg) }}{{ end }}
  {{- $earlier := .flag.list | default false | ternary (get $variables .name) "" }}
  {{- $_ := set $variables .name (list $earlier (ternary "true" .value .bare) | compact | join ",") }}
{{- end }}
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
{{- $variables := dict "LANDB_CLOUD_CONFIG_SECRET" (include "landb.cloudConfig" .) "LANDB_CHECK_DNS" "true" }}
{{- if (.Values.privateCA).configMap }}
  {{- $_ := set $variables "SSL_CERT_DIR" "/etc/openstack-ca" }}
{{- end }}
{{- $flags := .Files.Get "files/flags.yaml" | fromYaml }}
{{- range $key, $value := .Values.settings }}
  {{- if not (get $flags (kebabcase $key)).numeric }}{{ include "landb.refuseNumber" (list (print "settings." $key) $value) }}{{ end }}
  {{- /* An empty text leaves the default, as null does. An empty list means none. */}}
  {{- $text := kindIs "invalid" $value | ternary "" (include "landb.text" $value) }}
  {{- if or (trim $text) (kindIs "slice" $value) }}
    {{- $_ := set $variables (print "LANDB_" (snakecase $key | upper)) $text }}
  {{- end }}
{{- end }}
{{- range $name, $value := include "landb.strings" .Values.env | fromYaml }}
  {{- if hasPrefix "LANDB_" $name }}{{ $_ := include "landb.flag" (list $ (print "env." $name) $name) }}{{ end }}
  {{- $_ := set $variables $name $value }}
{{- end }}
{{- range $name, $value := include "landb.args" . | fromYaml }}
  {{- $_ := set $variables $name $value }}
{{- end }}

{{- /* An empty variable counts as unset, which for a list with a default is not the same as empty. */}}
{{- range $name, $value := $variables }}
  {{- if and (hasPrefix "LANDB_" $name) (not $value) }}
    {{- $_ := unset $variables $name }}
    {{- with (include "landb.flag" (list $ $name $name) | fromYaml).empty }}{{ $_ = set $variables $name . }}{{ end }}
  {{- end }}
{{- end }}
{{- if eq (toString .Values.guarded) "false" }}
  {{- $variables = merge $variables (include "landb.unguarded" . | fromYaml) }}
{{- end }}
{{- if and .Values.ingressOnly (not $variables.LANDB_INGRESS_NODE_LABELS) }}
  {{- $_ := set $variables "LANDB_INGRESS_NODE_LABELS" "node-role.kubernetes.io/ingress,role=ingress" }}
{{- end }}

{{- /* The schema sees one value at a time. */}}
{{- if and (kindIs "slice" (.Values.settings).ingressNodeSets) (regexMatch ".{256}" (get $variables "LANDB_INGRESS_NODE_SETS")) }}
  {{- fail "settings.ingressNodeSets must be at most 255 characters in all, with a comma between the sets." }}
{{- end }}
{{- if and $variables.LANDB_VMODULE (eq (get $variables "LANDB_LOGGING_FORMAT") "json") }}
  {{- fail "vmodule works only with the logging format text." }}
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
