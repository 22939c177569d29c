package landbalias

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/cmd/internal/publication"
)

// Keeper keeps the objects true to the claims' reports, and raises AliasPublished.
type Keeper struct {
	Policy desired.Policy
	// Client sets the pace of writes. It must share its rate limit with no other work, and have no timeout.
	Client dynamic.Interface
	Events record.EventRecorder
}

// term is the state of one call of Run.
type term struct {
	Keeper
	client client

	// wanted is nil before the first snapshot, and stored while the objects cannot be listed.
	wanted map[key]alias
	stored map[key]object
	// unlisted is the last snapshot, if it came while the objects could not be listed.
	unlisted *cluster.Snapshot
	// queue has the objects that may need a write, the most urgent first.
	queue []key
	// failing has the namespaces in which a write failed. They wait for the next try, and hold up no other.
	failing map[string]bool

	changes          watch.Interface
	relist, rewrite  retry
	saidCannot, full bool
}

// retry is a backoff with a channel to wait on.
type retry struct {
	backoff.Timer
	due <-chan time.Time
}

func (r *retry) schedule() {
	if r.due == nil {
		r.Fail(time.Now(), 0)
		r.due = time.After(time.Until(r.Until()))
	}
}

// Run serves one leader's term. It writes only what differs, so a new leader that finds the objects right writes nothing.
func (k Keeper) Run(ctx context.Context, snapshots <-chan cluster.Snapshot) {
	t := &term{
		Keeper: k, client: client{k.Client.Resource(resource)}, failing: map[string]bool{},
		relist: retry{Timer: backoff.Outage()}, rewrite: retry{Timer: backoff.Outage()},
	}
	always := make(chan struct{})
	close(always)
	for t.list(ctx); ctx.Err() == nil; {
		var changes <-chan watch.Event
		var writable <-chan struct{}
		if t.stored != nil {
			if changes = t.changes.ResultChan(); len(t.queue) > 0 {
				writable = always
			}
		}
		select {
		case <-ctx.Done():
		case snapshot := <-snapshots:
			t.update(ctx, snapshot)
		case change := <-changes:
			t.observe(change)
		case <-writable:
			t.writeNext(ctx)
		case <-t.relist.due:
			t.relist.due = nil
			t.list(ctx)
		case <-t.rewrite.due:
			t.rewrite.due = nil
			clear(t.failing)
			t.enqueueAll()
		}
	}
}

func (t *term) list(ctx context.Context) {
	var err error
	if t.stored, t.changes, err = t.client.listAndWatch(ctx); err != nil {
		t.stored = nil
		t.complain(ctx, err)
		t.relist.schedule()
		return
	}
	t.relist.Reset()
	if t.unlisted != nil { // only the objects tell in which namespaces a waiting name was asked for
		t.update(ctx, *t.unlisted)
	}
	t.enqueueAll()
}

// complain speaks once, until a write succeeds.
func (t *term) complain(ctx context.Context, err error) {
	if !t.saidCannot && ctx.Err() == nil {
		klog.FromContext(ctx).Info("Cannot keep LandbAlias objects, which needs their CRD and the right to write them; names are published all the same", "cause", err)
	}
	t.saidCannot = true
}

func (t *term) update(ctx context.Context, snapshot cluster.Snapshot) {
	if t.unlisted = nil; t.stored == nil {
		t.unlisted = &snapshot
	}
	forecast := publication.Facts{Snapshot: snapshot, Policy: t.Policy, Now: time.Now()}.Forecast()
	wanted, leftOut := aliases(forecast, slices.AppendSeq(slices.Collect(maps.Keys(t.stored)), maps.Keys(t.wanted)))
	if leftOut > 0 && !t.full {
		klog.FromContext(ctx).Info("Keeping no LandbAlias for the newest names of the largest namespaces", "limit", maxAliases, "leftOut", leftOut)
	}
	t.announce(wanted)
	t.wanted, t.full = wanted, leftOut > 0
	t.enqueueAll()
}

// announce gives each object one Event for its names that have just landed.
func (t *term) announce(wanted map[key]alias) {
	landed := map[source.Object][]string{}
	for k, a := range wanted {
		if a.published() == metav1.ConditionTrue && t.wasMissing(k) {
			for _, asker := range slices.Compact(slices.Clone(a.admitted)) {
				landed[asker] = append(landed[asker], a.Host)
			}
		}
	}
	for asker, hosts := range landed {
		slices.Sort(hosts)
		t.Events.Eventf(asker.Reference(), corev1.EventTypeNormal, "AliasPublished", "Published %s; DNS follows in about 15 minutes", landb.Abridge(hosts))
	}
}

// wasMissing goes by the last snapshot or, at the start of a term, by the objects. With neither, nothing is news.
func (t *term) wasMissing(k key) bool {
	if t.wanted != nil {
		return t.wanted[k].published() == metav1.ConditionFalse
	}
	c := meta.FindStatusCondition(t.stored[k].Status.Conditions, conditionType)
	return t.stored != nil && (c == nil || c.Status == metav1.ConditionFalse)
}

// observe takes in an edit, a deletion, or the echo of a write. Any other event ends the watch.
func (t *term) observe(change watch.Event) {
	u, _ := change.Object.(*unstructured.Unstructured)
	if u == nil || change.Type == watch.Error {
		t.changes.Stop()
		t.stored = nil
		t.relist.schedule()
		return
	}
	o, err := decode(u)
	if order, unordered := resourceversion.CompareResourceVersion(o.ResourceVersion, t.stored[o.key()].ResourceVersion); err != nil || unordered == nil && order <= 0 {
		return
	}
	if t.stored[o.key()] = o; change.Type == watch.Deleted {
		delete(t.stored, o.key())
	}
	if t.wanted != nil && !t.isRight(o.key()) {
		t.queue = append(t.queue, o.key())
	}
}

func (t *term) isRight(k key) bool {
	a, wanted := t.wanted[k]
	o, exists := t.stored[k]
	if !wanted {
		return !exists || o.DeletionTimestamp != nil
	}
	return equality.Semantic.DeepEqual(a.status(o.Status, time.Now()), o.Status)
}

// enqueueAll puts a change of state first, so that a new name never waits behind a thousand lists of nodes.
func (t *term) enqueueAll() {
	if t.wanted == nil || t.stored == nil {
		return
	}
	var changed, created, rest []key
	for _, k := range slices.SortedFunc(maps.Keys(t.wanted), compareKeys) {
		switch o, exists := t.stored[k]; {
		case !exists:
			created = append(created, k)
		case o.Status.State != t.wanted[k].State:
			changed = append(changed, k)
		case !t.isRight(k):
			rest = append(rest, k)
		}
	}
	for k := range t.stored {
		if _, wanted := t.wanted[k]; !wanted {
			rest = append(rest, k)
		}
	}
	t.queue = slices.Concat(changed, created, rest)
}

func (t *term) writeNext(ctx context.Context) {
	k := t.queue[0]
	if t.queue = t.queue[1:]; t.failing[k.Namespace] || t.isRight(k) {
		return
	}
	switch err := t.write(ctx, k); {
	case err == nil:
		if len(t.failing) == 0 && len(t.queue) == 0 {
			t.saidCannot = false
			t.rewrite.Reset()
		}
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // the watch will bring the change that came first
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	default:
		t.complain(ctx, err)
		t.failing[k.Namespace] = true
		t.rewrite.schedule()
	}
}

func (t *term) write(ctx context.Context, k key) error {
	a, wanted := t.wanted[k]
	if !wanted {
		if err := t.client.remove(ctx, k); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		delete(t.stored, k)
		return nil
	}
	o := t.stored[k]
	o.Namespace, o.Name, o.Status = k.Namespace, k.Name, a.status(o.Status, time.Now())
	o, err := t.client.put(ctx, o)
	if err == nil {
		t.stored[k] = o
	}
	return err
}
