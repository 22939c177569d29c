package cluster

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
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

// trimmed is what a cache keeps of one object. An update that leaves it deeply equal wakes nobody.
type trimmed interface{ addTo(*builder) }

// builder is a snapshot in the making.
type builder struct {
	Snapshot
	hasNode map[string]bool
	asking
}

// asking is the cached objects that ask for hosts. An object that changes gets a new address.
type asking struct {
	sources  []*source.Source
	gateways []*source.Gateway
	routes   []*source.Route
}

// requestCache lets snapshots share their requests, which are most of their size, until an asking object changes.
type requestCache struct {
	mu     sync.Mutex
	of     asking
	inputs desired.Inputs
}

func (c *requestCache) get(a asking) desired.Inputs {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(a.sources, c.of.sources) || !slices.Equal(a.gateways, c.of.gateways) || !slices.Equal(a.routes, c.of.routes) {
		c.of, c.inputs = a, desired.Inputs{}
		c.inputs.Add(slices.Concat(a.sources, source.GatewaySources(a.gateways, a.routes))...)
	}
	return c.inputs
}

func newSnapshot(objects []trimmed, requests *requestCache) Snapshot {
	nodes := 0
	for _, object := range objects {
		if _, isNode := object.(*node); isNode {
			nodes++
		}
	}
	b := builder{hasNode: make(map[string]bool, nodes)}
	b.Nodes = slices.Grow(b.Nodes, nodes) // growing by steps would be most of the leader's garbage
	b.Endpoints, b.UnknownEndpoints = map[types.NamespacedName][]string{}, map[types.NamespacedName]bool{}
	for _, object := range objects {
		object.addTo(&b)
	}
	in := requests.get(b.asking)
	b.Requests, b.Hostless, b.Skipped = slices.Clip(in.Requests), slices.Clip(in.Hostless), append(b.Skipped, in.Skipped...)
	return b.Snapshot
}

// source is an object that asks for hosts.
type asker struct{ *source.Source }

func (s asker) addTo(b *builder) { b.sources = append(b.sources, s.Source) }

// node is a Node. Where several informers have it, the first counts.
type node desired.Node

func (n *node) addTo(b *builder) {
	if !b.hasNode[n.Name] {
		b.hasNode[n.Name], b.Nodes = true, append(b.Nodes, desired.Node(*n))
	}
}

// claims is a Lease, which is one claim or none.
type claims []suffix.Claim

func (c claims) addTo(b *builder) { b.Claims = append(b.Claims, c...) }

// sameHolders ignores what gives nobody work: a claim matters when it changes
// hands or is challenged, not each time that its holder confirms it.
func (c claims) sameHolders(other claims) bool {
	return slices.EqualFunc(c, other, func(a, b suffix.Claim) bool {
		a.Version, a.Report = b.Version, b.Report
		return reflect.DeepEqual(a, b)
	})
}

func (c claims) sameReports(other claims) bool {
	return slices.EqualFunc(c, other, func(a, b suffix.Claim) bool { return a.Report.Equal(b.Report) })
}
