# Input for `promtool test rules`. The Go test puts rules.yaml beside it.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: the last ingress node goes at 5m and returns at 11m
    interval: 1m
    input_series:
      - series: 'landb_ingress_nodes_managed_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 1x4 0x5 1x5
      - series: 'landb_aliases_desired_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 7x16
    alert_rule_test:
      - {eval_time: 4m, alertname: LandbNoReadyIngressNode, exp_alerts: []}
      - {eval_time: 6m, alertname: LandbNoReadyIngressNode, exp_alerts: []}
      - eval_time: 7m
        alertname: LandbNoReadyIngressNode
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Names are asked for, but no ingress node is Ready to carry them.
              description: Check the ingress nodes, their labels and landb.cern.ch/exclude.
              runbook: docs/troubleshooting.md#a-name-is-not-in-dns
      - {eval_time: 11m, alertname: LandbNoReadyIngressNode, exp_alerts: []}
  - name: a cluster that asks for no name needs no ingress node
    interval: 1m
    input_series:
      - series: 'landb_ingress_nodes_managed_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 0x20
      - series: 'landb_aliases_desired_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 20m, alertname: LandbNoReadyIngressNode, exp_alerts: []}
  - name: nobody leads from 10m to 19m
    interval: 1m
    input_series:
      - series: 'landb_leader{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 1x9 0x20
      - series: 'landb_leader{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 0x19 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: LandbNoLeader, exp_alerts: []}
      - {eval_time: 14m, alertname: LandbNoLeader, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No agent leads, so a dead node would stay in DNS.
              description: Check that the agents run, are scraped and can read their servers.
              runbook: docs/troubleshooting.md#an-agent-or-the-leader-is-down
      - {eval_time: 20m, alertname: LandbNoLeader, exp_alerts: []}
  - name: every agent vanishes at 3m
    interval: 1m
    input_series:
      - series: 'landb_leader{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 1x2 stale
    alert_rule_test:
      - {eval_time: 7m, alertname: LandbNoLeader, exp_alerts: []}
      - eval_time: 8m
        alertname: LandbNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No agent leads, so a dead node would stay in DNS.
              description: Check that the agents run, are scraped and can read their servers.
              runbook: docs/troubleshooting.md#an-agent-or-the-leader-is-down
  - name: clean-ups stay pending across a change of leader, until 20m
    interval: 1m
    input_series:
      - series: 'landb_cleanups_pending{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 2x9 stale
      - series: 'landb_cleanups_pending{job="landb-alias-agent", node="node-2", pod="b"}'
        values: _x10 2x9 0x5
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbCleanupsStuck, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbCleanupsStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The leader cannot clear 2 server(s), which may still be in DNS.
              description: The leader's log names each server and Nova's answer.
              runbook: docs/troubleshooting.md#a-node-does-not-leave-dns
      - {eval_time: 20m, alertname: LandbCleanupsStuck, exp_alerts: []}
  - name: one node is out of sync across a new pod until 20m, and another briefly
    interval: 1m
    input_series:
      - series: 'landb_node_in_sync{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0x9 stale
      - series: 'landb_node_in_sync{job="landb-alias-agent", node="node-1", pod="b"}'
        values: _x10 0x9 1x5
      - series: 'landb_node_aliases_refused{job="landb-alias-agent", node="node-1", pod="b"}'
        values: _x10 0x15
      - series: 'landb_node_aliases_over_quota{job="landb-alias-agent", node="node-1", pod="b"}'
        values: _x10 0x15
      - series: 'landb_node_in_sync{job="landb-alias-agent", node="node-2", pod="c"}'
        values: 0x5 1 0x10 1x10
      - series: 'landb_node_aliases_refused{job="landb-alias-agent", node="node-3", pod="d"}'
        values: 1x25
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbNodeOutOfSync, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbNodeOutOfSync
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations:
              summary: The server of node-1 does not carry what it should.
              description: See the Node's Events and its agent's log.
              runbook: docs/troubleshooting.md#a-server-is-out-of-sync
      - {eval_time: 20m, alertname: LandbNodeOutOfSync, exp_alerts: []}
  - name: names refused on two nodes until 20m give one alert, and no other
    interval: 1m
    input_series:
      - series: 'landb_node_aliases_refused{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 3x19 0x5
      - series: 'landb_node_aliases_refused{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 2x19 0x5
      - series: 'landb_node_in_sync{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0x19 1x5
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbAliasesRefused, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbAliasesRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: LANDB refuses 3 name(s).
              description: The AliasRefused Events name them. Other names are not held up.
              runbook: docs/troubleshooting.md#a-name-is-not-in-dns
      - {eval_time: 15m, alertname: LandbNodeOutOfSync, exp_alerts: []}
      - {eval_time: 15m, alertname: LandbAliasesOverQuota, exp_alerts: []}
      - {eval_time: 20m, alertname: LandbAliasesRefused, exp_alerts: []}
  - name: names over quota on two nodes until 20m give one alert, and no other
    interval: 1m
    input_series:
      - series: 'landb_node_aliases_over_quota{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 3x19 0x5
      - series: 'landb_node_aliases_over_quota{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 2x19 0x5
      - series: 'landb_node_in_sync{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0x19 1x5
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbAliasesOverQuota, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbAliasesOverQuota
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The metadata quota leaves out 3 name(s).
              description: Ask for a higher metadata_items quota, or publish fewer names on each node.
              runbook: docs/troubleshooting.md#a-name-is-not-in-dns
      - {eval_time: 15m, alertname: LandbNodeOutOfSync, exp_alerts: []}
      - {eval_time: 15m, alertname: LandbAliasesRefused, exp_alerts: []}
      - {eval_time: 20m, alertname: LandbAliasesOverQuota, exp_alerts: []}
  - name: one agent does not answer until 20m
    interval: 1m
    input_series:
      - series: 'up{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0x19 1x5
      - series: 'up{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 1x25
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbAgentDown, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations:
              summary: The agent of node-1 does not answer.
              description: If the node is Ready, its server no longer follows Kubernetes.
              runbook: docs/troubleshooting.md#an-agent-or-the-leader-is-down
      - {eval_time: 20m, alertname: LandbAgentDown, exp_alerts: []}
  - name: the class is mistyped from 5m to 11m, while some other class was never admitted
    interval: 1m
    input_series:
      - series: 'landb_hosts_skipped{job="landb-alias-agent", node="worker", pod="a", reason="ClassNotAdmitted"}'
        values: 3x4 10x5 3x5
      - series: 'landb_aliases_desired_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 7x4 0x5 7x5
    alert_rule_test:
      - {eval_time: 4m, alertname: LandbNothingAdmitted, exp_alerts: []}
      - eval_time: 7m
        alertname: LandbNothingAdmitted
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Hosts are asked for, but the class of none is admitted.
              description: Compare --ingress-class and --gateway-class with the objects' classes.
              runbook: docs/troubleshooting.md#a-name-is-not-in-dns
      - {eval_time: 11m, alertname: LandbNothingAdmitted, exp_alerts: []}
  - name: a cluster with no Ingress admits nothing, and that is no fault
    interval: 1m
    input_series:
      - series: 'landb_hosts_skipped{job="landb-alias-agent", node="worker", pod="a", reason="ClassNotAdmitted"}'
        values: 0x10
      - series: 'landb_aliases_desired_total{job="landb-alias-agent", node="worker", pod="a"}'
        values: 0x10
    alert_rule_test:
      - {eval_time: 10m, alertname: LandbNothingAdmitted, exp_alerts: []}
  - name: a removal held on two nodes until 10m gives one alert
    interval: 1m
    input_series:
      - series: 'landb_node_removal_held{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 1x9 0x5
      - series: 'landb_node_removal_held{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 1x9 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: LandbRemovalHeld, exp_alerts: []}
      - eval_time: 5m
        alertname: LandbRemovalHeld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A removal waits for approval on 2 node(s).
              description: Undo its cause, or let it go with the approve command.
              runbook: docs/troubleshooting.md#a-removal-is-held
      - {eval_time: 10m, alertname: LandbRemovalHeld, exp_alerts: []}
  - name: one withdrawal is blocked until 10m, and another briefly
    interval: 1m
    input_series:
      - series: 'landb_node_withdrawal_blocked{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 1x9 0x5
      - series: 'landb_node_withdrawal_blocked{job="landb-alias-agent", node="node-2", pod="b"}'
        values: 1x2 0x12
    alert_rule_test:
      - {eval_time: 4m, alertname: LandbWithdrawalBlocked, exp_alerts: []}
      - eval_time: 5m
        alertname: LandbWithdrawalBlocked
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations:
              summary: Node node-1 should leave DNS, but no other node has all its names.
              description: Add or mend another ingress node before this one is drained.
              runbook: docs/troubleshooting.md#a-node-does-not-leave-dns
      - {eval_time: 10m, alertname: LandbWithdrawalBlocked, exp_alerts: []}
  - name: two names are not served from 2m, across a change of leader, until 10m
    interval: 1m
    input_series:
      - series: 'landb_names_not_served{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0 0 2x2 stale
      - series: 'landb_names_not_served{job="landb-alias-agent", node="node-2", pod="b"}'
        values: _x5 2x4 0x2
    alert_rule_test:
      - {eval_time: 6m, alertname: LandbNameNotServed, exp_alerts: []}
      - eval_time: 7m
        alertname: LandbNameNotServed
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No node serves 2 published name(s).
              description: The status command lists them as NotServed, with the cause.
              runbook: docs/troubleshooting.md#a-name-or-node-does-not-serve
      - {eval_time: 10m, alertname: LandbNameNotServed, exp_alerts: []}
  - name: one controller is down until 20m, through a restart of its agent, and another for 3m only
    interval: 1m
    input_series:
      - series: 'landb_node_serving{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0x9 stale
      - series: 'landb_node_serving{job="landb-alias-agent", node="node-1", pod="b"}'
        values: _x10 0x9 1x2
      - series: 'landb_node_serving{job="landb-alias-agent", node="node-2", pod="c"}'
        values: 1x12 0x2 1x6
      - series: 'landb_node_serving{job="landb-alias-agent", node="worker", pod="d"}'
        values: 1x22
    alert_rule_test:
      - {eval_time: 14m, alertname: LandbNodeNotServing, exp_alerts: []}
      - eval_time: 15m
        alertname: LandbNodeNotServing
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations:
              summary: Ingress node node-1 does not serve.
              description: Check its ingress controller. If all nodes fire, check --serving-ports or --ingress-service.
              runbook: docs/troubleshooting.md#a-name-or-node-does-not-serve
      - {eval_time: 20m, alertname: LandbNodeNotServing, exp_alerts: []}
  - name: DNS differs for a name from 2m until 10m
    interval: 1m
    input_series:
      - series: 'landb_names_dns_differs{job="landb-alias-agent", node="node-1", pod="a"}'
        values: 0 0 1x7 0x2
    alert_rule_test:
      - {eval_time: 6m, alertname: LandbDNSDiffers, exp_alerts: []}
      - eval_time: 7m
        alertname: LandbDNSDiffers
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: DNS has not followed the servers for 1 name(s).
              description: Their LandbAlias objects say DNSDiffers. The explain command with --resolve shows what DNS gives.
              runbook: docs/troubleshooting.md#dns-differs
      - {eval_time: 10m, alertname: LandbDNSDiffers, exp_alerts: []}
