package lifecycle

import (
	"net/http"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func TestWithoutTheRightToListIngressesNamesStayAndTheLeaderCleans(t *testing.T) {
	c := start(t)
	c.publishShop("node-1", "node-2")
	c.StopAgents()
	c.keepInDNS(shop, "node-1")

	roles := c.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), testbed.Name, metav1.GetOptions{})
	c.Must(err)
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "ingresses") })
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	c.Must(err)
	c.Must(c.WaitForRight(t.Context(), authorizationv1.ResourceAttributes{Verb: "list", Group: "networking.k8s.io", Resource: "ingresses"}, false))

	c.Cloud.ResetCalls()
	c.SetIngress("blog", "blog.cern.ch")
	c.StartAgent("node-1")
	c.WaitForLog("node-1", "Writing nothing", "forbidden")
	c.DeleteNode("node-2")
	c.WaitFor(testbed.Numbered(shop, "node-1"))
	c.WaitForClaims(testbed.Claims{0: "node-1"})
	c.wantProbe("node-1", "/readyz", false)
	c.wantProbe("node-1", "/healthz", true)
	c.wantNone("writes by an agent that knows no Ingress", c.Cloud.Calls().Server(c.Server("node-1")).Writes())

	c.Install()
	c.waitForNumbering(both, "node-1")
	c.WaitReady("node-1")
}

func TestNothingIsWrittenWhileTheAPIServerIsAway(t *testing.T) {
	c := start(t, "LANDB_RESYNC_PERIOD=300ms")
	nodes := []string{"node-1", "node-2"}
	c.publishShop(nodes...)
	c.keepInDNS(shop, nodes...)
	c.Cloud.ResetCalls()

	c.StopAPIServer()
	c.waitForRise(failures, nodes, func() {
		// Work that each agent would do at once, if it could confirm its Node.
		c.Server("node-1").SetMetadata(keys{testbed.AliasKey: "shop--load-0-,by-hand"})
		c.Server("node-2").SetMetadata(keys{testbed.SetKey: "BY HAND"})
	})
	for _, node := range nodes {
		c.wantProbe(node, "/healthz", true)
	}
	c.wantNone("writes during the outage", c.Cloud.Calls().Writes())

	c.Must(c.StartAPIServer(t.Context()))
	c.SetIngress("blog", "blog.cern.ch")
	c.waitForNumbering(both, nodes...)
}

func TestAnAgentKilledInTheMiddleOfAChangeFinishesIt(t *testing.T) {
	c := start(t)
	names, hosts := longNames(7)
	c.AddIngressNodes("node-1", "node-2")
	c.SetIngress("many", hosts...)
	c.lead("node-1", "node-2")
	c.waitForNumbering(names, "node-1", "node-2")
	kept := names[5:]
	c.keepUnique()
	c.keepInDNS(kept, "node-2")
	killAt := func(op standin.Op, change func()) {
		t.Helper()
		gate := c.hold(
			func(call standin.Call) bool { return call.Op == op && call.ServerID == c.Server("node-2").ID },
			func(gate *standin.Gate) standin.Fault { return standin.ApplyThen(gate.Hold()) },
			change)
		c.Agent("node-2").Kill()
		gate.Release()
		c.StartAgents("node-2")
	}

	// With one of two surplus keys deleted.
	killAt(standin.OpDeleteMetadatum, func() { c.SetIngress("many", hosts[5:]...) })
	c.waitForNumbering(kept, "node-1", "node-2")

	// With the new number written, and the old one still claimed.
	killAt(standin.OpUpdateMetadata, func() { c.Label("node-1", "role-") })
	c.waitForNumbering(kept, "node-2")
}

func TestAnExpiredTokenAndARotatedSecretNeedNoRestart(t *testing.T) {
	c := start(t)
	c.publishShop("node-1")
	c.keepInDNS(shop, "node-1")

	c.Cloud.ExpireTokens()
	c.SetIngress("blog", "blog.cern.ch")
	c.waitForNumbering(both, "node-1")

	c.Cloud.RotatePassword()
	c.Cloud.ExpireTokens()
	c.DeleteIngress("blog")
	c.waitForCall("a refused login", func(call standin.Call) bool {
		return call.Op == standin.OpLogin && call.Status == http.StatusUnauthorized
	})
	c.WaitForEvent("Node/node-1 SyncFailed", "401")
	c.wantProbe("node-1", "/healthz", true)

	c.SetCloudConfig(keys{"cloud.conf": c.Cloud.Credentials().AppCredentialCloudConf()})
	c.waitForNumbering(shop, "node-1")
}
