package lifecycle

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

var both = []string{"blog", "shop"}

// inEachMode runs a test with a LANDB that refuses duplicates, and one that records them.
func inEachMode(t *testing.T, test func(cluster)) {
	t.Parallel()
	for _, mode := range []standin.DuplicateMode{standin.RefuseDuplicates, standin.RecordDuplicates} {
		t.Run(mode.String(), func(t *testing.T) {
			c := start(t)
			c.Cloud.SetDuplicateMode(mode)
			c.SetIngress("both", "blog.cern.ch", "shop.cern.ch")
			test(c)
		})
	}
}

// keepInDNS fails the test if any write leaves one of the nodes without one of its names.
func (c cluster) keepInDNS(names []string, nodes ...string) {
	var writes atomic.Int32
	c.Cloud.Observe(func(w standin.Write) {
		writes.Add(1)
		for _, name := range names {
			for _, node := range nodes {
				if !slices.Contains(c.Cloud.Resolve(name), c.Server(node)) {
					c.t.Errorf("%s is not in %s after %s", node, name, w.Call)
				}
			}
		}
	})
	c.t.Cleanup(func() {
		if writes.Load() == 0 {
			c.t.Error("no write was checked")
		}
	})
}

// keepUnique fails the test if any write puts an entry on two servers, or tries to.
func (c cluster) keepUnique() {
	c.Cloud.Observe(func(w standin.Write) {
		holders := map[string]*standin.Server{}
		for _, server := range c.Cloud.Servers() {
			for _, entry := range server.Entries() {
				if holder, taken := holders[entry]; taken {
					c.t.Errorf("%s is on %s and %s after %s", entry, holder, server, w.Call)
				}
				holders[entry] = server
			}
		}
	})
	c.t.Cleanup(func() {
		c.wantNone("LANDB refused", c.Cloud.Calls().Where(func(call standin.Call) bool { return call.Refused }))
	})
}

func TestTheFirstOfFiveNodesLeavesAndANewFirstOneJoins(t *testing.T) {
	inEachMode(t, func(c cluster) {
		staying := []string{"node-2", "node-3", "node-4", "node-5"}
		c.keepUnique()
		c.AddIngressNodes("node-1")
		c.AddIngressNodes(staying...)
		c.lead("node-5", "node-1", "node-2", "node-3", "node-4")
		c.waitForNumbering(both, append([]string{"node-1"}, staying...)...)
		c.keepInDNS(both, staying...)

		c.Agent("node-1").Kill()
		c.DeleteNode("node-1")
		c.waitForNumbering(both, staying...)

		c.AddIngressNodes("node-0")
		c.StartAgents("node-0")
		c.waitForNumbering(both, append([]string{"node-0"}, staying...)...)
	})
}

func TestHandSetNumberingsEndSorted(t *testing.T) {
	t.Parallel()
	nodes := []string{"node-1", "node-2", "node-3"}
	for _, tc := range []struct {
		name string
		// numbers are those of blog and shop on each node.
		numbers [3][2]int
		// tangled numberings cannot be described by claims, and may clash for a moment.
		tangled bool
	}{
		{"from 1", [3][2]int{{1, 1}, {2, 2}, {3, 3}}, false},
		{"reversed", [3][2]int{{2, 2}, {1, 1}, {0, 0}}, false},
		{"with duplicates", [3][2]int{{1, 1}, {1, 1}, {0, 0}}, true},
		{"several on one server", [3][2]int{{1, 2}, {0, 1}, {2, 0}}, true},
	} {
		for _, order := range []string{"together", "one by one"} {
			t.Run(tc.name+", "+order, func(t *testing.T) {
				inEachMode(t, func(c cluster) {
					for i, n := range tc.numbers {
						aliases := fmt.Sprintf("blog--load-%d-,shop--load-%d-", n[0], n[1])
						c.AddNode(testbed.Node{Name: nodes[i], Ingress: true, Metadata: keys{testbed.AliasKey: aliases}})
					}
					c.keepInDNS(both, nodes...)
					if !tc.tangled {
						c.keepUnique()
					}
					if order == "together" {
						c.StartAgents(nodes...)
					} else {
						for _, node := range nodes {
							c.StartAgents(node)
							c.waitForCall("a write by "+node, func(call standin.Call) bool {
								return call.ServerID == c.Server(node).ID && call.IsWrite() && call.Status != 0
							})
						}
					}
					c.waitForNumbering(both, nodes...)
				})
			})
		}
	}
}
