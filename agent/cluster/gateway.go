package cluster

import (
	"context"
	"errors"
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
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

// crdPoll is how often discovery is asked about a resource that the cluster does not serve.
const crdPoll = 5 * time.Second

var errNoGatewayAPI = errors.New("the Gateway API CRDs are not installed; install them, or unset --gateway-class")

type (
	gateway struct{ *source.Gateway }
	route   struct{ *source.Route }
)

func (g gateway) addTo(b *builder) { b.asking = append(b.asking, g) }
func (r route) addTo(b *builder)   { b.asking = append(b.asking, r) }

func gatewayAPI(c clients, policy desired.Policy) []*informer {
	if len(policy.GatewayClasses) == 0 {
		return nil
	}
	reader := policy.Reader()
	informers := []*informer{
		gatewayInformer(c, "gateways", func(g *gatewayv1.Gateway) trimmed { return gateway{reader.ReadGateway(g)} }),
		gatewayInformer(c, "listenersets", func(s *gatewayv1.ListenerSet) trimmed { return gateway{reader.ReadListenerSet(s)} }),
	}
	for _, resource := range []string{"httproutes", "grpcroutes", "tlsroutes"} {
		informers = append(informers, gatewayInformer(c, resource, func(r *source.RouteObject) trimmed { return route{reader.ReadRoute(r)} }))
	}
	return informers
}

func gatewayInformer[T any](c clients, resource string, trim func(*T) trimmed) *informer {
	r := &gatewayResource{clients: c, name: resource}
	return &informer{resource: resource, list: r.list, watch: r.watch, trim: func(object runtime.Object) (trimmed, error) {
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &typed)
		return trim(&typed), err
	}}
}

// gatewayResource is read in whichever version the cluster serves. All but Gateways may be missing.
type gatewayResource struct {
	clients
	name string
	// served is where the last list came from; nil if nowhere.
	served     atomic.Pointer[schema.GroupVersionResource]
	passedOver sync.Once
}

// discover returns nil only if discovery answers and leaves the resource out. A 404 for the
// objects would not prove that there are none, and a RESTMapper takes a failure for absence.
func (r *gatewayResource) discover(ctx context.Context) (*schema.GroupVersionResource, error) {
	all, err := r.discovery.ServerGroupsWithContext(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all.Groups, func(g metav1.APIGroup) bool { return g.Name == gatewayv1.GroupName })
	if i < 0 {
		return nil, errNoGatewayAPI
	}
	for _, version := range all.Groups[i].Versions { // most stable first
		served, err := r.discovery.ServerResourcesForGroupVersionWithContext(ctx, version.GroupVersion)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(served.APIResources, func(s metav1.APIResource) bool { return s.Name == r.name }) {
			return &schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: version.Version, Resource: r.name}, nil
		}
	}
	return nil, nil
}

func (r *gatewayResource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		served, err := r.discover(ctx)
		if err != nil {
			return nil, err
		}
		r.served.Store(served)
	}
	if served := r.served.Load(); served != nil {
		return r.dynamic.Resource(*served).List(quietly(ctx), options)
	} else if r.name == "gateways" {
		return nil, errNoGatewayAPI
	}
	r.passedOver.Do(func() {
		klog.FromContext(ctx).Info("Passing over a resource", "resource", r.name+"."+gatewayv1.GroupName, "cause", "the cluster does not serve it")
	})
	return &unstructured.UnstructuredList{}, nil
}

// watch waits for a resource that was passed over, and then has the reflector list again.
func (r *gatewayResource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	served := r.served.Load()
	if served != nil {
		return r.dynamic.Resource(*served).Watch(ctx, options)
	}
	for served == nil && backoff.Sleep(ctx, crdPoll) {
		served, _ = r.discover(ctx)
	}
	return nil, apierrors.NewResourceExpired(r.name + " can now be listed")
}
