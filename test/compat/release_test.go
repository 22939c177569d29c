//go:build compat

// Package compat holds the checkout to earlier releases, which it builds from
// the git history.
package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

// version is a source tree and the agent built from it.
type version struct{ commit, tree, binary string }

var (
	first   = &version{commit: "7a4730b"}
	last    = &version{commit: "c081d50"}
	current = &version{}

	releases = []*version{first, last}
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "landb-release-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := buildVersions(context.Background(), dir); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

func buildVersions(ctx context.Context, dir string) error {
	root, err := testbed.Root()
	if err != nil {
		return err
	}
	current.tree, current.binary = root, filepath.Join(dir, "current")
	var commands [][]string
	for _, v := range releases {
		v.tree = filepath.Join(dir, v.commit)
		v.binary = filepath.Join(v.tree, "agent.bin")
		commands = append(commands,
			[]string{"git", "-C", root, "archive", "--prefix=" + v.commit + "/", "-o", v.tree + ".tar", v.commit},
			[]string{"tar", "-xf", v.tree + ".tar", "-C", dir})
	}
	for _, v := range append(releases, current) {
		// With -trimpath the trees share the build cache.
		commands = append(commands, []string{"go", "-C", v.tree, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", v.binary, "./cmd/" + testbed.Name})
	}
	for _, args := range commands {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return nil
}

func (v *version) read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(v.tree, path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

type cluster struct {
	*testbed.T
	t *testing.T
}

// start makes the test parallel, and gives it a cluster on which nothing is installed.
func start(t *testing.T) cluster {
	t.Helper()
	t.Parallel()
	return cluster{testbed.StartWith(t, testbed.Options{Binary: current.binary, Uninstalled: true}), t}
}

// install applies a version's manifests. Agents that run stay as they are.
func (c cluster) install(v *version) {
	c.t.Helper()
	c.Must(c.InstallFrom(c.t.Context(), v.tree))
	c.UseBinary(v.binary)
}

// restart replaces a node's agent.
func (c cluster) restart(node string, env ...string) {
	c.t.Helper()
	if agent := c.Agent(node); agent != nil {
		agent.Stop()
	}
	c.StartAgent(node, env...)
	c.WaitReady(node)
}

// run installs a version and replaces the nodes' agents one by one, as a rolling update does.
func (c cluster) run(v *version, nodes ...string) {
	c.t.Helper()
	c.install(v)
	for _, node := range nodes {
		c.restart(node)
	}
}

func (c cluster) wantNoWrite(when string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		if writes := c.Cloud.Calls().Writes().Server(c.Server(node)); len(writes) > 0 {
			c.t.Errorf("%s, %s was written to:\n%s", when, node, writes)
		}
	}
}

// settle waits until the servers, the claims and the agents all agree.
func (c cluster) settle(names []string, nodes ...string) {
	c.t.Helper()
	c.WaitFor(testbed.Numbered(names, nodes...))
	claims := testbed.Claims{}
	for number, node := range nodes {
		claims[number] = node
	}
	c.WaitForClaims(claims)
	for _, node := range nodes {
		c.WaitForMetrics(node, testbed.Metrics{"landb_node_in_sync": 1})
	}
}
