package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// services watches the ingress controllers' EndpointSlices, and Services if they are published.
// Those of published Services come and go with them, so each view keeps its own.
func services(c clients, policy desired.Policy) []*informer {
	var informers []*informer
	for _, name := range policy.IngressServices {
		informers = append(informers, c.endpointSlices(name))
	}
	if policy.PublishServices {
		published := newInformer("Services", c.core.Services(""), metav1.ListOptions{}, func(s *corev1.Service) trimmed {
			return asker{policy.Reader().ReadService(s)}
		})
		published.needsEndpoints = true
		informers = append(informers, published)
	}
	return informers
}

// idle reports whether an object is absent, or is a Service that has nothing to do with us.
func idle(object trimmed) bool {
	s, asks := object.(asker)
	return object == nil || asks && s.Object.Kind == source.ServiceKind && len(s.Hosts)+len(s.Skipped) == 0
}

// endpointSlices returns an informer of one Service's EndpointSlices.
func (c clients) endpointSlices(service types.NamespacedName) *informer {
	only := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	i := newInformer("EndpointSlices of "+service.String(), c.endpoints.EndpointSlices(service.Namespace), only, func(slice *discoveryv1.EndpointSlice) trimmed {
		var nodes []string
		for _, endpoint := range slice.Endpoints {
			if endpoint.NodeName != nil && ptr.Deref(endpoint.Conditions.Ready, true) { // as the API defines an unset one
				nodes = append(nodes, *endpoint.NodeName)
			}
		}
		slices.Sort(nodes)
		return readyEndpoints{service, slices.Compact(nodes)}
	})
	i.small = true
	return i
}

// readyEndpoints is the nodes on which one EndpointSlice has a ready endpoint.
type readyEndpoints struct {
	service types.NamespacedName
	nodes   []string
}

func (e readyEndpoints) addTo(b *builder) {
	b.Endpoints[e.service] = append(b.Endpoints[e.service], e.nodes...)
}

// unknownEndpoints stands in for the EndpointSlices of a Service that are not cached.
type unknownEndpoints types.NamespacedName

func (u unknownEndpoints) addTo(b *builder) { b.UnknownEndpoints[types.NamespacedName(u)] = true }

// unfollowed is a Service past source.MaxServices.
type unfollowed asker

func (u unfollowed) addTo(b *builder) {
	unknownEndpoints(asker(u).name()).addTo(b)
	b.Skipped = append(b.Skipped, source.Skip{Value: u.Hosts[0], Object: u.Object, Reason: reason.TooManyServices})
}

func (s asker) name() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Object.Namespace, Name: s.Object.Name}
}

// servicesInUse returns the Services whose endpoints are to be followed, and what
// stands in for those of the rest. The oldest are first, so that a new one displaces none.
func servicesInUse(objects []trimmed) (followed []types.NamespacedName, rest []trimmed) {
	var inUse []asker
	for _, object := range objects {
		if s, isSource := object.(asker); isSource && s.UsesEndpoints() {
			inUse = append(inUse, s)
		}
	}
	slices.SortStableFunc(inUse, func(a, b asker) int { return cmp.Compare(a.Created, b.Created) })
	for i, s := range inUse {
		if i < source.MaxServices {
			followed = append(followed, s.name())
		} else {
			rest = append(rest, unfollowed(s))
		}
	}
	return followed, rest
}
