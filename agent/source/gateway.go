package source

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	source    *Source
	listeners []listener
	// allowsSets is where a Gateway takes ListenerSets from.
	allowsSets namespaces
	// acceptedBy is the Gateway that has accepted a ListenerSet.
	acceptedBy parent
}

type listener struct {
	name     gatewayv1.SectionName
	hostname string
	port     gatewayv1.PortNumber
	// kinds is the kinds of route that it takes.
	kinds []string
	// from is where it takes them from.
	from namespaces
}

// namespaces are those from which a Gateway or a listener lets other objects attach. The zero value has none.
type namespaces struct{ byName labels.Selector }

// readNamespaces keeps of a selector only the terms on a namespace's name. It takes
// the rest on trust, since checking those would need the right to read every Namespace.
func readNamespaces(from gatewayv1.FromNamespaces, selector *metav1.LabelSelector, own string) namespaces {
	switch from {
	case gatewayv1.NamespacesFromAll:
		return namespaces{labels.Everything()}
	case gatewayv1.NamespacesFromSame:
		return namespaces{labels.SelectorFromSet(labels.Set{corev1.LabelMetadataName: own})}
	case gatewayv1.NamespacesFromSelector:
		if whole, err := metav1.LabelSelectorAsSelector(selector); err == nil {
			terms, _ := whole.Requirements()
			terms = slices.DeleteFunc(terms, func(term labels.Requirement) bool { return term.Key() != corev1.LabelMetadataName })
			return namespaces{labels.NewSelector().Add(terms...)}
		}
	default:
	}
	return namespaces{}
}

func (n namespaces) include(namespace string) bool {
	return n.byName != nil && n.byName.Matches(labels.Set{corev1.LabelMetadataName: namespace})
}

func readListener(l gatewayv1.Listener, namespace string) listener {
	allowed := ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{})
	rule := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
	from := readNamespaces(ptr.Deref(rule.From, gatewayv1.NamespacesFromSame), rule.Selector, namespace)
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
	return listener{l.Name, string(ptr.Deref(l.Hostname, "")), l.Port, kinds, from}
}

func (r Reader) readListeners(apiVersion, kind string, o metav1.Object, class gatewayv1.ObjectName, listeners []gatewayv1.Listener) *Gateway {
	g := &Gateway{}
	var hosts []string
	for i, l := range listeners {
		g.listeners = append(g.listeners, readListener(l, o.GetNamespace()))
		hosts = append(hosts, g.listeners[i].hostname)
	}
	g.source = r.read(apiVersion, kind, o, string(class), hosts)
	return g
}

// ReadGateway trims a Gateway.
func (r Reader) ReadGateway(gateway *gatewayv1.Gateway) *Gateway {
	g := r.readListeners(gateway.APIVersion, GatewayKind, gateway, gateway.Spec.GatewayClassName, gateway.Spec.Listeners)
	if allowed := gateway.Spec.AllowedListeners; allowed != nil && allowed.Namespaces != nil {
		g.allowsSets = readNamespaces(ptr.Deref(allowed.Namespaces.From, ""), allowed.Namespaces.Selector, gateway.Namespace)
	}
	return g
}

// ReadListenerSet trims a ListenerSet, which acts as a Gateway of its parent's class.
func (r Reader) ReadListenerSet(set *gatewayv1.ListenerSet) *Gateway {
	var listeners []gatewayv1.Listener
	for _, entry := range set.Spec.Listeners {
		listeners = append(listeners, gatewayv1.Listener(entry))
	}
	g := r.readListeners(set.APIVersion, ListenerSetKind, set, "", listeners)
	if ref, answer := set.Spec.ParentRef, readAnswer(set.Status.Conditions); answer != refused {
		g.acceptedBy = readParentRef(gatewayv1.ParentReference{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, set.Namespace).parent
		g.source.KeepOnly = answer == notReady
	}
	return g
}

func (g *Gateway) key() parent {
	o := g.source.Object
	return parent{gatewayv1.GroupName, o.Kind, o.Namespace, o.Name}
}

// answer is what a controller says in the condition Accepted.
type answer int

const (
	refused answer = iota
	// notReady is how some controllers refuse all that uses a listener whose certificate is missing.
	notReady
	accepted
)

func readAnswer(conditions []metav1.Condition) answer {
	switch c := meta.FindStatusCondition(conditions, string(gatewayv1.RouteConditionAccepted)); {
	case c == nil:
	case c.Status == metav1.ConditionTrue:
		return accepted
	case slices.Contains([]string{"NoReadyListeners", "NoMatchingParent", "ListenersNotValid"}, c.Reason):
		return notReady
	}
	return refused
}

// GatewaySources joins Gateways, ListenerSets and routes.
func GatewaySources(gateways []*Gateway, routes []*Route) []*Source {
	parents := map[parent]*Gateway{}
	for _, g := range gateways {
		if g.key().kind == GatewayKind {
			parents[g.key()] = g
		}
	}
	var sources []*Source
	for _, g := range gateways {
		if g.key().kind == ListenerSetKind {
			g = &Gateway{source: new(*g.source), listeners: g.listeners, acceptedBy: g.acceptedBy}
			if owner := parents[g.acceptedBy]; owner != nil && owner.allowsSets.include(g.key().namespace) {
				g.source.Classes, parents[g.key()] = owner.source.Classes, g
			} else {
				g.source.Obstacle = reason.NoListenerSet
			}
		}
		sources = append(sources, g.source)
	}
	for _, r := range routes {
		sources = append(sources, r.sources(parents)...)
	}
	return sources
}
