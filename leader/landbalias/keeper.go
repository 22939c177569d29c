// Package landbalias keeps the LandbAlias objects, which tell an application's
// owner whether a name is live, and checks DNS for them. Nothing is decided from either.
package landbalias

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/leader/dns"
)

// Config is what a Keeper works with.
type Config struct {
	Policy desired.Policy
	// Client sets the pace of writes. It must share its rate limit with no other work, and have no timeout.
	Client dynamic.Interface
	// Lookup is nil if DNS is not to be asked. It must time out.
	Lookup      func(ctx context.Context, host string) (dns.Answer, error)
	SweepPeriod time.Duration
	Events      record.EventRecorder
	Registerer  prometheus.Registerer
}

// Keeper keeps the objects true to the agents' reports, and raises AliasPublished.
type Keeper struct {
	Config
	// These have no labels. As vectors they can have no series outside a term.
	notServed, differing *prometheus.GaugeVec
	lag                  *prometheus.HistogramVec
}

// New registers the metrics.
func New(config Config) *Keeper {
	metrics := promauto.With(config.Registerer)
	return &Keeper{
		Config:    config,
		notServed: metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "landb_names_not_served", Help: "Published names that no node serves."}, nil),
		differing: metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "landb_names_dns_differs", Help: "Names for which DNS gives no node that carries them, after twice --dns-lag."}, nil),
		lag: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "landb_dns_lag_seconds", Help: "Time from a change of the nodes that carry a name until DNS agrees.",
			Buckets: []float64{60, 120, 300, 450, 600, 750, 900, 1200, 1800, 3600},
		}, nil),
	}
}

// term is the state of one call of Run.
type term struct {
	*Keeper
	writer *writer
	// checker is nil if DNS is not asked.
	checker *checker
	// last is what the last snapshot said. Its aliases are nil before the first.
	last overview
}

// Run serves one leader's term. It writes only what differs, so a new leader that finds the objects right writes nothing.
func (k *Keeper) Run(ctx context.Context, snapshots <-chan cluster.Snapshot) {
	defer k.notServed.Reset()
	defer k.differing.Reset()
	defer k.lag.Reset()
	var wg sync.WaitGroup
	defer wg.Wait()
	t := &term{Keeper: k, writer: newWriter(k.Client, k.Policy.DNSLag)}
	if k.Lookup != nil {
		t.checker = &checker{Keeper: k, due: workqueue.NewTypedDelayingQueue[landb.Name](), found: t.writer.enqueueName}
		t.writer.inDNS = t.checker.finding
		k.lag.WithLabelValues()
		wg.Go(func() { t.checker.run(ctx) })
	}
	wg.Go(func() { t.writer.run(ctx) })

	// Only the objects tell in which namespaces a waiting name was asked for, and what is news. So
	// the first snapshot waits for their list or its failure, and one is taken again once there is a list.
	var snapshot *cluster.Snapshot
	var incoming <-chan cluster.Snapshot
	for listed, failed := t.writer.informer.HasSyncedChecker().Done(), t.writer.listFailed; ; {
		select {
		case <-ctx.Done():
			return
		case <-failed:
			failed, incoming = nil, snapshots
		case <-listed:
			listed, failed, incoming = nil, nil, snapshots
		case next := <-incoming:
			snapshot = &next
		}
		if snapshot != nil {
			t.update(ctx, *snapshot, listed == nil)
		}
		if listed == nil {
			snapshot = nil
		}
	}
}

func (t *term) update(ctx context.Context, snapshot cluster.Snapshot, listed bool) {
	stored := t.writer.stored()
	seen := survey(snapshot, t.Policy, time.Now(), slices.Collect(maps.Keys(stored)))
	t.notServed.WithLabelValues().Set(float64(seen.notServed))
	if seen.leftOut > 0 && t.last.leftOut == 0 {
		klog.FromContext(ctx).Info("Keeping no LandbAlias for the newest names of the largest namespaces", "limit", maxAliases, "leftOut", seen.leftOut)
	}
	if listed || t.last.aliases != nil {
		t.announce(seen.aliases, stored)
	}
	if t.last = seen; t.checker != nil {
		t.checker.update(snapshot.Nodes, seen.aliases, stored)
	}
	if listed {
		t.writer.want(seen.aliases)
	}
}

// announce tells the askers of each name that is known to have been on no server. At a term's start only the objects know that.
func (t *term) announce(aliases map[key]alias, stored map[key]objectStatus) {
	landed := map[source.Object][]string{}
	for k, a := range aliases {
		state, nodes := stored[k].State, stored[k].Nodes
		if before := t.last.aliases; before != nil {
			state, nodes = before[k].State, before[k].Nodes
		}
		if len(a.Nodes) > 0 && len(nodes) == 0 && !state.Is(reason.Unknown) {
			for _, asker := range a.admitted {
				landed[asker] = append(landed[asker], a.Host)
			}
		}
	}
	for asker, hosts := range landed {
		slices.Sort(hosts)
		t.Events.Eventf(asker.Reference(), corev1.EventTypeNormal, "AliasPublished", "Published %s; DNS follows in about 15 minutes", landb.Abridge(hosts))
	}
}

// complaint logs a failure once, however long it lasts.
type complaint struct{ last atomic.Pointer[time.Time] }

func (c *complaint) complain(ctx context.Context, message string, err error) {
	const over = 10 * time.Minute // far longer than any pause between tries
	if last := c.last.Swap(new(time.Now())); ctx.Err() == nil && (last == nil || time.Since(*last) > over) {
		klog.FromContext(ctx).Info(message, "cause", err)
	}
}
