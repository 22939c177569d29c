package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/internal/plan"
	"landb-alias-agent/agent/landb"
)

type metrics struct {
	successes, failures prometheus.Counter
	duration            prometheus.Histogram

	inSync, suffix, aliases, refused, overQuota, lastSuccess prometheus.Gauge
	withdrawn, blocked, held                                 prometheus.Gauge
	waiting                                                  *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	passes := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "landb_reconciliations_total", Help: "Reconciliations of this node's server, by result.",
	}, []string{"result"})
	m := metrics{
		successes: passes.WithLabelValues("success"),
		failures:  passes.WithLabelValues("error"),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "landb_reconciliation_duration_seconds", Help: "Time that a reconciliation took.",
		}),
		inSync:      gauge("landb_node_in_sync", "1 if this node's server carries all that it should, under its final number."),
		suffix:      gauge("landb_node_suffix", "This node's number, or -1 for none."),
		aliases:     gauge("landb_node_aliases", "Aliases on this node's server."),
		refused:     gauge("landb_node_aliases_refused", "Names that LANDB refused for this node's server."),
		overQuota:   gauge("landb_node_aliases_over_quota", "Names that do not fit this server's metadata quota."),
		lastSuccess: gauge("landb_last_success_timestamp_seconds", "When a reconciliation last ended with nothing failing."),
		withdrawn:   gauge("landb_node_withdrawn", "1 if this node has stepped out, and its server has let go of the shared names."),
		blocked:     gauge("landb_node_withdrawal_blocked", "1 if this node should step out, but keeps names that no other node has published."),
		held:        gauge("landb_node_removal_held", "1 while a removal from this node's server waits for approval."),
		waiting: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "landb_node_aliases_waiting", Help: "Names that are to leave this node's server and are kept for now, by reason.",
		}, []string{"reason"}),
	}
	m.suffix.Set(float64(landb.NoSuffix))
	for reason := range waitReasons {
		m.waiting.WithLabelValues(reason)
	}
	return m
}

// waitReasons has the rules behind each value of the label "reason".
var waitReasons = map[string][]desired.Wait{
	"delayed":   {desired.Delayed, desired.EndpointGrace},
	"held":      {desired.Held},
	"last_copy": {desired.LastCopy, desired.Withdrawing, desired.NoEndpoint},
}

func (m metrics) set(s plan.Status) {
	inventory := s.Report.Inventory
	m.suffix.Set(float64(s.Number))
	m.aliases.Set(float64(len(s.Have.Entries())))
	m.refused.Set(float64(len(s.Report.Refused)))
	m.overQuota.Set(float64(len(s.Report.OverQuota)))
	for reason, rules := range waitReasons {
		m.waiting.WithLabelValues(reason).Set(float64(len(inventory.Waiting(rules...))))
	}
	for gauge, holds := range map[prometheus.Gauge]bool{
		m.inSync: s.InSync, m.withdrawn: inventory.Withdrawn(), m.blocked: len(inventory.Blocking()) > 0, m.held: inventory.Hold != "",
	} {
		if holds {
			gauge.Set(1)
		} else {
			gauge.Set(0)
		}
	}
}
