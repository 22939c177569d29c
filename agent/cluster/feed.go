package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
)

const (
	// pageSize bounds how many whole objects are in memory at once.
	pageSize       = 250
	requestTimeout = time.Minute
)

// feed is one informer, which runs while any view needs it.
type feed struct {
	// what names the objects in messages.
	what    string
	example runtime.Object
	list    cache.ListWithContextFunc
	watch   cache.WatchFuncWithContext
	read    func(runtime.Object) (part, error)

	mu    sync.Mutex
	views map[*View]bool
	run   *run
}

// run is one life of a feed's informer.
type run struct {
	store    cache.Store
	informer cache.Controller
	stop     context.CancelFunc
	// listed is set by the first list that succeeds.
	listed atomic.Bool
	// trouble is why the last list failed.
	trouble atomic.Pointer[error]
}

// item is what a cache keeps of an object.
type item struct {
	namespace, name, version string
	part                     part
}

func (i *item) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: i.namespace, Name: i.name, ResourceVersion: i.version}
}
func (i *item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item) DeepCopyObject() runtime.Object   { return i } // never changed

func (f *feed) trim(object runtime.Object) (*item, error) {
	if trimmed, done := object.(*item); done {
		return trimmed, nil
	}
	m, err := meta.Accessor(object)
	if err != nil {
		return nil, err
	}
	part, err := f.read(object)
	return &item{m.GetNamespace(), m.GetName(), m.GetResourceVersion(), part}, err
}

// fetch lists every object, trimming page by page. It asks for the latest state:
// a restarted agent must not see an older cluster than it has already published.
func (f *feed) fetch(ctx context.Context) (*metainternal.List, error) {
	all := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := f.list(pageCtx, options)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", f.what, err)
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			trimmed, err := f.trim(object)
			all.Items = append(all.Items, trimmed)
			return err
		})
		m, metaErr := meta.ListAccessor(page)
		if err := errors.Join(err, metaErr); err != nil {
			return nil, fmt.Errorf("reading %s: %w", f.what, err)
		}
		all.ResourceVersion, options.Continue = m.GetResourceVersion(), m.GetContinue()
		if options.Continue == "" {
			return all, nil
		}
	}
}

// current returns the objects straight from the API server.
func (f *feed) current(ctx context.Context) ([]*item, error) {
	list, err := f.fetch(ctx)
	if err != nil {
		return nil, err
	}
	return items(list.Items), nil
}

// cached returns the informer's store, or why it cannot be trusted: it has not
// synced, or it has lost its watch and cannot list.
func (f *feed) cached() (cache.Store, error) {
	f.mu.Lock()
	r := f.run
	f.mu.Unlock()
	if r != nil {
		if trouble := r.trouble.Load(); trouble != nil {
			return nil, *trouble
		}
		if r.informer.HasSynced() {
			return r.store, nil
		}
	}
	return nil, fmt.Errorf("waiting for the list of %s", f.what)
}

// items returns trimmed objects in order of name, so that decisions are repeatable.
func items[T any](objects []T) []*item {
	sorted := make([]*item, len(objects))
	for i, object := range objects {
		sorted[i] = any(object).(*item)
	}
	slices.SortFunc(sorted, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return sorted
}

func (f *feed) join(ctx context.Context, v *View) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.run == nil {
		f.views, f.run = map[*View]bool{}, f.start(ctx, nil)
	}
	f.views[v] = true
}

func (f *feed) leave(v *View) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.views, v)
	if len(f.views) == 0 {
		f.run.stop()
		f.run = nil
	}
}

func (f *feed) notify() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for v := range f.views {
		v.wake()
	}
}

// notifyReport wakes only the views that follow reports.
func (f *feed) notifyReport() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for v := range f.views {
		if v.interest.Load().Reports {
			v.wake()
		}
	}
}

// restart replaces a run whose store has fallen behind. An informer that lists
// again does not tell when its store has caught up, but a new one does.
func (f *feed) restart(ctx context.Context, old *run, trouble error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.run == old {
		old.stop()
		f.run = f.start(ctx, &trouble)
	}
}

func (f *feed) start(ctx context.Context, trouble *error) *run {
	r := &run{}
	r.trouble.Store(trouble)
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx)) // it may outlive the view that starts it
	logger := klog.FromContext(ctx)
	r.store, r.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        &logger,
		ListerWatcher: listWatch{f, r},
		ObjectType:    f.example,
		Transform:     func(object any) (any, error) { return f.trim(object.(runtime.Object)) },
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { f.notify() },
			DeleteFunc: func(any) { f.notify() },
			UpdateFunc: func(before, after any) {
				if !reflect.DeepEqual(before.(*item).part.significant(), after.(*item).part.significant()) {
					f.notify()
				} else if !before.(*item).part.sameReports(after.(*item).part) {
					f.notifyReport()
				}
			},
		},
	})
	go r.informer.RunWithContext(ctx)
	go func() {
		select {
		case <-ctx.Done():
		case <-r.informer.HasSyncedChecker().Done():
			f.notify()
			debug.FreeOSMemory() // the first list is the largest garbage that this program makes
		}
	}()
	return r
}

// listWatch connects a feed to its informer.
type listWatch struct {
	feed *feed
	run  *run
}

func (lw listWatch) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for {
		list, err := lw.feed.fetch(ctx)
		if err == nil {
			lw.run.listed.Store(true)
			if lw.run.trouble.Swap(nil) != nil {
				lw.feed.notify()
			}
			return list, nil
		}
		lw.run.trouble.Store(&err)
		if lw.run.listed.Load() {
			lw.feed.restart(ctx, lw.run, err)
		}
		lw.feed.notify()
		if !errors.Is(err, errNotServed) || !backoff.Sleep(ctx, crdPoll) {
			return nil, err
		}
	}
}

func (lw listWatch) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return lw.feed.watch(ctx, options)
}

func (lw listWatch) List(options metav1.ListOptions) (runtime.Object, error) {
	return lw.ListWithContext(context.Background(), options)
}

func (lw listWatch) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return lw.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported turns streaming lists off. Pages bound memory
// as well, and do so on API servers that cannot stream.
func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }
