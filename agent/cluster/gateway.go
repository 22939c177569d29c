package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
)

// crdPoll is how often discovery is asked about a kind that the cluster does not serve.
const crdPoll = 5 * time.Second

var errNotServed = errors.New("the Gateway API CRDs are not installed; install them, or unset --gateway-class")

// gatewayFeeds returns no feed unless the policy asks for the Gateway API.
func gatewayFeeds(config *rest.Config, policy desired.Policy) ([]*feed, error) {
	if len(policy.GatewayClasses) == 0 {
		return nil, nil
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	feedOf := func(resource string, optional bool, read func(runtime.Object) (part, error)) *feed {
		k := &gatewayKind{objects: objects, discovery: core.RESTClient(), resource: resource, optional: optional}
		return &feed{what: resource, example: &unstructured.Unstructured{}, list: k.list, watch: k.watch, read: read}
	}
	readRoute := converting(func(r *desired.RouteObject) part { return part{route: new(desired.ReadRoute(r))} })
	return []*feed{
		feedOf("gateways", false, converting(func(g *gatewayv1.Gateway) part { return part{gateway: new(desired.ReadGateway(g))} })),
		feedOf("httproutes", true, readRoute),
		feedOf("grpcroutes", true, readRoute),
		feedOf("tlsroutes", true, readRoute),
	}, nil
}

func converting[T any](read func(*T) part) func(runtime.Object) (part, error) {
	return func(object runtime.Object) (part, error) {
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &typed)
		return read(&typed), err
	}
}

// gatewayKind lists and watches one kind, in whichever version the cluster serves.
type gatewayKind struct {
	objects   dynamic.Interface
	discovery rest.Interface
	resource  string
	// optional kinds count as empty while they are not served.
	optional bool
	// served is where the last list came from; nil if nowhere.
	served atomic.Pointer[schema.GroupVersionResource]
}

// discover returns nil only if discovery answers and leaves the kind out: a 404
// for the objects themselves would not prove that there are none.
func (k *gatewayKind) discover(ctx context.Context) (*schema.GroupVersionResource, error) {
	var group metav1.APIGroup
	err := k.discovery.Get().AbsPath("/apis", gatewayv1.GroupName).Do(ctx).Into(&group)
	if apierrors.IsNotFound(err) {
		return nil, errNotServed
	} else if err != nil {
		return nil, err
	}
	for _, version := range group.Versions { // most stable first
		var served metav1.APIResourceList
		if err := k.discovery.Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&served); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == k.resource }) {
			return &schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: version.Version, Resource: k.resource}, nil
		}
	}
	if !k.optional {
		return nil, errNotServed
	}
	return nil, nil
}

func (k *gatewayKind) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		served, err := k.discover(ctx)
		if err != nil {
			return nil, err
		}
		k.served.Store(served)
	}
	if served := k.served.Load(); served != nil {
		return k.objects.Resource(*served).List(ctx, options)
	}
	return &unstructured.UnstructuredList{}, nil
}

// watch waits for a kind that is not served, and then has the informer list again.
func (k *gatewayKind) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if served := k.served.Load(); served != nil {
		return k.objects.Resource(*served).Watch(ctx, options)
	}
	for backoff.Sleep(ctx, crdPoll) {
		if served, _ := k.discover(ctx); served != nil {
			return nil, apierrors.NewResourceExpired(k.resource + " are now served")
		}
	}
	return nil, ctx.Err()
}
