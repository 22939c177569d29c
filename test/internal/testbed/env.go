package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane/child"
)

const (
	dnsServer    = "LANDB_DNS_SERVER"
	servingPorts = "LANDB_SERVING_PORTS"
)

// PodEnv returns the variables that a kubelet would give the installed
// DaemonSet's pod on a node, with a kubeconfig for its ServiceAccount, a free
// loopback port for metrics, and the Bed's DNS and serving port. Where the DaemonSet
// leaves the waits to the defaults, it adds the short ones. Options.Env and
// then overrides are applied on top: NAME=value sets a variable, and NAME alone removes it.
func (b *Bed) PodEnv(ctx context.Context, node string, overrides ...string) ([]string, error) {
	env, _, err := b.podEnv(ctx, node, overrides)
	return env, err
}

func (b *Bed) podEnv(ctx context.Context, node string, overrides []string) (env []string, token string, err error) {
	daemonSet, err := b.Client.AppsV1().DaemonSets(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return nil, "", err
	}
	pod := daemonSet.Spec.Template.Spec
	values, err := b.resolve(ctx, pod.Containers[0], node)
	if err != nil {
		return nil, "", err
	}
	if token, err = b.Token(ctx, Namespace, pod.ServiceAccountName); err != nil {
		return nil, "", err
	}
	kubeconfig, err := os.CreateTemp(b.Dir, "*.kubeconfig")
	if err != nil {
		return nil, "", err
	}
	if err := errors.Join(kubeconfig.Close(), b.WriteKubeconfig(kubeconfig.Name(), token)); err != nil {
		return nil, "", err
	}
	values["KUBECONFIG"] = kubeconfig.Name()
	values["LANDB_METRICS_BIND_ADDRESS"] = "127.0.0.1:0"
	values[dnsServer] = b.DNS.Addr
	if values[servingPorts] != "none" {
		values[servingPorts] = strconv.Itoa(int(b.ServingPort()))
	}
	for name, wait := range shortWaits {
		// Without the guard there is no delay to shorten.
		if _, given := values[name]; !given && !b.options.RealWaits && (name != "LANDB_REMOVAL_DELAY" || values["LANDB_GUARD_REMOVALS"] != "false") {
			values[name] = wait.String()
		}
	}

	for _, override := range slices.Concat(b.options.Env, overrides) {
		if name, value, ok := strings.Cut(override, "="); ok {
			values[name] = value
		} else {
			delete(values, name)
		}
	}
	if server, err := netip.ParseAddrPort(values[dnsServer]); err != nil || !server.Addr().IsLoopback() {
		return nil, "", fmt.Errorf("%s is %q, but agents of the test bed ask DNS only on loopback", dnsServer, values[dnsServer])
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env, token, nil
}

// resolve knows the sources of variables that the manifests use, and refuses others.
func (b *Bed) resolve(ctx context.Context, container corev1.Container, node string) (map[string]string, error) {
	values := map[string]string{}
	for _, source := range container.EnvFrom {
		if source.SecretRef == nil {
			return nil, errors.New("the test bed supports envFrom only with secretRef")
		}
		secret, err := b.Client.CoreV1().Secrets(Namespace).Get(ctx, source.SecretRef.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for name, value := range secret.Data {
			values[source.Prefix+name] = string(value)
		}
	}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			values[v.Name] = v.Value
		case from.FieldRef != nil && from.FieldRef.FieldPath == "spec.nodeName":
			values[v.Name] = node
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			values[v.Name] = Namespace
		case from.FieldRef != nil && from.FieldRef.FieldPath == "status.hostIP":
			values[v.Name] = b.NodeAddress(node).String()
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			values[v.Name] = strconv.FormatInt(container.Resources.Limits.Memory().Value()/max(1, from.ResourceFieldRef.Divisor.Value()), 10)
		default:
			return nil, fmt.Errorf("the test bed does not support the valueFrom of %s", v.Name)
		}
	}
	return values, nil
}

// LaptopEnv returns an operator's variables: the admin's kubeconfig, the Bed's DNS,
// the five OS_* variables, and extra.
func (b *Bed) LaptopEnv(extra ...string) []string {
	return slices.Concat([]string{"KUBECONFIG=" + b.Kubeconfig, dnsServer + "=" + b.DNS.Addr}, b.Cloud.Credentials().Env(), extra)
}

// Command returns what Run would start. It inherits no variable, so a developer's
// own OS_*, KUBECONFIG or proxy cannot lead the binary to a real cloud.
func (b *Bed) Command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(b.options.Binary, args...)
	cmd.Dir = b.Dir
	cmd.Env = append([]string{"HOME=" + b.Dir, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}, env...)
	return cmd
}

// raceReport begins what the race detector prints.
const raceReport = "WARNING: DATA RACE"

// Result is what a run of the binary left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// String shows all of the result, for a failure message.
func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs the binary to its end with the variables env, which come from
// LaptopEnv, or from PodEnv to play `kubectl exec`. An exit code is no error; a
// data race is, and so is outlasting Timeout.
func (b *Bed) Run(ctx context.Context, env []string, args ...string) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := b.Command(env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := child.Start(cmd)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Kill()
		err = ctx.Err()
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if strings.Contains(result.Stderr, raceReport) {
		err = errors.New("data race")
	}
	if err != nil {
		return result, fmt.Errorf("%s %q: %w\n%s", Name, args, err, result)
	}
	return result, nil
}

// UseBinary changes the binary of the agents and commands that start from now
// on, as a new image does. None may be starting meanwhile.
func (b *Bed) UseBinary(path string) { b.options.Binary = path }
