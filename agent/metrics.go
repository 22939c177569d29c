package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"landb-alias-agent/agent/landb"
)

type metrics struct {
	successes, failures prometheus.Counter
	duration            prometheus.Histogram

	inSync, suffix, aliases, refused, overQuota, lastSuccess prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	passes := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "landb_reconciliations_total", Help: "Passes over this node's server, by result.",
	}, []string{"result"})
	m := metrics{
		successes: passes.WithLabelValues("success"),
		failures:  passes.WithLabelValues("error"),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "landb_reconciliation_duration_seconds", Help: "Time that a pass took.",
		}),
		inSync:      gauge("landb_node_in_sync", "1 if this node's server carries all that it should, under its final number."),
		suffix:      gauge("landb_node_suffix", "This node's number, or -1 for none."),
		aliases:     gauge("landb_node_aliases", "Aliases on this node's server."),
		refused:     gauge("landb_node_aliases_refused", "Names that LANDB refused for this node's server."),
		overQuota:   gauge("landb_node_aliases_over_quota", "Names that do not fit this server's metadata quota."),
		lastSuccess: gauge("landb_last_success_timestamp_seconds", "When a pass last ended with nothing failing."),
	}
	m.suffix.Set(float64(landb.NoSuffix))
	return m
}
