package cluster

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/source"
)

// Snapshot is what a view holds at one moment. Callers must not change it.
type Snapshot struct {
	desired.Inputs
	// Leases has the claims. A view of every Node has the other nodes' Leases too.
	Leases []claim.Lease
}

// Decide admits the requests.
func (s Snapshot) Decide(policy desired.Policy) *desired.State {
	s.Claiming = claim.Claiming(s.Leases)
	return policy.Decide(s.Inputs)
}

// Placement returns what a ranking is made from, but for the observer's own part.
func (s Snapshot) Placement(policy desired.Policy, now time.Time) placement.Cluster {
	return placement.Cluster{Now: now, State: s.Decide(policy), Reports: claim.Reports(s.Nodes, s.Leases)}
}

// Node returns the Node of that name.
func (s Snapshot) Node(name string) (desired.Node, bool) {
	i := slices.IndexFunc(s.Nodes, func(n desired.Node) bool { return n.Name == name })
	if i < 0 {
		return desired.Node{}, false
	}
	return s.Nodes[i], true
}

// trimmed is what a cache keeps of one object. An update that leaves it deeply equal wakes nobody.
type trimmed interface{ addTo(*builder) }

// builder is a snapshot in the making.
type builder struct {
	Snapshot
	nodes, asking []trimmed
}

// shared lets snapshots and views share their Nodes and requests, which are most of their size.
type shared struct{ nodes, requests *lastBuilt }

func newShared() shared {
	return shared{&lastBuilt{build: buildNodes}, &lastBuilt{build: buildRequests}}
}

// lastBuilt builds again only from other objects. A cached one gets a new address when it changes.
type lastBuilt struct {
	build func([]trimmed) desired.Inputs

	mu     sync.Mutex
	from   []trimmed
	inputs desired.Inputs
}

func (l *lastBuilt) get(from []trimmed) desired.Inputs {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(from, l.from) {
		l.from, l.inputs = from, l.build(from)
	}
	return l.inputs
}

func newSnapshot(objects []trimmed, s shared) Snapshot {
	var b builder
	b.Endpoints, b.UnknownEndpoints = map[types.NamespacedName][]string{}, map[types.NamespacedName]bool{}
	for _, object := range objects {
		object.addTo(&b)
	}
	in := s.requests.get(b.asking)
	b.Requests, b.Hostless, b.Skipped = slices.Clip(in.Requests), slices.Clip(in.Hostless), append(b.Skipped, in.Skipped...)
	b.Nodes = slices.Clip(s.nodes.get(b.nodes).Nodes)
	return b.Snapshot
}

// asker is an Ingress or a Service.
type asker struct{ *source.Source }

func (s asker) addTo(b *builder) { b.asking = append(b.asking, s) }

func buildRequests(objects []trimmed) (in desired.Inputs) {
	var (
		sources  []*source.Source
		gateways []*source.Gateway
		routes   []*source.Route
	)
	for _, object := range objects {
		switch o := object.(type) {
		case asker:
			sources = append(sources, o.Source)
		case gateway:
			gateways = append(gateways, o.Gateway)
		case route:
			routes = append(routes, o.Route)
		}
	}
	in.Add(append(sources, source.GatewaySources(gateways, routes)...)...)
	return in
}

type node desired.Node

func (n *node) addTo(b *builder) { b.nodes = append(b.nodes, n) }

// buildNodes takes the first of a Node that several informers have.
func buildNodes(objects []trimmed) desired.Inputs {
	nodes, seen := make([]desired.Node, 0, len(objects)), make(map[string]bool, len(objects))
	for _, object := range objects {
		if n := object.(*node); !seen[n.Name] {
			seen[n.Name], nodes = true, append(nodes, desired.Node(*n))
		}
	}
	return desired.Inputs{Nodes: nodes}
}

type lease claim.Lease

func (l *lease) addTo(b *builder) { b.Leases = append(b.Leases, claim.Lease(*l)) }
