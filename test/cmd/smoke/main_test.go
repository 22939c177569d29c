package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestLeavesAClusterInUseAlone(t *testing.T) {
	bed := testbed.StartWith(t, testbed.Options{Binary: "unused", Uninstalled: true})
	programs, err := controlplane.Programs(t.Context())
	bed.Must(err)
	_, err = manifestWith("", "") // finds the checkout while go is on the PATH
	bed.Must(err)
	t.Setenv("PATH", programs)
	t.Setenv("KUBECONFIG", bed.Kubeconfig)
	t.Setenv("KUBECACHEDIR", t.TempDir())

	versions := func() string {
		return bed.Kubectl("get", "nodes,secrets,daemonsets", "--all-namespaces", "--output=jsonpath={.items[*].metadata.resourceVersion}")
	}
	wantRefusal := func(cause string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		before := versions()
		if err := run(ctx, "localhost/agent:test", "127.0.0.1:0", "localhost/busybox:test"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal that names %s", err, cause)
		}
		if versions() != before {
			t.Errorf("it changed a cluster with %s", cause)
		}
	}

	bed.AddNode(testbed.Node{Name: "node-2", NoProviderID: true})
	bed.AddNode(testbed.Node{Name: "node-3", NoProviderID: true})
	wantRefusal("secret/cloud-config")

	bed.Kubectl("delete", "secret", testbed.CloudConfig, "--namespace=kube-system")
	bed.AddNode(testbed.Node{Name: "node-1"})
	wantRefusal("providerID")

	bed.DeleteNode("node-1")
	bed.Install()
	wantRefusal("daemonset.apps/landb-alias-agent")
}
