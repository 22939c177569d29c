{{- $variables := include "landb.variables" . | fromYaml }}
{{- $port := include "landb.port" . }}
{{- /* This refuses kube-system even where rbac.create leaves the Role to the user. */}}
{{- $_ := include "landb.leaseNamespace" . }}
{{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" $port "prometheus.io/path" "/metrics" }}
{{- with .Values.secretEnv }}
  {{- $_ = set $annotations "checksum/secret-env" (toJson . | sha256sum) }}
{{- end }}
{{- $secrets := list .Values.envFromSecret (empty .Values.secretEnv | ternary "" (print (include "landb.name" .) "-env")) | compact }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- with (.Values.privateCA).configMap }}
  {{- $volumes = append $volumes (dict "name" "openstack-ca" "configMap" (dict "name" .)) }}
  {{- $mounts = append $mounts (dict "name" "openstack-ca" "mountPath" "/etc/openstack-ca" "readOnly" true) }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "landb.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "landb.labels" (list . dict) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "landb.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels: {{- merge (include "landb.selector" . | fromYaml) (include "landb.strings" .Values.podLabels | fromYaml) | toYaml | nindent 8 }}
      annotations: {{- mergeOverwrite $annotations (include "landb.strings" .Values.podAnnotations | fromYaml) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "landb.serviceAccount" . | quote }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector: {{- include "landb.nodeSelector" . | nindent 8 }}
      {{- with include "landb.affinity" . }}
      affinity: {{- nindent 8 . }}
      {{- end }}
      tolerations: {{- prepend (.Values.tolerations | default list) (dict "operator" "Exists") | uniq | toYaml | nindent 8 }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository (include "landb.text" (.Values.image.tag | default .Chart.AppVersion)) | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          env:
            - name: LANDB_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if not $variables.LANDB_NAMESPACE }}
            - name: LANDB_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- end }}
            {{- if not (hasKey $variables "GOMEMLIMIT") }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
            {{- end }}
            {{- range $name, $value := $variables }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          {{- with $secrets }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ $port }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
