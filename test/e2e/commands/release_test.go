package commands

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func expectKeys(t *testing.T, server *standin.Server, want keys) {
	t.Helper()
	if got := server.Metadata(); !maps.Equal(got, want) {
		t.Errorf("%s has %v, want %v", server, got, want)
	}
}

func TestReleaseWaitsForTheAgentsToGo(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	laptop := bed.LaptopEnv()
	server := bed.AddNode(testbed.Node{Name: "node-1", Ingress: true})
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1"))
	bed.WaitForLeader()
	bed.Cloud.ResetCalls()
	for _, env := range [][]string{laptop, bed.PodEnv("node-1"), bed.LaptopEnv("POD_NAMESPACE=toolbox")} {
		expect(t, run(t, bed, env, 1, "release", "--yes").Stderr, "the agent on node-1 is alive", "uninstall first")
	}

	// Nobody leads for a moment during an upgrade.
	bed.StopAgents()
	pods := bed.Client.CoreV1().Pods(testbed.Namespace)
	daemonSet, err := bed.Client.AppsV1().DaemonSets(testbed.Namespace).Get(t.Context(), testbed.Name, metav1.GetOptions{})
	bed.Must(err)
	template := daemonSet.Spec.Template
	_, err = pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "starting", Labels: template.Labels}, Spec: template.Spec}, metav1.CreateOptions{})
	bed.Must(err)
	result := bed.Run(laptop, "release", "--yes")
	bed.Must(pods.Delete(t.Context(), "starting", metav1.DeleteOptions{}))
	expect(t, result.String(), "exit code 1", "pod landb-system/starting still exists")

	expect(t, run(t, bed, bed.LaptopEnv("LANDB_YES=true"), 0, "release").Stdout, "node-1 - shop--load-0-", "Nothing was changed")
	expect(t, run(t, bed, laptop, 0, "release", "--yes", "--dry-run").Stdout, "Nothing was changed")
	expectNoWrite(t, bed)

	result = run(t, bed, laptop, 0, "--yes", "release")
	expect(t, result.Stdout, "Servers: 1 released.")
	expect(t, result.Stderr, "previous", "shop--load-0-")
	expectKeys(t, server, keys{})
	if paste(t, bed, result.Stdout) != 1 || len(bed.Claims()) > 0 {
		t.Errorf("the claims %v are left after %s", bed.Claims(), result)
	}
}

func TestReleaseFindsALeaderInAnyNamespace(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	bed.Cloud.AddServer("node-1").SetMetadata(keys{testbed.AliasKey: "shop--load-0-", testbed.OwnerKey: bed.ClusterID})
	leases := bed.Client.CoordinationV1().Leases(metav1.NamespacePublic)
	_, err := leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: testbed.LeaderLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("node-1"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}, metav1.CreateOptions{})
	bed.Must(err)
	defer func() { bed.Must(leases.Delete(t.Context(), testbed.LeaderLease, metav1.DeleteOptions{})) }()

	runUntil(t, bed, leastRights(t, bed), 1, []string{"release"}, "the agent on node-1 is alive and leads in kube-public")
	run(t, bed, bed.LaptopEnv(), 1, "release", "--yes")
	expectNoWrite(t, bed)
}

// leastRights returns an operator's variables under the roles that docs/install.md lists for release.
func leastRights(t *testing.T, bed *testbed.T) []string {
	t.Helper()
	root, err := testbed.Root()
	bed.Must(err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "install.md"))
	bed.Must(err)
	rules := regexp.MustCompile("(?s)```yaml\n(rules:.*?)```").FindSubmatch(page)
	if rules == nil {
		t.Fatal("docs/install.md lists no rules")
	}
	bed.Apply([]byte(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: releaser, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: releaser}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: releaser}
subjects: [{kind: ServiceAccount, name: releaser, namespace: default}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: releaser}
` + string(rules[1])))
	token, err := bed.Token(t.Context(), "default", "releaser")
	bed.Must(err)
	kubeconfig := filepath.Join(bed.Dir, "releaser")
	bed.Must(bed.WriteKubeconfig(kubeconfig, token))
	return bed.LaptopEnv("KUBECONFIG=" + kubeconfig)
}

func TestReleaseTouchesOnlyWhatIsOursAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	env := leastRights(t, bed)
	others := keys{"landb-description": "A web server", "cern-services": "false"}
	add := func(name, owner string) *standin.Server {
		server := bed.Cloud.AddServer(name)
		server.SetMetadata(others)
		server.SetMetadata(keys{testbed.AliasKey: name + "-a", "landb-alias2": name + "-b", testbed.SetKey: "WEB"})
		if owner != "" {
			server.SetMetadata(keys{testbed.OwnerKey: owner})
		}
		return server
	}
	failing, healthy := add("a-failing", bed.ClusterID), add("b-healthy", bed.ClusterID)
	moving, deleted := add("c-moving", bed.ClusterID), add("d-deleted", bed.ClusterID)
	untouched := []*standin.Server{moving, add("theirs", "another-cluster"), add("plain", "")}
	runUntil(t, bed, env, 0, []string{"release"}, "4 to release", "Listing pods is forbidden")

	mend := bed.Cloud.Inject(func(c standin.Call) standin.Fault {
		if c.ServerID != failing.ID || c.Key != testbed.AliasKey {
			return nil
		}
		moving.SetMetadata(keys{testbed.OwnerKey: "another-cluster"})
		deleted.Delete()
		return standin.ProxyError(503)
	})
	var statuses []string
	for _, s := range decode[struct{ Servers []struct{ Status string } }](t, run(t, bed, env, 1, "release", "--yes", "-o=json")).Servers {
		statuses = append(statuses, s.Status)
	}
	if want := []string{"Error", "Released", "NotOurs", "Released"}; !slices.Equal(statuses, want) {
		t.Errorf("got %v, want %v", statuses, want)
	}
	expectKeys(t, healthy, others)

	mend()
	expect(t, run(t, bed, env, 0, "release", "--yes").Stdout, "a-failing - a-failing-a", "Servers: 1 released.")
	expectKeys(t, failing, others)
	expect(t, run(t, bed, env, 0, "release", "--yes").Stdout, "No server bears this cluster's mark.")
	for _, server := range untouched {
		if writes := bed.Cloud.Calls().Writes().Server(server); len(writes) > 0 {
			t.Errorf("%s was written to:\n%s", server, writes)
		}
	}
}

func TestReleaseGoesByRenewalsAndNotByTheLeadersClock(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	server := bed.Cloud.AddServer("node-1")
	server.SetMetadata(keys{testbed.AliasKey: "shop--load-0-", testbed.OwnerKey: bed.ClusterID})
	leases := bed.Client.CoordinationV1().Leases(testbed.Namespace)
	clock := func(ahead time.Duration) *metav1.MicroTime { return &metav1.MicroTime{Time: time.Now().Add(ahead)} }
	lease, err := leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: testbed.LeaderLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("node-1"), RenewTime: clock(-30 * time.Second), LeaseDurationSeconds: new(int32(20))},
	}, metav1.CreateOptions{})
	bed.Must(err)
	renew := func(ahead time.Duration) {
		lease.Spec.RenewTime = clock(ahead)
		lease, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
		bed.Must(err)
	}

	command := background(t, bed, bed.LaptopEnv(), "release", "--yes")
	bed.Eventually("release to see a renewal", func() error {
		if renew(-30 * time.Second); !command.process.Exited() {
			return errors.New("it still runs")
		}
		return nil
	})
	command.ends(t, 1, "the agent on node-1 is alive")
	expectNoWrite(t, bed)

	lease.Spec.LeaseDurationSeconds = new(int32(1))
	renew(time.Hour)
	if result := run(t, bed, bed.LaptopEnv(), 0, "release", "--yes"); strings.Count(result.Stderr, "Watching whether") != 1 {
		t.Errorf("want the dead leader's Lease watched once, got %s", result)
	}
	expectKeys(t, server, keys{})
}

func TestReleaseLeavesTheServersOfAClusterWithTheSameID(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_CLUSTER_ID=web")
	uid := bed.ClusterID
	bed.ClusterID = "web"
	bed.AddIngressNodes("node-1", "node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1", "node-2")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
	bed.StopAgents()
	withNode, withClaim := bed.Server("node-1"), bed.Server("node-2")
	bed.Kubectl("-n", testbed.Namespace, "delete", "lease", "landb-suffix-0")
	bed.Kubectl("delete", "node", "node-2")
	earlier, copied := bed.Cloud.AddServer("earlier"), bed.Cloud.AddServer("copied")
	earlier.SetMetadata(keys{testbed.AliasKey: "old", testbed.OwnerKey: uid})
	theirs := keys{testbed.AliasKey: "wiki--load-5-", testbed.OwnerKey: "web"}
	copied.SetMetadata(theirs)

	env := bed.LaptopEnv("LANDB_CLUSTER_ID=web")
	expect(t, run(t, bed, env, 0, "release").Stdout, "3 to release")
	expect(t, run(t, bed, env, 0, "release", "--yes").Stdout, "Servers: 3 released.", "copied "+copied.ID+" NotOurs",
		"openstack server unset --property k8s-landb-owner --property landb-alias "+copied.ID)
	for _, server := range []*standin.Server{withNode, withClaim, earlier} {
		expectKeys(t, server, keys{})
	}
	expectKeys(t, copied, theirs)
}

func TestReleaseOfAClusterThatIsGone(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	env := bed.LaptopEnv("KUBECONFIG=" + os.DevNull)
	gone, living := bed.Cloud.AddServer("gone"), bed.Cloud.AddServer("living")
	theirs := keys{testbed.AliasKey: "shop--load-5-", testbed.OwnerKey: "green"}
	gone.SetMetadata(keys{testbed.AliasKey: "shop--load-0-", testbed.SetKey: "WEB", testbed.OwnerKey: "blue"})
	living.SetMetadata(theirs)

	expect(t, run(t, bed, env, 1, "release", "--cluster-gone", "--yes").Stderr, "--cluster-gone needs --cluster-id")
	expect(t, run(t, bed, env, 1, "release", "--cluster-id=blue", "--yes").Stderr, "no cluster is configured")
	expect(t, run(t, bed, env, 1, "release", "--cluster-gone", "--cluster-id=blue", "--cloud-config-secret=a/b").Stderr, "reads no Secret")
	expect(t, run(t, bed, env, 0, "release", "--cluster-gone", "--cluster-id=blue").Stdout, "gone - shop--load-0- - set WEB", "1 to release")
	expectNoWrite(t, bed)
	expect(t, run(t, bed, env, 0, "release", "--cluster-gone", "--cluster-id=blue", "--yes").Stdout, "Servers: 1 released.")
	expectKeys(t, gone, keys{})
	expectKeys(t, living, theirs)
}
