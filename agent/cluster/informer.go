package cluster

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// informer caches one resource, trimmed. It runs while any view subscribes to it.
type informer struct {
	// resource names the objects in messages.
	resource string
	example  runtime.Object
	list     cache.ListWithContextFunc
	watch    cache.WatchFuncWithContext
	// trim returns nil for an object that plays no part.
	trim func(runtime.Object) (trimmed, error)
	// small is set where there are many informers of a few objects each.
	small bool
	// needsEndpoints is set if its objects may be Services in use.
	needsEndpoints bool

	mu    sync.Mutex
	views map[*View]bool
	run   *informerRun
}

// client is the part of a typed client that an informer uses.
type client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newInformer returns an informer of the objects that match the selectors in only.
func newInformer[T any, Object interface {
	*T
	runtime.Object
}, List runtime.Object](resource string, c client[List], only metav1.ListOptions, trim func(Object) trimmed) *informer {
	selecting := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	return &informer{
		resource: resource,
		example:  Object(new(T)),
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.List(quietly(ctx), selecting(options))
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, selecting(options))
		},
		trim: func(object runtime.Object) (trimmed, error) { return trim(object.(Object)), nil },
	}
}

// informerRun is one life of an informer, with a store of its own.
type informerRun struct {
	store      cache.Store
	controller cache.Controller
	stop       context.CancelFunc
	// listErr is why the last list failed.
	listErr atomic.Pointer[error]
}

// cachedObject is what a store keeps of an object.
type cachedObject struct {
	namespace, name, version string
	trimmed                  trimmed
}

func (o *cachedObject) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: o.namespace, Name: o.name, ResourceVersion: o.version}
}
func (o *cachedObject) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (o *cachedObject) DeepCopyObject() runtime.Object   { return o } // never changed

func (i *informer) transform(object runtime.Object) (*cachedObject, error) {
	if cached, done := object.(*cachedObject); done {
		return cached, nil
	}
	m, err := meta.Accessor(object)
	if err != nil {
		return nil, err
	}
	kept, err := i.trim(object)
	return &cachedObject{m.GetNamespace(), m.GetName(), m.GetResourceVersion(), kept}, err
}

// cached returns the informer's store, or why it cannot be trusted: it has not
// synced, or it has lost its watch and cannot list.
func (i *informer) cached() (cache.Store, error) {
	i.mu.Lock()
	r := i.run
	i.mu.Unlock()
	if r != nil {
		if err := r.listErr.Load(); err != nil {
			return nil, *err
		}
		if r.controller.HasSynced() {
			return r.store, nil
		}
	}
	return nil, fmt.Errorf("waiting for the list of %s", i.resource)
}

// inOrder returns what is kept of the objects in order of name, so that decisions are repeatable.
func inOrder[T any](objects []T) []trimmed {
	var sorted []*cachedObject
	for _, object := range objects {
		if cached := any(object).(*cachedObject); cached.trimmed != nil {
			sorted = append(sorted, cached)
		}
	}
	slices.SortFunc(sorted, func(a, b *cachedObject) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	kept := make([]trimmed, len(sorted))
	for i, object := range sorted {
		kept[i] = object.trimmed
	}
	return kept
}

func (i *informer) subscribe(ctx context.Context, v *View) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.run == nil {
		i.views, i.run = map[*View]bool{}, i.start(ctx, nil)
	}
	i.views[v] = true
}

func (i *informer) unsubscribe(v *View) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.views, v)
	if len(i.views) == 0 {
		i.run.stop()
		i.run = nil
	}
}

// change says which views an event concerns.
type change int

const (
	significant change = iota
	reportOnly
)

func (i *informer) notify(c change) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for v := range i.views {
		if c == significant || v.interest.Load().Reports {
			v.wake()
		}
	}
}

// changed takes nil for an object that did not or does not exist.
func (i *informer) changed(before, after trimmed) {
	was, wasClaim := before.(claims)
	is, isClaim := after.(claims)
	switch {
	case wasClaim && isClaim && was.sameHolders(is):
		if !was.sameReports(is) {
			i.notify(reportOnly)
		}
	case !reflect.DeepEqual(before, after):
		i.notify(significant)
	}
}

// restart replaces a run whose store has fallen behind. An informer that lists
// again does not tell when its store has caught up, but a new one does.
func (i *informer) restart(ctx context.Context, old *informerRun, listErr error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.run == old {
		old.stop()
		i.run = i.start(ctx, &listErr)
	}
}

func (i *informer) start(ctx context.Context, listErr *error) *informerRun {
	r := &informerRun{}
	r.listErr.Store(listErr)
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx)) // it may outlive the view that starts it
	logger := klog.FromContext(ctx)
	r.store, r.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        &logger,
		ListerWatcher: &listWatch{informer: i, run: r},
		ObjectType:    i.example,
		Transform:     func(object any) (any, error) { return i.transform(object.(runtime.Object)) },
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { i.changed(nil, object.(*cachedObject).trimmed) },
			UpdateFunc: func(before, after any) { i.changed(before.(*cachedObject).trimmed, after.(*cachedObject).trimmed) },
			DeleteFunc: func(object any) {
				if last, known := object.(*cachedObject); !known || last.trimmed != nil {
					i.notify(significant)
				}
			},
		},
	})
	go r.controller.RunWithContext(ctx)
	go func() {
		select {
		case <-ctx.Done():
		case <-r.controller.HasSyncedChecker().Done():
			i.notify(significant)
			if !i.small {
				debug.FreeOSMemory() // the first list is the largest garbage that this program makes
			}
		}
	}()
	return r
}
