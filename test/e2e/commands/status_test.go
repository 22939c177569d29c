package commands

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// viewer returns the kubeconfig of a user who is bound to the role view in the namespace default, and to nothing else.
func viewer(t *testing.T, bed *testbed.T) string {
	t.Helper()
	// No controller manager runs here, so this does its aggregation, by the role's own selectors.
	roles := bed.Client.RbacV1().ClusterRoles()
	view, err := roles.Get(t.Context(), "view", metav1.GetOptions{})
	bed.Must(err)
	for _, selector := range view.AggregationRule.ClusterRoleSelectors {
		parts, err := roles.List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)})
		bed.Must(err)
		for _, part := range parts.Items {
			view.Rules = append(view.Rules, part.Rules...)
		}
	}
	_, err = roles.Update(t.Context(), view, metav1.UpdateOptions{})
	bed.Must(err)
	bed.Kubectl("create", "serviceaccount", "owner")
	bed.Kubectl("create", "rolebinding", "owner", "--clusterrole=view", "--serviceaccount=default:owner")
	token, err := bed.Token(t.Context(), "default", "owner")
	bed.Must(err)
	kubeconfig := filepath.Join(bed.Dir, "owner")
	bed.Must(bed.WriteKubeconfig(kubeconfig, token))
	return kubeconfig
}

// showsAliases waits until the objects' table, with their messages, has the phrases.
func showsAliases(bed *testbed.T, phrases ...string) {
	bed.Eventually("the LandbAliases", func() error { return lacks(bed.Kubectl("get", "landbaliases", "-A", "-o", "wide"), phrases...) })
}

func TestOwnerWithOnlyViewSeesWhetherANameIsLive(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.Cloud.Refuse(500, "printer")
	bed.AddIngressNodes("node-1", "node-2")
	bed.StartAgents("node-1", "node-2")
	bed.Kubectl("create", "namespace", "other")
	bed.Kubectl("-n", "other", "create", "ingress", "secret-project", "--rule=shop.cern.ch/*=web:80")
	kubeconfig := viewer(t, bed)
	programs, err := controlplane.Programs(t.Context())
	bed.Must(err)
	kubectl := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(programs, "kubectl"), args...)
		cmd.Env = []string{"HOME=" + bed.Dir, "KUBECONFIG=" + kubeconfig}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	sees := func(args string, phrases ...string) (out string) {
		bed.Eventually(args, func() error { out, _ = kubectl(strings.Fields(args)...); return lacks(out, phrases...) })
		return out
	}
	sees("get landbaliases", "No resources found")

	bed.SetIngress("shop", "shop.cern.ch", "wiki.cern.ch", "*.shop.cern.ch", "shop.example.org")
	for _, condition := range []string{"create", "condition=Published"} {
		if out, err := kubectl("wait", "--for="+condition, "--timeout=1m", "landbalias/wiki"); err != nil {
			t.Fatalf("waiting for %s: %v: %s", condition, err, out)
		}
	}
	if len(bed.Cloud.Resolve("wiki")) == 0 {
		t.Error("wiki is Published, but no server has it")
	}
	sees("describe ingress shop", "Normal AliasPublished", "wiki.cern.ch")

	bed.SetIngress("printer", "printer.cern.ch")
	table := sees("get landbaliases", "NAME HOST NODES STATE SINCE", "printer printer.cern.ch 0/2 Refused", "shop shop.cern.ch 2/2 Published")
	if lines := strings.Count(table, "\n"); lines != 4 {
		t.Errorf("want a heading and three names, got:\n%s", table)
	}
	sees("describe landbalias printer", "Ingress default/printer", "LANDB refused it on node-1,node-2", "free the name if another device has it")
	if out := sees("describe landbalias shop", "DNS should have it by", "Ingress default/shop"); strings.Contains(out, "secret-project") {
		t.Errorf("another namespace's object shows:\n%s", out)
	}
	sees("explain landbalias.status.carried", "How many of the nodes")
	showsAliases(bed, "other shop shop.cern.ch 2/2 Published")
	sees("-n other get landbaliases", "Forbidden")
	sees("delete landbalias shop", "Forbidden")
	expect(t, run(t, bed, []string{"KUBECONFIG=" + kubeconfig}, 1, "explain", "shop").Stderr, "kubectl get landbaliases")

	// The operator reads the same, with no credentials for OpenStack.
	bed.Cloud.ResetCalls()
	laptop := []string{"KUBECONFIG=" + bed.Kubeconfig}
	expect(t, run(t, bed, laptop, 2, "status").Stdout, "printer.cern.ch Ingress default/printer 0/2 Refused", "node-2 1 Ready", "Leader: node-")
	bed.DeleteIngress("printer")
	runUntil(t, bed, laptop, 0, []string{"status"}, "Names: 2 published, 0 not on all")
	decode[map[string]any](t, run(t, bed, laptop, 0, "status", "-o", "json"))
	sees("get landbalias printer", "NotFound")
}

func TestLandbAliasesAreWrittenOnlyWhenWrong(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_REMOVAL_DELAY=1h")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.SetIngress("old", "old.cern.ch")
	bed.StartAgents("node-1")
	showsAliases(bed, "old.cern.ch 1/1 Published", "shop.cern.ch 1/1 Published")
	bed.Kubectl("patch", "landbalias", "shop", "--type=merge", "-p", `{"status": {"state": "Edited", "carried": "9/9"}}`)
	showsAliases(bed, "shop.cern.ch 1/1 Published")
	bed.Kubectl("delete", "landbalias", "shop", "--wait=false")
	bed.DeleteIngress("old")
	showsAliases(bed, "shop.cern.ch 1/1 Published", "old.cern.ch 1/1 Delayed", "Ingress default/old was deleted; it goes at")
	expect(t, bed.Kubectl("describe", "landbalias", "old"), "Removal Time:")

	// A restart may lengthen a delay, so the waiting name's object must only be the same one.
	versions := func() string {
		return bed.Kubectl("get", "landbalias", "old", "shop", "-o",
			"jsonpath={.items[1].metadata.resourceVersion} {.items[0].metadata.uid} {.items[0].status.state}")
	}
	before := versions()
	bed.Agent("node-1").Stop()
	bed.StartAgent("node-1")
	bed.SetIngress("wiki", "wiki.cern.ch")
	showsAliases(bed, "wiki.cern.ch 1/1 Published")
	if after := versions(); after != before {
		t.Errorf("a new leader took the objects from %q to %q", before, after)
	}
}

func TestNamesArePublishedWithoutTheCRDOrTheRight(t *testing.T) {
	t.Parallel()
	for missing, remove := range map[string]func(*testing.T, *testbed.T){
		"CRD": func(_ *testing.T, bed *testbed.T) { bed.Kubectl("delete", "crd", "landbaliases.landb.cern.ch") },
		"right": func(t *testing.T, bed *testbed.T) {
			roles := bed.Client.RbacV1().ClusterRoles()
			role, err := roles.Get(t.Context(), testbed.Name, metav1.GetOptions{})
			bed.Must(err)
			for i, rule := range role.Rules {
				if slices.Contains(rule.Resources, "landbaliases") {
					role.Rules[i].Verbs = []string{"list", "watch"}
				}
			}
			_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
			bed.Must(err)
			bed.Must(bed.WaitForRight(t.Context(), authorizationv1.ResourceAttributes{Verb: "create", Group: "landb.cern.ch", Resource: "landbaliases"}, false))
		},
	} {
		t.Run(missing, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t)
			remove(t, bed)
			bed.AddIngressNodes("node-1")
			bed.SetIngress("shop", "shop.cern.ch")
			bed.StartAgents("node-1")
			bed.WaitForMetrics("node-1", testbed.Metrics{"landb_aliases_desired_total": 1})
			bed.SetIngress("wiki", "wiki.cern.ch")
			bed.WaitFor(testbed.Numbered([]string{"shop", "wiki"}, "node-1"))
			bed.Eventually("the Event", func() error { return lacks(bed.Kubectl("describe", "ingress", "wiki"), "Normal AliasPublished") })
			if log := bed.Agent("node-1").Log(); strings.Count(log, "Cannot keep LandbAlias objects") != 1 {
				t.Errorf("want it said once, got:\n%s", log)
			}
			bed.Install()
			bed.Eventually("the objects", func() error {
				_, err := bed.ControlPlane.Kubectl(t.Context(), "get", "landbalias", "shop", "wiki")
				return err
			})
		})
	}
}

func TestExplainTellsWhatTheAgentMeets(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	outage := func() func() { return bed.Cloud.Inject(standin.Always(standin.Call.IsNova, standin.ProxyError(503))) }
	end := outage()
	expect(t, run(t, bed, pod, 1, "explain", "shop").Stderr, "503") // there is no report yet
	end()

	bed.StartAgents("node-1")
	runUntil(t, bed, pod, 0, []string{"status"}, "shop.cern.ch Ingress default/shop 1/1 Published")
	end = outage()
	expect(t, run(t, bed, pod, 0, "explain", "shop").Stdout, "Answering from the agents' reports", "503", "node-1 - shop--load-0- shop--load-0-", "no step is broken")
	end()

	bed.Server("node-1").SetLocked(true)
	bed.SetIngress("wiki", "wiki.cern.ch")
	runUntil(t, bed, pod, 2, []string{"explain", "wiki"}, "servers SyncFailed the agent is failing on node-1", "409")
	showsAliases(bed, "wiki.cern.ch 0/1 SyncFailed", "409")

	bed.Cloud.Inject(standin.Always(standin.Call.IsWrite, standin.InternalError()))
	bed.Server("node-1").SetLocked(false)
	runUntil(t, bed, pod, 2, []string{"explain", "wiki"}, "servers Refused LANDB takes no write on node-1")
}

func TestHoldIsShownWithItsApproval(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1")
	runUntil(t, bed, pod, 0, []string{"status"}, "1/1 Published")
	bed.Label("node-1", "role-")
	const line = "kubectl annotate --overwrite node node-1 landb.cern.ch/approve-removal=hold-"
	runUntil(t, bed, pod, 2, []string{"plan"}, "~ LastCopy: shop (node lost its ingress label", line, "1 held", "there is no Ready ingress node")
	expect(t, run(t, bed, pod, 0, "explain", "shop").Stdout, "node-1 LastCopy node lost its ingress label", line)
	if pasted := paste(t, bed, run(t, bed, pod, 2, "status").Stdout); pasted != 1 {
		t.Errorf("status gave %d lines to paste, want 1", pasted)
	}
	bed.WaitFor(testbed.State{})
	runUntil(t, bed, pod, 2, []string{"plan"}, "1 in sync, 0 to change. Names are admitted, but there is no Ready ingress node")
}

func TestSuggestedOffsetAvoidsOtherHolders(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	for n := range 3 {
		bed.Cloud.AddServer(fmt.Sprint("vm-", n)).SetMetadata(keys{"landb-alias": fmt.Sprintf("data--load-%d-", n)})
	}
	bed.AddIngressNodes("node-1")
	bed.SetIngress("data", "data.cern.ch")
	expect(t, run(t, bed, pod, 2, "plan").Stdout, "data--load-0- vm-0 node-1 set --suffix-offset=5", "data--load-2- vm-2 -")
	expect(t, run(t, bed, pod, 2, "explain", "data").Stdout, "it collides with data--load-0- on vm-0. What to do: set --suffix-offset=5")
	bed.StartAgent("node-1", "LANDB_SUFFIX_OFFSET=5")
	runUntil(t, bed, bed.PodEnv("node-1", "LANDB_SUFFIX_OFFSET=5"), 0, []string{"explain", "data"}, "data--load-5- data--load-5-", "vm-1 - data--load-1-")
}

func TestStatusSaysFirstThatNoLeaderIsAlive(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	const first = "No leader is alive"
	for _, end := range []func(*testbed.Agent){(*testbed.Agent).Stop, (*testbed.Agent).Kill} {
		bed.StartAgent("node-1")
		runUntil(t, bed, pod, 0, []string{"status"}, "1/1 Published", "Leader: node-1")
		end(bed.Agent("node-1"))
		runUntil(t, bed, pod, 2, []string{"status"}, first, "1/1 Published", "Leader: none")
		if out := run(t, bed, pod, 2, "status", "node-1").Stdout; !strings.HasPrefix(out, first) {
			t.Errorf("want %q first, got:\n%s", first, out)
		}
	}
}

func TestStatusFollowsWorkers(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	bed.AddIngressNodes("node-1")
	bed.AddNode(testbed.Node{Name: "worker-1", Annotations: keys{"landb.cern.ch/aliases": "nats"}})
	bed.StartAgents("node-1", "worker-1")
	runUntil(t, bed, pod, 0, []string{"status"}, "nats.cern.ch Node worker-1 1/1 Published")

	end := bed.Cloud.Inject(standin.Always(standin.Call.IsWrite, standin.InternalError()))
	bed.Annotate("worker-1", "landb.cern.ch/set=DB CLIENTS")
	runUntil(t, bed, pod, 2, []string{"status"}, "worker-1 - SetsMissing", "500", `lacks the sets ["DB CLIENTS"]`)
	run(t, bed, pod, 2, "status", "node-1", "worker-1")
	run(t, bed, pod, 0, "status", "node-1")
	end()
	runUntil(t, bed, pod, 0, []string{"status"}, "worker-1 - Ready DB CLIENTS")
}

func TestStatusIsGreenOnlyWhileANameIsServed(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	bed.Cloud.Refuse(500, "printer")
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, NotServing: true})
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1")
	runUntil(t, bed, pod, 2, []string{"status"}, "1/1 Published", "--serving-ports", "--ingress-service")
	bed.SetServing("node-1", true)
	runUntil(t, bed, pod, 0, []string{"status"})

	// A new node can be waited for while another name is refused for good.
	bed.SetIngress("printer", "printer.cern.ch")
	bed.AddIngressNodes("node-2")
	expect(t, run(t, bed, pod, 2, "status", "node-2").Stdout, "node-2 - Pending")
	expect(t, run(t, bed, pod, 1, "status", "node-3").Stderr, `there is no Node "node-3"`)
	bed.StartAgent("node-2")
	runUntil(t, bed, pod, 0, []string{"status", "node-2"}, "1 of 1")
	run(t, bed, pod, 2, "status")
	bed.DeleteIngress("printer")

	bed.Server("node-2").SetLocked(true)
	bed.Kubectl("cordon", "node-2")
	runUntil(t, bed, pod, 0, []string{"status"}, "node-2 1 Withdrawing", "409")
	bed.Server("node-2").SetLocked(false)
	runUntil(t, bed, pod, 0, []string{"status"}, "node-2 1 Withdrawn")

	bed.SetReady("node-2", false)
	bed.SetReady("node-1", false)
	runUntil(t, bed, pod, 2, []string{"status"}, "1/1 NotServed", "node-1 0 Kept")
	expectBreak(t, bed, pod, "serving NotServed", "shop")
}
