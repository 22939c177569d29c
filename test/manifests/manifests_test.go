// Package manifests_test checks the shipped manifests against a real API server.
package manifests_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/helm"
)

const (
	manifests = "../../manifests"
	namespace = "landb-system"
	name      = "landb-alias-agent"
)

var (
	update = flag.Bool("update", false, "rewrite the generated files")
	// cluster is shared, so only `kubectl apply -f manifests/` changes it.
	cluster *controlplane.ControlPlane
)

// copiedIntoChart is what the chart takes as it is. A chart can read no file outside itself.
var copiedIntoChart = []string{
	"base/landbalias.yaml",
	"base/rbac.yaml",
	"components/monitoring/dashboard.json",
	"components/monitoring/podmonitor.yaml",
	"components/monitoring/rules.yaml",
}

func TestMain(m *testing.M) {
	var err error
	if cluster, err = controlplane.Start(context.Background(), controlplane.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer cluster.Stop()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	// The test cache knows only the files that this process looks at itself.
	check(t, filepath.WalkDir(manifests, func(_ string, _ os.DirEntry, err error) error { return err }))
	out, err := cluster.Kubectl(t.Context(), args...)
	check(t, err)
	return out
}

func install(t *testing.T) {
	t.Helper()
	kubectl(t, "apply", "--warnings-as-errors", "--filename", manifests)
}

func TestGeneratedFileIsCurrent(t *testing.T) {
	const header = "# Generated from manifests/%s by `make manifests`. Do not edit.\n"
	files := map[string]string{"install.yaml": fmt.Sprintf(header, "base") + kubectl(t, "kustomize", manifests+"/base")}
	for _, source := range copiedIntoChart {
		text := string(read(t, filepath.Join(manifests, source)))
		if filepath.Ext(source) == ".yaml" {
			text = fmt.Sprintf(header, source) + text
		}
		files["chart/files/"+filepath.Base(source)] = text
	}
	for file, want := range files {
		path := filepath.Join(manifests, file)
		if *update {
			check(t, os.WriteFile(path, []byte(want), 0o644))
		}
		if string(read(t, path)) != want {
			t.Errorf("manifests/%s differs from its source: run `make manifests`", file)
		}
	}
}

// combination returns a folder whose kustomization adds components to the base.
func combination(t *testing.T, components []string) string {
	t.Helper()
	return site(t, "resources: [../manifests/base]\ncomponents:\n- ../manifests/components/"+strings.Join(components, "\n- ../manifests/components/"))
}

// site returns a folder with a kustomization, beside a copy of manifests/.
func site(t *testing.T, kustomization string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(manifests)))
	dir = filepath.Join(dir, "site")
	check(t, os.Mkdir(dir, 0o750))
	check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return dir
}

func kustomize(t *testing.T, dir string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := controlplane.Decode([]byte(kubectl(t, "kustomize", dir)))
	check(t, err)
	return objects
}

func TestOverlays(t *testing.T) {
	install(t)
	all := []string{"os-variables", "private-ca", "ingress-only", "guarded"}
	for _, tc := range []struct {
		name, dir  string
		components []string
	}{
		{"base", manifests + "/base", nil},
		{"os-variables", manifests + "/overlays/os-variables", []string{"os-variables"}},
		{"private-ca", manifests + "/overlays/private-ca", []string{"private-ca"}},
		{"ingress-only", manifests + "/overlays/ingress-only", []string{"ingress-only"}},
		{"guarded", manifests + "/overlays/guarded", []string{"guarded"}},
		{"combined", combination(t, all), all},
	} {
		t.Run(tc.name, func(t *testing.T) {
			kubectl(t, "apply", "--warnings-as-errors", "--dry-run=server", "--kustomize", tc.dir)
			objects := kustomize(t, tc.dir)
			pod := helm.Pod(t, objects).Spec
			check(t, admit(t, pod))

			agent := pod.Containers[0]
			if len(agent.Command)+len(agent.Args) > 0 {
				t.Errorf("command %q and args %q: `kubectl exec` would not see such settings", agent.Command, agent.Args)
			}
			expect := func(component, what string, got bool) {
				t.Helper()
				if want := slices.Contains(tc.components, component); got != want {
					t.Errorf("%s: %t, want %t", what, got, want)
				}
			}
			expect("os-variables", "takes variables from a Secret", len(agent.EnvFrom) > 0)
			expect("os-variables", "names no cloud-config Secret", variable(agent, "LANDB_CLOUD_CONFIG_SECRET") == "")
			expect("os-variables", "has nothing in kube-system", !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
				return o.GetNamespace() == metav1.NamespaceSystem
			}))
			expect("private-ca", "reads roots from its volume", len(agent.VolumeMounts) == 1 && agent.VolumeMounts[0].MountPath == variable(agent, "SSL_CERT_DIR"))
			expect("guarded", "says that removals are guarded", variable(agent, "LANDB_GUARD_REMOVALS") == "true")
			for _, v := range agent.Env { // an empty one would wipe what `kubectl set env` gave
				if v.Name == "LANDB_INGRESS_SERVICE" || v.Name == "LANDB_INGRESS_NODE_SETS" {
					t.Errorf("%s is given, though only the site knows it", v.Name)
				}
			}
			expect("ingress-only", "has an affinity", pod.Affinity != nil)
			if got, want := affinityTerms(pod), variable(agent, "LANDB_INGRESS_NODE_LABELS"); got != want {
				t.Errorf("the affinity selects %q, but LANDB_INGRESS_NODE_LABELS is %q", got, want)
			}
		})
	}
}

func TestASiteUncommentsItsServiceAndSets(t *testing.T) {
	dir := combination(t, []string{"guarded"})
	file := filepath.Join(dir, "../manifests/components/guarded/kustomization.yaml")
	edited := strings.NewReplacer("# - name", "- name", "#   value", "  value").Replace(string(read(t, file)))
	check(t, os.WriteFile(file, []byte(edited), 0o600))
	agent := helm.Pod(t, kustomize(t, dir)).Spec.Containers[0]
	same(t, "the Service", variable(agent, "LANDB_INGRESS_SERVICE"), "kube-system/cern-magnum-traefik")
	same(t, "the sets", variable(agent, "LANDB_INGRESS_NODE_SETS"), "MY WEB SERVERS")
}

func TestNamespaceEnforcesTheRestrictedLevel(t *testing.T) {
	install(t)
	daemonSet, err := cluster.Client.AppsV1().DaemonSets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	pod := daemonSet.Spec.Template.Spec
	pod.Containers[0].SecurityContext.Capabilities = nil // allowed at every lower level
	if err := admit(t, pod); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "restricted") {
		t.Errorf("a pod that keeps its capabilities: %v, want it refused as not restricted", err)
	}
}

// These are what the Pod Security level leaves open.
func TestTheDaemonSetIsFitForEveryNode(t *testing.T) {
	install(t)
	daemonSet, err := cluster.Client.AppsV1().DaemonSets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	pod, scrape := daemonSet.Spec.Template.Spec, daemonSet.Spec.Template.Annotations
	agent, rolling := pod.Containers[0], daemonSet.Spec.UpdateStrategy.RollingUpdate
	requests, limit := agent.Resources.Requests, agent.Resources.Limits.Memory().Value()
	for what, holds := range map[string]bool{
		"has a read-only root":    ptr.Deref(agent.SecurityContext.ReadOnlyRootFilesystem, false),
		"is ready by /readyz":     agent.ReadinessProbe.HTTPGet.Path == "/readyz",
		"is alive by /healthz":    agent.LivenessProbe.HTTPGet.Path == "/healthz",
		"requests CPU and memory": !requests.Cpu().IsZero() && !requests.Memory().IsZero(),
		"may use at most 256 MiB": limit > 0 && limit <= 256<<20,
		"has a priority class":    pod.PriorityClassName != "",
		"is scraped on its port":  scrape["prometheus.io/scrape"] == "true" && scrape["prometheus.io/port"] == fmt.Sprint(agent.Ports[0].ContainerPort),
		"tolerates every taint":   slices.Contains(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists}),
		"runs on Linux nodes":     pod.NodeSelector[corev1.LabelOSStable] == "linux",
		"waits for no dead node":  rolling.MaxUnavailable.String() == "100%",
		"is alone on its node":    rolling.MaxSurge.String() == "0",
		"checks DNS":              variable(agent, "LANDB_CHECK_DNS") == "true",
		"knows its node's address": slices.ContainsFunc(agent.Env, func(v corev1.EnvVar) bool {
			return v.Name == "LANDB_NODE_ADDRESS" && v.ValueFrom.FieldRef.FieldPath == "status.hostIP"
		}),
	} {
		if !holds {
			t.Errorf("want a pod that %s", what)
		}
	}
}

func admit(t *testing.T, spec corev1.PodSpec) error {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	_, err := cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func variable(container corev1.Container, name string) string {
	for _, v := range container.Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

// affinityTerms writes a pod's node affinity as --ingress-node-labels would.
func affinityTerms(pod corev1.PodSpec) string {
	if pod.Affinity == nil {
		return ""
	}
	var terms []string
	for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		var all []string
		for _, e := range term.MatchExpressions {
			switch e.Operator {
			case corev1.NodeSelectorOpExists:
				all = append(all, e.Key)
			case corev1.NodeSelectorOpIn:
				all = append(all, e.Key+"="+strings.Join(e.Values, "|"))
			default:
				all = append(all, e.String())
			}
		}
		terms = append(terms, strings.Join(all, "&"))
	}
	return strings.Join(terms, ",")
}
