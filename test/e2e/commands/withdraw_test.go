package commands

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane/child"
	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// twoNodes publishes shop on two ingress nodes, and returns an operator's variables with no credentials for OpenStack.
func twoNodes(t *testing.T) (*testbed.T, []string) {
	t.Helper()
	bed := testbed.Start(t)
	bed.AddIngressNodes("node-1", "node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1", "node-2")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
	return bed, []string{"KUBECONFIG=" + bed.Kubeconfig}
}

func expectAnnotation(t *testing.T, bed *testbed.T, want string) {
	t.Helper()
	const name = "node-1"
	node, err := bed.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	bed.Must(err)
	if got := node.Annotations["landb.cern.ch/withdraw"]; got != want {
		t.Errorf("%s has withdraw=%q, want %q", name, got, want)
	}
}

// running is a command that the test watches as it goes.
type running struct {
	bed     *testbed.T
	cmd     *exec.Cmd
	process *child.Process
	output  string
}

func background(t *testing.T, bed *testbed.T, env []string, args ...string) running {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	bed.Must(err)
	defer func() { bed.Must(output.Close()) }()
	cmd := bed.Command(env, args...)
	cmd.Stdout, cmd.Stderr = output, output
	process, err := child.Start(cmd)
	bed.Must(err)
	t.Cleanup(process.Kill)
	return running{bed, cmd, process, output.Name()}
}

func (r running) says(phrases ...string) {
	r.bed.Eventually("the command's output", func() error {
		text, err := os.ReadFile(r.output)
		r.bed.Must(err)
		return lacks(string(text), phrases...)
	})
}

func (r running) ends(t *testing.T, code int, phrases ...string) {
	t.Helper()
	r.says(phrases...)
	if <-r.process.Done(); r.cmd.ProcessState.ExitCode() != code {
		t.Errorf("%s, want %d", r.cmd.ProcessState, code)
	}
}

func TestWithdrawWaitsForTheServerAndThenForDNS(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	dns, err := bed.Cloud.ListenDNS()
	bed.Must(err)
	dns.Freeze()
	expect(t, run(t, bed, env, 0, "withdraw", "node-1", "--dry-run").Stdout, "Nothing was changed")
	expectAnnotation(t, bed, "")

	gate := standin.NewGate()
	bed.Cloud.Inject(standin.Times(1, standin.Call.IsWrite, gate.HoldAndApply()))
	command := background(t, bed, env, "withdraw", "node/Node-1", "--dns-server="+dns.Addr)
	command.says(`Waiting: its server still carries ["shop"]`)
	gate.Release()
	command.says("Its server has let go", "DNS still gives its address for shop.cern.ch")
	dns.Thaw()
	command.ends(t, 0, "Node node-1: Withdrawn. It can be drained.")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, "shop")})
	expectAnnotation(t, bed, "true")

	report := decode[struct{ Node, Outcome string }](t, run(t, bed, env, 0, "withdraw", "node-1", "--dns-lag=1s", "-o", "json"))
	if report.Node != "node-1" || report.Outcome != "Withdrawn" {
		t.Errorf("a second run gave %+v", report)
	}
	expect(t, run(t, bed, env, 2, "withdraw", "node-2", "--timeout=2s").Stdout, "Do not drain it")
	runUntil(t, bed, env, 2, []string{"withdraw", "node-2", "--timeout=2s"}, "TimedOut", `no other node that could take over has published ["shop"]`)

	run(t, bed, env, 0, "withdraw", "--undo", "node-2")
	expect(t, run(t, bed, env, 0, "--undo", "withdraw", "node-1").Stdout, "Undone")
	expectAnnotation(t, bed, "")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
}

func TestWithdrawFailsIfNamesComeBack(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	command := background(t, bed, env, "withdraw", "node-1")
	command.says("DNS may give its address for up to 15 min more")
	bed.SetReady("node-2", false)
	command.ends(t, 2, "CameBack. Do not drain it", `["shop"]`)

	bed.SetReady("node-2", true)
	command = background(t, bed, env, "withdraw", "node-1")
	command.says("Its server has let go")
	bed.Annotate("node-1", "landb.cern.ch/withdraw-")
	command.ends(t, 2, "someone has removed the annotation")
}

func TestWithdrawSaysWhatIsInTheWay(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	bed.AddNode(testbed.Node{Name: "worker"})
	expect(t, run(t, bed, env, 0, "withdraw", "worker").Stdout, "no ingress node", "can be drained")
	expect(t, run(t, bed, env, 1, "withdraw", "node-9").Stderr, `"node-9" not found`)
	expect(t, run(t, bed, env, 1, "withdraw", "node-1", "-n", "default").Stderr, "no agent has a Lease in the namespace default")
	expect(t, run(t, bed, bed.PodEnv("node-1"), 1, "withdraw", "node-1").Stderr, "your own right to patch the Node")
	expect(t, run(t, bed, env, 1, "withdraw").Stderr, "withdraw takes the name of one Node")
	expect(t, run(t, bed, env, 1, "withdraw", "node-1", "--timeout=0").Stderr, "--timeout must be above 0")
	expectAnnotation(t, bed, "")

	bed.Agent("node-1").Stop()
	expect(t, run(t, bed, env, 2, "withdraw", "node-1", "--timeout=1s", "--dns-lag=0").Stdout, "its agent has not acted on the annotation")
	bed.Server("node-1").SetLocked(true)
	bed.StartAgents("node-1")
	runUntil(t, bed, env, 2, []string{"withdraw", "node-1", "--timeout=1s", "--dns-lag=0"}, "its agent's last error", "409")
}
