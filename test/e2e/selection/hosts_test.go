package selection_test

import (
	"strings"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

func TestNumberedHostsFollowARenumbering(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_NODE_HOST_TEMPLATE=edge-{nodeId}.cern.ch")
	forbidDuplicates(t, bed.Cloud)
	bed.AddIngressNodes("node-1", "node-2", "node-3")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1", "node-2", "node-3")
	all := testbed.State{
		"node-1": testbed.Aliases(0, "shop").And("edge-0"),
		"node-2": testbed.Aliases(1, "shop").And("edge-1"),
		"node-3": testbed.Aliases(2, "shop").And("edge-2"),
	}
	bed.WaitFor(all)

	bed.Label("node-1", "role-")
	bed.WaitFor(testbed.State{"node-2": all["node-1"], "node-3": all["node-2"]})

	// With no Ingress, the hosts alone say which number a server has.
	bed.DeleteIngress("shop")
	bed.WaitFor(testbed.State{"node-2": {Aliases: names("edge-0")}, "node-3": {Aliases: names("edge-1")}})
	bed.Label("node-1", "role=ingress")
	bed.WaitFor(testbed.State{
		"node-1": {Aliases: names("edge-0")}, "node-2": {Aliases: names("edge-1")}, "node-3": {Aliases: names("edge-2")},
	})
	bed.WaitForClaims(testbed.Claims{0: "node-1", 1: "node-2", 2: "node-3"})
}

func TestAnIngressWinsOverTheAnnotationAndThatOverTheTemplate(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_NODE_HOST_TEMPLATE={nodeName}-probe.cern.ch")
	bed.AddIngressNodes("node-1")
	bed.StartAgents("node-1")
	templated := testbed.State{"node-1": {Aliases: names("node-1-probe")}}
	bed.WaitFor(templated)

	bed.Annotate("node-1", hostKey+"=Broker.cern.ch.")
	bed.WaitFor(testbed.State{"node-1": {Aliases: names("broker")}})

	bed.SetIngress("broker", "broker.cern.ch")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "broker").And("node-1-probe")})
	waitForSkip(t, bed, "node-1", "Broker.cern.ch", "an Ingress")

	bed.Annotate("node-1", hostKey+"-")
	bed.SetIngress("broker", "node-1-probe.cern.ch")
	bed.WaitFor(testbed.Numbered(names("node-1-probe"), "node-1"))
}

func TestBadSettingsAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddIngressNodes("node-1")
	env := bed.PodEnv("node-1")
	for _, tc := range []struct{ flag, value, want string }{
		{"node-host-template", "edge.cern.ch", "no variable"},
		{"node-host-template", "edge-{zone}.cern.ch", `unknown variable "{zone}"`},
		{"node-host-template", "edge-{nodePodName}.cern.ch", "use {nodeName}"},
		{"node-host-template", "edge-{nodeId}.example.org", "not in .cern.ch"},
		{"node-host-template", "{nodeName}.cern.ch", "the node's own name"},
		{"node-host-template", "edge_{nodeId}.cern.ch", "not a valid DNS name"},
		{"suffix-policy", "random", "sticky"},
		{"suffix-offset", "-1", "-1"},
		{"not-ready-grace", "-5m", "-5m"},
	} {
		result := bed.Run(env, "--"+tc.flag+"="+tc.value)
		if result.Code != 1 || !strings.Contains(result.Stderr, tc.flag) || !strings.Contains(result.Stderr, tc.want) {
			t.Errorf("--%s=%s: want exit code 1 and a message with the flag and %q, got %s", tc.flag, tc.value, tc.want, result)
		}
	}
	if calls := bed.Cloud.Calls(); len(calls) > 0 {
		t.Errorf("OpenStack was called:\n%s", calls)
	}
}

func TestNamesWithNoIngress(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: map[string]string{aliasesKey: "nats--load-7-", hostKey: "probe.cern.ch"}})
	bed.AddNode(testbed.Node{Name: "worker", Annotations: map[string]string{aliasesKey: "nats--load-2-,legacy"}})
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1", "worker")
	state := testbed.State{
		"node-1": testbed.Aliases(0, "shop").And("nats--load-7-", "probe"),
		"worker": {Aliases: names("nats--load-2- legacy")},
	}
	bed.WaitFor(state)
	bed.WaitForClaims(testbed.Claims{0: "node-1"}) // a number given outright is no node's number

	bed.Annotate("worker", aliasesKey+"= \"Legacy.cern.ch\",,\r\nNATS--LOAD-3- ")
	state["worker"] = testbed.Carried{Aliases: names("nats--load-3- legacy")}
	bed.WaitFor(state)

	bed.SetReady("worker", false)
	bed.Annotate("node-1", aliasesKey+"-", hostKey+"-")
	bed.WaitFor(testbed.Numbered(names("shop"), "node-1"))
}

func TestBadAnnotationsAreReportedAndHarmNothingElse(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: map[string]string{
		aliasesKey: "good,bad_name,*.wild,shop--load-5-,odd--load-x-,node-1",
		hostKey:    "probe.example.org",
		excludeKey: "maybe",
	}})
	bed.AddNode(testbed.Node{Name: "worker", Annotations: map[string]string{hostKey: "edge.cern.ch", setKey: "WEB"}})
	bed.ApplyIngress(annotated(ingress("shop", ""), excludeKey, "perhaps"))
	bed.StartAgents("node-1", "worker")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop").And("good"), "worker": {Sets: "WEB"}})

	for _, want := range []struct{ object, value, cause string }{
		{"node-1", "bad_name", "not a valid DNS name"},
		{"node-1", "*.wild", "wildcard"},
		{"node-1", "shop--load-5-", "an Ingress"},
		{"node-1", "odd--load-x-", "reads as a number"},
		{"node-1", `"node-1"`, "name of a node"},
		{"node-1", "probe.example.org", "not in .cern.ch"},
		{"node-1", "maybe", "neither true nor false"},
		{"worker", "edge.cern.ch", "only an ingress node"},
		{"shop", "perhaps", "neither true nor false"},
	} {
		waitForSkip(t, bed, want.object, want.value, want.cause)
	}
}

func TestARetypedListLosesNoName(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{
		Name: "node-1", Ingress: true, Metadata: map[string]string{testbed.AliasKey: "shop.cern.ch--load-0-"},
		Annotations: map[string]string{aliasesKey: "legacy,nats--load-2-", setKey: "WEB ONE;WEB TWO", hostsKey: "stray"},
	})
	bed.ApplyIngress(annotated(annotated(ingress("shop", ""), hostsKey, "one.cern.ch two"), aliasesKey, "stray"))
	bed.StartAgents("node-1")
	waitFor := func(pinned string) {
		t.Helper()
		bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop", "one", "two").And(names(pinned)...).InSets("WEB ONE,WEB TWO")})
	}
	waitFor("legacy nats--load-2-")
	waitForSkip(t, bed, "node-1", hostsKey, "belongs on an Ingress")
	waitForSkip(t, bed, "shop", aliasesKey, "belongs on a Node")

	stop := keepInDNS(t, bed.Cloud, 1, "legacy", "nats")
	bed.Annotate("node-1", aliasesKey+`=["legacy", "nats--load-2-", "json"]`, setKey+`=["WEB ONE", "WEB TWO"]`)
	waitFor("legacy nats--load-2- json")
	bed.Annotate("node-1", aliasesKey+"=legacy nats--load_2 json new", setKey+`=WEB ONE,WEB" TWO`)
	waitFor("legacy nats--load-2- json new")
	waitForSkip(t, bed, "node-1", "nats--load_2")

	stop()
	bed.Annotate("node-1", aliasesKey+"=legacy")
	waitFor("legacy")
}

func TestOptingOut(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: map[string]string{setKey: "WEB"}})
	bed.AddIngressNodes("node-2")
	bed.ApplyIngress(ingress("shop", ""))
	bed.ApplyIngress(ingress("wiki", ""))
	bed.ApplyIngress(annotated(testbed.NewIngress("hidden", "hidden.cern.ch", "shop.cern.ch"), excludeKey, "true"))
	bed.StartAgents("node-1", "node-2")
	both := testbed.State{"node-1": testbed.Aliases(0, "shop", "wiki").InSets("WEB"), "node-2": testbed.Aliases(1, "shop", "wiki")}
	bed.WaitFor(both)

	keepInDNS(t, bed.Cloud, 1, "shop")
	bed.ApplyIngress(annotated(ingress("wiki", ""), excludeKey, "true"))
	bed.Annotate("node-1", excludeKey+"=true")
	bed.WaitFor(testbed.State{"node-1": {Sets: "WEB"}, "node-2": testbed.Aliases(0, "shop")})
	bed.WaitForClaims(testbed.Claims{0: "node-2"})

	bed.ApplyIngress(annotated(ingress("wiki", ""), excludeKey, "false"))
	bed.Annotate("node-1", excludeKey+"-")
	bed.WaitFor(both)
}
