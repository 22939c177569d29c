// Package maintenance_test runs the real binary through the events that its guards are for.
package maintenance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var both = []string{"shop", "wiki"}

// start returns two ingress nodes that carry both names. node-1 leads.
func start(t *testing.T, env ...string) *testbed.T {
	t.Helper()
	t.Parallel()
	bed := testbed.Start(t, env...)
	bed.AddIngressNodes("node-1", "node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.SetIngress("wiki", "wiki.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitForLeader()
	bed.StartAgents("node-2")
	return bed
}

func wantNoWrite(t *testing.T, bed *testbed.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		if writes := bed.Cloud.Calls().Writes().Server(bed.Server(node)); len(writes) > 0 {
			t.Errorf("%s was written to:\n%s", node, writes)
		}
	}
}

func TestEachReasonToWithdraw(t *testing.T) {
	network := func(status string) string {
		return `patch node NODE --subresource=status -p {"status":{"conditions":[{"type":"NetworkUnavailable","status":"` + status + `"}]}}`
	}
	const label = "label --overwrite node NODE node.kubernetes.io/exclude-from-external-load-balancers="
	reasons := []struct{ do, undo, cause string }{
		{"annotate node NODE landb.cern.ch/withdraw=True", "annotate node NODE landb.cern.ch/withdraw-", "has the annotation"},
		{"cordon NODE", "uncordon NODE", "is cordoned"},
		{label, label + "false", "has the label"},
		{"taint node NODE ToBeDeletedByClusterAutoscaler=1:NoSchedule", "taint node NODE ToBeDeletedByClusterAutoscaler-", "is being deleted"},
		{"taint node NODE karpenter.sh/disrupted:NoSchedule", "taint node NODE karpenter.sh/disrupted-", "is being deleted"},
		{network("True"), network("False"), "network is unavailable"},
	}
	t.Parallel()
	bed := testbed.Start(t, "LANDB_INGRESS_NODE_SETS=WEB")
	kubectl := func(line, node string) { bed.Kubectl(strings.Fields(strings.Replace(line, "NODE", node, 1))...) }
	in, out := testbed.State{}, testbed.State{}
	var nodes []string // one for each reason, and one that stays
	for i := range len(reasons) + 1 {
		node, pinned := fmt.Sprint("node-", i), fmt.Sprint("pinned-", i)
		bed.AddNode(testbed.Node{Name: node, Ingress: true, Annotations: keys{"landb.cern.ch/aliases": pinned}})
		out[node] = testbed.Carried{Aliases: []string{pinned}, Sets: "WEB"}
		nodes, in[node] = append(nodes, node), out[node].And(testbed.Aliases(i, both...).Aliases...)
	}
	staying := nodes[len(reasons)]
	out[staying] = in[staying]
	bed.SetIngress("sites", "shop.cern.ch", "wiki.cern.ch")
	bed.StartAgents(nodes...)
	bed.WaitFor(in)
	bed.Cloud.ResetCalls()

	for i, reason := range reasons {
		kubectl(reason.do, nodes[i])
	}
	bed.WaitFor(out)
	for i, reason := range reasons {
		bed.WaitForMetrics(nodes[i], testbed.Metrics{"landb_node_withdrawn": 1, "landb_node_suffix": float64(i), "landb_node_in_sync": 1})
		bed.WaitForEvent("Node/"+nodes[i]+" NodeWithdrawn", reason.cause)
		kubectl(reason.undo, nodes[i])
	}
	bed.WaitFor(in)

	t.Log("A finalizer keeps the deleted Node there.")
	kubectl(`patch node NODE -p {"metadata":{"finalizers":["example.org/test"]}}`, "node-0")
	defer kubectl(`patch node NODE --type=merge -p {"metadata":{"finalizers":null}}`, "node-0")
	kubectl("delete node NODE --wait=false", "node-0")
	in["node-0"] = out["node-0"]
	bed.WaitFor(in)
	wantNoWrite(t, bed, staying)
}

func TestTheLastNodeCannotWithdraw(t *testing.T) {
	bed := start(t)
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.Kubectl("cordon", "node-2")
	bed.WaitFor(testbed.Numbered(both, "node-1"))

	bed.Cloud.ResetCalls()
	bed.Kubectl("cordon", "node-1")
	bed.WaitForEvent("Node/node-1 WithdrawalBlocked", "shop")
	bed.WaitForMetrics("node-1", testbed.Metrics{
		"landb_node_withdrawn": 0, "landb_node_withdrawal_blocked": 1, `landb_node_aliases_waiting{reason="last_copy"}`: 2,
	})
	wantNoWrite(t, bed, "node-1", "node-2")

	t.Log("It goes once the other is back, which it learns from that node's report alone.")
	bed.Kubectl("uncordon", "node-2")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, both...)})
}

func TestANodeIsInDNSWhileItsPortIsOpen(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddIngressNodes("old")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("old")
	bed.WaitFor(testbed.State{"old": testbed.Aliases(0, "shop")})

	t.Log("Nothing listens on the replacement yet, so the cordoned node keeps the name.")
	bed.Cloud.ResetCalls()
	bed.Kubectl("cordon", "old")
	bed.AddNode(testbed.Node{Name: "replacement", Ingress: true, NotServing: true})
	bed.StartAgents("replacement")
	bed.WaitForEvent("Node/replacement NodeWithdrawn", "nothing listens")
	bed.WaitForEvent("Node/old WithdrawalBlocked")
	bed.WaitForMetrics("replacement", testbed.Metrics{"landb_node_serving": 0, "landb_node_withdrawn": 1})
	wantNoWrite(t, bed, "old", "replacement")

	bed.SetServing("replacement", true)
	bed.WaitFor(testbed.State{"replacement": testbed.Aliases(1, "shop")})
	bed.WaitForMetrics("replacement", testbed.Metrics{"landb_node_serving": 1, "landb_node_withdrawn": 0})

	t.Log("Once it has been closed for the grace, the cordoned node is the better again.")
	bed.Cloud.ResetCalls()
	closed := time.Now()
	bed.SetServing("replacement", false)
	bed.WaitFor(testbed.State{"old": testbed.Aliases(0, "shop")})
	if first := bed.Cloud.Calls().Writes()[0]; first.ServerID != bed.Server("old").ID || first.Time.Sub(closed) < testbed.NotServingGrace {
		t.Errorf("%s after the port closed, the first write was %s", first.Time.Sub(closed), first)
	}
}

func TestANodeFollowsItsIngressController(t *testing.T) {
	bed := start(t, "LANDB_INGRESS_SERVICE=default/controller", "LANDB_NOT_SERVING_GRACE=0")
	serve := func(nodes ...string) {
		slice := "apiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\naddressType: IPv4\n" +
			"metadata: {namespace: default, name: controller-1, labels: {kubernetes.io/service-name: controller}}\nendpoints:\n"
		for i, node := range []string{"node-1", "node-2"} {
			slice += fmt.Sprintf("- {addresses: [192.0.2.%d], nodeName: %s, conditions: {ready: %t}}\n", i+1, node, slices.Contains(nodes, node))
		}
		bed.Apply([]byte(slice))
	}
	defer bed.Kubectl("-n", "default", "delete", "endpointslice", "controller-1", "--ignore-not-found")
	t.Log("A Service with no endpoint anywhere changes nothing, and is reported.")
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.WaitForEvent("Node/node-2 IngressServiceIgnored", "default/controller")

	serve("node-1")
	bed.WaitFor(testbed.Numbered(both, "node-1"))
	bed.WaitForEvent("Node/node-2 NodeWithdrawn", "no ready endpoint")
	serve("node-2")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, both...)})
}
