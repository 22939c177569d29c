package cluster

import (
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/suffix"
)

// Snapshot is what a view holds at one moment. Callers must not change it.
type Snapshot struct {
	desired.Inputs
	Claims []suffix.Claim
	// OwnNodeOnly is set if the view watches no claim, no source of names and no other Node.
	OwnNodeOnly bool
}

// Decide is Policy.Decide, with what the claims report among the inputs.
func (s Snapshot) Decide(policy desired.Policy, now time.Time) *desired.State {
	s.Inventories = suffix.Inventories(s.Nodes, s.Claims)
	return policy.Decide(s.Inputs, now)
}

// Node returns the Node of that name.
func (s Snapshot) Node(name string) (desired.Node, bool) {
	i := slices.IndexFunc(s.Nodes, func(n desired.Node) bool { return n.Name == name })
	if i < 0 {
		return desired.Node{}, false
	}
	return s.Nodes[i], true
}

// part is what one object adds to a snapshot.
type part struct {
	node         *desired.Node
	requests     []desired.Request
	defaultClass desired.Class
	gateway      *desired.Gateway
	route        *desired.Route
	claims       []suffix.Claim
}

// significant leaves out what gives nobody work: a claim matters when it
// changes hands, not each time that its holder confirms it.
func (p part) significant() part {
	p.claims = slices.Clone(p.claims)
	for i := range p.claims {
		p.claims[i].Version, p.claims[i].Report = "", suffix.Report{}
	}
	return p
}

func (p part) sameReports(other part) bool {
	return slices.EqualFunc(p.claims, other.claims, func(a, b suffix.Claim) bool { return a.Report.Equal(b.Report) })
}

// assemble joins the parts. Where several feeds have one Node, the first counts.
func assemble(all []*item) Snapshot {
	var (
		s        Snapshot
		gateways []desired.Gateway
		routes   []desired.Route
	)
	seen := map[string]bool{}
	for _, it := range all {
		switch p := it.part; {
		case p.node != nil && !seen[it.name]:
			seen[it.name] = true
			s.Nodes = append(s.Nodes, *p.node)
		case p.gateway != nil:
			gateways = append(gateways, *p.gateway)
		case p.route != nil:
			routes = append(routes, *p.route)
		case p.defaultClass != "":
			s.DefaultClasses = append(s.DefaultClasses, p.defaultClass)
		default:
			s.Requests = append(s.Requests, p.requests...)
			s.Claims = append(s.Claims, p.claims...)
		}
	}
	s.Requests = append(s.Requests, desired.GatewayRequests(gateways, routes)...)
	return s
}
