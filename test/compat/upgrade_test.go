//go:build compat

package compat

import (
	"slices"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

var shop = []string{"shop"}

// Under sticky only the claims and the servers say which number is whose.
func TestWhatEachReleaseStoredIsRead(t *testing.T) {
	for _, release := range releases {
		t.Run(release.commit, func(t *testing.T) {
			const sticky = "LANDB_SUFFIX_POLICY=sticky"
			c := start(t)
			c.install(release)
			c.SetIngress("shop", "shop.cern.ch")
			nodes := []string{"node-3", "node-2", "node-1"}
			for i, node := range nodes {
				c.AddIngressNodes(node)
				c.restart(node, sticky)
				c.settle(shop, nodes[:i+1]...)
			}
			c.Annotate("node-1", "landb.cern.ch/set=WEB", "landb.cern.ch/aliases=pinned")
			state := testbed.Numbered(shop, nodes...)
			state["node-1"] = state["node-1"].And("pinned").InSets("WEB")
			c.WaitFor(state)
			c.StopAgents()

			c.Cloud.ResetCalls()
			c.DeleteNode("node-2")
			c.install(current)
			for _, node := range []string{"node-1", "node-3"} {
				c.restart(node, sticky)
				c.WaitForMetrics(node, testbed.Metrics{"landb_node_in_sync": 1, "landb_node_removal_held": 0})
			}
			delete(state, "node-2")
			c.WaitFor(state)
			c.WaitForClaims(testbed.Claims{0: "node-3", 2: "node-1"})
			c.wantNoWrite("for the upgrade", "node-1", "node-3")
		})
	}
}

func TestVersionsRunSideBySide(t *testing.T) {
	t.Run("upgrade and roll back", func(t *testing.T) { sideBySide(t, last, current) })
	t.Run("roll back and upgrade", func(t *testing.T) { sideBySide(t, current, last) })
}

// sideBySide has an agent of one version lead and clear a dead node, whose
// number an agent of the other version then takes.
func sideBySide(t *testing.T, from, to *version) {
	c := start(t)
	all := []string{"node-1", "node-2", "node-3"}
	c.AddIngressNodes(all...)
	c.SetIngress("shop", "shop.cern.ch")
	c.run(from, "node-1")
	c.WaitForMetrics("node-1", testbed.Metrics{"landb_leader": 1})
	c.run(from, "node-2", "node-3")
	c.settle(shop, all...)

	c.Cloud.Observe(func(w standin.Write) {
		for _, node := range []string{"node-1", "node-3"} {
			if !slices.Contains(c.Cloud.Resolve("shop"), c.Server(node)) {
				t.Errorf("%s is not in shop after %s", node, w.Call)
			}
		}
	})
	restart := func(v *version, nodes []string, restarted ...string) {
		t.Helper()
		c.Cloud.ResetCalls()
		c.run(v, restarted...)
		c.settle(shop, nodes...)
		c.wantNoWrite("for a restart", all...)
	}
	restart(to, all, "node-2", "node-3")

	left := []string{"node-1", "node-3"}
	c.Agent("node-2").Kill()
	c.DeleteNode("node-2")
	c.settle(shop, left...)
	c.WaitForMetrics("node-1", testbed.Metrics{`landb_cleanups_total{reason="deleted",result="success"}`: 1})
	for node, want := range map[string]int{"node-1": 0, "node-3": 1} {
		if writes := c.Cloud.Calls().Server(c.Server(node)).Writes(); len(writes) != want {
			t.Errorf("renumbering wrote %d times to %s, want %d:\n%s", len(writes), node, want, writes)
		}
	}

	restart(to, left, "node-1")
	c.WaitForLeader()
	restart(from, left, left...)
	if duplicates := c.Cloud.Duplicates(); len(duplicates) > 0 {
		t.Errorf("entries were on two servers: %v", duplicates)
	}
}
