package desired

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// Backend is what one admitted request needs of a node, for its name to answer there.
type Backend struct {
	// InPool is set if the node is an ingress node of the request's pool.
	InPool bool
	// Controller is set if the ingress controller answers for the name.
	Controller bool
	// Service is set if the name answers only where that Service has a ready endpoint.
	Service types.NamespacedName
	// Unaccepted is set if the request keeps a name that is published, and publishes none.
	Unaccepted bool
}

// Backends yields one for each admitted request for the name: those of the node's pool, if there are any.
func (s *State) Backends(node Node, name landb.Name) iter.Seq[Backend] {
	return func(yield func(Backend) bool) {
		inPool := s.InPool(node, name)
		for _, r := range s.admitted[name] {
			b := Backend{InPool: inPool, Unaccepted: r.KeepOnly, Controller: r.Object.Kind != source.ServiceKind}
			if r.NeedsEndpoint {
				b.Service = serviceOf(r)
			}
			if (!inPool || s.reaches(node, r)) && !yield(b) {
				return
			}
		}
	}
}

// InPool reports whether the node is an ingress node of the name's pool.
func (s *State) InPool(node Node, name landb.Name) bool {
	return node.Ingress && slices.ContainsFunc(s.admitted[name], func(r *source.Request) bool { return s.reaches(node, r) })
}

func serviceOf(r *source.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.Object.Namespace, Name: r.Object.Name}
}

// Services yields those whose names follow their endpoints.
func (s *State) Services() iter.Seq[types.NamespacedName] { return maps.Keys(s.followed) }

// Endpoint reports whether any of the Services has a ready endpoint on the node, and whether that is known.
func (s *State) Endpoint(node Node, services ...types.NamespacedName) (ready, known bool) {
	known = !s.in.SourcesUnknown
	for _, service := range services {
		ready, known = ready || slices.Contains(s.in.Endpoints[service], node.Name), known && !s.in.UnknownEndpoints[service]
	}
	return ready, known
}
