package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/plan"
	"landb-alias-agent/agent/reason"
)

type metrics struct {
	successes, failures prometheus.Counter
	duration            prometheus.Histogram

	inSync, suffix, aliases, refused, overQuota, lastSuccess prometheus.Gauge
	serving, withdrawn, blocked, held                        prometheus.Gauge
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
		serving:     gauge("landb_node_serving", "0 while this is an ingress node that fails its network, port, controller or firewall check; else 1."),
		withdrawn:   gauge("landb_node_withdrawn", "1 if this node is a Ready ingress node whose server has let go of the shared names."),
		blocked:     gauge("landb_node_withdrawal_blocked", "1 if this node should withdraw, but keeps names that no better node has."),
		held:        gauge("landb_node_removal_held", "1 while a removal from this node's server waits for approval."),
		waiting: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "landb_node_aliases_waiting", Help: "Names that are to leave this node's server and are kept for now, by reason.",
		}, []string{"reason"}),
	}
	m.suffix.Set(float64(landb.NoSuffix))
	m.serving.Set(1) // until something shows that it does not
	for _, label := range waitLabels {
		m.waiting.WithLabelValues(string(label))
	}
	return m
}

var waitLabels = []reason.Label{reason.LabelDelayed, reason.LabelHeld, reason.LabelLastCopy}

func (m metrics) set(s plan.Status) {
	report := s.Report.Placement
	m.suffix.Set(float64(s.Number))
	m.aliases.Set(float64(len(s.Have.Entries())))
	m.refused.Set(float64(len(s.Report.Refused)))
	m.overQuota.Set(float64(len(s.Report.OverQuota)))
	for _, label := range waitLabels {
		names := report.Names(func(d placement.Decision) bool { return d.Fate != placement.Remove && d.Reason.Label() == label })
		m.waiting.WithLabelValues(string(label)).Set(float64(len(names)))
	}
	for gauge, holds := range map[prometheus.Gauge]bool{
		m.inSync: s.InSync, m.serving: report.Serves(), m.held: len(report.Holds()) > 0,
		m.withdrawn: report.State == reason.Withdrawn, m.blocked: report.State == reason.WithdrawalBlocked,
	} {
		if holds {
			gauge.Set(1)
		} else {
			gauge.Set(0)
		}
	}
}
