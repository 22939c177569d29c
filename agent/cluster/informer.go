package cluster

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
)

// informer caches one resource, trimmed. It runs while any view subscribes to it.
type informer struct {
	// resource names the objects in messages.
	resource string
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
	store *store
	stop  context.CancelFunc
}

// client is the part of a typed client that an informer uses.
type client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newInformer returns an informer of the objects that match the selectors in only.
func newInformer[Object, List runtime.Object](resource string, c client[List], only metav1.ListOptions, trim func(Object) trimmed) *informer {
	selecting := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	return &informer{
		resource: resource,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.List(quietly(ctx), selecting(options))
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, selecting(options))
		},
		trim: func(object runtime.Object) (trimmed, error) { return trim(object.(Object)), nil },
	}
}

// cached returns the informer's objects, or why they cannot be trusted: it has not
// synced, or it has lost its watch and cannot list.
func (i *informer) cached() ([]trimmed, error) {
	i.mu.Lock()
	s := i.store
	i.mu.Unlock()
	if s == nil {
		return nil, i.unsynced()
	}
	return s.read()
}

func (i *informer) unsynced() error { return fmt.Errorf("waiting for the list of %s", i.resource) }

func (i *informer) subscribe(ctx context.Context, v *View) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.store == nil {
		i.views, i.store = map[*View]bool{}, &store{informer: i, err: i.unsynced()}
		ctx, i.stop = context.WithCancel(context.WithoutCancel(ctx)) // it may outlive the view that starts it
		options := cache.ReflectorOptions{Name: i.resource, TypeDescription: i.resource, Logger: new(klog.FromContext(ctx))}
		go cache.NewReflectorWithOptions(newListWatch(i.store), nil, i.store, options).RunWithContext(ctx)
	}
	i.views[v] = true
}

func (i *informer) unsubscribe(v *View) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if delete(i.views, v); len(i.views) == 0 {
		i.stop()
		i.store = nil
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

// changed takes two that differ, and nil for an object that did not or does not exist.
func (i *informer) changed(before, after trimmed) {
	was, wasLease := before.(*lease)
	is, isLease := after.(*lease)
	switch {
	case wasLease && isLease && claim.Lease(*was).SameHolder(claim.Lease(*is)):
		if !was.Report.Equal(is.Report) {
			i.notify(reportOnly)
		}
	case !idle(before) || !idle(after):
		i.notify(significant)
	}
}
