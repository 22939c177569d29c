# Generated from the flags by `make manifests`. Do not edit.
check-dns:
  switch: true
cloud-config-secret: {}
cluster-id: {}
context: {}
dns-lag:
  numeric: true
dns-server: {}
dry-run:
  switch: true
gateway-class:
  list: true
guard-removals:
  switch: true
host-annotations:
  empty: ','
  list: true
ingress-class:
  list: true
ingress-node-labels:
  list: true
ingress-node-sets:
  list: true
ingress-service:
  list: true
keep-last-ingress-node:
  switch: true
kubeconfig: {}
logging-format: {}
metrics-bind-address: {}
namespace: {}
node-host-template: {}
not-ready-grace:
  numeric: true
not-serving-grace:
  numeric: true
process-classless-ingress:
  switch: true
provider: {}
publish-services:
  switch: true
removal-delay:
  numeric: true
resync-period: {}
serving-ports:
  empty: none
  list: true
  numeric: true
suffix-offset:
  numeric: true
suffix-policy: {}
sweep-period: {}
v:
  numeric: true
vmodule: {}
withdraw-on:
  empty: none
  list: true
zap-devel:
  switch: true
zap-log-level: {}
