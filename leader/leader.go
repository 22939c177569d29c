// Package leader is the elected agent's extra job. It only removes, and only
// where a node's own agent may be unable to: on dead, deleted, silent and forgotten nodes.
package leader

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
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

// Cloud is Nova. See nova.Client.
type Cloud interface {
	nova.Writer
	Find(context.Context, nova.Locator) (nova.ServerID, error)
	Metadata(context.Context, nova.ServerID) (landb.Metadata, error)
	List(ctx context.Context, progress func(servers int)) ([]nova.Server, error)
}

// Config is a leader's settings and its ways to the outside.
type Config struct {
	// ClusterIDs are the marks that count as this cluster's.
	ClusterIDs []landb.ClusterID
	// SharedID is set if the id was given, and so may be another cluster's too. Then no server is cleared on the mark alone.
	SharedID    bool
	Policy      desired.Policy
	SweepPeriod time.Duration

	// NodesAndClaims stands in while NodesAndSources cannot be trusted, so that dead nodes are cleared all the same.
	NodesAndClaims, NodesAndSources View

	Nodes  Nodes
	Leases claim.Store
	Cloud  Cloud
	// CanRead reads the leader's own server. Only then is another's 404 believed,
	// since credentials for the wrong project make every server look gone.
	CanRead func(context.Context) error
	// Report, if set, runs for the term and is given the latest snapshot of NodesAndSources. See landbalias.Keeper.
	Report     func(context.Context, <-chan cluster.Snapshot)
	Events     record.EventRecorder
	Registerer prometheus.Registerer // may be nil
}

// Leader cleans up. An election has no fencing, so all that it does is safe to
// do twice. It guarantees that it
//   - removes only what placement.Evaluate says, for the Node that refers to the server;
//   - never touches one that another cluster has marked, nor an unmarked one
//     that no Node or claim of this cluster has referred to;
//   - takes nothing from a Ready node whose agent answers a ping;
//   - confirms the nodes that a removal relies on, and begins no write on a
//     confirmation over a second old;
//   - deletes a claim only once no shared name is left, and only if the holder has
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
		Leader: l, queue: newQueue(l.metrics.pending.WithLabelValues()), synced: make(chan struct{}), changed: make(chan struct{}, 1),
		nodes: newSharedList[[]desired.Node](), names: newSharedList[map[nova.ServerID]string](),
		novaCheck: make(novaCheck, 1), referred: map[nova.ServerID]bool{},
	}
	snapshots := make(chan cluster.Snapshot, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer stepDown()
		t.novaCheck.awaitLoss(ctx, l.config.CanRead)
	})
	wg.Go(func() { l.config.NodesAndClaims.Watch(ctx, t.noteChange) })
	wg.Go(func() { l.config.NodesAndSources.Watch(ctx, t.noteChange) })
	wg.Go(func() {
		defer t.queue.shutDown()
		t.watch(ctx, snapshots)
	})
	wg.Go(func() { t.sweep(ctx) })
	wg.Go(func() { l.report(ctx, snapshots) })
	for range workers {
		wg.Go(func() { t.queue.serve(ctx, t.clean) })
	}
	wg.Wait()
}

// term is the state of one spell as leader.
type term struct {
	*Leader
	queue *queue
	// synced is closed once the Nodes and Leases are known.
	synced    chan struct{}
	changed   chan struct{}
	nodes     *sharedList[[]desired.Node]
	names     *sharedList[map[nova.ServerID]string]
	novaCheck novaCheck

	mu sync.Mutex
	// ranking and leases are of the last snapshot, unless the caches cannot be trusted.
	ranking  *placement.Ranking
	leases   []claim.Lease
	unsynced error
	detector detector
	// referred has the servers that a deleted Node or a Lease has led to. A write may still land on one.
	referred map[nova.ServerID]bool
}

func (t *term) noteChange() { offer(t.changed, struct{}{}) }

// offer puts a value in a channel of size one, in place of any that nobody has taken.
func offer[T any](latest chan T, value T) {
	for {
		select {
		case latest <- value:
			return
		default:
		}
		select {
		case <-latest:
		default:
		}
	}
}

// watch looks for work whenever the caches change or a wait ends, and passes on each snapshot that has the sources.
func (t *term) watch(ctx context.Context, snapshots chan cluster.Snapshot) {
	noteSynced := sync.OnceFunc(func() { close(t.synced) })
	var alarm <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.changed:
		case <-alarm:
		}
		snapshot, err := t.config.NodesAndSources.Snapshot()
		if err == nil {
			offer(snapshots, snapshot)
		} else {
			snapshot, err = t.config.NodesAndClaims.Snapshot()
		}
		if wake := t.enqueue(snapshot, err); !wake.IsZero() {
			alarm = time.After(time.Until(wake))
		}
		if err == nil {
			noteSynced()
		}
	}
}

// enqueue queues what is new in a snapshot, and returns when time alone will bring more.
func (t *term) enqueue(snapshot cluster.Snapshot, unsynced error) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsynced = unsynced; unsynced != nil {
		return time.Time{}
	}
	next := snapshot.Placement(t.config.Policy, time.Now())
	if next.IDs = t.config.ClusterIDs; t.ranking != nil {
		next.History = t.ranking.History
	}
	t.ranking, t.leases = placement.Rank(next), snapshot.Leases
	t.metrics.countNodes(snapshot.Nodes)
	findings, wake := t.detector.detect(t.ranking, t.leases)
	t.queue.add(findings...)
	return wake
}

func (t *term) latest() (*placement.Ranking, []claim.Lease, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ranking, t.leases, t.unsynced
}

// watchedOf returns a copy.
func (t *term) watchedOf(node desired.Node) watched {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.detector.watched[node.UID]
}

// remember hands the detector a result that was made from the server itself.
func (t *term) remember(node desired.Node, server nova.ServerID, last *placement.Report, told []placement.Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w, watching := t.detector.watched[node.UID]; node.Deleted {
		t.referred[server] = t.config.SharedID
	} else if watching {
		w.last, w.told, w.server = last, told, server
		if t.detector.watched[node.UID] = w; !last.Empty() {
			t.noteChange()
		}
	}
}
