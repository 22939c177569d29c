// Package leader is the elected agent's extra job. It only removes, and only
// where a node's own agent may be unable to: on dead, deleted and forgotten nodes.
package leader

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// workers is how many servers are cleaned at once, so that one that hangs delays no other.
const workers = 32

// View is a set of caches. See cluster.View.
type View interface {
	Watch(ctx context.Context, changed func())
	Snapshot() (cluster.Snapshot, error)
}

// Nodes reads from the API server itself.
type Nodes interface {
	Node(ctx context.Context, name string) (node desired.Node, exists bool, err error)
	Nodes(context.Context) ([]desired.Node, error)
}

// Claims is where suffix claims are kept. See suffix.Leases.
type Claims interface {
	Delete(context.Context, suffix.Claim) error
}

// Cloud is Nova. See nova.Client.
type Cloud interface {
	nova.Writer
	Find(context.Context, nova.Locator) (nova.ServerID, error)
	Metadata(context.Context, nova.ServerID) (landb.Metadata, error)
	List(ctx context.Context, progress func(servers int)) ([]nova.Server, error)
}

// Config is a leader's settings and its ways to the outside.
type Config struct {
	ClusterID   landb.ClusterID
	Policy      desired.Policy
	SweepPeriod time.Duration

	// NodesAndClaims is all that cleaning waits for, save where Policy.Guard has
	// to know which names are wanted. NodesAndSources serves that and the reports.
	NodesAndClaims, NodesAndSources View

	Nodes  Nodes
	Claims Claims
	Cloud  Cloud
	// UpdateClaim and ListClaims are suffix.Leases' Update and List. Without the first, the leader
	// cannot ask whether an agent is alive, nor store a hold. Without the second, it goes by its cache.
	UpdateClaim func(context.Context, suffix.Claim) (suffix.Claim, error)
	ListClaims  func(context.Context) ([]suffix.Claim, error)
	// CanRead reads the leader's own server. Only then is another's 404 believed,
	// since credentials for the wrong project make every server look gone.
	CanRead func(context.Context) error
	// Report, if set, runs for the term and is given the latest snapshot of NodesAndSources. See landbalias.Keeper.
	Report func(context.Context, <-chan cluster.Snapshot)
	// StepsDown lets Lead return by itself once the leader has lost Nova, so that another may try.
	StepsDown  bool
	Events     record.EventRecorder
	Registerer prometheus.Registerer // may be nil
}

// Leader cleans up. An election has no fencing, so all that it does is safe to
// do twice. It guarantees that it
//   - never clears a server that a Ready or kept Node refers to;
//   - never touches one that another cluster has marked, nor an unmarked one
//     that no Node or claim of this cluster has referred to;
//   - takes nothing from a Ready node whose agent answers a challenge;
//   - confirms the nodes that a removal relies on, and begins no write on a
//     confirmation over a second old;
//   - deletes a claim only once its server is clear, and only if the holder has
//     not confirmed it since the clean-up began.
type Leader struct {
	config  Config
	metrics metrics
}

// New returns a leader that is not leading.
func New(config Config) *Leader {
	return &Leader{config: config, metrics: newMetrics(config.Registerer)}
}

// Lead serves one term. It returns once ctx has ended, or it has stepped down, and all its work has stopped.
func (l *Leader) Lead(ctx context.Context) {
	ctx, stepDown := context.WithCancel(klog.NewContext(ctx, klog.FromContext(ctx).WithName("leader")))
	defer stepDown()
	l.metrics.begin()
	defer l.metrics.end()

	t := &term{
		Leader: l, queue: newQueue(l.metrics.pending.WithLabelValues()), synced: make(chan struct{}),
		nodes: newSharedList[[]desired.Node](), names: newSharedList[map[nova.ServerID]string](),
		novaCheck: make(novaCheck, 1), challenges: map[suffix.Holder]*challenge{},
	}
	var wg sync.WaitGroup
	if l.config.StepsDown {
		wg.Go(func() {
			defer stepDown()
			t.novaCheck.awaitLoss(ctx, l.config.CanRead)
		})
	}
	wg.Go(func() {
		defer t.queue.shutDown()
		t.watch(ctx)
	})
	wg.Go(func() { t.sweep(ctx) })
	wg.Go(func() { l.report(ctx) })
	for range workers {
		wg.Go(func() { t.queue.serve(ctx, t.clean) })
	}
	wg.Wait()
}

// term is the state of one spell as leader.
type term struct {
	*Leader
	queue *queue
	// synced is closed once the Nodes and claims are known.
	synced    chan struct{}
	nodes     *sharedList[[]desired.Node]
	names     *sharedList[map[nova.ServerID]string]
	novaCheck novaCheck

	mu         sync.Mutex
	detector   detector
	challenges map[suffix.Holder]*challenge
}

// watch looks for work whenever a Node or a claim changes, or a wait ends.
func (t *term) watch(ctx context.Context) {
	noteSynced := sync.OnceFunc(func() { close(t.synced) })
	follow(ctx, t.config.NodesAndClaims, func(snapshot cluster.Snapshot) time.Time {
		defer noteSynced()
		return t.enqueue(snapshot)
	})
}

// enqueue queues what is new in a snapshot, and returns when time alone will bring more.
func (t *term) enqueue(snapshot cluster.Snapshot) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	state := snapshot.Decide(t.config.Policy, now)
	t.metrics.countNodes(snapshot.Nodes)
	maps.DeleteFunc(t.challenges, func(holder suffix.Holder, _ *challenge) bool {
		node, _ := snapshot.Node(holder.Node)
		return !offIngress(node)
	})
	findings, wake := t.detector.detect(state, snapshot, now)
	t.queue.add(findings...)
	return backoff.Next(now, wake, state.Expires())
}

// follow calls handle with each new snapshot, and again at the time that it returns.
func follow(ctx context.Context, view View, handle func(cluster.Snapshot) time.Time) {
	changed := make(chan struct{}, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		view.Watch(ctx, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	var alarm <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-alarm:
		}
		if snapshot, err := view.Snapshot(); err == nil {
			alarm = nil
			if wake := handle(snapshot); !wake.IsZero() {
				alarm = time.After(time.Until(wake))
			}
		}
	}
}
