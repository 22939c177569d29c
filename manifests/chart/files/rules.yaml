# Generated from manifests/components/monitoring/rules.yaml by `make manifests`. Do not edit.
# Each rule aggregates away the pod, so that neither a new pod nor a new leader
# restarts its clock. Each runbook is a section of the troubleshooting page.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: landb-alias-agent
  namespace: landb-system
  labels:
    app.kubernetes.io/name: landb-alias-agent
spec:
  groups:
    - name: landb-alias-agent
      rules:
        - alert: LandbNoReadyIngressNode
          # A cluster that only declares sets needs no ingress node.
          expr: |
            max(landb_ingress_nodes_managed_total{job="landb-alias-agent"}) == 0
            and max(landb_aliases_desired_total{job="landb-alias-agent"}) > 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Names are asked for, but no ingress node is Ready to carry them.
            description: Check the ingress nodes, their labels and landb.cern.ch/exclude.
            runbook: docs/troubleshooting.md#a-name-is-not-in-dns
        - alert: LandbNothingAdmitted
          expr: |
            max(landb_hosts_skipped{job="landb-alias-agent", reason="ClassNotAdmitted"}) > 0
            and max(landb_aliases_desired_total{job="landb-alias-agent"}) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Hosts are asked for, but the class of none is admitted.
            description: Compare --ingress-class and --gateway-class with the objects' classes.
            runbook: docs/troubleshooting.md#a-name-is-not-in-dns
        - alert: LandbNameNotServed
          expr: max(landb_names_not_served{job="landb-alias-agent"}) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No node serves {{ $value }} published name(s).
            description: The status command lists them as NotServed, with the cause.
            runbook: docs/troubleshooting.md#a-name-or-node-does-not-serve
        - alert: LandbNodeNotServing
          expr: min by (node) (landb_node_serving{job="landb-alias-agent"}) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Ingress node {{ $labels.node }} does not serve.
            description: Check its ingress controller. If all nodes fire, check --serving-ports or --ingress-service.
            runbook: docs/troubleshooting.md#a-name-or-node-does-not-serve
        - alert: LandbDNSDiffers
          # The gauge has already allowed DNS twice --dns-lag.
          expr: max(landb_names_dns_differs{job="landb-alias-agent"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: DNS has not followed the servers for {{ $value }} name(s).
            description: Their LandbAlias objects say DNSDiffers. The explain command with --resolve shows what DNS gives.
            runbook: docs/troubleshooting.md#dns-differs
        - alert: LandbRemovalHeld
          # One slip holds a removal on every ingress node, and is one thing to fix.
          expr: sum(landb_node_removal_held{job="landb-alias-agent"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A removal waits for approval on {{ $value }} node(s).
            description: Undo its cause, or let it go with the approve command.
            runbook: docs/troubleshooting.md#a-removal-is-held
        - alert: LandbWithdrawalBlocked
          expr: max by (node) (landb_node_withdrawal_blocked{job="landb-alias-agent"}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Node {{ $labels.node }} should leave DNS, but no other node has all its names.
            description: Add or mend another ingress node before this one is drained.
            runbook: docs/troubleshooting.md#a-node-does-not-leave-dns
        - alert: LandbNoLeader
          expr: absent(landb_leader{job="landb-alias-agent"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No agent leads, so a dead node would stay in DNS.
            description: Check that the agents run, are scraped and can read their servers.
            runbook: docs/troubleshooting.md#an-agent-or-the-leader-is-down
        - alert: LandbCleanupsStuck
          expr: max(landb_cleanups_pending{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The leader cannot clear {{ $value }} server(s), which may still be in DNS.
            description: The leader's log names each server and Nova's answer.
            runbook: docs/troubleshooting.md#a-node-does-not-leave-dns
        - alert: LandbNodeOutOfSync
          # Refused names and a full quota have alerts of their own.
          expr: |
            min by (node) (landb_node_in_sync{job="landb-alias-agent"}) == 0
            unless on (node) landb_node_aliases_refused{job="landb-alias-agent"} > 0
            unless on (node) landb_node_aliases_over_quota{job="landb-alias-agent"} > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The server of {{ $labels.node }} does not carry what it should.
            description: See the Node's Events and its agent's log.
            runbook: docs/troubleshooting.md#a-server-is-out-of-sync
        - alert: LandbAliasesRefused
          # Every ingress node meets the same refusal, which is one thing to fix.
          expr: max(landb_node_aliases_refused{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: LANDB refuses {{ $value }} name(s).
            description: The AliasRefused Events name them. Other names are not held up.
            runbook: docs/troubleshooting.md#a-name-is-not-in-dns
        - alert: LandbAliasesOverQuota
          expr: max(landb_node_aliases_over_quota{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The metadata quota leaves out {{ $value }} name(s).
            description: Ask for a higher metadata_items quota, or publish fewer names on each node.
            runbook: docs/troubleshooting.md#a-name-is-not-in-dns
        - alert: LandbAgentDown
          expr: max by (node) (up{job="landb-alias-agent"}) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The agent of {{ $labels.node }} does not answer.
            description: If the node is Ready, its server no longer follows Kubernetes.
            runbook: docs/troubleshooting.md#an-agent-or-the-leader-is-down
