package lifecycle

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// This is the one test that waits for a real Lease to run out.
func TestTheLeadersOwnServerIsClearedByItsSuccessor(t *testing.T) {
	c := start(t)
	c.publishShop("node-1", "node-2")

	c.Agent("node-1").Kill()
	c.DeleteNode("node-1")
	c.waitForNumbering(shop, "node-2")
	c.WaitForMetrics("node-2", testbed.Metrics{"landb_leader": 1, `landb_cleanups_total{reason="deleted",result="success"}`: 1})
}

func TestNodesDeletedWithTheirAgentsAreCleared(t *testing.T) {
	c := start(t)
	c.publishShop("node-2", "node-1")
	c.Annotate("node-1", setAnnotation+"=WEB")
	c.AddNode(testbed.Node{Name: "worker", NoProviderID: true, Annotations: inSets("BATCH")})
	c.StartAgents("worker")
	c.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop").InSets("WEB"), "node-2": testbed.Aliases(1, "shop"), "worker": {Sets: "BATCH"}})

	for _, node := range []string{"node-1", "worker"} {
		c.Agent(node).Kill()
		c.DeleteNode(node)
	}
	c.waitForNumbering(shop, "node-2")
	c.WaitForLog("node-2", "Wrote server metadata", `node="node-1"`, c.Server("node-1").ID, "shop--load-0-", "deleted")
}

func TestNodesDeletedWhileNoAgentRanAreClearedAndNoOtherServerIs(t *testing.T) {
	c := start(t)
	strangers := []*standin.Server{c.Cloud.AddServer("plain-vm"), c.Cloud.AddServer("their-node"), c.Cloud.AddServer("worker")}
	strangers[0].SetMetadata(keys{testbed.AliasKey: "wiki", testbed.SetKey: "WEB"})
	strangers[1].SetMetadata(keys{testbed.AliasKey: "shop--load-7-", testbed.SetKey: "WEB", testbed.OwnerKey: "another cluster"})
	strangers[2].SetMetadata(keys{testbed.AliasKey: "namesake"})
	c.publishShop("node-1", "node-2")
	c.AddNode(testbed.Node{Name: "worker", Annotations: inSets("BATCH")})
	c.StartAgents("worker")
	c.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop"), "node-2": testbed.Aliases(1, "shop"), "worker": {Sets: "BATCH"}})
	c.StopAgents()

	c.DeleteNode("node-1")
	c.DeleteNode("worker")
	// A Node of ours that is down, on a server that another cluster has since taken.
	strangers = append(strangers, c.Cloud.AddServer("moved"))
	strangers[3].SetMetadata(keys{testbed.SetKey: "WEB", testbed.OwnerKey: "another cluster"})
	c.AddNode(testbed.Node{Name: "moved", NoProviderID: true, NotReady: true, Server: c.Cloud.AddServer("unused")})

	c.StartAgents("node-2")
	c.waitForNumbering(shop, "node-2")
	c.waitForCall("a look at the server that moved", func(call standin.Call) bool { return call.ServerID == strangers[3].ID })
	c.WaitForMetrics("node-2", testbed.Metrics{"landb_cleanups_pending": 0})
	c.StopAgents()
	for _, server := range strangers {
		c.wantNone("writes to "+server.Name, c.Cloud.Calls().Server(server).Writes())
	}
}

func TestANodeThatReturnsOnANewServerLeavesNothingOnTheOld(t *testing.T) {
	for name, watched := range map[string]bool{"while a leader watches": true, "while no agent runs": false} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.keepUnique()
			c.publishShop("node-2", "node-1")
			old := c.Server("node-1")
			c.Agent("node-1").Kill()
			if !watched {
				c.StopAgents()
			}

			c.DeleteNode("node-1")
			c.AddIngressNodes("node-1")
			c.StartAgents("node-1")
			if !watched {
				c.StartAgents("node-2")
			}
			c.waitForNumbering(shop, "node-1", "node-2")
			if left := old.Metadata(); len(left) > 0 {
				t.Errorf("the old server carries %v", left)
			}
		})
	}
}

func TestANodeThatReturnsDuringTheLeadersDeleteKeepsItsAliases(t *testing.T) {
	c := start(t)
	c.publishShop("node-1", "node-2")
	c.Agent("node-2").Kill()
	deletesAliases := func(call standin.Call) bool { return call.Key == testbed.AliasKey }
	gate := c.hold(deletesAliases, (*standin.Gate).HoldAndApply, func() { c.SetReady("node-2", false) })

	c.SetReady("node-2", true)
	c.StartAgents("node-2")
	c.waitInSync("node-2")
	gate.Release()
	c.waitForCall("the DELETE to land", func(call standin.Call) bool { return deletesAliases(call) && call.Applied })
	c.waitForNumbering(shop, "node-1", "node-2")
}

func TestADeletedNodeWithNoServerLeavesNothingToClear(t *testing.T) {
	c := start(t)
	c.AddNode(testbed.Node{Name: "node-2", Ingress: true, NoProviderID: true})
	c.AddNode(testbed.Node{Name: "worker", NoProviderID: true})
	c.AddIngressNodes("node-1", "node-3")
	c.SetIngress("shop", "shop.cern.ch")
	c.lead("node-3", "node-1", "node-2")
	c.waitForNumbering(shop, "node-1", "node-2", "node-3")

	c.Agent("node-1").Kill()
	c.Agent("node-2").Kill()
	for _, node := range []string{"worker", "node-1", "node-2"} {
		c.Server(node).Delete()
		c.DeleteNode(node)
	}
	c.waitForNumbering(shop, "node-3")
	c.WaitForMetrics("node-3", testbed.Metrics{"landb_cleanups_pending": 0})
	if failed := c.Metrics("node-3")[`landb_cleanups_total{reason="deleted",result="error"}`]; failed > 0 {
		t.Errorf("%v clean-ups failed", failed)
	}
}

func TestLeaderAsksBeforeItClearsANodeThatItsOwnLabelsLeaveOut(t *testing.T) {
	c := start(t)
	c.AddNode(testbed.Node{Name: "worker"})
	c.StartAgent("worker", "LANDB_INGRESS_NODE_LABELS=edge")
	c.WaitForLeader()
	leases, err := c.Client.CoordinationV1().Leases(testbed.Namespace).Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=landb-suffix-0", TimeoutSeconds: new(int64(c.Timeout.Seconds())),
	})
	c.Must(err)
	defer leases.Stop()
	c.AddIngressNodes("node-1")
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents("node-1")

	asked := false
	for event := range leases.ResultChan() {
		lease, ok := event.Object.(*coordinationv1.Lease)
		if !ok || event.Type == watch.Deleted {
			t.Fatalf("the claim went: %v", event)
		}
		if metav1.HasAnnotation(lease.ObjectMeta, "landb.cern.ch/challenged") {
			asked = true
		} else if asked {
			c.waitForNumbering(shop, "node-1")
			return
		}
	}
	t.Errorf("the agent did not answer; the leader asked: %t", asked)
}
