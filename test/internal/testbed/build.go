package testbed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
)

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	mod := strings.TrimSpace(string(out))
	if filepath.Base(mod) != "go.mod" {
		return "", errors.New("run this from inside the landb-alias-agent checkout")
	}
	return filepath.Dir(mod), nil
})

// Root returns the top of the checkout.
func Root() (string, error) { return root() }

// Binary returns the absolute path of the given agent or, if none is given, of
// one that it builds. The caller calls remove when it is done with the binary.
func Binary(ctx context.Context, given string) (path string, remove func(), err error) {
	if given != "" {
		path, err = filepath.Abs(given)
		return path, func() {}, err
	}
	dir, err := os.MkdirTemp("", "landb-binary-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	fmt.Fprintln(os.Stderr, "Building the agent, which takes minutes the first time.")
	if path, err = build(ctx, dir); err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}

// build compiles the agent into dir and returns its path. It takes the running
// program's own build flags: the agent is then under the race detector whenever
// the tests are, and the libraries are not compiled a second time.
func build(ctx context.Context, dir string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if err := touchSources(root); err != nil {
		return "", err
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", errors.New("this program carries no build information")
	}
	binary := filepath.Join(dir, Name)
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, "-ldflags=-s -w") // links in half the time
	cmd.Dir, cmd.Env = root, os.Environ()
	for _, setting := range info.Settings {
		switch setting.Key {
		case "-race", "-trimpath":
			cmd.Args = append(cmd.Args, setting.Key+"="+setting.Value)
		case "CGO_ENABLED":
			cmd.Env = append(cmd.Env, setting.Key+"="+setting.Value)
		}
	}
	cmd.Args = append(cmd.Args, "./cmd/"+Name)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return binary, nil
}

// touchSources lists the product's folders, which makes a cached test result
// depend on every file in them. The test cache knows only what the test process
// looks at itself, and not what a compiler that it starts reads.
func touchSources(root string) error {
	for _, name := range []string{"go.mod", "cmd", "agent", "leader"} {
		err := filepath.WalkDir(filepath.Join(root, name), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}
