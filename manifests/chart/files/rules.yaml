# Generated from manifests/components/monitoring/rules.yaml by `make manifests`. Do not edit.
# Each rule aggregates away the pod, so that neither a new pod nor a new leader
# restarts its clock. docs/monitoring.md says what to do about each alert.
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
        - alert: LandbRemovalHeld
          # One slip holds a removal on every ingress node, and is one thing to fix.
          expr: sum(landb_node_removal_held{job="landb-alias-agent"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A removal waits for approval on {{ $value }} node(s).
            description: Undo its cause, or approve it with the lines that the status command prints.
        - alert: LandbWithdrawalBlocked
          expr: max by (node) (landb_node_withdrawal_blocked{job="landb-alias-agent"}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Node {{ $labels.node }} should leave DNS, but no other node has all its names.
            description: Add or mend another ingress node before this one is drained.
        - alert: LandbNoLeader
          expr: absent(landb_leader{job="landb-alias-agent"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No agent leads, so a dead node would stay in DNS.
            description: Check that the agents run, are scraped and can read their servers.
        - alert: LandbCleanupsStuck
          expr: max(landb_cleanups_pending{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The leader cannot clear {{ $value }} server(s), which may still be in DNS.
            description: The leader's log names each server and Nova's answer.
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
        - alert: LandbAliasesRefused
          # Every ingress node meets the same refusal, which is one thing to fix.
          expr: max(landb_node_aliases_refused{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: LANDB refuses {{ $value }} name(s).
            description: The AliasRefused Events name them. Other names are not held up.
        - alert: LandbAliasesOverQuota
          expr: max(landb_node_aliases_over_quota{job="landb-alias-agent"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The metadata quota leaves out {{ $value }} name(s).
            description: Ask for a higher metadata_items quota, or publish fewer names on each node.
        - alert: LandbAgentDown
          expr: max by (node) (up{job="landb-alias-agent"}) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The agent of {{ $labels.node }} does not answer.
            description: If the node is Ready, its server no longer follows Kubernetes.
