package cluster

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/desired"
)

var errNoGatewayAPI = errors.New("the Gateway API CRDs are not installed; install them, or unset --gateway-class")

func gatewayAPI(c clients, policy desired.Policy) []*informer {
	if len(policy.GatewayClasses) == 0 {
		return nil
	}
	const group = gatewayv1.GroupName
	informers := []*informer{
		c.custom(&customResource{group: group, resource: "gateways", ifMissing: errNoGatewayAPI},
			converting(func(g *gatewayv1.Gateway) trimmed { return gateway{new(desired.ReadGateway(g))} })),
		// The first release's RBAC has no right to these.
		c.custom(&customResource{group: group, resource: "listenersets", ifMissing: errNoGatewayAPI, optional: true, mayBeForbidden: true},
			converting(func(s *gatewayv1.ListenerSet) trimmed { return gateway{new(desired.ReadListenerSet(s))} })),
	}
	for _, resource := range []string{"httproutes", "grpcroutes", "tlsroutes"} {
		informers = append(informers, c.custom(&customResource{group: group, resource: resource, ifMissing: errNoGatewayAPI, optional: true}, trimRoute))
	}
	return informers
}

func trimRoute(object runtime.Object) (trimmed, error) {
	var (
		r      desired.RouteObject
		common struct {
			Spec gatewayv1.CommonRouteSpec `json:"spec"`
		}
	)
	content, converter := object.(*unstructured.Unstructured).Object, runtime.DefaultUnstructuredConverter
	err := errors.Join(converter.FromUnstructured(content, &r), converter.FromUnstructured(content, &common))
	return route{new(desired.ReadRouteWithParents(&r, common.Spec.ParentRefs))}, err
}

type (
	gateway struct{ *desired.Gateway }
	route   struct{ *desired.Route }
)

func (g gateway) addTo(b *builder) { b.gateways = append(b.gateways, g.Gateway) }
func (r route) addTo(b *builder)   { b.routes = append(b.routes, r.Route) }
