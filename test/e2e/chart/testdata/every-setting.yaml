settings:
  ingressNodeLabels: [edge, role=ingress]
  ingressClass: [external, internal]
  processClasslessIngress: true
  gatewayClass: external
  hostAnnotations: [landb.cern.ch/hosts, external-dns.alpha.kubernetes.io/hostname]
  publishServices: true
  nodeHostTemplate: edge-{nodeId}.cern.ch
  ingressNodeSets: [WEB SERVERS, IT.CDN]
  suffixOffset: 100000
  suffixPolicy: sticky
  notReadyGrace: 1m30s
  keepLastIngressNode: false
  withdrawOn: [cordon, deletion]
  ingressService: [ingress-nginx/controller, kube-system/traefik]
  notServingGrace: 0
  removalDelay: 1h
  guardRemovals: false
  servingPorts: [8443, 8080]
  dnsLag: 20m
  checkDns: false
  dnsServer: 127.0.0.1:53
  dryRun: true
  namespace: leases
  cloudConfigSecret: kube-system/os-trustee
  clusterId: production
  resyncPeriod: 1m
  sweepPeriod: 1h
  metricsBindAddress: ":9090"
  provider: openstack
  kubeconfig: /no/such/kubeconfig
  context: other
  v: 2
  vmodule: publisher=4
  loggingFormat: text
  zapLogLevel: debug
  zapDevel: true
