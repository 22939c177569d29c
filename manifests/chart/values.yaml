# By default the image that was released with the chart: see `helm show chart`.
image:
  repository:
  # "TAG", or "TAG@sha256:DIGEST".
  tag:
  pullPolicy: ""
imagePullSecrets: []

# false turns off guardRemovals, keepLastIngressNode, notReadyGrace, withdrawOn
# and servingPorts, so that every change reaches DNS at once. settings wins.
guarded: true

# The agent's flags in camel case, as docs/settings.md describes them. One that
# is left empty or "" has its default, and the list [] means none. Each reaches
# the pod as a LANDB_* variable. Put text that looks like a number in quotes.
settings:
  # What is published
  ingressNodeLabels:        # [node-role.kubernetes.io/ingress, role=ingress]
  ingressClass:             # [external, internal]
  processClasslessIngress:  # true
  gatewayClass:             # [external]
  hostAnnotations:          # [landb.cern.ch/hosts]
  publishServices:          # true
  nodeHostTemplate:         # edge-{nodeId}.cern.ch
  ingressNodeSets:          # [WEB SERVERS]
  suffixOffset:             # 100
  suffixPolicy:             # sticky

  # Keeping sites up
  notReadyGrace:            # 10m
  keepLastIngressNode:      # false
  withdrawOn:               # [cordon, exclude-label, deletion, network-unavailable]
  servingPorts:             # [443, 80]
  ingressService:           # [kube-system/cern-magnum-traefik]
  notServingGrace:          # 2m
  removalDelay:             # 30m
  guardRemovals:            # false
  dnsLag:                   # 15m

  # Running
  dryRun:                   # true
  namespace:                # of the Leases, which must exist; by default the release's
  cloudConfigSecret:        # NAMESPACE/NAME; wins over cloudConfig
  checkDns:                 # false; the chart turns it on
  dnsServer:                # HOST:PORT
  clusterId:                # production
  resyncPeriod:             # 5m
  sweepPeriod:              # 10m
  metricsBindAddress:       # ":9090"; the probes and the scraping follow
  provider:                 # openstack
  kubeconfig:               # a file of extraVolumes
  context:                  # of that file

  # Logs
  v:                        # 2
  vmodule:                  # publisher=4
  loggingFormat:            # json
  zapLogLevel:              # debug
  zapDevel:                 # true

# The same flags as a list of --flag=value. They win over settings and env.
args: []

# The Secret with the OpenStack credentials. A Role lets the agents read it alone.
cloudConfig:
  # If empty: true, unless envFromSecret is given, or env or secretEnv has
  # OS_AUTH_URL or OS_CLOUD.
  enabled:
  namespace: kube-system
  name: cloud-config

# Variables, as NAME: value. The chart keeps those of secretEnv in a Secret, and
# restarts the agents when they change.
env: {}
secretEnv: {}
# A Secret of the release's namespace whose keys become variables.
envFromSecret: ""

privateCA:
  # A ConfigMap of the release's namespace. Each key is PEM, and is trusted
  # beside the public roots.
  configMap: ""

# Run on ingress nodes only, so that no other node holds credentials. Sets on the
# other nodes are then not kept up, and a node that loses its label loses its agent.
ingressOnly: false

# An ingress node with no agent gets no names. So nodeSelector and affinity are
# refused unless this says that they let an agent onto every ingress node.
confirmPlacement: false
nodeSelector: {}
affinity: {}
# Added to ours, which tolerates every taint.
tolerations: []
priorityClassName: system-node-critical

# By default all agents restart at once, since each dead node counts as unavailable
# and would use up any smaller allowance. No name is lost while agents are stopped.
updateStrategy: {}          # {rollingUpdate: {maxUnavailable: 25%}}, or {type: OnDelete}

# For the Prometheus Operator. labels are those that Prometheus selects on.
podMonitor:
  enabled: false
  interval: ""
  scrapeTimeout: ""
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# The objects are named landb-alias-agent whatever the release, since a cluster
# has one installation. Either of these renames them, and leaves the selector.
nameOverride: ""
fullnameOverride: ""

rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

resources:
  requests:
    cpu: 10m
    memory: 48Mi
  limits:
    memory: 256Mi

podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

extraVolumes: []
extraVolumeMounts: []
