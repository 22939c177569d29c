package commands

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

func TestCommandsTakeTheLeadersSettings(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_INGRESS_CLASS=ngnix", "LANDB_CLUSTER_ID=blue", "LANDB_RESYNC_PERIOD=1h")
	bed.AddIngressNodes("node-1")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1")
	bed.WaitForLeader()
	first, _, _ := strings.Cut(bed.Agent("node-1").Log(), "\n")
	expect(t, first, "Starting", `"ingress-class":"ngnix"`, `"suffix-policy":"sorted"`)

	laptop, noCredentials := bed.LaptopEnv(), []string{"KUBECONFIG=" + bed.Kubeconfig}
	result := run(t, bed, laptop, 2, "explain", "shop")
	first, _, _ = strings.Cut(result.Stdout, "\n")
	expect(t, first, "Cluster blue", "from the cluster: --cluster-id=blue --dns-lag=2s --ingress-class=ngnix")
	expect(t, result.Stdout, "ClassNotAdmitted")

	inherits := func(want keys, env []string, args ...string) {
		t.Helper()
		result := bed.Run(env, append(args, "-o=json")...)
		if want = maps.Clone(want); want != nil {
			maps.Copy(want, keys{
				"dns-lag": "2s", "not-ready-grace": "2s", "not-serving-grace": "2s", "removal-delay": "1s", "serving-ports": fmt.Sprint(bed.ServingPort()),
			})
		}
		if got := decode[struct{ ClusterSettings keys }](t, result).ClusterSettings; !maps.Equal(got, want) {
			t.Errorf("%q took %v from the cluster, want %v", args, got, want)
		}
	}
	inherits(keys{"cluster-id": "blue"}, laptop, "plan", "--ingress-class=")
	inherits(keys{"ingress-class": "ngnix"}, bed.LaptopEnv("LANDB_CLUSTER_ID=green"), "plan")
	withSecret := keys{"cluster-id": "blue", "ingress-class": "ngnix", "cloud-config-secret": "kube-system/cloud-config"}
	inherits(withSecret, noCredentials, "plan")
	inherits(withSecret, append(noCredentials, "OS_AUTH_TYPE=v3fedkerb", "OS_AUTH_URL=http://127.0.0.1:1/v3"), "plan")
	run(t, bed, noCredentials, 1, "plan", "--cloud-config-secret=")

	bed.StopAgents()
	inherits(withSecret, noCredentials, "plan")
	inherits(nil, laptop, "release")
}

func TestContextChoosesTheCluster(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	bed.AddNode(testbed.Node{Name: "node-1", Metadata: keys{testbed.AliasKey: "legacy"}})
	config, err := clientcmd.LoadFromFile(bed.Kubeconfig)
	bed.Must(err)
	config.Contexts["the one"], config.CurrentContext = config.Contexts[config.CurrentContext], "missing"
	file := filepath.Join(bed.Dir, "contexts")
	bed.Must(clientcmd.WriteToFile(*config, file))
	env := bed.LaptopEnv("KUBECONFIG=" + file)

	expect(t, run(t, bed, env, 1, "plan", "--context=other").Stderr, "--context", `"other" does not exist`)
	if paste(t, bed, run(t, bed, env, 2, "plan", "--context", "the one").Stdout, "KUBECONFIG="+file) != 2 {
		t.Error("want one line that keeps, and one that approves")
	}
}

func TestItIsAKubectlPlugin(t *testing.T) {
	t.Parallel()
	bed := testbed.StartWith(t, testbed.Options{Uninstalled: true})
	programs, err := controlplane.Programs(t.Context())
	bed.Must(err)
	for _, name := range []string{"landb-alias-agent", "kubectl-landb", "kubectl_complete-landb"} {
		bed.Must(os.Symlink(bed.Command(nil).Path, filepath.Join(bed.Dir, name)))
	}
	for line, phrases := range map[string][]string{
		"kubectl landb":                              {"as a kubectl plug-in", "kubectl landb withdraw NODE"},
		"kubectl landb explain --help":               {"Usage: kubectl landb explain HOST"},
		"env -u LANDB_DNS_SERVER kubectl landb plan": {"default settings"},
		"kubectl landb plna || echo status $?":       {"kubectl landb: unknown command", "status 1"},
		"kubectl __complete landb with":              {"withdraw"},
		"kubectl __complete landb withdraw --un":     {"--undo"},
		"kubectl __complete landb plan -o ''":        {"table json"},
		"landb-alias-agent --help":                   {"run the agent", "kubectl landb COMMAND", "--context", "--version"},
		"landb-alias-agent --version":                {"landb-alias-agent", "(commit "},
		"landb-alias-agent completion zsh":           {"#compdef landb-alias-agent"},
		"landb-alias-agent completion fish":          {"complete -c landb-alias-agent"},

		"landb-alias-agent completion csh || echo status $?":         {"bash, zsh or fish", "status 1"},
		"source <(landb-alias-agent completion bash) && complete -p": {"__start_landb-alias-agent landb-alias-agent"},
	} {
		shell := exec.CommandContext(t.Context(), "bash", "-ec", line)
		shell.Env = bed.LaptopEnv("HOME="+bed.Dir, "PATH="+bed.Dir+":"+programs+":"+os.Getenv("PATH"))
		out, err := shell.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
		expect(t, string(out), phrases...)
	}
}
