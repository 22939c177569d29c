package lifecycle

import (
	"maps"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"landb-alias-agent/test/internal/testbed"
)

func TestEveryIngressNodeFollowsTheIngresses(t *testing.T) {
	c := start(t)
	foreign := keys{"landb-description": "web", "LANDB-ALIAS": "theirs", "landb-settings": "x", "cern-services": "false"}
	c.AddNode(testbed.Node{Name: "node-2", Ingress: true, Metadata: foreign})
	c.AddIngressNodes("node-10")
	worker := c.AddNode(testbed.Node{Name: "node-1"})
	c.StartAgents("node-1", "node-2", "node-10")
	inByteOrder := []string{"node-10", "node-2"}
	c.waitInSync(inByteOrder...)
	c.wantNone("writes with nothing to carry", c.Cloud.Calls().Writes())

	c.SetIngress("shop", "shop.cern.ch")
	c.waitForNumbering(shop, inByteOrder...)
	c.WaitForLog("node-2", "Wrote server metadata", `node="node-2"`, c.Server("node-2").ID, "shop--load-1-", "reason=")
	c.WaitForEvent("Node/node-2 AliasesUpdated", "shop--load-1-")

	other := testbed.NewIngress("other", "shop.cern.ch", "blog.cern.ch", "")
	other.Namespace = "team"
	other.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{"blog.cern.ch", "secure.cern.ch"}}}
	c.ApplyIngress(other)
	c.waitForNumbering([]string{"blog", "secure", "shop"}, inByteOrder...)

	c.SetIngress("shop", "store.cern.ch") // the other Ingress still names shop
	c.waitForNumbering([]string{"blog", "secure", "shop", "store"}, inByteOrder...)

	c.Kubectl("delete", "ingress", "other", "--namespace=team")
	c.waitForNumbering([]string{"store"}, inByteOrder...)

	c.DeleteIngress("shop")
	c.WaitFor(testbed.State{})
	if got := c.Server("node-2").Metadata(); !maps.Equal(got, foreign) {
		t.Errorf("the server is left with %v, want %v", got, foreign)
	}
	c.wantNone("writes to a node with nothing to carry", c.Cloud.Calls().Server(worker).Writes())
}

func TestNumbersFollowTheIngressLabel(t *testing.T) {
	c := start(t)
	c.AddNode(testbed.Node{Name: "node-1", Labels: keys{"role": "Ingress"}})
	c.AddNode(testbed.Node{Name: "node-2", Ingress: true})
	c.AddNode(testbed.Node{Name: "node-3", Labels: keys{"role": "ingress-canary"}})
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents("node-1", "node-2", "node-3")
	c.waitForNumbering(shop, "node-2")

	c.patchNode("node-2", `{"spec":{"taints":[{"key":"dedicated","effect":"NoExecute"}]}}`)
	c.Label("node-1", "node-role.kubernetes.io/ingress=")
	c.Label("node-3", "node-role.kubernetes.io/ingress=false") // presence is all that counts
	c.waitForNumbering(shop, "node-1", "node-2", "node-3")

	c.Label("node-2", "role-")
	c.waitForNumbering(shop, "node-1", "node-3")
}

func TestWithEveryGuardOffAServerCarriesJustWhatKubernetesAsks(t *testing.T) {
	c := start(t, testbed.GuardsOff()...)
	c.AddNode(testbed.Node{Name: "node-1", Ingress: true, Metadata: keys{testbed.AliasKey: "by-hand", testbed.SetKey: "BY HAND"}})
	c.AddNode(testbed.Node{Name: "node-2", Ingress: true, NotServing: true})
	c.patchNode("node-2", `{"spec":{"unschedulable":true}}`)
	names, hosts := longNames(12)
	c.SetIngress("many", hosts...)
	c.lead("node-1", "node-2")
	c.waitForNumbering(names, "node-1", "node-2")

	c.SetIngress("many", "shop.cern.ch")
	c.waitForNumbering(shop, "node-1", "node-2")
	c.SetReady("node-2", false)
	c.Label("node-1", "role-")
	c.WaitFor(testbed.State{})
	c.WaitForClaims(testbed.Claims{})
}

func TestOtherIngressLabelsReplaceTheDefault(t *testing.T) {
	c := start(t, "LANDB_INGRESS_NODE_LABELS= edge , tier=front ")
	c.AddIngressNodes("node-1")
	c.AddNode(testbed.Node{Name: "node-2", Labels: keys{"edge": "any", "tier": "front"}})
	c.AddNode(testbed.Node{Name: "node-3", Labels: keys{"tier": "back"}})
	c.AddNode(testbed.Node{Name: "node-4", Labels: keys{"tier": "front"}})
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents("node-2", "node-4")
	c.waitForNumbering(shop, "node-2", "node-4")
}

func TestANotReadyNodeCarriesNothingUntilItReturns(t *testing.T) {
	for name, alive := range map[string]bool{"agent alive": true, "agent dead": false} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: inSets("WEB")})
			c.AddIngressNodes("node-2")
			c.AddNode(testbed.Node{Name: "worker", Annotations: inSets("BATCH")})
			c.SetIngress("shop", "shop.cern.ch")
			failing := []string{"node-1", "worker"}
			c.lead("node-2", failing...)
			healthy := testbed.State{
				"node-1": testbed.Aliases(0, "shop").InSets("WEB"),
				"node-2": testbed.Aliases(1, "shop"),
				"worker": {Sets: "BATCH"},
			}
			c.WaitFor(healthy)

			for _, node := range failing {
				if !alive {
					c.Agent(node).Kill()
				}
				c.SetReady(node, false)
			}
			c.waitForNumbering(shop, "node-2")
			c.WaitForEvent("Node/node-1 MetadataCleared")
			c.WaitForMetrics("node-2", testbed.Metrics{"landb_cleanups_pending": 0})

			if !alive {
				c.StartAgents(failing...)
			}
			for _, node := range failing {
				c.SetReady(node, true)
			}
			c.WaitFor(healthy)
		})
	}
}

func TestHandEditsAreRepairedAndLogged(t *testing.T) {
	c := start(t, "LANDB_RESYNC_PERIOD=300ms")
	server := c.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: inSets("WEB")})
	worker := c.AddNode(testbed.Node{Name: "worker"})
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents("node-1", "worker")
	want := testbed.State{"node-1": testbed.Aliases(0, "shop").InSets("WEB")}
	c.WaitFor(want)

	for _, edit := range []keys{
		{testbed.AliasKey: "shop--load-0-,by-hand", "landb-alias-old": "older"},
		{testbed.SetKey: "HAND SET"},
		{testbed.OwnerKey: "another cluster"},
	} {
		server.SetMetadata(edit)
		c.WaitFor(want)
	}
	server.DeleteMetadata(testbed.AliasKey, testbed.SetKey, testbed.OwnerKey)
	worker.SetMetadata(keys{testbed.AliasKey: "stray", testbed.SetKey: "STRAY SET"})
	c.WaitFor(want)

	for node, lost := range map[string][]string{"node-1": {"by-hand", "older", "HAND SET"}, "worker": {"stray", "STRAY SET"}} {
		for _, value := range lost {
			c.WaitForLog(node, "Wrote server metadata", value)
		}
	}
}

func TestStoppingRestartingUpgradingAndUninstallingWriteNothing(t *testing.T) {
	c := start(t)
	nodes := []string{"node-1", "node-2", "worker"}
	c.AddIngressNodes("node-1", "node-2")
	c.AddNode(testbed.Node{Name: "worker", Annotations: inSets("BATCH")})
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents(nodes...)
	want := testbed.Numbered(shop, "node-1", "node-2")
	want["worker"] = testbed.Carried{Sets: "BATCH"}
	c.WaitFor(want)
	c.waitInSync(nodes...)
	c.Cloud.ResetCalls()

	c.StopAgents()
	c.StartAgents(nodes...)
	c.waitInSync(nodes...)

	for _, node := range nodes {
		c.Agent(node).Kill()
	}
	c.StartAgents(nodes...)
	c.waitInSync(nodes...)

	c.Kubectl("set", "env", "--namespace="+testbed.Namespace, "daemonset/"+testbed.Name, "LANDB_V=2")
	for _, node := range nodes {
		c.Agent(node).Stop()
		c.StartAgents(node)
		c.waitInSync(node)
	}
	c.WaitForLeader()

	// As the namespace goes, the Leases and the rights can go before the pods do.
	c.Kubectl("delete", "--namespace="+testbed.Namespace, "--wait=false", "--all", "leases,daemonsets,rolebindings")
	c.StopAgents()
	c.wantNone("writes", c.Cloud.Calls().Writes())
	c.Must(c.Check(want))
}
