package desired

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Inputs is what Kubernetes says.
type Inputs struct {
	// Nodes has the node in question and, if that is an ingress node, all the others.
	Nodes          []Node
	Requests       []source.Request
	DefaultClasses []source.Class
	// Hostless has the objects that ask for no host, to tell them from deleted ones.
	Hostless []*source.Source
	// Skipped has what was left out as objects were read.
	Skipped []source.Skip
	// Endpoints has, for each Service in use, the nodes where it has a ready endpoint.
	Endpoints map[types.NamespacedName][]string
	// UnknownEndpoints has the Services whose EndpointSlices are not known. Their names neither come nor go.
	UnknownEndpoints map[types.NamespacedName]bool
	// SourcesUnknown is set if only Nodes were read, so that nothing tells which names are asked for.
	SourcesUnknown bool
	// Claiming has the nodes that hold a number.
	Claiming map[string]bool
}

// Add adds what the sources ask for.
func (in *Inputs) Add(sources ...*source.Source) {
	count := 0
	for _, s := range sources {
		count += len(s.Hosts)
	}
	in.Requests = slices.Grow(in.Requests, count)
	for _, s := range sources {
		for _, host := range s.Hosts {
			in.Requests = append(in.Requests, source.Request{Host: host, Source: s})
		}
		if len(s.Hosts) == 0 {
			in.Hostless = append(in.Hostless, s)
		}
		if !s.Excluded {
			in.Skipped = append(in.Skipped, s.Skipped...)
		}
	}
}

// State is what a policy makes of its inputs. It is never changed.
type State struct {
	policy Policy
	in     Inputs

	// ingress has the ingress nodes, Ready or not, in byte order of name.
	ingress   []Node
	nodeNames map[landb.Name]bool
	// admitted has the requests that stand, under their alias.
	admitted map[landb.Name][]*source.Request
	// reserved has, for each name in an ingress node's annotations, the node that gets it.
	reserved map[landb.Name]string
	skipped  []source.Skip
	// named has the names that other objects than solvers ask for, admitted or not. It is nil if there is no solver.
	named map[landb.Name]bool
	// followed has the Services whose names follow their endpoints.
	followed map[types.NamespacedName]bool

	names func() []landb.Name
	index func() index
}

// Decide admits the requests.
func (p Policy) Decide(in Inputs) *State {
	s := &State{
		policy: p, in: in, skipped: slices.Clone(in.Skipped),
		nodeNames: map[landb.Name]bool{},
		admitted:  make(map[landb.Name][]*source.Request, len(in.Requests)),
		reserved:  map[landb.Name]string{},
		followed:  map[types.NamespacedName]bool{},
	}
	s.names = sync.OnceValue(func() []landb.Name { return slices.Sorted(maps.Keys(s.admitted)) })
	s.index = sync.OnceValue(s.newIndex)
	for _, node := range in.Nodes {
		if node.Ingress {
			s.ingress = append(s.ingress, node)
			s.nodeNames[node.label()] = true
		}
	}
	slices.SortFunc(s.ingress, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range slices.Backward(s.ingress) { // the first by name wins
		if node.Ready || in.Claiming[node.Name] {
			s.reserve(node)
		}
	}
	s.admitAll()
	return s
}

// admitAll lets a solver of cert-manager count only for a host that nothing else names. It copies
// the host from that object, but neither its class nor its annotations, and must not undo those.
func (s *State) admitAll() {
	if slices.ContainsFunc(s.in.Requests, func(r source.Request) bool { return r.Solver }) {
		s.named = map[landb.Name]bool{}
		for name := range s.reserved {
			s.named[name] = true
		}
		for _, r := range s.in.Requests {
			if name, _ := source.ParseHost(r.Host); !r.Solver {
				s.named[name] = true
			}
		}
	}
	for i := range s.in.Requests {
		s.admit(&s.in.Requests[i])
	}
}

func (s *State) admit(r *source.Request) {
	name, why := s.Judge(*r)
	if why != "" {
		s.skipped = append(s.skipped, source.Skip{Value: r.Host, Object: r.Object, Reason: why})
		return
	}
	s.admitted[name] = append(s.admitted[name], r)
	if r.NeedsEndpoint {
		s.followed[serviceOf(r)] = true
	}
}

func (s *State) reserve(node Node) {
	if name, why := parseOwnHost(node.Host); why == "" {
		s.reserved[name] = node.Name
	}
	for _, text := range node.Aliases {
		if entry, why := source.ParseAlias(text); why == "" {
			s.reserved[entry.Name] = node.Name
		}
	}
}

// Judge returns the alias that a request asks for, and the first reason against it.
func (s *State) Judge(r source.Request) (landb.Name, reason.Reason) {
	name, why := source.ParseHost(r.Host)
	switch {
	case why == reason.OtherDomain:
	case r.Excluded:
		why = reason.Excluded
	case r.Obstacle != "":
		why = r.Obstacle
	case r.Object.OfGatewayAPI() && len(r.Classes) == 0:
		why = reason.NotAccepted
	case !s.serves(nil, &r):
		why = reason.ClassNotAdmitted
	case r.Solver && s.named[name]:
		why = reason.Solver
	case len(r.ExternalIPs) > 0 && !slices.ContainsFunc(s.ingress, func(n Node) bool { return n.hasAnyOf(r.ExternalIPs) }):
		why = reason.NoExternalIP
	case why == reason.Wildcard && r.Object.HasListeners():
		why = reason.WildcardListener
	case s.nodeNames[name]:
		why = reason.NodeName
	}
	return name, why
}

// reaches reports whether a request is for the node, were that an ingress node.
func (s *State) reaches(node Node, r *source.Request) bool {
	return s.serves(node.Pool, r) && (len(r.ExternalIPs) == 0 || node.hasAnyOf(r.ExternalIPs))
}

// serves reports whether the request's class passes the policy and then the pool.
// A kind that is not named here is treated as an Ingress.
func (s *State) serves(pool []source.Class, r *source.Request) bool {
	classes, filter := r.Classes, s.policy.IngressClasses
	switch {
	case r.Object.Kind == source.ServiceKind:
		if filter = nil; len(classes) == 0 {
			return true
		}
	case r.Object.OfGatewayAPI():
		if filter = s.policy.GatewayClasses; len(filter) == 0 {
			return false
		}
	case len(classes) > 0:
	case s.policy.Classless || len(filter)+len(pool) == 0:
		return true
	default:
		classes = s.in.DefaultClasses
	}
	return len(narrow(narrow(classes, filter), pool)) > 0
}

// Policy returns the policy that the state was decided under.
func (s *State) Policy() Policy { return s.policy }

// IngressNodes returns the ingress nodes, Ready or not, in byte order of name.
func (s *State) IngressNodes() []Node { return s.ingress }

// Aliases returns the number of distinct aliases that admitted objects ask for.
func (s *State) Aliases() int { return len(s.admitted) }

// Askers returns the admitted objects that ask for a name.
func (s *State) Askers(name landb.Name) []source.Object {
	var objects []source.Object
	for _, r := range s.admitted[name] {
		objects = append(objects, r.Object)
	}
	return slices.Compact(objects)
}

// Skipped returns the requests that were left out. A Want has those of its Node.
func (s *State) Skipped() []source.Skip { return s.skipped }

// Nodes returns every Node of the inputs.
func (s *State) Nodes() []Node { return s.in.Nodes }

// Claims reports whether a node holds a number.
func (s *State) Claims(node Node) bool { return s.in.Claiming[node.Name] }

// SourcesUnknown reports whether nothing tells which names are asked for.
func (s *State) SourcesUnknown() bool { return s.in.SourcesUnknown }

// Names returns the admitted names, sorted.
func (s *State) Names() []landb.Name { return s.names() }

// Admitted reports whether an admitted object asks for the name.
func (s *State) Admitted(name landb.Name) bool { return len(s.admitted[name]) > 0 }
