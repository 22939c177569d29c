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
	// Hostless has the Ingresses and routes that ask for no host, to tell them from deleted ones.
	Hostless []source.Object
	// Skipped has what was left out of objects that are past a limit.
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
		r := s.Request
		for _, r.Host = range s.Hosts {
			in.Requests = append(in.Requests, r)
		}
		if len(s.Hosts) == 0 {
			in.Hostless = append(in.Hostless, r.Object)
		}
		if !r.Exclude.Excludes() {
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
	// declined has the names that only excluded objects, or those of other classes, ask for. It is for solvers.
	declined map[landb.Name]reason.Reason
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
	s.admitAll()
	for _, node := range slices.Backward(s.ingress) { // the first by name wins
		if node.Ready || in.Claiming[node.Name] {
			s.reserve(node)
		}
	}
	return s
}

// admitAll takes cert-manager's solvers last. They copy a host from its own
// object, but neither its class nor its annotations, and must not undo those.
func (s *State) admitAll() {
	var solvers []*source.Request
	var told source.Object
	for i := range s.in.Requests {
		if r := &s.in.Requests[i]; r.Solver {
			solvers = append(solvers, r)
		} else if s.admit(r) && !r.Exclude.Valid() && r.Object != told {
			told, s.skipped = r.Object, append(s.skipped, source.Skip{Value: string(r.Exclude), Object: r.Object, Reason: reason.BadExclusion})
		}
	}
	if len(solvers) == 0 {
		return
	}
	s.declined = map[landb.Name]reason.Reason{}
	for _, skip := range s.skipped {
		if skip.Reason == reason.Excluded || skip.Reason == reason.ClassNotAdmitted {
			if name, _ := source.ParseHost(skip.Value); s.admitted[name] == nil {
				s.declined[name] = skip.Reason
			}
		}
	}
	for _, r := range solvers {
		s.admit(r)
	}
}

func (s *State) admit(r *source.Request) bool {
	name, why := s.Judge(*r)
	if why != "" {
		s.skipped = append(s.skipped, source.Skip{Value: r.Host, Object: r.Object, Reason: why})
		return false
	}
	s.admitted[name] = append(s.admitted[name], r)
	if r.NeedsEndpoint {
		s.followed[serviceOf(r)] = true
	}
	return true
}

func (s *State) reserve(node Node) {
	if name, why := parseOwnHost(node.Host); why == "" {
		s.reserved[name] = node.Name
	}
	for _, text := range node.Aliases {
		if entry, why := parseAlias(text); why == "" {
			s.reserved[entry.Name] = node.Name
		}
	}
}

// Judge returns the alias that a request asks for, and the first reason against it.
func (s *State) Judge(r source.Request) (landb.Name, reason.Reason) {
	name, why := source.ParseHost(r.Host)
	switch {
	case why == reason.OtherDomain:
	case r.Exclude.Excludes():
		why = reason.Excluded
	case r.Obstacle != "":
		why = r.Obstacle
	case r.Object.OfGatewayAPI() && len(r.Classes) == 0:
		why = reason.NotAccepted
	case !s.serves(nil, &r):
		why = reason.ClassNotAdmitted
	case r.Solver && s.declined[name] != "":
		why = s.declined[name]
	case why == reason.Wildcard && r.Object.HasListeners():
		why = reason.WildcardListener
	case s.nodeNames[name]:
		why = reason.NodeName
	}
	return name, why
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

// SourcesUnknown reports whether nothing tells which names are asked for.
func (s *State) SourcesUnknown() bool { return s.in.SourcesUnknown }

// Names returns the admitted names, sorted.
func (s *State) Names() []landb.Name { return s.names() }

// Admitted reports whether an admitted object asks for the name.
func (s *State) Admitted(name landb.Name) bool { return len(s.admitted[name]) > 0 }
