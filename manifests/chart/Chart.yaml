apiVersion: v2
name: landb-alias-agent
description: Gives a Kubernetes cluster at CERN its DNS names, through the LANDB metadata of its nodes' servers
type: application
# `make push` and `make dist` set both in the chart that they package.
version: 0.0.0-dev
appVersion: dev
keywords: [cern, dns, ingress, landb, openstack]
