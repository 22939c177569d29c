// Package helm runs the real helm on the shipped chart.
package helm

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/optional"
	"landb-alias-agent/test/internal/testbed"
)

// Helm belongs to one test. It inherits no variable, so it can reach no cluster
// but that of Kubeconfig.
type Helm struct {
	// Chart is the chart's folder.
	Chart      string
	Kubeconfig string

	t    testing.TB
	home string
}

// New skips the test on a machine with no helm.
func New(t testing.TB) *Helm {
	t.Helper()
	optional.Need(t, "helm", "the chart was not tested")
	root, err := testbed.Root()
	h := &Helm{Chart: filepath.Join(root, "manifests", "chart"), Kubeconfig: os.DevNull, t: t, home: t.TempDir()}
	h.must(err)
	// The test cache knows only the files that this process looks at itself.
	h.must(filepath.WalkDir(h.Chart, func(_ string, _ fs.DirEntry, err error) error { return err }))
	return h
}

func (h *Helm) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *Helm) run(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(h.t.Context(), "helm", args...)
	cmd.Env = []string{"HOME=" + h.home, "KUBECONFIG=" + h.Kubeconfig}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return string(out), nil
}

// Run returns what helm printed, and ends the test if it failed.
func (h *Helm) Run(args ...string) string {
	h.t.Helper()
	out, err := h.run("", args...)
	h.must(err)
	return out
}

// Template returns the YAML of a release with the text of a values file.
func (h *Helm) Template(namespace, values string) (string, error) {
	return h.run(values, "template", "release", h.Chart, "--namespace", namespace, "--values", "-")
}

// Render is Template for values that must work.
func (h *Helm) Render(namespace, values string) []*unstructured.Unstructured {
	h.t.Helper()
	text, err := h.Template(namespace, values)
	h.must(err)
	objects, err := controlplane.Decode([]byte(text))
	h.must(err)
	return objects
}

// Pod returns the template of the one DaemonSet among objects.
func Pod(t testing.TB, objects []*unstructured.Unstructured) corev1.PodTemplateSpec {
	t.Helper()
	for _, object := range objects {
		if object.GetKind() == "DaemonSet" {
			var daemonSet appsv1.DaemonSet
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &daemonSet, true); err != nil {
				t.Fatal(err)
			}
			return daemonSet.Spec.Template
		}
	}
	t.Fatal("no DaemonSet")
	return corev1.PodTemplateSpec{}
}
