//go:build compat

package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

var shop = []string{"shop"}

func TestVersionsRunSideBySide(t *testing.T) {
	t.Run("upgrade and roll back", func(t *testing.T) { sideBySide(t, release, current) })
	t.Run("roll back and upgrade", func(t *testing.T) { sideBySide(t, current, release) })
}

// sideBySide has an agent of one version lead and clear a dead node, whose
// number an agent of the other version then takes.
func sideBySide(t *testing.T, from, to version) {
	t.Parallel()
	c := installRelease(t)
	all := []string{"node-1", "node-2", "node-3"}
	c.AddIngressNodes(all...)
	c.SetIngress("shop", "shop.cern.ch")
	c.run(from, "node-1")
	c.WaitForMetrics("node-1", testbed.Metrics{"landb_leader": 1})
	c.run(from, "node-2", "node-3")
	c.settle(shop, all...)

	c.Cloud.Observe(func(w standin.Write) {
		for _, node := range []string{"node-1", "node-3"} {
			if !slices.Contains(c.Cloud.Resolve("shop"), c.Server(node)) {
				t.Errorf("%s is not in shop after %s", node, w.Call)
			}
		}
	})
	restart := func(v version, nodes []string, restarted ...string) {
		t.Helper()
		c.Cloud.ResetCalls()
		c.run(v, restarted...)
		c.settle(shop, nodes...)
		if writes := c.Cloud.Calls().Writes(); len(writes) > 0 {
			t.Errorf("restarting %q wrote:\n%s", restarted, writes)
		}
	}
	restart(to, all, "node-2", "node-3")

	left := []string{"node-1", "node-3"}
	c.Agent("node-2").Kill()
	c.DeleteNode("node-2")
	c.settle(shop, left...)
	c.WaitForMetrics("node-1", testbed.Metrics{`landb_cleanups_total{reason="deleted",result="success"}`: 1})
	for node, want := range map[string]int{"node-1": 0, "node-3": 1} {
		if writes := c.Cloud.Calls().Server(c.Server(node)).Writes(); len(writes) != want {
			t.Errorf("renumbering wrote %d times to %s, want %d:\n%s", len(writes), node, want, writes)
		}
	}

	restart(to, left, "node-1")
	c.WaitForLeader()
	restart(from, left, left...)
	if duplicates := c.Cloud.Duplicates(); len(duplicates) > 0 {
		t.Errorf("entries were on two servers: %v", duplicates)
	}
}

func TestTheReleasesRightsSuffice(t *testing.T) {
	t.Run("Ingresses", func(t *testing.T) {
		t.Parallel()
		publishAndClear(installRelease(t))
	})
	t.Run("Gateways", func(t *testing.T) {
		t.Parallel()
		c := installRelease(t, "LANDB_GATEWAY_CLASS=public")
		dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
		c.Must(err)
		// ListenerSets are served, though the release has no right to them.
		for _, resource := range []string{"gateways", "httproutes", "listenersets"} {
			crd, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config/crd/standard/gateway.networking.k8s.io_"+resource+".yaml"))
			c.Must(err)
			c.Apply(crd)
		}
		const object = "{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: web, namespace: default}, spec: %s}"
		c.Apply(fmt.Appendf(nil, "---\n"+object, "Gateway", "{gatewayClassName: public, listeners: [{name: http, port: 80, protocol: HTTP}]}"))
		c.Apply(fmt.Appendf(nil, "---\n"+object, "HTTPRoute", "{parentRefs: [{name: web}], hostnames: [wiki.cern.ch]}"))
		c.Kubectl("patch", "httproute", "web", "--subresource=status", "--type=merge", "-p", `{"status": {"parents": [{
			"parentRef": {"name": "web"}, "controllerName": "example.org/gateway", "conditions": [{"type": "Accepted", "status": "True",
			"reason": "Accepted", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}]}}`)
		publishAndClear(c, "wiki")
	})
}

// publishAndClear takes the current agent through adding and removing a name,
// clearing a dead node and renumbering. others are the names already asked for.
func publishAndClear(c cluster, others ...string) {
	c.AddIngressNodes("node-1", "node-2")
	c.SetIngress("shop", "shop.cern.ch")
	c.run(current, "node-2")
	c.WaitForMetrics("node-2", testbed.Metrics{"landb_leader": 1})
	c.run(current, "node-1")
	c.settle(slices.Concat(shop, others), "node-1", "node-2")

	c.SetIngress("shop", "blog.cern.ch")
	names := slices.Concat([]string{"blog"}, others)
	c.settle(names, "node-1", "node-2")

	c.Agent("node-1").Kill()
	c.DeleteNode("node-1")
	c.settle(names, "node-2")
}
