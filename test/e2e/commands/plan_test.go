package commands

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

type keys = map[string]string

func TestInstallingOverHandSetValuesLosesNothing(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	const awkward = "Bob's $HOME `id` (WEB)*"
	nodes := []string{"node-1", "node-2", "worker"}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Labels: keys{"landb.cern.ch/set": "LABELLED"},
		Metadata: keys{testbed.AliasKey: "shop--load-2-,NATS--LOAD-2-", testbed.SetKey: awkward}})
	bed.AddNode(testbed.Node{Name: "node-2", Ingress: true, Annotations: keys{"landb.cern.ch/aliases": " declared ,\r\n"},
		Metadata: keys{testbed.AliasKey: "shop--load-1-,nats--load-1-", "landb-alias2": "legacy"}})
	bed.AddNode(testbed.Node{Name: "worker", NoProviderID: true, Metadata: keys{testbed.AliasKey: "bastion", testbed.SetKey: "DB CLIENTS,SSH"}})
	bed.SetIngress("shop", "shop.cern.ch", "*.shop.cern.ch")

	// No Lease, and not even this namespace, exists yet.
	laptop := bed.LaptopEnv("LANDB_NAMESPACE=not-installed")
	plan := run(t, bed, laptop, 2, "plan", "--kubeconfig", bed.Kubeconfig).Stdout
	expect(t, plan, "Cluster "+bed.ClusterID, "project "+bed.Cloud.Credentials().ProjectName, "--namespace=not-installed",
		"node-1 - shop--load-2- + shop--load-0- + set LABELLED ~ Held: nats,set "+awkward,
		"node-2 + declared ~ Held: legacy,nats", "worker ~ Held: bastion,set DB CLIENTS,set SSH",
		"*.shop.cern.ch Ingress default/shop LANDB has no wildcard aliases", "Servers: 0 in sync, 2 to change, 1 held.")
	run(t, bed, laptop, 2, "explain", "nats")
	keep, approve, _ := strings.Cut(plan, "If the held removals are meant")
	if n := strings.Count(approve, "approve-removal=hand-"); n != 3 {
		t.Errorf("want 3 lines that approve, got %d:\n%s", n, plan)
	}
	if n := paste(t, bed, keep, "KUBECONFIG=/the/lines/name/their/own"); n != 5 {
		t.Errorf("want 5 lines to paste, got %d:\n%s", n, plan)
	}
	if again := run(t, bed, laptop, 2, "plan").Stdout; strings.Contains(again, "kubectl") {
		t.Errorf("there is still something to keep:\n%s", again)
	}

	bed.Install()
	dry := bed.StartAgent("node-1", "LANDB_DRY_RUN=true")
	bed.Eventually("a preview", func() error {
		return lacks(dry.Log(), "Dry run", `setsAdded=["LABELLED"] renumbered=1`)
	})
	bed.SetIngress("wiki", "wiki.cern.ch")
	bed.Eventually("a new preview", func() error { return lacks(dry.Log(), `added=["wiki--load-0-"]`) })
	dry.Stop()
	requests, err := dry.Requests()
	bed.Must(err)
	for _, r := range requests {
		if !slices.Contains([]string{"get", "list", "watch"}, r.Verb) || r.Name == testbed.LeaderLease {
			t.Errorf("the dry run made the request %+v", r)
		}
	}
	if len(requests) == 0 || len(bed.Claims()) > 0 || bed.Leader() != "" {
		t.Errorf("after %d requests, the claims are %v and the leader is %q", len(requests), bed.Claims(), bed.Leader())
	}
	expectNoWrite(t, bed)

	bed.Cloud.Observe(func(w standin.Write) {
		for _, name := range []string{"shop", "nats", "legacy", "bastion"} {
			if len(bed.Cloud.Resolve(name)) == 0 {
				t.Errorf("%s left DNS with %s", name, w.Call)
			}
		}
	})
	bed.StartAgents(nodes...)
	bed.WaitFor(testbed.State{
		"node-1": testbed.Aliases(0, "shop", "wiki").And("nats--load-2-").InSets("LABELLED," + awkward),
		"node-2": testbed.Aliases(1, "shop", "wiki").And("nats--load-1-", "legacy", "declared"),
		"worker": testbed.Carried{}.And("bastion").InSets("DB CLIENTS,SSH"),
	})
	expect(t, run(t, bed, bed.PodEnv("worker"), 0, "plan").Stdout, "Servers: 3 in sync, 0 to change.")
}

func TestHoldsAreApprovedBeforeOrAfterInstallation(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	env := []string{"KUBECONFIG=" + bed.Kubeconfig}
	bed.AddNode(testbed.Node{Name: "early", Metadata: keys{testbed.AliasKey: "one"}})
	_, approve, _ := strings.Cut(run(t, bed, bed.LaptopEnv(), 2, "plan").Stdout, "If the held removals are meant")
	paste(t, bed, approve)
	bed.AddNode(testbed.Node{Name: "late", Metadata: keys{testbed.AliasKey: "two", testbed.SetKey: "SSH"}})
	bed.AddNode(testbed.Node{Name: "other", Metadata: keys{testbed.AliasKey: "three"}})
	bed.StartAgents("early", "late", "other")
	other := testbed.Carried{}.And("three").WithoutMark()
	bed.WaitFor(testbed.State{"late": testbed.Carried{}.And("two").InSets("SSH").WithoutMark(), "other": other})

	runUntil(t, bed, env, 0, []string{"approve"}, "late: hand-", "- two - set SSH", "it was set by hand", "Holds: 2. Nothing was changed", "node late landb.cern.ch/approve-removal=hand-")
	expect(t, run(t, bed, env, 0, "approve", "--yes", "--dry-run").Stdout, "Nothing was changed")
	expect(t, run(t, bed, env, 1, "approve", "late", "nobody", "--yes").Stderr, `"nobody" not found`)
	expect(t, run(t, bed, bed.PodEnv("late"), 1, "approve", "--yes").Stderr, "your own right to patch the Node")
	if annotations := bed.Kubectl("get", "node", "late", "-o=jsonpath={.metadata.annotations}"); strings.Contains(annotations, "approve") {
		t.Fatalf("it was approved: %s", annotations)
	}
	type hold struct{ Names, Sets []string }
	report := decode[struct{ Holds []hold }](t, run(t, bed, env, 0, "approve", "node/late", "--yes", "-o=json"))
	if got := fmt.Sprint(report.Holds); got != "[{[two] [SSH]}]" {
		t.Errorf("it approved %s", got)
	}
	bed.WaitFor(testbed.State{"other": other})
	runUntil(t, bed, env, 0, []string{"approve", "early", "late"}, "No removal is held.")

	bed.StopAgents()
	released := run(t, bed, bed.LaptopEnv(), 0, "release", "--yes").Stdout
	expect(t, released, "other has values that were set by hand", "openstack server unset --property landb-alias "+bed.Server("other").ID, "landb-node-other")
	paste(t, bed, released)
	bed.WaitForNodeLeases()
}

func TestInstallingAfterTheCentralControllerRewritesNoAlias(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	var names, hosts []string
	for i := range 30 {
		names = append(names, fmt.Sprintf("application-%02d", i))
		hosts = append(hosts, names[i]+".cern.ch")
	}
	bed.SetIngress("all", hosts...)
	nodes := []string{"node-1", "node-2"}
	for number, node := range nodes {
		packed, key := keys{}, testbed.AliasKey
		for _, entry := range testbed.Aliases(number, names...).Aliases {
			if len(packed[key])+1+len(entry) > 200 {
				key = fmt.Sprint(testbed.AliasKey, len(packed)+1)
			}
			packed[key] = strings.TrimPrefix(packed[key]+","+entry, ",")
		}
		bed.AddNode(testbed.Node{Name: node, Ingress: true, Metadata: packed})
	}
	expect(t, run(t, bed, bed.LaptopEnv(), 2, "plan").Stdout, "node-1: only the owner key", "and 24 more")

	bed.StartAgents(nodes...)
	bed.WaitFor(testbed.Numbered(names, nodes...))
	run(t, bed, bed.LaptopEnv(), 0, "plan")
	bed.StopAgents()
	writes := bed.Cloud.Calls().Writes()
	if marks := writes.Where(func(c standin.Call) bool { return maps.Equal(c.Metadata, keys{testbed.OwnerKey: bed.ClusterID}) }); len(marks) != 2 || len(writes) != 2 {
		t.Errorf("want one mark on each server and no other write, got:\n%s", writes)
	}
}

func TestLoneNodeGetsItsSuffixInOnePost(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Metadata: keys{testbed.AliasKey: "shop,wiki"}})
	bed.SetIngress("both", "shop.cern.ch", "wiki.cern.ch")
	expect(t, run(t, bed, bed.LaptopEnv(), 2, "plan").Stdout, "node-1 - shop - wiki + shop--load-0- + wiki--load-0- Servers:")

	bed.StartAgents("node-1")
	bed.WaitFor(testbed.Numbered([]string{"shop", "wiki"}, "node-1"))
	bed.StopAgents()
	if writes := bed.Cloud.Calls().Writes(); len(writes) != 1 {
		t.Errorf("want one write, got:\n%s", writes)
	}
}

func TestPlanOfALargeProject(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	for i := range 40 {
		bed.AddNode(testbed.Node{Name: fmt.Sprintf("worker-%02d", i), NoProviderID: i%2 == 0})
	}
	for i := range 2400 {
		bed.Cloud.AddServer(fmt.Sprint("vm-", i))
	}
	run(t, bed, bed.LaptopEnv(), 0, "plan")
	calls := bed.Cloud.Calls()
	if len(calls.Op(standin.OpListServers)) != 3 || len(calls.Op(standin.OpLimits)) != 1 || len(calls.Nova()) != 4 || bed.Cloud.Logins() != 1 {
		t.Errorf("want one login, three pages and the quota, got:\n%s", calls)
	}
}

func TestPlanOfServersInTrouble(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	pod := bed.PodEnv("node-1")
	old := bed.Cloud.AddServer("old\x1b[2J\u009b")
	old.SetMetadata(keys{testbed.OwnerKey: bed.ClusterID, testbed.AliasKey: "shop--load-7-", testbed.SetKey: "BELL\a"})
	expect(t, run(t, bed, pod, 2, "plan").Stdout, `old\u001b[2J\u009b: no Node has this server any more - shop--load-7- - set BELL\u0007`, "1 forgotten")

	// This JSON is a promise to scripts.
	got := decode[map[string]any](t, run(t, bed, bed.LaptopEnv(), 2, "-o", "json", "plan", "--suffix-offset=3"))
	carried := map[string]any{"aliases": []any{"shop--load-7-"}, "sets": []any{"BELL\a"}}
	if diff := cmp.Diff(map[string]any{
		"clusterID": bed.ClusterID, "apiServer": bed.Config.Host, "project": bed.Cloud.Credentials().ProjectName + " (cern)",
		"settings": map[string]any{"suffix-offset": "3", "dns-server": bed.DNS.Addr}, "skipped": []any{}, "keep": []any{}, "cannotKeep": []any{},
		"servers": []any{map[string]any{
			"node": "", "serverID": old.ID, "serverName": old.Name, "owner": bed.ClusterID,
			"status": "Forgotten", "message": "no Node has this server any more", "refused": []any{}, "overQuota": []any{},
			"current": carried, "remove": carried, "add": map[string]any{"aliases": []any{}, "sets": []any{}},
		}},
	}, got); diff != "" {
		t.Error(diff)
	}

	bed.AddNode(testbed.Node{Name: "unlisted"}).SetCellDown(true)
	_, err := bed.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "abroad"}, Spec: corev1.NodeSpec{ProviderID: "openstack://mars/" + bed.Cloud.AddServer("abroad").ID},
	}, metav1.CreateOptions{})
	bed.Must(err)
	expect(t, run(t, bed, pod, 1, "plan").Stdout, "abroad - Error", `is not in region "cern"`, "unlisted: no server in this project", "2 in error")

	bed.Cloud.Inject(standin.Always(standin.Call.IsNova, standin.ProxyError(503)))
	for _, args := range [][]string{{"plan"}, {"explain", "shop"}, {"release"}} {
		if result := run(t, bed, pod, 1, args...); result.Stdout != "" || !strings.Contains(result.Stderr, "503") {
			t.Errorf("%s: want the outage and no report, got %s", args, result)
		}
	}
	expectNoWrite(t, bed)
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	for line, message := range map[string]string{
		"plna":                 `unknown command "plna"`,
		"plan --nope":          "unknown flag: --nope",
		"plan --yes":           "plan takes no --yes",
		"-o json":              "takes no --output",
		"plan -o yaml":         "must be table or json",
		"plan shop":            "plan takes no argument",
		"explain":              "explain takes one host",
		"explain https://":     "is not a name, a host or a URL",
		"plan --suffix-offset": "needs an argument",

		"explain shop --dns-server=127.0.0.1":  "must be HOST:PORT",
		"explain shop --dns-server=127.0.0.1:": "must be HOST:PORT",
	} {
		expect(t, run(t, bed, bed.LaptopEnv(), 1, strings.Fields(line)...).Stderr, message)
	}
	for line, phrase := range map[string]string{
		"--help": "--ingress-node-labels", "plan -h": "--output", "help explain": "--dns-server", "--help release": "--yes",
	} {
		expect(t, run(t, bed, nil, 0, strings.Fields(line)...).Stdout, "Usage:", "Examples:", phrase)
	}
	expect(t, run(t, bed, []string{"KUBECONFIG=" + os.DevNull}, 1, "plan").Stderr, "no cluster is configured", "KUBECONFIG")
	build := decode[map[string]string](t, run(t, bed, nil, 0, "version", "-ojson"))
	expect(t, run(t, bed, []string{"LANDB_RESYNC_PERIOD=wrong"}, 0, "version").Stdout, "landb-alias-agent "+build["version"]+" (commit "+build["commit"]+", go1.")
}
