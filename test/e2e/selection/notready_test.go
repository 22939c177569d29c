package selection_test

import (
	"testing"
	"time"

	"landb-alias-agent/test/internal/testbed"
)

// waitForLeadersLook returns once the leader has acted on a Node made just now,
// and so has judged all earlier changes to Nodes. That takes one write, to "latecomer".
func waitForLeadersLook(bed *testbed.T, state testbed.State) {
	bed.AddNode(testbed.Node{
		Name: "latecomer", NotReady: true, Since: time.Now().Add(-24 * time.Hour),
		Metadata: map[string]string{testbed.OwnerKey: bed.ClusterID},
	})
	bed.WaitFor(state)
	bed.WaitForMetrics(bed.WaitForLeader(), testbed.Metrics{"landb_cleanups_pending": 0})
}

func TestANodeThatReturnsWithinItsGraceCausesNoWrite(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_NOT_READY_GRACE=1h")
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: map[string]string{setKey: "WEB"}})
	bed.AddIngressNodes("node-2")
	bed.AddNode(testbed.Node{Name: "worker"})
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-1")
	bed.StartAgents("node-2")
	state := testbed.State{"node-1": testbed.Aliases(0, "shop").InSets("WEB"), "node-2": testbed.Aliases(1, "shop")}
	bed.WaitFor(state)

	bed.Cloud.ResetCalls()
	bed.SetReady("node-1", false)
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_ingress_nodes_managed_total": 1})
	bed.Agent("node-1").Stop()
	bed.StartAgents("worker") // stands at once, which spares the wait for node-2's next try
	waitForLeadersLook(bed, state)
	bed.WaitForClaims(testbed.Claims{0: "node-1", 1: "node-2"})

	bed.StartAgents("node-1")
	bed.SetReady("node-1", true)
	bed.WaitForMetrics(bed.WaitForLeader(), testbed.Metrics{"landb_ingress_nodes_managed_total": 2})
	bed.SetIngress("later", "later.cern.ch")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop", "later").InSets("WEB"), "node-2": testbed.Aliases(1, "shop", "later")})
	wantWrites(t, bed, "latecomer", "node-1", "node-2")
}

func TestANodeIsClearedWhenItsGraceEnds(t *testing.T) {
	t.Parallel()
	const grace = 3 * time.Second
	bed := testbed.Start(t, "LANDB_NOT_READY_GRACE="+grace.String())
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: map[string]string{setKey: "WEB"}})
	bed.AddIngressNodes("node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-2")
	bed.StartAgents("node-1")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop").InSets("WEB"), "node-2": testbed.Aliases(1, "shop")})

	bed.Cloud.ResetCalls()
	bed.Agent("node-1").Kill()
	since := time.Now().Truncate(time.Second)
	bed.SetReadySince("node-1", false, since)
	bed.WaitFor(testbed.Numbered(names("shop"), "node-2"))
	if first := bed.Cloud.Calls().Writes()[0]; first.Time.Before(since.Add(grace)) {
		t.Errorf("%s came %s into a grace of %s", first, first.Time.Sub(since), grace)
	}
}

func TestTheLastIngressNodeOfAClassIsKept(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	for node, pool := range map[string]string{"node-1": "external", "node-2": "external", "node-3": "internal"} {
		bed.AddNode(testbed.Node{Name: node, Ingress: true, Labels: map[string]string{poolKey: pool}})
	}
	bed.AddNode(testbed.Node{Name: "node-0", Ingress: true, NotReady: true}) // was never Ready, so takes no number
	bed.ApplyIngress(ingress("shop", "external"))
	bed.ApplyIngress(ingress("wiki", "internal"))
	bed.StartAgents("node-1", "node-2", "node-3")
	all := testbed.State{"node-1": testbed.Aliases(0, "shop"), "node-2": testbed.Aliases(1, "shop"), "node-3": testbed.Aliases(2, "wiki")}
	bed.WaitFor(all)
	keepInDNS(t, bed.Cloud, 1, "shop", "wiki")

	t.Log("A node goes while another serves its class.")
	bed.SetReady("node-1", false)
	state := testbed.State{"node-2": testbed.Aliases(0, "shop"), "node-3": testbed.Aliases(1, "wiki")}
	bed.WaitFor(state)
	bed.WaitForClaims(testbed.Claims{0: "node-2", 1: "node-3"})

	t.Log("The last of a class stays, with its number, and is not written to.")
	bed.Cloud.ResetCalls()
	bed.SetReady("node-2", false)
	bed.SetReady("node-3", false)
	waitForLeadersLook(bed, state)
	bed.WaitForMetrics(bed.WaitForLeader(), testbed.Metrics{"landb_ingress_nodes_managed_total": 0})
	bed.SetReady("node-3", true)
	bed.ApplyIngress(ingress("cart", "external"))
	bed.ApplyIngress(ingress("docs", "internal"))
	state["node-3"] = testbed.Aliases(1, "wiki", "docs")
	bed.WaitFor(state)
	wantWrites(t, bed, "latecomer", "node-3")

	t.Log("It goes once a Ready node of its class has published.")
	bed.SetReady("node-1", true)
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop", "cart"), "node-3": testbed.Aliases(1, "wiki", "docs")})
}
