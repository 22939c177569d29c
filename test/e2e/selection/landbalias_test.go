package selection_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

const conditions = `-o=jsonpath={range .items[*].status.conditions[*]}{.type}={.status}/{.reason} {.lastTransitionTime} {.message} {end}`

// waitForAliases waits until "kubectl get landbaliases" prints all the phrases, whatever its spacing.
func waitForAliases(bed *testbed.T, option string, phrases ...string) (out string) {
	bed.Eventually(fmt.Sprintf("the LandbAliases to say %q", phrases), func() error {
		out = strings.Join(strings.Fields(bed.Kubectl("get", "landbaliases", option)), " ")
		if slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(out, phrase) }) {
			return fmt.Errorf("they say %s", out)
		}
		return nil
	})
	return out
}

func TestInDNSFollowsDNSAndOutlastsItsLeader(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_SWEEP_PERIOD=1s") // which also shortens the pause between queries
	bed.AddIngressNodes("node-1", "node-2")
	bed.DNS.Freeze()
	startLeader(bed, "node-1")
	bed.StartAgents("node-2")
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_names_dns_differs": 0})
	bed.SetIngress("shop", "shop.cern.ch")
	waitForAliases(bed, "-A", "STATE SINCE INDNS", "shop.cern.ch 2/2 Published")
	waitForAliases(bed, conditions, "InDNS=False/DNSDiffers")
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_names_dns_differs": 1})
	if _, exported := bed.Metrics("node-2")["landb_names_dns_differs"]; exported {
		t.Error("an agent that does not lead exports landb_names_dns_differs")
	}

	bed.DNS.Thaw()
	bed.Kubectl("wait", "--for=condition=InDNS", "landbalias/shop", "--timeout=1m")
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_names_dns_differs": 0, "landb_dns_lag_seconds_count": 1})
	before := waitForAliases(bed, conditions, "DNS gives 2 of the 2 nodes")

	bed.Agent("node-1").Stop()
	bed.WaitForMetrics("node-2", testbed.Metrics{"landb_names_dns_differs": 0})
	bed.Kubectl("patch", "landbalias/shop", "--type=merge", `--patch={"status": {"carried": "9/9"}}`)
	waitForAliases(bed, "-A", "2/2 Published")
	if after := waitForAliases(bed, conditions); after != before {
		t.Errorf("a new leader changed\n%s\nto\n%s", before, after)
	}
	bed.WaitForMetrics("node-2", testbed.Metrics{"landb_dns_lag_seconds_count": 0})
}

func TestNamesLandWhileDNSDoesNotAnswer(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.DNS.SetDelay(time.Hour)
	bed.AddIngressNodes("node-1")
	startLeader(bed, "node-1")
	var all []string
	for i := range 13 {
		all = append(all, fmt.Sprintf("app-%02d.cern.ch", i))
		bed.SetIngress("apps", all...)
		bed.WaitForEvent("Ingress/apps AliasPublished", fmt.Sprintf("[%q]", all[i]))
	}
	waitForAliases(bed, conditions, "InDNS=Unknown/Unknown", "DNS cannot be asked")
	bed.WaitForLog("node-1", "Cannot ask DNS", bed.DNS.Addr)
}

func TestANameWhoseOnlyNodeFailsIsNotServed(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-1")
	waitForAliases(bed, conditions, "Published=True/Published")
	for _, fail := range []func(node string, ok bool){bed.SetServing, bed.SetReady} {
		fail("node-1", false)
		waitForAliases(bed, conditions, "Published=False/NotServed")
		bed.WaitForMetrics("node-1", testbed.Metrics{"landb_names_not_served": 1})
		fail("node-1", true)
		waitForAliases(bed, conditions, "Published=True/Published")
		bed.WaitForMetrics("node-1", testbed.Metrics{"landb_names_not_served": 0})
	}
}

func TestALeavingNameWarnsOnceAndItsNamespaceMayGo(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_REMOVAL_DELAY=1h")
	bed.AddIngressNodes("node-1", "node-2")
	startLeader(bed, "node-1")
	bed.StartAgents("node-2")
	bed.Kubectl("create", "namespace", "going")
	bed.Kubectl("create", "ingress", "old", "--namespace=going", "--rule=old.cern.ch/*=old:80")
	bed.SetIngress("shop", "shop.cern.ch", "cart.cern.ch")
	waitForAliases(bed, "-A", "old.cern.ch 2/2 Published", "cart.cern.ch 2/2 Published")

	bed.SetIngress("shop", "shop.cern.ch")
	bed.WaitForEvent("Ingress/shop AliasLeaving", `["cart.cern.ch"]`, "it goes at")

	// This control plane has no namespace controller, so the test takes its steps. The LandbAlias goes last, to be put back in vain.
	bed.Kubectl("delete", "namespace", "going", "--wait=false")
	bed.Kubectl("delete", "ingress", "old", "--namespace=going")
	waitForAliases(bed, "--namespace=going", "Delayed")
	_, err := bed.Client.CoreV1().Namespaces().Finalize(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "going"}}, metav1.UpdateOptions{})
	bed.Must(err)
	bed.Kubectl("delete", "landbalias", "old", "--namespace=going")
	bed.Annotate("node-1", aliasesKey+"=one\n\x1b[31m!")
	bed.ApplyIngress(annotated(testbed.NewIngress("later", "later.cern.ch"), excludeKey, "no\n\x1b[31mred"))
	waitForAliases(bed, "-A", "later.cern.ch 2/2 Published")
	bed.WaitForEvent("Ingress/later HostSkipped", `\x1b[31mred`)
	bed.WaitForEvent("Node/node-1 HostSkipped", `\x1b[31m!`)
	if log := bed.Agent("node-1").Log(); strings.Contains(log, "Cannot keep") || strings.Contains(log, "\x1b") {
		t.Errorf("the log has a complaint or an escape:\n%q", log)
	}
	if warned := bed.Kubectl("get", "events", "-A", "--field-selector=reason=AliasLeaving", "-o=jsonpath={.items[*].count}"); warned != "1" {
		t.Errorf("the AliasLeaving Events have the counts %q, want one of 1", warned)
	}
}
