package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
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

// listAll lists every object, trimming page by page. It asks for the latest state:
// a restarted agent must not see an older cluster than it has already published.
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
			cached, err := i.transform(object)
			all.Items = append(all.Items, cached)
			return err
		})
		m, metaErr := meta.ListAccessor(page)
		if err := errors.Join(err, metaErr); err != nil {
			return nil, fmt.Errorf("reading %s: %w", i.resource, err)
		}
		all.ResourceVersion, options.Continue = m.GetResourceVersion(), m.GetContinue()
		if options.Continue == "" {
			return all, nil
		}
		options.Limit = min(options.Limit+options.Limit/2+1, pageSize)
	}
}

// listWatch connects one run of an informer to the API server. Its reflector makes one call at a time.
type listWatch struct {
	informer *informer
	run      *informerRun
	listed   bool
	// resumeAt is when the next watch is due: after a list, or when the last watch times out.
	resumeAt time.Time
}

func (lw *listWatch) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for {
		list, err := lw.informer.listAll(ctx)
		if err == nil {
			lw.listed, lw.resumeAt = true, time.Now()
			if lw.run.listErr.Swap(nil) != nil {
				lw.informer.notify(significant)
			}
			return list, nil
		}
		lw.run.listErr.Store(&err)
		if lw.listed {
			lw.informer.restart(ctx, lw.run, err)
		}
		lw.informer.notify(significant)
		if !errors.As(err, new(notServedError)) || !backoff.Sleep(ctx, crdPoll) {
			return nil, err
		}
	}
}

// WatchWithContext resumes only a watch that ran its full time, and has the
// reflector list again after any other. A restore of etcd takes the API servers
// down, and afterwards they accept a resource version from the lost history and
// skip all that came before it. No comparison of versions would tell, since the
// new history may already have passed the old.
func (lw *listWatch) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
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

func (lw *listWatch) List(options metav1.ListOptions) (runtime.Object, error) {
	return lw.ListWithContext(context.Background(), options)
}

func (lw *listWatch) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return lw.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported turns streaming lists off. Pages bound memory
// as well, and do so on API servers that cannot stream.
func (*listWatch) IsWatchListSemanticsUnSupported() bool { return true }
