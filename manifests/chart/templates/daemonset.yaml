{{- include "landb.refuseNumbers" . }}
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
  {{- with include "landb.inheritedTag" . }}
  annotations:
    landb.cern.ch/inherited-tag: {{ quote . }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "landb.selector" . | nindent 6 }}
  updateStrategy: {{- include "landb.updateStrategy" . | nindent 4 }}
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
      securityContext: {{- include "landb.section" (list . "podSecurityContext") | nindent 8 }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "landb.image" . | quote }}
          {{- with (.Values.image).pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          env:
            - name: LANDB_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: LANDB_NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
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
          resources: {{- include "landb.section" (list . "resources") | nindent 12 }}
          securityContext: {{- include "landb.section" (list . "securityContext") | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
