package manifests_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/helm"
)

// Under server-side apply kubectl would go on owning what it wrote, and Helm could
// change none of it: neither in taking over older manifests, nor in a later upgrade.
func TestChartTakesOverTheManifestsOfAnotherVersion(t *testing.T) {
	h := helm.New(t)
	own, err := controlplane.Start(t.Context(), controlplane.Options{})
	check(t, err)
	t.Cleanup(own.Stop)
	h.Kubeconfig = own.Kubeconfig
	run := func(args ...string) string {
		t.Helper()
		out, err := own.Kubectl(t.Context(), args...)
		check(t, err)
		return out
	}
	edit := func(dir, file, old, replacement string) string {
		t.Helper()
		copied := t.TempDir()
		check(t, os.CopyFS(copied, os.DirFS(dir)))
		file = filepath.Join(copied, file)
		check(t, os.WriteFile(file, []byte(strings.Replace(string(read(t, file)), old, replacement, 1)), 0o600))
		return copied
	}
	grants := func(kind, resource string) bool {
		t.Helper()
		return strings.Contains(run("get", kind, name, "--namespace", namespace, "--output=jsonpath={.rules}"), resource)
	}
	flags := regexp.MustCompile(`(?m)--take-ownership.*$`).Find(read(t, "../../docs/install.md"))

	run("apply", "--filename", edit(manifests, "install.yaml", "  - listenersets\n", ""))
	same(t, "the older manifests grant ListenerSets", grants("clusterrole", "listenersets"), false)
	run("delete", "daemonset", name, "--namespace", namespace)

	h.Run(append([]string{"install", name, h.Chart, "--namespace", namespace}, strings.Fields(string(flags))...)...)
	same(t, "the chart grants ListenerSets", grants("clusterrole", "listenersets"), true)

	h.Run("upgrade", name, edit(h.Chart, "files/rbac.yaml", "[leases]", "[leases, later]"), "--namespace", namespace)
	same(t, "a later chart changes the Role", grants("role", "later"), true)
}
