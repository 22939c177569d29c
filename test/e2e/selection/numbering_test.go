package selection_test

import (
	"fmt"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

func TestUnderStickyLosingANodeTouchesNoOther(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_SUFFIX_POLICY=sticky")
	forbidDuplicates(t, bed.Cloud)
	state, claims := testbed.State{}, testbed.Claims{}
	for node, number := range map[string]int{"node-1": 3, "node-2": 0, "node-3": 4, "node-4": 1, "node-5": 2} {
		state[node], claims[number] = testbed.Aliases(number, "shop"), node
		bed.AddNode(testbed.Node{Name: node, Ingress: true, Metadata: map[string]string{testbed.AliasKey: state[node].Aliases[0]}})
	}
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-1")
	bed.StartAgents("node-2", "node-3", "node-4", "node-5")
	bed.WaitFor(state) // the hand-set numbers
	bed.WaitForClaims(claims)

	bed.Cloud.ResetCalls()
	bed.Agent("node-2").Kill()
	bed.SetReady("node-2", false)
	delete(state, "node-2")
	delete(claims, 0)
	bed.WaitFor(state)
	bed.WaitForClaims(claims)

	bed.SetIngress("later", "later.cern.ch")
	for number, node := range claims {
		state[node] = testbed.Aliases(number, "shop", "later")
	}
	bed.WaitFor(state)
	// Two keys were deleted on the lost node, and each of the others got the later name.
	wantWrites(t, bed, "node-2", "node-2", "node-1", "node-3", "node-4", "node-5")

	bed.AddIngressNodes("node-6")
	bed.StartAgents("node-6")
	state["node-6"] = testbed.Aliases(0, "shop", "later")
	bed.WaitFor(state)
}

func TestTwoClustersShareANameAndLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	blue := testbed.Start(t, "LANDB_SWEEP_PERIOD=1s")
	green := blue.StartNeighbour("LANDB_SWEEP_PERIOD=1s", "LANDB_SUFFIX_OFFSET=10")
	forbidDuplicates(t, blue.Cloud)
	blue.AddIngressNodes("blue-1", "blue-2")
	blue.SetIngress("shop", "shop.cern.ch")
	blue.StartAgents("blue-1", "blue-2")
	blueState := testbed.Numbered(names("shop"), "blue-1", "blue-2")
	blue.WaitFor(blueState)

	blue.Cloud.ResetCalls()
	green.AddIngressNodes("green-1", "green-2")
	green.SetIngress("shop", "shop.cern.ch")
	green.StartAgents("green-1", "green-2")
	greenState := testbed.State{"green-1": testbed.Aliases(10, "shop"), "green-2": testbed.Aliases(11, "shop")}
	green.WaitFor(greenState)

	// A leader that has cleared a forgotten server has also seen the other cluster's.
	for name, bed := range map[string]*testbed.T{"blue-forgotten": blue, "green-forgotten": green} {
		server := bed.Cloud.AddServer(name)
		server.SetMetadata(map[string]string{testbed.OwnerKey: bed.ClusterID})
		bed.Eventually("a sweep to clear "+name, func() error {
			if left := server.Metadata(); len(left) > 0 {
				return fmt.Errorf("it has %v", left)
			}
			return nil
		})
	}
	blue.WaitFor(blueState)
	green.WaitFor(greenState)
	wantWrites(t, blue, "green-1", "green-2", "blue-forgotten", "green-forgotten")

	blue.Cloud.ResetCalls()
	keepInDNS(t, blue.Cloud, 2, "shop")
	blue.DeleteIngress("shop")
	blue.WaitFor(testbed.State{})
	green.WaitFor(greenState)
	wantWrites(t, blue, "blue-1", "blue-1", "blue-2", "blue-2")
}
