package chart_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/test/internal/helm"
	"landb-alias-agent/test/internal/testbed"
)

// settings returns the agent's flags, sorted, but for the two that each pod has for itself.
func settings(bed *testbed.T) []string {
	help := bed.Run(nil, "--help")
	var flags []string
	for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z-]+)`).FindAllStringSubmatch(help.Stdout+help.Stderr, -1) {
		if !slices.Contains([]string{"help", "version", "node-name", "node-address"}, match[1]) {
			flags = append(flags, match[1])
		}
	}
	slices.Sort(flags)
	return flags
}

func TestEveryFlagReachesThePodAsAVariable(t *testing.T) {
	h := helm.New(t)
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	variables := func(values []byte) (env []string) {
		for _, v := range helm.Pod(t, h.Render(testbed.Namespace, string(values))).Spec.Containers[0].Env {
			if v.ValueFrom == nil {
				env = append(env, v.Name+"="+v.Value)
			}
		}
		return env
	}
	values, err := os.ReadFile("testdata/every-setting.yaml")
	bed.Must(err)
	env := variables(values)

	var flags, args []string
	for _, variable := range env {
		name, value, _ := strings.Cut(strings.TrimPrefix(variable, "LANDB_"), "=")
		flag := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		flags, args = append(flags, flag), append(args, "--"+flag+"="+value)
	}
	slices.Sort(flags)
	if diff := cmp.Diff(settings(bed), flags); diff != "" {
		t.Errorf("the variables from testdata/every-setting.yaml (-flags +variables):\n%s", diff)
	}
	values, err = yaml.Marshal(map[string][]string{"args": args})
	bed.Must(err)
	if diff := cmp.Diff(env, variables(values)); diff != "" {
		t.Errorf("the variables (-from settings +from args):\n%s", diff)
	}

	// The agent opens its kubeconfig only once it has accepted every setting.
	result := bed.Run(append(env, "LANDB_NODE_NAME=node-1"))
	if !strings.Contains(result.Stderr, "/no/such/kubeconfig") || strings.Contains(result.Stderr, "matches no setting") {
		t.Errorf("want the agent to stop at its kubeconfig, got %s", result)
	}
}
