//go:build compat

package compat

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/test/internal/testbed"
)

// wantKept fails if the first group of pattern finds a name in before that it
// does not find in after.
func wantKept(t *testing.T, what, pattern, before, after string) {
	t.Helper()
	find := func(text string) sets.Set[string] {
		names := sets.New[string]()
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names.Insert(match[1])
		}
		return names
	}
	released := find(before)
	if released.Len() == 0 {
		t.Errorf("found no %s of the release in:\n%s", what, before)
	}
	if lost := released.Difference(find(after)); lost.Len() > 0 {
		t.Errorf("lost %s: %q", what, sets.List(lost))
	}
}

func (v *version) help(t *testing.T, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), v.binary, append(command, "--help")...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestFlagsAndVariablesRemain(t *testing.T) {
	const flag = `(?m)^ +(?:-\w, )?(--[a-z0-9-]+)`
	before, after := last.help(t), current.help(t)
	wantKept(t, "flags", flag, before, after)
	wantKept(t, "variables", `(LANDB_[A-Z0-9_]+)`, before, after)
	for _, command := range []string{"plan", "explain", "release", "status", "withdraw"} {
		wantKept(t, "flags of "+command, flag, last.help(t, command), current.help(t, command))
	}
}

func TestMakeTargetsRemain(t *testing.T) {
	wantKept(t, "make targets", `(?m)^([a-z][a-z-]*):`, string(last.read(t, "Makefile")), string(current.read(t, "Makefile")))
}

func TestManifestPathsRemain(t *testing.T) {
	err := fs.WalkDir(os.DirFS(last.tree), "manifests", func(path string, _ fs.DirEntry, err error) error {
		if _, err := os.Stat(filepath.Join(current.tree, path)); err != nil {
			t.Error(err)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestMetricsRemain(t *testing.T) {
	c := start(t)
	c.AddIngressNodes("node-1")
	// A new name each time, since some series appear only with a write.
	scrape := func(v *version, name string) string {
		c.run(v, "node-1")
		c.SetIngress("shop", name+".cern.ch")
		c.settle([]string{name}, "node-1")
		c.WaitForMetrics("node-1", testbed.Metrics{"landb_leader": 1})
		text, err := c.Agent("node-1").Get(t.Context(), "/metrics")
		c.Must(err)
		return text
	}
	wantKept(t, "metrics", `(?m)^# TYPE (landb_\w+ \w+)`, scrape(last, "shop"), scrape(current, "blog"))
}
