apiVersion: v2
name: landb-alias-agent
description: Gives a Kubernetes cluster at CERN its DNS names, through the LANDB metadata of its nodes' servers
type: application
# `make push` and `make dist` set these and the image in the chart that they package.
version: 0.0.0-dev
appVersion: dev
# The image is not among the values, since `helm upgrade --reuse-values` would
# carry it over to the next chart. This one is a placeholder that no node can pull.
annotations:
  landb.cern.ch/image-repository: localhost/landb-alias-agent
  landb.cern.ch/image-tag: dev
keywords: [cern, dns, ingress, landb, openstack]
