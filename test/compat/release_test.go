//go:build compat

// Package compat holds the checkout to the last release, which it builds from
// the git history.
package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"landb-alias-agent/test/internal/testbed"
)

const releaseCommit = "7a4730b" // as in api.sh

// version is a source tree and the agent built from it.
type version struct{ tree, binary string }

var release, current version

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
	release = version{tree: dir, binary: filepath.Join(dir, "release")}
	current = version{tree: root, binary: filepath.Join(dir, "current")}
	archive := filepath.Join(dir, "release.tar")
	commands := [][]string{
		{"git", "-C", root, "archive", "-o", archive, releaseCommit},
		{"tar", "-xf", archive, "-C", dir},
	}
	for _, v := range []version{release, current} {
		// With -trimpath the two trees share the build cache.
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

func (v version) read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(v.tree, path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// cluster has the release's manifests. No test here may apply the current
// ones: their roles would stay behind in the shared control plane.
type cluster struct{ *testbed.T }

func installRelease(t *testing.T, env ...string) cluster {
	t.Helper()
	c := cluster{testbed.StartWith(t, testbed.Options{Binary: current.binary, Env: env, Uninstalled: true})}
	c.Apply(release.read(t, "manifests/install.yaml"))
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "list", Group: "networking.k8s.io", Resource: "ingresses"},
		{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: testbed.Namespace},
		{Verb: "get", Resource: "secrets", Namespace: "kube-system", Name: testbed.CloudConfig},
	} {
		c.Must(c.WaitForRight(t.Context(), right, true))
	}
	return c
}

// run replaces the nodes' agents one by one, as a rolling update does.
func (c cluster) run(v version, nodes ...string) {
	c.UseBinary(v.binary)
	for _, node := range nodes {
		if agent := c.Agent(node); agent != nil {
			agent.Stop()
		}
		c.StartAgents(node)
	}
}

// settle waits until the servers, the claims and the agents all agree.
func (c cluster) settle(names []string, nodes ...string) {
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
