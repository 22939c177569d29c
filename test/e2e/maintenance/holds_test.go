package maintenance_test

import (
	"maps"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

type keys = map[string]string

func TestAFirstInstallKeepsWhatWasSetByHand(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	byHand := keys{testbed.AliasKey: "db", testbed.SetKey: "DB"}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Metadata: keys{testbed.AliasKey: "legacy--load-7-,shop--load-1-", testbed.SetKey: "WEB"}})
	nodes := []string{"node-1", "worker-1", "worker-2"}
	for _, worker := range nodes[1:] {
		byHand[testbed.AliasKey] = "db-of-" + worker
		bed.AddNode(testbed.Node{Name: worker, Metadata: byHand})
	}
	bed.SetIngress("sites", "shop.cern.ch", "wiki.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitForLeader()
	bed.StartAgents(nodes[1:]...)
	state := testbed.State{
		"node-1":   testbed.Aliases(0, both...).And("legacy--load-7-").InSets("WEB").WithoutMark(),
		"worker-1": {Aliases: []string{"db-of-worker-1"}, Sets: "DB", Unmarked: true},
		"worker-2": {Aliases: []string{"db-of-worker-2"}, Sets: "DB", Unmarked: true},
	}
	held := testbed.Metrics{"landb_node_removal_held": 1, `landb_node_aliases_waiting{reason="held"}`: 1}
	bed.WaitFor(state)
	for _, node := range nodes {
		bed.WaitForMetrics(node, held)
	}
	bed.WaitForNodeLeases("worker-1", "worker-2")

	t.Log("A restart ends no hold, and neither does the Node's deletion remove anything.")
	bed.Agent("worker-1").Kill()
	bed.StartAgents("worker-1")
	bed.WaitForMetrics("worker-1", held)
	bed.Agent("worker-2").Kill()
	bed.DeleteNode("worker-2")
	bed.WaitForLog("node-1", "openstack server unset", bed.Server("worker-2").ID)
	bed.WaitForNodeLeases("worker-1")
	wantNoWrite(t, bed, "worker-1", "worker-2")

	t.Log("What is declared stays, what is approved goes, and the servers are then taken over.")
	bed.Annotate("node-1", "landb.cern.ch/aliases=legacy--load-7-", "landb.cern.ch/set=WEB")
	bed.Approve("worker-1", "db-of-worker-1", "DB", "set by hand")
	state["node-1"] = testbed.Aliases(0, both...).And("legacy--load-7-").InSets("WEB")
	delete(state, "worker-1")
	bed.WaitFor(state)
	bed.WaitForNodeLeases()
	if got := bed.Server("worker-2").Metadata(); !maps.Equal(got, byHand) {
		t.Errorf("the deleted Node's server has %v, want %v", got, byHand)
	}
}

func TestWhatOtherSettingsDropNeedsApproval(t *testing.T) {
	bed := start(t, "LANDB_INGRESS_NODE_SETS=WEB")
	state := testbed.State{"node-1": testbed.Aliases(0, both...).InSets("WEB"), "node-2": testbed.Aliases(1, both...).InSets("WEB")}
	bed.WaitFor(state)
	bed.WaitForMetrics("node-2", testbed.Metrics{"landb_node_in_sync": 1})
	bed.Cloud.ResetCalls()
	bed.StopAgents()
	slips := []string{"LANDB_INGRESS_CLASS=ngnix", "LANDB_INGRESS_NODE_SETS"}
	held := testbed.Metrics{"landb_node_removal_held": 1, `landb_node_aliases_waiting{reason="held"}`: 2}
	for node := range state {
		bed.StartAgent(node, slips...)
		bed.WaitForMetrics(node, held)
		bed.WaitForEvent("Node/"+node+" RemovalHeld", "shop", "WEB", "other settings")
	}

	t.Log("The hold keeps its id through a restart, and keeps back no set.")
	bed.Agent("node-2").Stop()
	bed.Approve("node-2")
	wantNoWrite(t, bed, "node-1", "node-2")
	bed.StartAgent("node-2", slips...)
	bed.Annotate("node-1", "landb.cern.ch/set=BATCH")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, both...).InSets("BATCH,WEB")})
	bed.WaitForMetrics("node-1", held)
}

func TestTheLastCopyNeedsApproval(t *testing.T) {
	bed := start(t)
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.Label("node-1", "role-")
	bed.WaitFor(testbed.Numbered(both, "node-2"))
	bed.WaitForEvent("Node/node-1 AliasesUpdated", "node lost its ingress label")
	bed.WaitForClaims(testbed.Claims{0: "node-2"})

	bed.Cloud.ResetCalls()
	bed.Label("node-2", "role=ingres")
	bed.WaitForMetrics("node-2", testbed.Metrics{"landb_node_removal_held": 1, `landb_node_aliases_waiting{reason="last_copy"}`: 2, "landb_node_suffix": 0})
	wantNoWrite(t, bed, "node-2")
	bed.Approve("node-2", "node lost its ingress label")
	bed.WaitFor(testbed.State{})
	bed.WaitForClaims(testbed.Claims{})
	bed.WaitForNodeLeases() // once --dns-lag has passed
}
