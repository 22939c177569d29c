package landbalias

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/landb"
)

const cannotKeep = "Cannot keep LandbAlias objects, which needs their CRD and the right to write them; names are published all the same"

// informerLag is how long a write is given to show in the informer.
const informerLag = time.Second

type keyQueue = workqueue.TypedDelayingInterface[key]

// writer makes the objects say what is wanted.
type writer struct {
	client   *client
	informer cache.SharedInformer
	// listFailed is closed once a list has failed.
	listFailed chan struct{}
	inDNS      func(landb.Name) finding
	lag        time.Duration
	// Each queue has a worker, so news never waits behind a thousand new objects or lists of nodes.
	news, created, rest keyQueue
	failing             *flowcontrol.Backoff
	// sent has the version from which each object was last written. Writing from it again would only conflict.
	sent *utilcache.Expiring
	complaint
	// wanted is replaced, never changed. It is nil until a snapshot has been read with the objects' list at hand.
	wanted atomic.Pointer[map[key]alias]
}

func newWriter(api dynamic.Interface, lag time.Duration) *writer {
	c := &client{api: api.Resource(resource)}
	return &writer{
		client: c, informer: c.informer(), listFailed: make(chan struct{}), inDNS: func(landb.Name) finding { return notChecked }, lag: lag,
		news: workqueue.NewTypedDelayingQueue[key](), created: workqueue.NewTypedDelayingQueue[key](), rest: workqueue.NewTypedDelayingQueue[key](),
		failing: flowcontrol.NewBackOff(time.Second, time.Minute), sent: utilcache.NewExpiring(),
	}
}

func (w *writer) run(ctx context.Context) {
	enqueue := func(item any) {
		if k, err := cache.DeletionHandlingObjectToName(item); err == nil {
			w.enqueue(k)
		}
	}
	failed := sync.OnceFunc(func() { close(w.listFailed) })
	// These fail only on an informer that has been started.
	_, _ = w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, item any) { enqueue(item) }, DeleteFunc: enqueue})
	_ = w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if !apierrors.IsResourceExpired(err) {
			w.complain(ctx, cannotKeep, err)
			failed()
		}
	})
	var wg sync.WaitGroup
	for _, queue := range []keyQueue{w.news, w.created, w.rest} {
		context.AfterFunc(ctx, queue.ShutDown)
		wg.Go(func() {
			for k, shutdown := queue.Get(); !shutdown && ctx.Err() == nil; k, shutdown = queue.Get() {
				if pause := w.sync(ctx, k); pause > 0 {
					queue.AddAfter(k, pause)
				}
				queue.Done(k)
			}
		})
	}
	w.informer.RunWithContext(ctx)
	wg.Wait()
}

func (w *writer) stored() map[key]objectStatus {
	stored := map[key]objectStatus{}
	for _, item := range w.informer.GetStore().List() {
		o := item.(*object)
		stored[cache.MetaObjectToName(o)] = o.Status
	}
	return stored
}

func (w *writer) want(wanted map[key]alias) {
	w.wanted.Store(&wanted)
	w.failing.GC()
	for _, k := range slices.SortedFunc(maps.Keys(wanted), compareKeys) {
		w.enqueue(k)
	}
	for k := range w.stored() {
		if _, isWanted := wanted[k]; !isWanted {
			w.enqueue(k)
		}
	}
}

func (w *writer) enqueueName(name landb.Name) {
	for k := range ptr.Deref(w.wanted.Load(), nil) {
		if k.Name == string(name) {
			w.enqueue(k)
		}
	}
}

func (w *writer) enqueue(k key) {
	if _, queue := w.change(k); queue != nil {
		queue.Add(k)
	}
}

// change returns the object to write, or nil to delete it, and the queue for that. There is no queue if the object is right.
func (w *writer) change(k key) (*object, keyQueue) {
	aliases := ptr.Deref(w.wanted.Load(), nil)
	a, wanted := aliases[k]
	item, exists, _ := w.informer.GetStore().GetByKey(k.String())
	o := newObject(k)
	if exists {
		o = *item.(*object)
	}
	switch {
	case aliases == nil, !wanted && (!exists || o.DeletionTimestamp != nil):
		return nil, nil
	case !wanted:
		return nil, w.rest
	}
	stored := o.Status
	switch o.Status = a.status(stored, w.inDNS(landb.Name(k.Name)), w.lag, time.Now()); {
	case !exists:
		return &o, w.created
	case equality.Semantic.DeepEqual(o.Status, stored):
		return nil, nil
	case o.Status.State != stored.State || o.Status.condition(inDNS).Reason != stored.condition(inDNS).Reason:
		return &o, w.news
	}
	return &o, w.rest
}

// sync returns how long to wait before another try, or 0 if none is needed. Creations back off by
// namespace, so a quota costs few requests. Other writes do so by object, so none keeps another stale.
func (w *writer) sync(ctx context.Context, k key) time.Duration {
	o, queue := w.change(k)
	scope := k.String()
	switch queue {
	case nil:
		return 0
	case w.created:
		scope = k.Namespace
	}
	if w.failing.IsInBackOffSinceUpdate(scope, time.Now()) {
		return w.failing.Get(scope)
	}
	if o != nil {
		if version, sent := w.sent.Get(k); sent && version == o.ResourceVersion {
			return informerLag
		}
		w.sent.Set(k, o.ResourceVersion, informerLag)
	}
	switch err := w.client.write(ctx, k, o); {
	case err == nil, o == nil && apierrors.IsNotFound(err), namespaceGoes(err):
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // the informer will bring the change that came first
	default:
		if !apierrors.IsNotFound(err) { // the object has just gone, or else the next list fails too
			w.complain(ctx, cannotKeep, err)
		}
		w.failing.Next(scope, time.Now())
		return w.failing.Get(scope)
	}
	return 0
}

func namespaceGoes(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
		apierrors.IsNotFound(err) && status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}
