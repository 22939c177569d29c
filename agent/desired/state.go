package desired

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
)

// Inputs is what Kubernetes says.
type Inputs struct {
	// Nodes has the node in question and, if that is an ingress node, all the others.
	Nodes          []Node
	Requests       []Request
	DefaultClasses []Class
	// Hostless has the Ingresses and routes that ask for no host, to tell them from deleted ones.
	Hostless []Object
	// Endpoints has, for each Service in use, the nodes where it has a ready endpoint.
	Endpoints map[types.NamespacedName][]string
	// Inventories has what each node with a claim reports. It is nil for a claim with no report.
	Inventories map[string]*Inventory
}

// State is what a policy makes of its inputs at one moment. It is never changed.
type State struct {
	policy Policy
	now    time.Time
	in     Inputs

	// ingress has the ingress nodes, Ready or not, in byte order of name.
	ingress   []Node
	nodeNames map[landb.Name]bool
	// admitted has the requests that stand, under their alias.
	admitted map[landb.Name][]*Request
	// reserved has, for each name in an ingress node's annotations, the node that gets it.
	reserved map[landb.Name]string
	skipped  []Skip
	expires  time.Time
}

// Decide is the one place where Nodes and requests become what servers should carry.
func (p Policy) Decide(in Inputs, now time.Time) *State {
	s := &State{
		policy: p, now: now, in: in,
		nodeNames: map[landb.Name]bool{},
		admitted:  map[landb.Name][]*Request{},
		reserved:  map[landb.Name]string{},
	}
	for _, node := range in.Nodes {
		if node.Ingress {
			s.ingress = append(s.ingress, node)
			s.nodeNames[node.label()] = true
		}
		if end := node.Since.Add(p.Grace); s.inGrace(node) && (s.expires.IsZero() || end.Before(s.expires)) {
			s.expires = end
		}
	}
	slices.SortFunc(s.ingress, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	for i := range in.Requests {
		s.admit(&in.Requests[i])
	}
	for _, node := range slices.Backward(s.ingress) { // the first by name wins
		if s.Standing(node) != Down {
			s.reserve(node)
		}
	}
	return s
}

func (s *State) admit(r *Request) {
	name, reason := s.Judge(*r)
	if reason != "" {
		s.skipped = append(s.skipped, Skip{r.Host, r.Object, reason})
		return
	}
	s.admitted[name] = append(s.admitted[name], r)
	if !r.Exclude.valid() {
		s.skipped = append(s.skipped, Skip{string(r.Exclude), r.Object, BadExclusion})
	}
}

func (s *State) reserve(node Node) {
	if name, reason := parseOwnHost(node.Host); reason == "" {
		s.reserved[name] = node.Name
	}
	for _, text := range node.Aliases {
		if entry, reason := parseAlias(text); reason == "" {
			s.reserved[entry.Name] = node.Name
		}
	}
}

// Judge returns the alias that a request asks for, and the first reason against it.
func (s *State) Judge(r Request) (landb.Name, Reason) {
	name, reason := ParseHost(r.Host)
	switch {
	case reason == OtherDomain:
	case r.Exclude.excludes():
		reason = Excluded
	case r.Object.Kind != ingressKind && len(r.Classes) == 0:
		reason = NotAccepted
	case !s.serves(nil, &r):
		reason = ClassNotAdmitted
	case s.nodeNames[name]:
		reason = NodeName
	}
	return name, reason
}

// serves reports whether the request's class passes the policy and then the pool.
func (s *State) serves(pool []Class, r *Request) bool {
	classes, filter := r.Classes, s.policy.IngressClasses
	switch {
	case r.Object.Kind != ingressKind:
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
func (s *State) Askers(name landb.Name) []Object {
	var objects []Object
	for _, r := range s.admitted[name] {
		objects = append(objects, r.Object)
	}
	return slices.Compact(objects)
}

// Skipped returns the requests that were left out. A Want has those of its Node.
func (s *State) Skipped() []Skip { return s.skipped }

// Expires returns when the next grace period ends, or the zero time.
func (s *State) Expires() time.Time { return s.expires }
