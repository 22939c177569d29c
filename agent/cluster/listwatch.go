package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/backoff"
)

const (
	// pageSize and pageBytes bound how much of a list is in memory untrimmed.
	pageSize       = 250
	pageBytes      = 8 << 20
	requestTimeout = time.Minute

	// resumeWithin is the longest gap between two watches in which etcd is taken not to have been restored.
	resumeWithin = 30 * time.Second
	maxReconnect = 10 * time.Second
)

// boundedPages fails the read of a page over pageBytes, unless it is a page of one object.
type boundedPages struct{ http.RoundTripper }

func (t boundedPages) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if limit := r.URL.Query().Get("limit"); err == nil && limit != "" && limit != "1" {
		response.Body = http.MaxBytesReader(nil, response.Body, pageBytes)
	}
	return response, err
}

// quietly keeps client-go from logging a page that is too large as an error.
func quietly(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// listAll lists every object that plays a part, in order of name. It asks for the latest state:
// a restarted agent must not see an older cluster than it has already published.
// A reflector's own paging would keep every page untrimmed until the last.
func (i *informer) listAll(ctx context.Context) (*metainternal.List, error) {
	all := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := i.list(pageCtx, options)
		cancel()
		if errors.As(err, new(*http.MaxBytesError)) {
			options.Limit = max(options.Limit/8, 1)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", i.resource, err)
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			kept, err := i.trim(object)
			if kept != nil {
				all.Items = append(all.Items, newItem(object.(metav1.Object), kept))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", i.resource, err)
		}
		m := page.(metav1.ListInterface)
		if all.ResourceVersion, options.Continue = m.GetResourceVersion(), m.GetContinue(); options.Continue == "" {
			slices.SortFunc(all.Items, func(a, b runtime.Object) int { return compareItems(a.(*item), b.(*item)) })
			return all, nil
		}
		// A page that turns out too large has been sent for nothing.
		if sized, known := page.(interface{ Size() int }); !known || sized.Size() < pageBytes/2 {
			options.Limit = min(options.Limit+options.Limit/2+1, pageSize)
		}
	}
}

// listWatch connects a store to the API server. Its reflector makes one call at a time.
type listWatch struct {
	*store
	// resumeAt is when the next watch is due: after a list, or when the last watch times out.
	resumeAt time.Time
}

func newListWatch(s *store) cache.ListerWatcher {
	lw := &listWatch{store: s}
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: lw.list, WatchFuncWithContext: lw.watch}, lw)
}

func (lw *listWatch) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for {
		list, err := lw.informer.listAll(ctx)
		if err == nil {
			lw.resumeAt = time.Now()
			return list, nil
		}
		lw.distrust(err)
		if !errors.Is(err, errNoGatewayAPI) || !backoff.Sleep(ctx, crdPoll) {
			return nil, err
		}
	}
}

// watch resumes only a watch that ran its full time, and has the
// reflector list again after any other. A restore of etcd takes the API servers
// down, and afterwards they accept a resource version from the lost history and
// skip all that came before it. No comparison of versions would tell, since the
// new history may already have passed the old.
func (lw *listWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	start := time.Now()
	w, err := lw.informer.watch(ctx, options)
	// The reflector would retry too, but its pause would grow to a minute, and be taken again before the list.
	for pause := time.Second / 2; utilnet.IsConnectionRefused(err) && backoff.Sleep(ctx, wait.Jitter(pause, 1)); pause = min(pause*5/4, maxReconnect) {
		lw.resumeAt = time.Time{}
		w, err = lw.informer.watch(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	if start.Before(lw.resumeAt.Add(-time.Second)) || time.Since(lw.resumeAt) > resumeWithin {
		w.Stop()
		return nil, apierrors.NewResourceExpired("the watch of " + lw.informer.resource + " was interrupted")
	}
	lw.resumeAt = time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
	return w, nil
}

// IsWatchListSemanticsUnSupported turns streaming lists off. Pages bound memory
// as well, and do so on API servers that cannot stream.
func (*listWatch) IsWatchListSemanticsUnSupported() bool { return true }
