package source

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/reason"
)

// parent identifies what a route or a ListenerSet attaches to.
type parent struct{ group, kind, namespace, name string }

// parentRef is a ParentReference with its defaults filled in. A zero section or port selects all.
type parentRef struct {
	parent
	section gatewayv1.SectionName
	port    gatewayv1.PortNumber
}

func readParentRef(ref gatewayv1.ParentReference, namespace string) parentRef {
	return parentRef{parent{
		string(ptr.Deref(ref.Group, gatewayv1.GroupName)), string(ptr.Deref(ref.Kind, GatewayKind)),
		string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))), string(ref.Name),
	}, ptr.Deref(ref.SectionName, ""), ptr.Deref(ref.Port, 0)}
}

// Gateway is all that matters of a Gateway, whose status plays no part, or of a ListenerSet.
type Gateway struct {
	source    Source
	listeners []listener
	// acceptedBy is the Gateway that has accepted a ListenerSet.
	acceptedBy parent
}

type listener struct {
	name     gatewayv1.SectionName
	hostname string
	port     gatewayv1.PortNumber
	// kinds is the kinds of route that it takes.
	kinds []string
	// anyNamespace is set for a namespace selector too, since checking one would need the right to read every Namespace.
	anyNamespace bool
}

func readListener(l gatewayv1.Listener) listener {
	allowed := ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{})
	from := ptr.Deref(ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{}).From, gatewayv1.NamespacesFromSame)
	var kinds []string
	for _, k := range allowed.Kinds {
		kinds = append(kinds, string(k.Kind))
	}
	switch {
	case len(kinds) > 0:
	case l.Protocol == gatewayv1.TLSProtocolType:
		kinds = []string{"TLSRoute"}
	case l.Protocol == gatewayv1.HTTPProtocolType, l.Protocol == gatewayv1.HTTPSProtocolType:
		kinds = []string{"HTTPRoute", "GRPCRoute"}
	}
	return listener{l.Name, string(ptr.Deref(l.Hostname, "")), l.Port, kinds, from != gatewayv1.NamespacesFromSame}
}

func newGateway(apiVersion, kind string, o metav1.Object, class gatewayv1.ObjectName, listeners []gatewayv1.Listener) Gateway {
	var g Gateway
	var hosts []string
	for i, l := range listeners {
		g.listeners = append(g.listeners, readListener(l))
		hosts = append(hosts, g.listeners[i].hostname)
	}
	g.source = NewSource(apiVersion, kind, o, string(class), hosts)
	return g
}

// ReadGateway trims a Gateway.
func ReadGateway(g *gatewayv1.Gateway) Gateway {
	return newGateway(g.APIVersion, GatewayKind, g, g.Spec.GatewayClassName, g.Spec.Listeners)
}

// ReadListenerSet trims a ListenerSet, which acts as a Gateway of its parent's class.
func ReadListenerSet(set *gatewayv1.ListenerSet) Gateway {
	var listeners []gatewayv1.Listener
	for _, entry := range set.Spec.Listeners {
		listeners = append(listeners, gatewayv1.Listener(entry))
	}
	g := newGateway(set.APIVersion, ListenerSetKind, set, "", listeners)
	if ref := set.Spec.ParentRef; meta.IsStatusConditionTrue(set.Status.Conditions, string(gatewayv1.ListenerSetConditionAccepted)) {
		g.acceptedBy = readParentRef(gatewayv1.ParentReference{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, set.Namespace).parent
	}
	return g
}

// RouteObject is the part that HTTPRoutes, GRPCRoutes and TLSRoutes share, in all their versions.
type RouteObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ParentRefs []gatewayv1.ParentReference `json:"parentRefs"`
		Hostnames  []gatewayv1.Hostname        `json:"hostnames"`
	} `json:"spec"`
	Status gatewayv1.RouteStatus `json:"status"`
}

// Route is all that matters of a route.
type Route struct {
	source Source
	// acceptedBy comes from the status, so a name stays in DNS while a controller catches up with an edit.
	acceptedBy []parentRef
	// unknownParent is set if the route has parents, and all are of kinds that are not read.
	unknownParent bool
}

// ReadRoute trims a route.
func ReadRoute(r *RouteObject) Route {
	var hosts []string
	for _, hostname := range r.Spec.Hostnames {
		hosts = append(hosts, string(hostname))
	}
	var wanted, judged, accepted []parentRef
	for _, ref := range r.Spec.ParentRefs {
		wanted = append(wanted, readParentRef(ref, r.Namespace))
	}
	for i, status := range r.Status.Parents {
		judged = append(judged, readParentRef(status.ParentRef, r.Namespace))
		if meta.IsStatusConditionTrue(status.Conditions, string(gatewayv1.RouteConditionAccepted)) {
			accepted = append(accepted, judged[i])
		}
	}
	// Controllers leave entries for former parents. Some also leave the section or port
	// out of an entry, so any for the same parent stands in for one that is missing.
	current := slices.DeleteFunc(slices.Clone(accepted), func(a parentRef) bool {
		return !slices.ContainsFunc(wanted, func(w parentRef) bool { return a == w || a.parent == w.parent && !slices.Contains(judged, w) })
	})
	if len(current) > 0 {
		accepted = current
	}
	parents := slices.Concat(wanted, accepted)
	return Route{
		source: NewSource(r.APIVersion, r.Kind, r, "", hosts), acceptedBy: accepted,
		unknownParent: len(parents) > 0 && !slices.ContainsFunc(parents, func(p parentRef) bool {
			return p.group == gatewayv1.GroupName && Object{Kind: p.kind}.HasListeners()
		}),
	}
}

// GatewaySources joins Gateways, ListenerSets and routes.
func GatewaySources(gateways []*Gateway, routes []*Route) []*Source {
	parents := map[parent]Gateway{}
	key := func(g Gateway) parent {
		o := g.source.Request.Object
		return parent{gatewayv1.GroupName, o.Kind, o.Namespace, o.Name}
	}
	for _, g := range gateways {
		if key(*g).kind == GatewayKind {
			parents[key(*g)] = *g
		}
	}
	var sources []*Source
	for _, cached := range gateways {
		g := *cached
		if owner, found := parents[g.acceptedBy]; found && g.acceptedBy.kind == GatewayKind {
			g.source.Request.Classes = owner.source.Request.Classes
			parents[key(g)] = g
		} else if key(g).kind == ListenerSetKind {
			g.source.Request.Obstacle = reason.NoListenerSet
		}
		sources = append(sources, &g.source)
	}
	for _, r := range routes {
		sources = append(sources, r.sources(parents)...)
	}
	return sources
}

// sources returns the route once for each class that serves it. The hosts that
// no listener serves come with no class, so that they can be explained.
func (r Route) sources(parents map[parent]Gateway) []*Source {
	var sources []*Source
	unserved := r.source
	if unserved.Hosts = slices.Clone(unserved.Hosts); r.unknownParent {
		unserved.Request.Obstacle = reason.UnknownParent
	}
	for _, ref := range r.acceptedBy {
		g, found := parents[ref.parent]
		if !found && ref.kind == ListenerSetKind {
			unserved.Request.Obstacle = cmp.Or(unserved.Request.Obstacle, reason.NoListenerSet)
		}
		i := slices.IndexFunc(sources, func(s *Source) bool { return slices.Equal(s.Request.Classes, g.source.Request.Classes) })
		if i < 0 {
			i, sources = len(sources), append(sources, &Source{Request: r.source.Request})
			sources[i].Request.Classes = g.source.Request.Classes
		}
		sources[i].Hosts = slices.Compact(slices.Sorted(slices.Values(append(r.hostsOn(g, ref), sources[i].Hosts...))))
		unserved.Hosts = slices.DeleteFunc(unserved.Hosts, func(host string) bool {
			_, served := slices.BinarySearch(sources[i].Hosts, host)
			return served
		})
	}
	sources = slices.DeleteFunc(sources, func(s *Source) bool { return len(s.Hosts) == 0 })
	if len(unserved.Hosts) > 0 || len(sources) == 0 {
		sources = append(sources, &unserved)
	}
	return sources
}

// hostsOn returns the hosts that the route serves through one parent.
func (r Route) hostsOn(g Gateway, ref parentRef) []string {
	route := r.source.Request.Object
	var named, allowing []listener
	for _, l := range g.listeners {
		if cmp.Or(ref.section, l.name) == l.name && cmp.Or(ref.port, l.port) == l.port {
			named = append(named, l)
			if slices.Contains(l.kinds, route.Kind) && (l.anyNamespace || route.Namespace == ref.namespace) {
				allowing = append(allowing, l)
			}
		}
	}
	if len(allowing) == 0 {
		allowing = named // the controller accepted the route, and knows its listeners better
	}
	var hosts []string
	for _, l := range allowing {
		// A route with no hostname, such as a redirect, is not to blame for its listener's wildcard.
		if len(r.source.Hosts) == 0 && l.hostname != "" && !strings.HasPrefix(l.hostname, "*") {
			hosts = append(hosts, l.hostname)
		}
		for _, hostname := range r.source.Hosts {
			switch {
			case covers(l.hostname, hostname):
				hosts = append(hosts, hostname)
			case covers(hostname, l.hostname):
				hosts = append(hosts, l.hostname)
			}
		}
	}
	return hosts
}

// covers reports whether pattern matches every name that host does. An empty
// one matches all, and a wildcard stands for one label or more.
func covers(pattern, host string) bool {
	suffix, wildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || wildcard && strings.HasSuffix(host, suffix)
}
