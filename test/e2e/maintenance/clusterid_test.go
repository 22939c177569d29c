package maintenance_test

import (
	"fmt"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func TestAClusterWithACopiedIDClearsOnlyItsOwnServers(t *testing.T) {
	const id = "LANDB_CLUSTER_ID=production"
	original := start(t, id)
	copied := original.StartNeighbour(id, "LANDB_SUFFIX_OFFSET=10", "LANDB_SWEEP_PERIOD=1s")
	original.ClusterID, copied.ClusterID = "production", "production"
	original.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	original.Cloud.ResetCalls()

	copied.AddIngressNodes("copy-1", "copy-2")
	copied.SetIngress("shop", "shop.cern.ch")
	copied.StartAgents("copy-1")
	copied.WaitForLeader()
	copied.StartAgents("copy-2")
	copied.WaitFor(testbed.State{"copy-1": testbed.Aliases(10, "shop"), "copy-2": testbed.Aliases(11, "shop")})

	sweeps := func() int { return len(copied.Cloud.Calls().Op(standin.OpListServers)) }
	before := sweeps()
	copied.Agent("copy-2").Kill()
	copied.DeleteNode("copy-2")
	copied.WaitFor(testbed.State{"copy-1": testbed.Aliases(10, "shop")})
	copied.Eventually("a whole sweep", func() error {
		if begun := sweeps() - before; begun < 2 {
			return fmt.Errorf("%d have begun", begun)
		}
		return nil
	})
	copied.WaitForMetrics("copy-1", testbed.Metrics{"landb_cleanups_pending": 0})
	wantNoWrite(t, original, "node-1", "node-2")

	plan := copied.Run(copied.LaptopEnv(), "plan")
	for _, node := range []string{"node-1", "node-2"} {
		if id := original.Server(node).ID; plan.Code != 2 || !strings.Contains(plan.Stdout, "Forgotten") || !strings.Contains(plan.Stdout, id) {
			t.Errorf("plan does not list %s as forgotten: %s", id, plan)
		}
	}
}

func TestANodeThatIsDownWhileTheIDChangesIsCleared(t *testing.T) {
	t.Parallel()
	for name, earlier := range map[string]string{"set": "", "changed": "staging"} {
		t.Run(name, func(t *testing.T) {
			bed := start(t, "LANDB_CLUSTER_ID="+earlier)
			if earlier != "" {
				bed.ClusterID = earlier
			}
			bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
			bed.WaitForMetrics("node-1", testbed.Metrics{"landb_node_in_sync": 1})
			bed.StopAgents()
			bed.SetReady("node-1", false)

			bed.ClusterID = "production"
			bed.StartAgent("node-2", "LANDB_CLUSTER_ID=production")
			bed.WaitFor(testbed.Numbered(both, "node-2"))
			bed.WaitForClaims(testbed.Claims{0: "node-2"})
		})
	}
}
