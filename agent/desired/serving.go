package desired

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// serving is how well an ingress node would answer for a name, from worst to best.
type serving int

const (
	outsidePool serving = iota
	// noEndpoint means that only Services ask for the name, and none has a ready endpoint on the node.
	noEndpoint
	// noController means that the ingress controller has a ready endpoint on other nodes only.
	noController
	// unknownEndpoints means that a Service's EndpointSlices have not synced, so its name neither comes nor goes.
	unknownEndpoints
	answers
)

// serving returns the best that any object which asks for the name achieves on the node.
func (s *State) serving(node Node, name landb.Name) serving {
	best := outsidePool
	for _, r := range s.admitted[name] {
		switch service := (types.NamespacedName{Namespace: r.Object.Namespace, Name: r.Object.Name}); {
		case !node.Ingress || !s.serves(node.Pool, r):
		case r.NeedsEndpoint && s.in.UnknownEndpoints[service]:
			best = max(best, unknownEndpoints)
		case r.NeedsEndpoint && !slices.Contains(s.in.Endpoints[service], node.Name):
			best = max(best, noEndpoint)
		case r.Object.Kind != source.ServiceKind && !s.hasController(node) && s.controllerRunsNear(node) && s.controllerRunsFor(r):
			best = max(best, noController)
		default:
			return answers
		}
	}
	return best
}

// hasController is true of every node unless the policy names the controllers' Services.
func (s *State) hasController(node Node) bool {
	return len(s.policy.IngressServices) == 0 || slices.ContainsFunc(s.policy.IngressServices, func(service types.NamespacedName) bool {
		return slices.Contains(s.in.Endpoints[service], node.Name)
	})
}

// controllerRunsFor reports whether any Ready node of the request's pool has the
// controller. While none does, the setting is ignored: it may be mistyped.
func (s *State) controllerRunsFor(r *source.Request) bool {
	return slices.ContainsFunc(s.ingress, func(n Node) bool { return n.Ready && s.serves(n.Pool, r) && s.hasController(n) })
}

// IgnoresIngressService reports whether no Ready ingress node of the node's pool
// has a ready endpoint of the Services that the policy names.
func (w Want) IgnoresIngressService() bool {
	return w.Numbered() && !w.state.hasController(w.Node) && !w.state.controllerRunsNear(w.Node)
}

func (s *State) controllerRunsNear(node Node) bool {
	return slices.ContainsFunc(s.ingress, func(n Node) bool {
		return n.Ready && s.hasController(n) && (len(node.Pool) == 0 || len(narrow(node.Pool, n.Pool)) > 0)
	})
}

// Witness is a node that a removal relies on. Whoever removes confirms it first:
// a report can be stale, and two nodes can each take the other for a witness.
type Witness struct {
	Node Node
	// Names is what it must have published, sorted. If there are none, it replaces a NotReady node.
	Names []landb.Name
}

// mayWitness reports whether a node should carry the name and has no reason to give it up.
func (s *State) mayWitness(node Node, name landb.Name) bool {
	return node.Ready && node.Withdrawal == "" && s.serving(node, name) == answers
}

// vouches is Inventory.Vouches for a node's claim. One with no report passes
// here, since only the read of its server can tell.
func (s *State) vouches(node Node, names ...landb.Name) bool {
	inventory, claims := s.in.Inventories[node.Name]
	return claims && (inventory == nil || inventory.Vouches(names...))
}

// carries reports whether a node's claim shows the name on its server, and not on the way out.
func (s *State) carries(node Node, name landb.Name) bool {
	inventory := s.in.Inventories[node.Name]
	if inventory == nil {
		return false
	}
	terms, found := inventory.Find(name)
	return found && !terms.Due
}

// anyOther reports whether some ingress node but the Want's own passes a test.
func (w Want) anyOther(test func(Node) bool) bool {
	return slices.ContainsFunc(w.state.ingress, func(n Node) bool { return n.Name != w.Node.Name && test(n) })
}
