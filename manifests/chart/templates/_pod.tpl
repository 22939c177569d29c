{{/*
The first packaged chart had its own tag among its values, and --reuse-values
hands it on for good. This gives image.tag if it is that one: the values are
that chart's, which had no updateStrategy, and the tag is the version of the
chart that is installed. From then on the DaemonSet remembers it. A pushed chart
adds the digest, so there a tag without one is the user's. The checkout's chart
has no image to put in its place.
*/}}
{{- define "landb.inheritedTag" -}}
{{- $tag := toString (.Values.image).tag }}
{{- $own := index .Chart.Annotations "landb.cern.ch/image-tag" }}
{{- if and .Release.IsUpgrade (ne $own "dev") (or (contains "@" $tag) (not (contains "@" $own))) }}
  {{- $installed := (lookup "apps/v1" "DaemonSet" .Release.Namespace (include "landb.name" .)).metadata }}
  {{- $chart := splitList "@" $tag | first | trimPrefix "v" | print .Chart.Name "-" }}
  {{- $remembered := eq $tag (get (($installed).annotations | default dict) "landb.cern.ch/inherited-tag") }}
  {{- $fromFirst := and (not (hasKey .Values "updateStrategy")) (eq $chart (get (($installed).labels | default dict) "helm.sh/chart")) }}
  {{- if or $remembered $fromFirst }}{{ $tag }}{{ end }}
{{- end }}
{{- end }}

{{/* The tag "" stands for the release's tag without its digest, which suits an image that was built anew. */}}
{{- define "landb.image" -}}
{{- $tag := (.Values.image).tag }}
{{- if or (kindIs "invalid" $tag) (include "landb.inheritedTag" .) }}
  {{- $tag = index .Chart.Annotations "landb.cern.ch/image-tag" }}
{{- end }}
{{- (.Values.image).repository | default (index .Chart.Annotations "landb.cern.ch/image-repository") }}:{{ toString $tag | default .Chart.AppVersion }}
{{- end }}

{{- define "landb.updateStrategy" -}}
{{- $rolling := (.Values.updateStrategy).rollingUpdate | default dict }}
{{- if not (has (toString $rolling.maxSurge) (list "<nil>" "0" "0%")) }}
  {{- fail "updateStrategy.rollingUpdate.maxSurge would run two agents on a node, both writing to its server. Use maxUnavailable." }}
{{- else if eq (toString $rolling.maxUnavailable) "0" }}
  {{- fail "updateStrategy.rollingUpdate.maxUnavailable must be at least 1." }}
{{- else if eq (toString (.Values.updateStrategy).type) "OnDelete" }}
  {{- dict "type" "OnDelete" | toYaml }}
{{- else }}
  {{- dict "type" "RollingUpdate" "rollingUpdate" (dict "maxUnavailable" ($rolling.maxUnavailable | default "100%")) | toYaml }}
{{- end }}
{{- end }}

{{/*
Helm drops a section that a values file leaves empty, defaults and all, so these
repeat values.yaml. A test compares them. Takes (list $ SECTION).
*/}}
{{- define "landb.section" -}}
{{- $defaults := get (include "landb.sections" . | fromYaml) (last .) }}
{{- $given := get (first .).Values (last .) | default $defaults | deepCopy }}
{{- range $key, $value := pick $defaults "capabilities" "seccompProfile" }}
  {{- $_ := set $given $key (get $given $key | default $value) }}
{{- end }}
{{- toYaml $given }}
{{- end }}

{{- define "landb.sections" -}}
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
