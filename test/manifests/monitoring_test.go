package manifests_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/optional"
)

const alertTests = "testdata/alerts.yaml"

// monitoring decodes one field of the object of a kind, as the overlay renders it.
func monitoring(t *testing.T, kind string, into any, field ...string) {
	t.Helper()
	objects, err := controlplane.Decode([]byte(kubectl(t, "kustomize", manifests+"/overlays/monitoring")))
	check(t, err)
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind })
	if i < 0 || objects[i].GetNamespace() != namespace {
		t.Fatalf("the overlay has no %s in %s", kind, namespace)
	}
	value, _, err := unstructured.NestedFieldNoCopy(objects[i].Object, field...)
	check(t, err)
	text, err := yaml.Marshal(value)
	check(t, err)
	check(t, yaml.Unmarshal(text, into))
}

func TestPodMonitorFindsTheAgents(t *testing.T) {
	var pod corev1.PodTemplateSpec
	monitoring(t, "DaemonSet", &pod, "spec", "template")
	var monitor struct {
		JobLabel            string
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
	monitoring(t, "PodMonitor", &monitor, "spec")
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Selector)
	check(t, err)
	if selector.Empty() || !selector.Matches(labels.Set(pod.Labels)) {
		t.Errorf("the selector %q does not pick out the labels %v", selector, pod.Labels)
	}
	if job := pod.Labels[monitor.JobLabel]; job != name {
		t.Errorf("the job is %q, but the rules and the dashboard select %q", job, name)
	}
	if got, want := monitor.PodMetricsEndpoints[0].Port, pod.Spec.Containers[0].Ports[0].Name; got != want {
		t.Errorf("it scrapes the port %q, want %q", got, want)
	}
}

func TestEveryAlertIsTestedBothWaysAndDocumented(t *testing.T) {
	var groups []struct{ Rules []struct{ Alert string } }
	monitoring(t, "PrometheusRule", &groups, "spec", "groups")
	var file struct {
		Tests []struct {
			Checks []struct {
				AlertName string
				Firing    []struct{} `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	check(t, yaml.Unmarshal(read(t, alertTests), &file))
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range file.Tests {
		for _, c := range test.Checks {
			firing[c.AlertName] = firing[c.AlertName] || len(c.Firing) > 0
			quiet[c.AlertName] = quiet[c.AlertName] || len(c.Firing) == 0
		}
	}
	doc := string(read(t, "../../docs/monitoring.md"))
	for _, group := range groups {
		for _, rule := range group.Rules {
			if !firing[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s must expect %s both to fire and not to", alertTests, rule.Alert)
			}
			if !strings.Contains(doc, "\n| `"+rule.Alert+"` |") {
				t.Errorf("docs/monitoring.md has no row for %s", rule.Alert)
			}
		}
	}
}

func TestEveryAlertNamesItsSectionOfTheTroubleshootingPage(t *testing.T) {
	const page = "docs/troubleshooting.md"
	var sections []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(string(read(t, "../../"+page)), -1) {
		sections = append(sections, page+"#"+strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"))
	}
	var groups []struct {
		Rules []struct {
			Alert       string
			Annotations struct{ Runbook string }
		}
	}
	monitoring(t, "PrometheusRule", &groups, "spec", "groups")
	for _, group := range groups {
		for _, rule := range group.Rules {
			if !slices.Contains(sections, rule.Annotations.Runbook) {
				t.Errorf("the runbook of %s is %q, which is no section of %s", rule.Alert, rule.Annotations.Runbook, page)
			}
		}
	}
}

func TestPromtoolAcceptsTheAlertsAndTheDashboard(t *testing.T) {
	optional.Need(t, "promtool", "the alert rules were not tested")
	dir := t.TempDir()
	promtool := func(file string, content any, args ...string) {
		t.Helper()
		text, err := yaml.Marshal(content)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, file), text, 0o600))
		cmd := exec.CommandContext(t.Context(), "promtool", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", cmd, err, out)
		}
	}

	var rules map[string]any
	monitoring(t, "PrometheusRule", &rules, "spec")
	check(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), read(t, alertTests), 0o600))
	promtool("rules.yaml", rules, "test", "rules", "alerts.yaml")

	// promtool parses queries only as rules.
	var (
		text      string
		dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		queries []map[string]string
	)
	monitoring(t, "ConfigMap", &text, "data", name+".json")
	check(t, yaml.Unmarshal([]byte(text), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, map[string]string{
				"record": fmt.Sprint("query", len(queries)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"),
			})
		}
	}
	if len(queries) == 0 {
		t.Error("the dashboard has no query")
	}
	promtool("queries.yaml", map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": queries}}}, "check", "rules", "queries.yaml")
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return text
}
