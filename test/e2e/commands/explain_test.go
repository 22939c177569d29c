package commands

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// expectBreak checks the first broken step, as "step reason".
func expectBreak(t *testing.T, bed *testbed.T, env []string, want string, args ...string) {
	t.Helper()
	result := run(t, bed, env, 2, append([]string{"explain", "-o", "json"}, args...)...)
	steps := decode[struct {
		Steps []struct{ Step, Reason, Remedy string }
	}](t, result).Steps
	if last := steps[len(steps)-1]; last.Step+" "+last.Reason != want || last.Remedy == "" {
		t.Errorf("%s: want %s with a remedy, got %s", args, want, result)
	}
}

func TestExplainBeforeAnyAgentActs(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_INGRESS_CLASS=public,internal")
	pod := bed.PodEnv("node-1")
	for host, class := range (keys{"shop.cern.ch": "public", "shop.example.org": "public", "*.apps.cern.ch": "public", "lab.cern.ch": "lab", "hidden.cern.ch": "public"}) {
		ingress := testbed.NewIngress(strings.TrimPrefix(host, "*."), host)
		ingress.Spec.IngressClassName = &class
		ingress.Annotations = keys{"landb.cern.ch/exclude": fmt.Sprint(host == "hidden.cern.ch")}
		bed.ApplyIngress(ingress)
	}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, NotReady: true, Annotations: keys{"landb.cern.ch/ingress-class": "internal"}})

	expectBreak(t, bed, pod, "requested NotRequested", "nobody")
	expectBreak(t, bed, pod, "name OtherDomain", "shop.example.org")
	expectBreak(t, bed, pod, "name Wildcard", "*.apps.cern.ch")
	expectBreak(t, bed, pod, "admitted Wildcard", "one.apps.cern.ch")
	expectBreak(t, bed, pod, "admitted ClassNotAdmitted", "lab")
	expectBreak(t, bed, pod, "admitted Excluded", "hidden")
	expectBreak(t, bed, pod, "nodes NoReadyIngressNode", "shop")
	bed.SetReady("node-1", true)
	expectBreak(t, bed, pod, "nodes NoNodeInPool", "Shop.CERN.ch.")
	bed.Annotate("node-1", "landb.cern.ch/ingress-class-")
	expectBreak(t, bed, pod, "servers Pending", "https://shop.cern.ch:8443/cart?item=1")
	expect(t, run(t, bed, pod, 2, "explain", "shop").Stdout, "Ingress default/shop.cern.ch shop.cern.ch yes", "node-1 node-1 shop--load-0- - Pending",
		`the first broken step is "servers": the agent has not written it yet on node-1. What to do: wait`)
	expectNoWrite(t, bed)
}

func TestExplainOverQuota(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.Cloud.SetQuota(3)
	var hosts []string
	for i := range 260 { // more than a claim can name
		hosts = append(hosts, fmt.Sprintf("application-%03d.cern.ch", i))
	}
	bed.SetIngress("all", hosts...)
	bed.AddIngressNodes("node-1")
	bed.StartAgents("node-1")
	pod := bed.PodEnv("node-1")
	runUntil(t, bed, pod, 0, []string{"explain", hosts[0]}, "no step is broken")
	expectBreak(t, bed, pod, "servers OverQuota", hosts[259])
	expect(t, run(t, bed, pod, 2, "plan").Stdout, "the metadata quota leaves out application-259--load-0-", "1 incomplete")
}

func TestExplainComparesDNS(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_NODE_HOST_TEMPLATE=edge-{nodeId}.cern.ch")
	dns := bed.DNS
	pod, server := bed.PodEnv("node-1"), "--dns-server="+dns.Addr
	bed.AddIngressNodes("node-1", "node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	state := testbed.State{"node-1": testbed.Aliases(0, "shop").And("edge-0"), "node-2": testbed.Aliases(1, "shop").And("edge-1")}
	first, second := bed.Server("node-1").Address.String(), bed.Server("node-2").Address.String()

	dns.Freeze()
	bed.StartAgents("node-1", "node-2")
	bed.WaitFor(state)
	run(t, bed, pod, 0, "explain", "shop")
	expectBreak(t, bed, pod, "dns DNSDiffers", "shop", "--resolve", server)
	dns.Thaw()
	expect(t, run(t, bed, pod, 0, server, "explain", "shop", "--resolve").Stdout, "dns ok DNS gives their addresses, "+first+","+second)
	expect(t, run(t, bed, pod, 0, "explain", "edge-1", server).Stdout, "Node node-2 edge-1 yes", "their addresses, "+second)

	dns.Freeze()
	bed.Label("node-2", "role-")
	delete(state, "node-2")
	bed.WaitFor(state)
	expect(t, run(t, bed, pod, 2, "explain", "shop", server).Stdout, "DNS gives "+first+","+second+", but the servers are at "+first+".")
}

func TestRefusedAndSkippedHostsAreShownOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_RESYNC_PERIOD=100ms")
	bed.Cloud.Refuse(500, "taken")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch", "*.shop.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1"))
	bed.SetIngress("shop", "shop.cern.ch", "*.shop.cern.ch", "taken.cern.ch")

	pod := bed.PodEnv("node-1")
	runUntil(t, bed, pod, 2, []string{"explain", "taken"}, "servers Refused LANDB refused it on node-1")
	expect(t, run(t, bed, pod, 2, "plan").Stdout, "+ taken--load-0- ! LANDB refused taken")
	describe := func(kind, name string, phrases ...string) {
		t.Helper()
		bed.Eventually("Events on the "+kind, func() error { return lacks(bed.Kubectl("describe", kind, name), phrases...) })
	}
	describe("ingress", "shop", "Warning HostSkipped", `"*.shop.cern.ch"`, "list each host by name",
		"Warning AliasRefused", "LANDB refused taken.cern.ch", "check that no other device has the name")
	bed.SetIngress("second", "taken.cern.ch")
	describe("ingress", "second", "Warning AliasRefused")
	// An agent sends its Events in order, so none is still on its way after this one.
	bed.Annotate("node-1", "landb.cern.ch/set=WEB")
	describe("node", "node-1", "Normal AliasesUpdated", `added ["shop--load-0-"]`, "Normal SetUpdated", `joined ["WEB"]`)

	count := func() (n int32) {
		events, err := bed.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=" + testbed.Name})
		bed.Must(err)
		for _, event := range events.Items {
			n += event.Count
		}
		return n
	}
	before := count()
	bed.Cloud.ResetCalls()
	bed.Eventually("ten resyncs", func() error {
		if n := len(bed.Cloud.Calls().Op(standin.OpGetMetadata)); n <= 10 {
			return fmt.Errorf("%d reads so far", n)
		}
		return nil
	})
	if after := count(); before < 4 || after != before {
		t.Errorf("idle resyncs took the Events from %d to %d:\n%s", before, after, bed.Kubectl("get", "events", "-A"))
	}
}
