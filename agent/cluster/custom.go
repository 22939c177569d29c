package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
)

const (
	// crdPoll is how often discovery is asked about a resource that the cluster does not serve.
	crdPoll = 5 * time.Second
	// rightPoll is how often a forbidden one is tried. Each try is a line in someone's audit log.
	rightPoll = 30 * time.Second
)

// notServedError is the absence of a CRD that must be there.
type notServedError struct{ error }

// customResource lists and watches a CRD's objects, in whichever version the cluster serves.
type customResource struct {
	group, resource string
	// ifMissing is the error while it is not served.
	ifMissing error
	// optional lets it count as empty while its group is served without it.
	optional bool
	// mayBeForbidden lets it count as empty while it is forbidden, unless it has
	// been read before: a right that is withdrawn is doubt.
	mayBeForbidden bool

	clients clients
	// served is where the last list came from; nil if nowhere.
	served             atomic.Pointer[schema.GroupVersionResource]
	forbidden, wasRead atomic.Bool
	passedOver         sync.Once
}

// custom returns the informer of a custom resource.
func (c clients) custom(r *customResource, trim func(runtime.Object) (trimmed, error)) *informer {
	r.clients = c
	return &informer{resource: r.resource, example: &unstructured.Unstructured{}, list: r.list, watch: r.watch, trim: trim}
}

// converting lets a custom resource be trimmed as a struct, which needs only the fields that are used.
func converting[T any](trim func(*T) trimmed) func(runtime.Object) (trimmed, error) {
	return func(object runtime.Object) (trimmed, error) {
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &typed)
		return trim(&typed), err
	}
}

// discover returns nil only if discovery answers and leaves the resource out: a 404
// for the objects themselves would not prove that there are none.
func (r *customResource) discover(ctx context.Context) (*schema.GroupVersionResource, error) {
	discovery := r.clients.core.RESTClient()
	var group metav1.APIGroup
	err := discovery.Get().AbsPath("/apis", r.group).Do(ctx).Into(&group)
	if apierrors.IsNotFound(err) {
		return nil, notServedError{r.ifMissing}
	} else if err != nil {
		return nil, err
	}
	for _, version := range group.Versions { // most stable first
		var served metav1.APIResourceList
		if err := discovery.Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&served); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(served.APIResources, func(s metav1.APIResource) bool { return s.Name == r.resource }) {
			return &schema.GroupVersionResource{Group: r.group, Version: version.Version, Resource: r.resource}, nil
		}
	}
	return nil, nil
}

func (r *customResource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		served, err := r.discover(ctx)
		if err != nil {
			return nil, err
		}
		r.served.Store(served)
	}
	why := "the cluster does not serve it"
	if served := r.served.Load(); served != nil {
		list, err := r.clients.dynamic.Resource(*served).List(quietly(ctx), options)
		r.wasRead.CompareAndSwap(false, err == nil)
		if r.forbidden.Store(r.mayBeForbidden && apierrors.IsForbidden(err) && !r.wasRead.Load()); !r.forbidden.Load() {
			return list, err
		}
		why = "there is no right to list it"
	} else if !r.optional {
		return nil, notServedError{r.ifMissing}
	}
	r.passedOver.Do(func() {
		klog.FromContext(ctx).Info("Passing over a resource", "resource", r.resource+"."+r.group, "cause", why)
	})
	return &unstructured.UnstructuredList{}, nil
}

// watch waits for a resource that was passed over, and then has the informer list again.
func (r *customResource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	switch served := r.served.Load(); {
	case served == nil:
		for backoff.Sleep(ctx, crdPoll) {
			if served, _ := r.discover(ctx); served != nil {
				break
			}
		}
	case r.forbidden.Load():
		for backoff.Sleep(ctx, rightPoll) {
			if _, err := r.clients.dynamic.Resource(*served).List(ctx, metav1.ListOptions{Limit: 1}); err == nil || apierrors.IsNotFound(err) {
				break
			}
		}
	default:
		return r.clients.dynamic.Resource(*served).Watch(ctx, options)
	}
	return nil, apierrors.NewResourceExpired(r.resource + " can now be listed")
}
