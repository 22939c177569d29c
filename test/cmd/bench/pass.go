package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/test/internal/testbed"
)

// work is what the agent does about one deleted Ingress. A deletion makes a write
// at every size, where a new name would not once the server is full.
type work struct {
	time      time.Duration
	allocated uint64
	// leftOut is the names that do not fit one server, whatever its quota.
	leftOut int
}

func (b *bench) pass(ctx context.Context) (rows []row, err error) {
	var (
		smaller  int
		previous work
	)
	for _, ingresses := range []int{500, 5000, 50_000} {
		w, err := b.passWith(ctx, ingresses)
		if err != nil {
			return rows, err
		}
		r := row{measure: fmt.Sprintf("One pass at %d Ingresses", ingresses), figure: fmt.Sprintf("%s, %s allocated", ms(w.time), mib(w.allocated))}
		if w.leftOut > 0 {
			r.measure += fmt.Sprintf(", of whose names %.0f%% fit no server", 100*ratio(w.leftOut, ingresses))
		}
		if smaller > 0 {
			limit := nLogN(ingresses) / nLogN(smaller)
			slower, larger := ratio(w.time, previous.time), ratio(w.allocated, previous.allocated)
			r.figure += fmt.Sprintf("; %.1f × and %.1f × those at %d", slower, larger, smaller)
			r.target, r.verdict = fmt.Sprintf("n log n, which is %.1f ×", limit), judge(max(slower, larger) <= limit)
		}
		rows, smaller, previous = append(rows, r), ingresses, w
	}
	return rows, nil
}

func nLogN(n int) float64 { return float64(n) * math.Log(float64(n)) }

// passWith runs the real agent in this process, with no latency around it, and
// takes the time of a pass from the agent's own histogram.
func (b *bench) passWith(ctx context.Context, ingresses int) (work, error) {
	w, registry := newWorld(ingresses), prometheus.NewRegistry()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithTimeout(klog.NewContext(ctx, logr.Discard()), 2*time.Minute)
	defer stop()
	running.Go(func() {
		agent.New(agent.Config{
			NodeName: w.node.Name, ClusterID: "bench", Resync: time.Hour,
			View: w, Nodes: w, Claims: worldClaims{w}, Cloud: worldCloud{w}, Events: &record.FakeRecorder{}, Registerer: registry,
		}).Run(ctx)
	})

	var (
		times       []time.Duration
		allocations []uint64
	)
	before, err := waitForNames(ctx, registry, ingresses)
	for i := 1; i <= b.few() && err == nil; i++ {
		var after work
		runtime.GC()
		w.deleteIngress()
		after, err = waitForNames(ctx, registry, ingresses-i)
		times, allocations = append(times, after.time-before.time), append(allocations, after.allocated-before.allocated)
		before = after
	}
	if err != nil {
		return work{}, err
	}
	return work{median(times), median(allocations), before.leftOut}, nil
}

// waitForNames returns the totals so far, once the agent has dealt with so many names and has rested.
func waitForNames(ctx context.Context, registry *prometheus.Registry, names int) (work, error) {
	for done := false; ; {
		if err := sleep(ctx, rest); err != nil {
			return work{}, fmt.Errorf("waiting for %d names: %w", names, err)
		}
		families, err := registry.Gather()
		if err != nil {
			return work{}, err
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		total, published := work{allocated: memory.TotalAlloc}, 0
		for _, family := range families {
			switch metric := family.GetMetric()[0]; family.GetName() {
			case "landb_node_aliases":
				published = int(metric.GetGauge().GetValue())
			case "landb_node_aliases_over_quota":
				total.leftOut = int(metric.GetGauge().GetValue())
			case "landb_reconciliation_duration_seconds":
				total.time = time.Duration(metric.GetHistogram().GetSampleSum() * float64(time.Second))
			}
		}
		if done {
			return total, nil
		}
		done = published+total.leftOut == names
	}
}

// world is a cluster of one ingress node that holds the number 0, and its server, in memory.
type world struct {
	node    desired.Node
	claim   suffix.Claim
	changed chan struct{}

	mu       sync.Mutex
	requests []desired.Request
	metadata landb.Metadata
}

func newWorld(ingresses int) *world {
	w := &world{
		node:    desired.Node{Name: "ingress", Ready: true, Ingress: true},
		claim:   suffix.Claim{Holder: suffix.Holder{Node: "ingress", Server: "server"}},
		changed: make(chan struct{}, 1), metadata: landb.Metadata{},
	}
	for i := range ingresses {
		name := fmt.Sprintf("app-%05d", i)
		w.requests = append(w.requests, desired.ReadIngress(testbed.NewIngress(name, name+".cern.ch"))...)
	}
	w.changed <- struct{}{}
	return w
}

// deleteIngress deletes the first by name, whose name is always published.
func (w *world) deleteIngress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = w.requests[1:]
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *world) Watch(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
			changed()
		}
	}
}

func (w *world) Snapshot() (cluster.Snapshot, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cluster.Snapshot{
		Inputs: desired.Inputs{Nodes: []desired.Node{w.node}, Requests: slices.Clone(w.requests)}, Claims: []suffix.Claim{w.claim},
	}, nil
}

func (w *world) Node(context.Context, string) (desired.Node, bool, error) { return w.node, true, nil }

type worldClaims struct{ *world }

func (w worldClaims) List(context.Context) ([]suffix.Claim, error) {
	return []suffix.Claim{w.claim}, nil
}

func (worldClaims) Update(_ context.Context, c suffix.Claim) (suffix.Claim, error) { return c, nil }

func (worldClaims) Create(_ context.Context, c suffix.Claim) (suffix.Claim, error) {
	return c, errors.ErrUnsupported
}

func (worldClaims) Delete(context.Context, suffix.Claim) error { return errors.ErrUnsupported }

type worldCloud struct{ *world }

func (w worldCloud) Find(context.Context, nova.Locator) (nova.ServerID, error) {
	return w.claim.Holder.Server, nil
}

func (w worldCloud) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	return w.Update(ctx, id, nil)
}

func (w worldCloud) Update(_ context.Context, _ nova.ServerID, keys landb.Metadata) (landb.Metadata, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(w.metadata, keys)
	return maps.Clone(w.metadata), nil
}

func (w worldCloud) Delete(_ context.Context, _ nova.ServerID, key string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.metadata, key)
	return nil
}

func (worldCloud) List(context.Context, func(int)) ([]nova.Server, error) {
	return nil, errors.ErrUnsupported
}

func (worldCloud) Quota(context.Context) (int, error) { return math.MaxInt32, nil }

func (worldCloud) Reload(context.Context) {}
