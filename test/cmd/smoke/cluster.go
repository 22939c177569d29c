package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/test/internal/testbed"
)

// patience outlasts pulling the image, and replacing a leader.
const patience = 3 * time.Minute

// The chart goes into a namespace other than the manifests', since it must work in any.
const (
	chartNamespace         = "landb-smoke"
	chartNamespaceManifest = `apiVersion: v1
kind: Namespace
metadata: {name: ` + chartNamespace + `, labels: {pod-security.kubernetes.io/enforce: restricted}}`
)

var (
	imageLine = regexp.MustCompile(`(?m)^ +image: (.*)$`)
	// checkDNSLine has the indentation of a variable.
	checkDNSLine = regexp.MustCompile(`(?m)^( +)- name: LANDB_CHECK_DNS$`)
)

func manifestWith(image, dnsServer string) (string, error) {
	root, err := testbed.Root()
	if err != nil {
		return "", err
	}
	manifest, err := os.ReadFile(filepath.Join(root, "manifests", "install.yaml"))
	if err != nil {
		return "", err
	}
	if !checkDNSLine.Match(manifest) {
		return "", fmt.Errorf("the manifest has no line that matches %s", checkDNSLine)
	}
	manifest = checkDNSLine.ReplaceAll(manifest, fmt.Appendf(nil, "${1}- {name: LANDB_DNS_SERVER, value: %q}\n${0}", dnsServer))
	shipped := imageLine.FindSubmatchIndex(manifest)
	if shipped == nil {
		return "", fmt.Errorf("the manifest has no line that matches %s", imageLine)
	}
	return fmt.Sprintf("%s%q%s", manifest[:shipped[2]], image, manifest[shipped[3]:]), nil
}

// admit returns the Nodes, sorted, if nothing that the test
// creates, changes or removes belongs to someone else. It only reads.
func admit(ctx context.Context, manifest string) ([]corev1.Node, error) {
	for _, objects := range [][]string{
		{"--filename=-"},
		{"daemonsets", "--all-namespaces", "--selector=app.kubernetes.io/name=" + testbed.Name},
		{"secret", testbed.CloudConfig, "--namespace=kube-system"},
	} {
		found, err := kubectlWith(ctx, manifest, append([]string{"get", "--ignore-not-found", "--output=name"}, objects...)...)
		if err != nil {
			return nil, err
		}
		if found != "" {
			return nil, fmt.Errorf("the cluster already has %s; use a throwaway one", strings.Join(strings.Fields(found), ", "))
		}
	}
	var nodes corev1.NodeList
	if err := get(ctx, &nodes, "nodes"); err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if node.Spec.ProviderID != "" {
			return nil, fmt.Errorf("the Node %s has the providerID %q, and the stand-in's servers can be found by name only", node.Name, node.Spec.ProviderID)
		}
		if _, taken := node.Labels["role"]; taken {
			return nil, fmt.Errorf("the Node %s has the label role, which the test sets and removes", node.Name)
		}
		if !address(node).IsValid() {
			return nil, fmt.Errorf("the Node %s has no IPv4 address for DNS to give", node.Name)
		}
	}
	if len(nodes.Items) < 2 {
		return nil, fmt.Errorf("the test needs two Nodes or more, and the cluster has %d", len(nodes.Items))
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes.Items, nil
}

func address(node corev1.Node) netip.Addr {
	for _, a := range node.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil && ip.Is4() {
			return ip
		}
	}
	return netip.Addr{}
}

func kubectl(ctx context.Context, args ...string) (string, error) {
	return kubectlWith(ctx, "", args...)
}

func kubectlWith(ctx context.Context, stdin string, args ...string) (string, error) {
	return output(ctx, stdin, "kubectl", args...)
}

// output returns the standard output. Arguments appear in its error, so secrets belong in stdin.
func output(ctx context.Context, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func get[T corev1.NodeList | corev1.PodList](ctx context.Context, list *T, args ...string) error {
	text, err := kubectl(ctx, append([]string{"get", "--output=json"}, args...)...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), list)
}

func eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(500 * time.Millisecond):
		}
	}
}
