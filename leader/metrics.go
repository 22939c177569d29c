package leader

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"landb-alias-agent/agent/desired"
)

// metrics describe the cluster, so they must have one series in all. They are
// vectors without labels because those can be emptied when a term ends.
type metrics struct {
	leading  prometheus.Gauge
	cleanups *prometheus.CounterVec
	skipped  *prometheus.GaugeVec

	pending, aliases, nodes, ingress, notIngress, withSet, withoutSet *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, nil)
	}
	return metrics{
		leading: factory.NewGauge(prometheus.GaugeOpts{Name: "landb_leader", Help: "1 while this agent is the leader."}),
		cleanups: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "landb_cleanups_total", Help: "Clean-ups of other nodes' servers, by reason and result.",
		}, []string{"reason", "result"}),
		skipped: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "landb_hosts_skipped", Help: "Hosts that objects ask for and that are left out, by reason.",
		}, []string{"reason"}),
		pending: gauge("landb_cleanups_pending", "Servers whose clean-up has not succeeded yet."),
		// These keep the central controller's names, although a gauge should not end in _total.
		aliases:    gauge("landb_aliases_desired_total", "Distinct aliases that Ingresses and routes ask for."),
		nodes:      gauge("landb_nodes_managed_total", "All Nodes."),
		ingress:    gauge("landb_ingress_nodes_managed_total", "Ready ingress nodes."),
		notIngress: gauge("landb_alias_cleanup_nodes_total", "Nodes other than the Ready ingress nodes."),
		withSet:    gauge("landb_set_nodes_managed_total", "Ready nodes that declare a set."),
		withoutSet: gauge("landb_set_cleanup_nodes_total", "Nodes other than the Ready ones that declare a set."),
	}
}

func (m metrics) begin() {
	m.leading.Set(1)
	for trigger := range causes { // from zero, so that a rate sees the first one
		m.cleanups.WithLabelValues(string(trigger), "success")
		m.cleanups.WithLabelValues(string(trigger), "error")
	}
}

func (m metrics) end() {
	m.leading.Set(0)
	m.cleanups.Reset()
	for _, gauge := range []*prometheus.GaugeVec{m.skipped, m.pending, m.aliases, m.nodes, m.ingress, m.notIngress, m.withSet, m.withoutSet} {
		gauge.Reset()
	}
}

func (m metrics) countNodes(nodes []desired.Node) {
	var ingress, withSet float64
	for _, node := range nodes {
		if node.Ready && node.Ingress {
			ingress++
		}
		if node.Ready && len(node.Sets) > 0 {
			withSet++
		}
	}
	all := float64(len(nodes))
	m.nodes.WithLabelValues().Set(all)
	m.ingress.WithLabelValues().Set(ingress)
	m.notIngress.WithLabelValues().Set(all - ingress)
	m.withSet.WithLabelValues().Set(withSet)
	m.withoutSet.WithLabelValues().Set(all - withSet)
}
