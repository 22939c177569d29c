package desired

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Gateway is all that matters of a Gateway. Its status plays no part.
type Gateway struct {
	// request is what the Gateway asks for, but for the host.
	request   Request
	listeners []gatewayv1.Listener
}

// ReadGateway trims a Gateway.
func ReadGateway(g *gatewayv1.Gateway) Gateway {
	return Gateway{listeners: g.Spec.Listeners, request: Request{
		Classes: ParseClasses(string(g.Spec.GatewayClassName)),
		Object:  readObject(g.APIVersion, "Gateway", g),
		Exclude: readExclusion(g.Annotations),
	}}
}

// RouteObject is the part that HTTPRoutes, GRPCRoutes and TLSRoutes share, in all their versions.
type RouteObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Hostnames []gatewayv1.Hostname `json:"hostnames"`
	} `json:"spec"`
	Status gatewayv1.RouteStatus `json:"status"`
}

// Route is all that matters of a route.
type Route struct {
	request   Request
	hostnames []string
	// acceptedBy comes from the status alone, so a name stays in DNS while a
	// controller catches up with an edit.
	acceptedBy []gatewayv1.ParentReference
}

// ReadRoute trims a route.
func ReadRoute(r *RouteObject) Route {
	route := Route{request: Request{Object: readObject(r.APIVersion, r.Kind, r), Exclude: readExclusion(r.Annotations)}}
	for _, hostname := range r.Spec.Hostnames {
		route.hostnames = append(route.hostnames, string(hostname))
	}
	for _, parent := range r.Status.Parents {
		ref := parent.ParentRef
		if ptr.Deref(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && ptr.Deref(ref.Kind, "Gateway") == "Gateway" &&
			meta.IsStatusConditionTrue(parent.Conditions, string(gatewayv1.RouteConditionAccepted)) {
			route.acceptedBy = append(route.acceptedBy, ref)
		}
	}
	return route
}

// GatewayRequests returns what Gateways and their routes ask for. A route's host
// that no listener serves is returned with no class, so that it can be explained.
func GatewayRequests(gateways []Gateway, routes []Route) []Request {
	var requests []Request
	byName := map[types.NamespacedName]Gateway{}
	for _, g := range gateways {
		byName[types.NamespacedName{Namespace: g.request.Object.Namespace, Name: g.request.Object.Name}] = g
		var hosts []string
		for _, listener := range g.listeners {
			hosts = append(hosts, string(ptr.Deref(listener.Hostname, "")))
		}
		requests = append(requests, g.request.forHosts(hosts)...)
	}
	for _, r := range routes {
		unserved := slices.Clone(r.hostnames)
		for _, ref := range r.acceptedBy {
			namespace := ptr.Deref(ref.Namespace, gatewayv1.Namespace(r.request.Object.Namespace))
			g := byName[types.NamespacedName{Namespace: string(namespace), Name: string(ref.Name)}]
			hosts := r.hostsOn(g, ref)
			request := r.request
			request.Classes = g.request.Classes
			requests = append(requests, request.forHosts(hosts)...)
			unserved = slices.DeleteFunc(unserved, func(host string) bool { return slices.Contains(hosts, host) })
		}
		requests = append(requests, r.request.forHosts(unserved)...)
	}
	return requests
}

// hostsOn returns the hosts that the route serves through one parent.
func (r Route) hostsOn(g Gateway, ref gatewayv1.ParentReference) []string {
	var named, allowing []gatewayv1.Listener
	for _, l := range g.listeners {
		if ptr.Deref(ref.SectionName, l.Name) == l.Name && ptr.Deref(ref.Port, l.Port) == l.Port {
			named = append(named, l)
			if g.allows(l, r.request.Object) {
				allowing = append(allowing, l)
			}
		}
	}
	if len(allowing) == 0 {
		allowing = named // the controller accepted the route, and knows its listeners better
	}
	hostnames := r.hostnames
	if len(hostnames) == 0 {
		hostnames = []string{""}
	}
	var hosts []string
	for _, l := range allowing {
		for _, hostname := range hostnames {
			switch listener := string(ptr.Deref(l.Hostname, "")); {
			case covers(listener, hostname):
				hosts = append(hosts, hostname)
			case covers(hostname, listener):
				hosts = append(hosts, listener)
			}
		}
	}
	return hosts
}

// allows reports whether a listener can take the route. A namespace selector is
// taken to match, since checking it would need the right to read every Namespace.
func (g Gateway) allows(l gatewayv1.Listener, route Object) bool {
	allowed := ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{})
	from := ptr.Deref(ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{}).From, gatewayv1.NamespacesFromSame)
	switch {
	case from == gatewayv1.NamespacesFromSame && route.Namespace != g.request.Object.Namespace:
		return false
	case len(allowed.Kinds) > 0:
		return slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool { return string(k.Kind) == route.Kind })
	case route.Kind == "TLSRoute":
		return l.Protocol == gatewayv1.TLSProtocolType
	}
	return l.Protocol == gatewayv1.HTTPProtocolType || l.Protocol == gatewayv1.HTTPSProtocolType
}

// covers reports whether pattern matches every name that host does. An empty
// one matches all, and a wildcard stands for one label or more.
func covers(pattern, host string) bool {
	suffix, wildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || wildcard && strings.HasSuffix(host, suffix)
}
