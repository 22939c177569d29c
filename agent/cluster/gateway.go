package cluster

import (
	"errors"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

var errNoGatewayAPI = errors.New("the Gateway API CRDs are not installed; install them, or unset --gateway-class")

func gatewayAPI(c clients, policy desired.Policy) []*informer {
	if len(policy.GatewayClasses) == 0 {
		return nil
	}
	const group = gatewayv1.GroupName
	informers := []*informer{
		c.custom(&customResource{group: group, resource: "gateways", ifMissing: errNoGatewayAPI},
			converting(func(g *gatewayv1.Gateway) trimmed { return gateway{new(source.ReadGateway(g))} })),
		// The first release's RBAC has no right to these.
		c.custom(&customResource{group: group, resource: "listenersets", ifMissing: errNoGatewayAPI, optional: true, mayBeForbidden: true},
			converting(func(s *gatewayv1.ListenerSet) trimmed { return gateway{new(source.ReadListenerSet(s))} })),
	}
	for _, resource := range []string{"httproutes", "grpcroutes", "tlsroutes"} {
		informers = append(informers, c.custom(&customResource{group: group, resource: resource, ifMissing: errNoGatewayAPI, optional: true},
			converting(func(r *source.RouteObject) trimmed { return route{new(source.ReadRoute(r))} })))
	}
	return informers
}

type (
	gateway struct{ *source.Gateway }
	route   struct{ *source.Route }
)

func (g gateway) addTo(b *builder) { b.gateways = append(b.gateways, g.Gateway) }
func (r route) addTo(b *builder)   { b.routes = append(b.routes, r.Route) }
