package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	condaKubernetes = "1.34.3"
	condaEtcd       = "3.4.16"

	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
	envtestKubernetes = "1.34.1"
)

// Programs returns the folder that holds etcd, kube-apiserver and kubectl. It
// is $KUBEBUILDER_ASSETS, or else a cache that the first call fills: with
// micromamba where that is installed, else with setup-envtest, whose index
// $ENVTEST_INDEX replaces. Any number of processes may call it at once.
func Programs(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if err := complete(dir); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
		return filepath.Abs(dir)
	}
	home, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		return cached(ctx, filepath.Join(home, "landb-alias-agent", "conda-"+condaKubernetes+"-"+condaEtcd), fromConda)
	}
	return cached(ctx, filepath.Join(home, "landb-alias-agent", "envtest-"+envtestKubernetes), fromEnvtest)
}

// fetcher installs the programs somewhere under prefix and returns their folder.
type fetcher func(ctx context.Context, prefix string) (string, error)

// cached makes the link cache/bin last, so a fetch that was cut short is never
// taken for a finished one.
func cached(ctx context.Context, cache string, fetch fetcher) (string, error) {
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cache, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	link := filepath.Join(cache, "bin")
	if complete(link) == nil {
		return link, nil
	}

	fmt.Fprintf(os.Stderr, "Fetching etcd, kube-apiserver and kubectl into %s\n", cache)
	_ = os.Remove(link)
	prefix, err := os.MkdirTemp(cache, "fetch-")
	if err != nil {
		return "", err
	}
	dir, err := fetch(ctx, filepath.Join(prefix, "root"))
	if err == nil {
		err = complete(dir)
	}
	if err != nil {
		_ = os.RemoveAll(prefix)
		return "", fmt.Errorf("fetching etcd, kube-apiserver and kubectl (or set KUBEBUILDER_ASSETS to a folder that holds them): %w", err)
	}
	return link, os.Symlink(dir, link)
}

func fromConda(ctx context.Context, prefix string) (string, error) {
	_, err := output(exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+condaKubernetes, "kubernetes-client="+condaKubernetes, "etcd="+condaEtcd))
	return filepath.Join(prefix, "bin"), err
}

func fromEnvtest(ctx context.Context, prefix string) (string, error) {
	args := []string{"run", setupEnvtest, "use", envtestKubernetes, "--bin-dir", prefix, "--print", "path"}
	if index := os.Getenv("ENVTEST_INDEX"); index != "" {
		args = append(args, "--index", index)
	}
	dir, err := output(exec.CommandContext(ctx, "go", args...))
	return strings.TrimSpace(dir), err
}

func complete(dir string) error {
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// output returns what cmd printed, and puts its standard error into any error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return string(out), nil
}
