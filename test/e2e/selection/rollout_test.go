package selection_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

func restart(bed *testbed.T, node string, settings ...string) {
	bed.Agent(node).Stop()
	bed.StartAgent(node, settings...)
	bed.WaitReady(node)
}

func wantLeader(t *testing.T, bed *testbed.T, want string) {
	t.Helper()
	if got := bed.Leader(); got != want {
		t.Fatalf("%q leads, want %q with the old settings", got, want)
	}
}

func TestRollingOutClassesNumbersAndHosts(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_INGRESS_CLASS=old,both", "LANDB_NODE_HOST_TEMPLATE=old-{nodeId}.cern.ch")
	settings := []string{"LANDB_INGRESS_CLASS=both,new", "LANDB_NODE_HOST_TEMPLATE=new-{nodeId}.cern.ch", "LANDB_SUFFIX_OFFSET=1"}
	forbidDuplicates(t, bed.Cloud)
	nodes := names("node-1 node-2 node-3")
	bed.AddIngressNodes(nodes...)
	for _, class := range names("old both new") {
		bed.ApplyIngress(ingress(class, class))
	}
	carried := func(number int, class string) testbed.Carried {
		return testbed.Aliases(number, "both", class).And(fmt.Sprintf("%s-%d", class, number))
	}
	startLeader(bed, "node-2")
	bed.StartAgents("node-1", "node-3")
	state := testbed.State{"node-1": carried(0, "old"), "node-2": carried(1, "old"), "node-3": carried(2, "old")}
	bed.WaitFor(state)
	keepInDNS(t, bed.Cloud, len(nodes), "both")

	roll := func(node string) {
		restart(bed, node, settings...)
		bed.Approve(node, "other settings")
	}
	// Under the new offset node-1 wants the number that node-2 holds under the old one.
	roll("node-1")
	state["node-1"] = carried(0, "new")
	bed.WaitFor(state)
	roll("node-3")
	state["node-3"] = carried(3, "new")
	bed.WaitFor(state)
	wantLeader(t, bed, "node-2")

	roll("node-2")
	bed.WaitFor(testbed.State{"node-1": carried(1, "new"), "node-2": carried(2, "new"), "node-3": carried(3, "new")})
	bed.WaitForClaims(testbed.Claims{1: "node-1", 2: "node-2", 3: "node-3"})
}

func TestRollingFromStickyToSorted(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_SUFFIX_POLICY=sticky")
	forbidDuplicates(t, bed.Cloud)
	bed.SetIngress("shop", "shop.cern.ch")
	backwards := names("node-3 node-2 node-1")
	for i, node := range backwards {
		bed.AddIngressNodes(node)
		bed.StartAgents(node)
		bed.WaitFor(testbed.Numbered(names("shop"), backwards[:i+1]...))
		bed.WaitForLeader()
	}
	keepInDNS(t, bed.Cloud, len(backwards), "shop")

	restart(bed, "node-1", "LANDB_SUFFIX_POLICY=sorted")
	restart(bed, "node-2", "LANDB_SUFFIX_POLICY=sorted")
	wantLeader(t, bed, "node-3")
	restart(bed, "node-3", "LANDB_SUFFIX_POLICY=sorted")
	bed.WaitFor(testbed.Numbered(names("shop"), "node-1", "node-2", "node-3"))
	bed.WaitForClaims(testbed.Claims{0: "node-1", 1: "node-2", 2: "node-3"})
}

// To a leader with the old labels, a new ingress node looks like one that has
// left its claim behind, until its agent answers.
func TestRollingOutNodeLabels(t *testing.T) {
	t.Parallel()
	const setting = "LANDB_INGRESS_NODE_LABELS=role=ingress,tier=edge"
	bed := testbed.Start(t)
	forbidDuplicates(t, bed.Cloud)
	bed.AddNode(testbed.Node{
		Name: "node-1", Labels: map[string]string{"tier": "edge"}, Annotations: map[string]string{aliasesKey: "legacy", setKey: "WEB"},
	})
	bed.AddIngressNodes("node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-2")
	bed.StartAgents("node-1")
	bed.WaitFor(testbed.State{"node-1": {Aliases: names("legacy"), Sets: "WEB"}, "node-2": testbed.Aliases(0, "shop")})
	keepInDNS(t, bed.Cloud, 1, "shop", "legacy")

	restart(bed, "node-1", setting)
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(2, "shop").And("legacy").InSets("WEB"), "node-2": testbed.Aliases(0, "shop")})
	keepInDNS(t, bed.Cloud, 2, "shop")
	bed.Eventually("the old leader to ping the new claim, and the agent to answer", func() error {
		const claim = "landb-suffix-2"
		requests, err := bed.Agent("node-2").Requests()
		if err != nil || !slices.ContainsFunc(requests, func(r controlplane.Request) bool { return r.Verb == "update" && r.Name == claim }) {
			return errors.Join(err, errors.New("there is no ping"))
		}
		lease, err := bed.Client.CoordinationV1().Leases(testbed.Namespace).Get(t.Context(), claim, metav1.GetOptions{})
		if err == nil && metav1.HasAnnotation(lease.ObjectMeta, "landb.cern.ch/challenged") {
			err = errors.New("there is no answer")
		}
		return err
	})
	restart(bed, "node-2", setting)
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop").And("legacy").InSets("WEB"), "node-2": testbed.Aliases(1, "shop")})
	bed.WaitForClaims(testbed.Claims{0: "node-1", 1: "node-2"})
}
