//go:build compat

package compat

import (
	"fmt"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

// guarded is what the last release's overlay of that name sets, but for the grace.
func guarded(more ...string) []string {
	return append([]string{
		"LANDB_GUARD_REMOVALS=true", "LANDB_KEEP_LAST_INGRESS_NODE=true", "LANDB_WITHDRAW_ON=cordon,exclude-label,deletion,network-unavailable",
	}, more...)
}

func (c cluster) waitForHold(label string, names int) {
	c.t.Helper()
	c.WaitForMetrics("node-1", testbed.Metrics{"landb_node_removal_held": 1, fmt.Sprintf("landb_node_aliases_waiting{reason=%q}", label): float64(names)})
}

// Two names are too few for this version to begin a hold of most names.
func TestWhatTheLastReleaseHeldStaysHeld(t *testing.T) {
	for label, slip := range map[string]func(cluster){
		"held":      func(c cluster) { c.DeleteIngress("sites") },
		"last_copy": func(c cluster) { c.Label("node-1", "role-") },
	} {
		t.Run(label, func(t *testing.T) {
			c := start(t)
			c.AddIngressNodes("node-1")
			c.SetIngress("sites", "shop.cern.ch", "wiki.cern.ch")
			c.install(last)
			c.restart("node-1", guarded()...)
			c.settle([]string{"shop", "wiki"}, "node-1")
			c.Cloud.ResetCalls()
			slip(c)
			c.waitForHold(label, 2)
			shown := c.WaitForEvent("Node/node-1 RemovalHeld")

			for range 2 { // the second reads this version's own report
				c.run(current, "node-1")
				c.waitForHold(label, 2)
			}
			c.wantNoWrite("under the hold", "node-1")

			t.Log("The line that the last release showed still approves.")
			c.Approve("node-1", shown)
			c.WaitFor(testbed.State{})
		})
	}
}

// The changelog tells users what these show.
func TestWhatARollbackDoesToEachHold(t *testing.T) {
	var twelve, hosts []string
	for i := range 12 {
		twelve = append(twelve, fmt.Sprint("site-", i))
		hosts = append(hosts, twelve[i]+".cern.ch")
	}
	all := testbed.Aliases(0, twelve...).And("shop--load-0-")
	for name, tc := range map[string]struct {
		// slip returns the settings that the agent has from then on.
		slip func(cluster) []string
		// label and held are the reason and the number of the names that this version holds.
		label string
		held  int
		// asked is what Kubernetes still asks for. With its guards on, the last release keeps more only if stillHeld.
		asked     testbed.Carried
		stillHeld bool
	}{
		"most names": {func(c cluster) []string { c.DeleteIngress("sites"); return nil }, "held", 12, testbed.Aliases(0, "shop"), true},
		"last copy":  {func(c cluster) []string { c.Label("node-1", "role-"); return nil }, "last_copy", 13, testbed.Carried{}, true},
		"settings changed": {func(cluster) []string {
			return []string{"LANDB_INGRESS_CLASS=public", "LANDB_PROCESS_CLASSLESS_INGRESS=true"}
		},
			"held", 1, testbed.Aliases(0, twelve...), false},
		"set by hand": {func(c cluster) []string {
			c.Agent("node-1").Stop()
			c.Server("node-1").DeleteMetadata(testbed.OwnerKey)
			c.Server("node-1").SetMetadata(map[string]string{testbed.AliasKey + "9": "legacy", testbed.SetKey: "WEB"})
			return nil
		}, "held", 1, all, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.AddIngressNodes("node-1")
			c.SetIngress("sites", hosts...)
			private := testbed.NewIngress("shop", "shop.cern.ch")
			private.Spec.IngressClassName = new("private")
			c.ApplyIngress(private)
			c.run(current, "node-1")
			c.settle(append([]string{"shop"}, twelve...), "node-1")
			settings := tc.slip(c)
			c.restart("node-1", settings...)
			c.waitForHold(tc.label, tc.held)

			c.install(last)
			c.restart("node-1", guarded(settings...)...)
			if tc.stillHeld {
				c.waitForHold(tc.label, tc.held)
				c.Must(c.Check(testbed.State{"node-1": all}))
				c.restart("node-1", "LANDB_REMOVAL_DELAY") // its defaults hold nothing
			}
			c.WaitFor(testbed.State{"node-1": tc.asked})
		})
	}
}
