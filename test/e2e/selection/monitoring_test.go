package selection_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"landb-alias-agent/test/internal/testbed"
)

var (
	// Every query selects its metrics by job, so a name is what stands before a brace.
	selector = regexp.MustCompile(`(\w+)\{([^{}]*)\}`)
	matcher  = regexp.MustCompile(`(\w+)[=!]~?"`)
	grouping = regexp.MustCompile(`\b(?:by|on) \(([^()]*)\)`)
	// What is left of a query after those has no underscore, but for these.
	builtIn = strings.NewReplacer("histogram_quantile", "", "label_values", "", "$__rate_interval", "")
)

// queries returns the rules' and the dashboard's PromQL.
func queries(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, file := range []string{"rules.yaml", "dashboard.json"} {
		var content struct {
			Spec struct {
				Groups []struct{ Rules []struct{ Expr string } }
			}
			Panels     []struct{ Targets []struct{ Expr string } }
			Templating struct{ List []struct{ Query string } }
		}
		text, err := os.ReadFile("../../../manifests/components/monitoring/" + file)
		if err == nil {
			err = yaml.Unmarshal(text, &content)
		}
		if err != nil {
			t.Fatal(err)
		}
		var found []struct{ Expr string }
		for _, group := range content.Spec.Groups {
			found = append(found, group.Rules...)
		}
		for _, panel := range content.Panels {
			found = append(found, panel.Targets...)
		}
		if len(found) == 0 {
			t.Fatalf("%s has no query", file)
		}
		for _, query := range found {
			all = append(all, query.Expr)
		}
		for _, variable := range content.Templating.List {
			all = append(all, variable.Query)
		}
	}
	return all
}

func TestEveryMonitoredMetricIsServed(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_node_in_sync": 1, "landb_aliases_desired_total": 1, "landb_nodes_managed_total": 1})

	// Prometheus adds the series up, and the labels job and node.
	served := map[string][]string{"up": {"job", "node"}}
	for series := range bed.Metrics("node-1") {
		metric, _, _ := strings.Cut(series, "{")
		served[metric] = append(submatches(matcher, series), "job", "node")
	}
	for _, query := range queries(t) {
		grouped := strings.FieldsFunc(strings.Join(submatches(grouping, query), ","), func(r rune) bool { return r == ',' || r == ' ' })
		for _, match := range selector.FindAllStringSubmatch(query, -1) {
			labels, ok := served[match[1]]
			if !ok {
				t.Errorf("%s is not served, but is named in: %s", match[1], query)
				continue
			}
			for _, label := range slices.Concat(submatches(matcher, match[2]), grouped) {
				if !slices.Contains(labels, label) {
					t.Errorf("%s has no label %s, which is named in: %s", match[1], label, query)
				}
			}
		}
		if rest := builtIn.Replace(selector.ReplaceAllString(query, "")); strings.Contains(rest, "_") {
			t.Errorf("a metric is not selected by job, and so is not checked, in: %s", query)
		}
	}
}

func submatches(pattern *regexp.Regexp, text string) []string {
	var all []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}
