// Package chart_test installs the chart with the real helm, and runs the real
// binary with what it installed. test/manifests checks what the chart renders.
package chart_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"landb-alias-agent/test/internal/helm"
	"landb-alias-agent/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var nodes = []string{"node-1", "node-2"}

type release struct {
	*testbed.T
	helm *helm.Helm
	t    *testing.T
}

func start(t *testing.T) release {
	t.Helper()
	r := release{helm: helm.New(t), t: t}
	r.T = testbed.StartWith(t, testbed.Options{Uninstalled: true})
	r.helm.Kubeconfig = r.Kubeconfig
	r.AddIngressNodes(nodes...)
	r.SetIngress("shop", "shop.cern.ch")
	return r
}

func (r release) run(verb string, args ...string) {
	r.t.Helper()
	r.helm.Run(append([]string{verb, testbed.Name, "--namespace", testbed.Namespace}, args...)...)
}

func (r release) waitForRights(allowed bool) {
	r.t.Helper()
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "list", Resource: "nodes"},
		{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: testbed.Namespace},
		{Verb: "get", Resource: "secrets", Namespace: "kube-system", Name: testbed.CloudConfig},
	} {
		r.Must(r.WaitForRight(r.t.Context(), right, allowed))
	}
}

// roll plays the DaemonSet controller and the kubelets. An agent that reports
// being in sync has made any write that it was going to.
func (r release) roll() {
	r.t.Helper()
	r.waitForRights(true)
	for _, node := range nodes {
		if old := r.Agent(node); old != nil {
			old.Stop()
		}
		r.StartAgents(node)
	}
	for _, node := range nodes {
		r.WaitForMetrics(node, testbed.Metrics{"landb_node_in_sync": 1})
	}
	r.WaitForLeader()
}

func (r release) wantUntouched(after string) {
	r.t.Helper()
	if writes := r.Cloud.Calls().Writes(); len(writes) > 0 {
		r.t.Fatalf("%s wrote:\n%s", after, writes)
	}
	r.Must(r.Check(testbed.Numbered([]string{"shop"}, nodes...)))
}

func (r release) wantVariable(name, want string) {
	r.t.Helper()
	got := r.Kubectl("get", "daemonset", testbed.Name, "--namespace", testbed.Namespace,
		`--output=jsonpath={.spec.template.spec.containers[0].env[?(@.name=="`+name+`")].value}`)
	if got != want {
		r.t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func (r release) uninstall() {
	r.t.Helper()
	r.run("uninstall")
	r.StopAgents()
	r.waitForRights(false)
	r.wantUntouched("uninstalling")
	r.Eventually("the release's objects to go", func() error {
		left := r.Kubectl("get", "daemonsets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,crds",
			"--all-namespaces", "--selector=app.kubernetes.io/name="+testbed.Name, "--output=name")
		if left != "" {
			return errors.New(left)
		}
		return nil
	})
}

func TestNoNameIsLostInTheLifeOfARelease(t *testing.T) {
	r := start(t)
	r.run("install", r.helm.Chart, "--create-namespace")
	r.roll()
	r.WaitFor(testbed.Numbered([]string{"shop"}, nodes...))
	r.Cloud.ResetCalls()

	// A later chart, whose CRD has gained something.
	next := r.t.TempDir()
	r.Must(os.CopyFS(next, os.DirFS(r.helm.Chart)))
	file := filepath.Join(next, "files", "landbalias.yaml")
	crd, err := os.ReadFile(file)
	r.Must(err)
	r.Must(os.WriteFile(file, []byte(strings.Replace(string(crd), "name: Host\n", "name: Later\n", 1)), 0o600))
	wantColumn := func(want string) {
		t.Helper()
		if got := r.Kubectl("get", "crd", "landbaliases.landb.cern.ch", "--output=jsonpath={.spec.versions[0].additionalPrinterColumns[0].name}"); got != want {
			t.Errorf("the CRD's first column is %q, want %q", got, want)
		}
	}

	r.run("upgrade", next, "--set=settings.suffixPolicy=sticky,ingressOnly=true")
	r.wantVariable("LANDB_SUFFIX_POLICY", "sticky")
	wantColumn("Later")
	r.roll()
	r.wantUntouched("upgrading")

	r.run("rollback")
	r.wantVariable("LANDB_SUFFIX_POLICY", "")
	wantColumn("Host")
	r.roll()
	r.wantUntouched("rolling back")

	r.uninstall()
}

// These are the steps of docs/install.md.
func TestMovingFromTheManifestsWritesNothing(t *testing.T) {
	r := start(t)
	r.Kubectl("apply", "--filename", filepath.Dir(r.helm.Chart))
	r.Kubectl("set", "env", "daemonset/"+testbed.Name, "--namespace", testbed.Namespace, "LANDB_NOT_READY_GRACE=5m", "LANDB_RESYNC_PERIOD=1m")
	r.roll()
	r.WaitFor(testbed.Numbered([]string{"shop"}, nodes...))
	r.Cloud.ResetCalls()

	r.Kubectl("delete", "daemonset", testbed.Name, "--namespace", testbed.Namespace)
	r.StopAgents()
	r.run("install", r.helm.Chart, "--take-ownership", "--server-side=false")
	r.wantVariable("LANDB_NOT_READY_GRACE", "")
	r.wantVariable("LANDB_RESYNC_PERIOD", "")
	r.roll()
	r.wantUntouched("moving to the chart")

	r.uninstall()
}
