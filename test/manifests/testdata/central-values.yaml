# Every key of the central controller's chart.
replicaCount: 2
image:
  repository: registry.example.org/dns/agent
  tag: "1.10"
  pullPolicy: Always
imagePullSecrets:
  - name: registry
nameOverride: other
fullnameOverride: aliases
args:
  - --ingress-node-labels=role=ingress,role=edge
  - --metrics-bind-address=:9090
  - --zap-devel
cloudConfig:
  name: cloud-config
  namespace: kube-system
env:
  OS_AUTH_URL: https://keystone.example.org/v3
  OS_PROJECT_ID: "12345678"
secretEnv:
  OS_PASSWORD: " \"a#b: {{ $(c) }}' "
envFromSecret: openstack
podMonitor:
  enabled: true
  interval: 1m
  scrapeTimeout: 10s
  labels:
    release: monitoring
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations:
    team: web
resources: {}
nodeSelector: {}
affinity: {}
tolerations:
  - key: dedicated
    operator: Exists
podAnnotations:
  team: web
podSecurityContext:
  fsGroup: 1000
securityContext:
  runAsUser: 1001
extraVolumes:
  - name: ca
    configMap:
      name: cern-ca
extraVolumeMounts:
  - name: ca
    mountPath: /etc/cern
