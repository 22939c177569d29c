// Package maintenance_test runs the real binary under the settings that keep sites up.
package maintenance_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// event waits for an Event on a Node that has the text in its message, and returns the message.
func event(t *testing.T, bed *testbed.T, node, reason, text string) (message string) {
	t.Helper()
	bed.Eventually(fmt.Sprintf("%s on %s, saying %q", reason, node, text), func() error {
		events, err := bed.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + node + ",reason=" + reason})
		if err != nil {
			return err
		}
		for _, e := range events.Items {
			if message = e.Message; strings.Contains(message, text) {
				return nil
			}
		}
		return fmt.Errorf("the last is %q", message)
	})
	return message
}

// approve runs the line that the hold's Event gives.
func approve(t *testing.T, bed *testbed.T, node, cause string) {
	t.Helper()
	line := regexp.MustCompile(`kubectl (annotate .*)$`).FindStringSubmatch(event(t, bed, node, "RemovalHeld", cause))
	if line == nil {
		t.Fatal("the Event has no kubectl line")
	}
	bed.Kubectl(strings.Fields(line[1])...)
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
	bed := start(t, "LANDB_WITHDRAW_ON=Cordon, exclude-label,deletion,network-unavailable,", "LANDB_INGRESS_NODE_SETS=WEB")
	bed.Annotate("node-2", "landb.cern.ch/aliases=pinned")
	first := testbed.Aliases(0, both...).InSets("WEB")
	in := testbed.State{"node-1": first, "node-2": testbed.Aliases(1, both...).And("pinned").InSets("WEB")}
	out := testbed.State{"node-1": first, "node-2": testbed.Aliases(1).And("pinned").InSets("WEB")}
	bed.WaitFor(in)
	bed.Cloud.ResetCalls()

	network := func(status string) string {
		return `patch node node-2 --subresource=status -p {"status":{"conditions":[{"type":"NetworkUnavailable","status":"` + status + `"}]}}`
	}
	const label = "label --overwrite node node-2 node.kubernetes.io/exclude-from-external-load-balancers="
	for _, tc := range []struct{ do, undo, cause string }{
		{"annotate node node-2 landb.cern.ch/withdraw=True", "annotate node node-2 landb.cern.ch/withdraw-", "has the annotation"},
		{"cordon node-2", "uncordon node-2", "is cordoned"},
		{label, label + "false", "has the label"},
		{"taint node node-2 ToBeDeletedByClusterAutoscaler=1:NoSchedule", "taint node node-2 ToBeDeletedByClusterAutoscaler-", "is being deleted"},
		{"taint node node-2 karpenter.sh/disrupted:NoSchedule", "taint node node-2 karpenter.sh/disrupted-", "is being deleted"},
		{network("True"), network("False"), "network is unavailable"},
	} {
		t.Log(tc.do)
		bed.Kubectl(strings.Fields(tc.do)...)
		bed.WaitFor(out)
		bed.WaitForMetrics("node-2", testbed.Metrics{"landb_node_withdrawn": 1, "landb_node_suffix": 1, "landb_node_in_sync": 1})
		event(t, bed, "node-2", "NodeWithdrawn", tc.cause)
		bed.Kubectl(strings.Fields(tc.undo)...)
		bed.WaitFor(in)
	}

	t.Log("A finalizer keeps the deleted Node there.")
	bed.Kubectl("patch", "node", "node-2", "-p", `{"metadata":{"finalizers":["example.org/test"]}}`)
	defer bed.Kubectl("patch", "node", "node-2", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	bed.Kubectl("delete", "node", "node-2", "--wait=false")
	bed.WaitFor(out)
	wantNoWrite(t, bed, "node-1")
}

func TestTheLastNodeCannotWithdraw(t *testing.T) {
	bed := start(t, "LANDB_WITHDRAW_ON=cordon")
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.Kubectl("cordon", "node-2")
	bed.WaitFor(testbed.Numbered(both, "node-1"))

	bed.Cloud.ResetCalls()
	bed.Kubectl("cordon", "node-1")
	event(t, bed, "node-1", "WithdrawalBlocked", "shop")
	bed.WaitForMetrics("node-1", testbed.Metrics{
		"landb_node_withdrawn": 0, "landb_node_withdrawal_blocked": 1, `landb_node_aliases_waiting{reason="last_copy"}`: 2,
	})
	wantNoWrite(t, bed, "node-1", "node-2")

	t.Log("It goes once the other is back, which it learns from that node's report alone.")
	bed.Kubectl("uncordon", "node-2")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, both...)})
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
	event(t, bed, "node-2", "IngressServiceIgnored", "default/controller")

	serve("node-1")
	bed.WaitFor(testbed.Numbered(both, "node-1"))
	event(t, bed, "node-2", "NodeWithdrawn", "no ready endpoint")
	serve("node-2")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, both...)})
}

func TestMostNamesAtOnceNeedApproval(t *testing.T) {
	bed := start(t, "LANDB_GUARD_REMOVALS=true", "LANDB_REMOVAL_DELAY=1s")
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.Cloud.ResetCalls()
	bed.Agent("node-1").Stop()
	bed.Agent("node-2").Stop()
	held := testbed.Metrics{"landb_node_removal_held": 1, `landb_node_aliases_waiting{reason="held"}`: 2}
	for _, node := range []string{"node-1", "node-2"} {
		bed.StartAgent(node, "LANDB_INGRESS_CLASS=ngnix")
		bed.WaitReady(node)
		bed.WaitForMetrics(node, held)
	}

	t.Log("The hold keeps its id through a restart, and keeps back no set.")
	bed.Agent("node-2").Stop()
	approve(t, bed, "node-2", "class not admitted")
	wantNoWrite(t, bed, "node-1", "node-2")
	bed.StartAgent("node-2", "LANDB_INGRESS_CLASS=ngnix")
	bed.Annotate("node-1", "landb.cern.ch/set=WEB")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, both...).InSets("WEB")})
	bed.WaitForMetrics("node-1", held)
}

func TestTheLastCopyNeedsAWitnessOrApproval(t *testing.T) {
	bed := start(t, "LANDB_GUARD_REMOVALS=true")
	bed.WaitFor(testbed.Numbered(both, "node-1", "node-2"))
	bed.Label("node-1", "role-")
	bed.WaitFor(testbed.Numbered(both, "node-2"))
	event(t, bed, "node-1", "AliasesUpdated", "node lost its ingress label")

	bed.Cloud.ResetCalls()
	bed.Label("node-2", "role=ingres")
	bed.WaitForMetrics("node-2", testbed.Metrics{"landb_node_removal_held": 1, `landb_node_aliases_waiting{reason="last_copy"}`: 2, "landb_node_suffix": 0})
	wantNoWrite(t, bed, "node-2")
	approve(t, bed, "node-2", "node lost its ingress label")
	bed.WaitFor(testbed.State{})
	bed.WaitForClaims(testbed.Claims{})
}
