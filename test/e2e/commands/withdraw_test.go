package commands

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane/child"
	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// twoNodes publishes shop on two ingress nodes, and returns an operator's variables with no credentials for OpenStack.
func twoNodes(t *testing.T, env ...string) (*testbed.T, []string) {
	t.Helper()
	bed := testbed.Start(t, env...)
	bed.AddIngressNodes("node-1", "node-2")
	bed.SetIngress("shop", "shop.cern.ch")
	bed.StartAgents("node-1", "node-2")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
	bed.WaitForLeader() // whose settings the command takes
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

func TestWithdrawWaitsForTheServerThenForDNSAndItsTTL(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	const ttl = 3 * time.Second
	bed.DNS.SetTTL(ttl)
	bed.DNS.Freeze()
	expect(t, run(t, bed, env, 0, "withdraw", "node-1", "--dry-run").Stdout, "Nothing was changed")
	expectAnnotation(t, bed, "")

	gate := standin.NewGate()
	bed.Cloud.Inject(standin.Times(1, standin.Call.IsWrite, gate.HoldAndApply()))
	command := background(t, bed, env, "withdraw", "node/Node-1", "--dns-server="+bed.DNS.Addr)
	command.says("Waiting: node-1:")
	gate.Release()
	command.says("The servers have let go", "DNS still gives "+bed.Server("node-1").Address.String()+" for shop.cern.ch")
	thawed := time.Now()
	bed.DNS.Thaw()
	command.ends(t, 0, "its TTL of 3s", "Node node-1: Withdrawn. It can be drained.")
	if waited := time.Since(thawed); waited < ttl {
		t.Errorf("it returned %s after DNS changed, within the TTL", waited)
	}
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(1, "shop")})
	expectAnnotation(t, bed, "true")

	// The names went over 5 s ago, so with that lag there is nothing left to wait for.
	result := run(t, bed, env, 0, "withdraw", "node-1", "--dns-lag=3s", "-o", "json")
	if report := decode[struct{ Node, Outcome string }](t, result); report.Node != "node-1" || report.Outcome != "Withdrawn" || lacks(result.Stderr, "Waiting") == nil {
		t.Errorf("a second run gave %s", result)
	}
	runUntil(t, bed, env, 2, []string{"withdraw", "node-2", "--timeout=2s"}, "TimedOut. Do not drain it", `no other node that could take over has published ["shop"]`)

	expect(t, run(t, bed, env, 0, "--undo", "withdraw", "node-1", "node-2").Stdout, "Nodes node-1,node-2: Undone")
	expectAnnotation(t, bed, "")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
}

func TestWithdrawFailsIfNamesComeBack(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t, "LANDB_DNS_LAG")
	command := background(t, bed, env, "withdraw", "node-1")
	command.says("DNS may lead there for up to 15 min more")
	bed.Annotate("node-1", "landb.cern.ch/withdraw-")
	command.ends(t, 2, "someone has removed the annotation")

	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
	command = background(t, bed, env, "withdraw", "node-1")
	command.says("The servers have let go")
	bed.SetReady("node-2", false)
	command.ends(t, 2, "CameBack. Do not drain it", `["shop"]`)
}

func TestWithdrawWaitsForANodeThatHasJustLostItsLabel(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t, "LANDB_DNS_LAG")
	bed.Label("node-1", "role-")
	bed.WaitFor(testbed.State{"node-2": testbed.Aliases(0, "shop")})
	background(t, bed, env, "withdraw", "node-1").says("DNS may lead there for up to 15 min more")
}

func TestWithdrawOfANodeGroup(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_PUBLISH_SERVICES=true")
	env := []string{"KUBECONFIG=" + bed.Kubeconfig}
	for name, pin := range map[string]string{"node-1": "pinned", "node-2": ""} {
		bed.AddNode(testbed.Node{Name: name, Ingress: true, Labels: keys{"group": "old"}, Annotations: keys{"landb.cern.ch/set": "WEB", "landb.cern.ch/aliases": pin}})
	}
	bed.AddIngressNodes("node-3")
	bed.SetIngress("shop", "shop.cern.ch")
	const slice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: nats, namespace: default, labels: {kubernetes.io/service-name: nats}}
addressType: IPv4
`
	bed.Apply([]byte(`{apiVersion: v1, kind: Service, metadata: {name: nats, namespace: default, annotations: {landb.cern.ch/hosts: nats.cern.ch}}, spec: {clusterIP: None}}
---` + slice + "endpoints: [{addresses: [192.0.2.200], nodeName: node-2}]"))
	bed.StartAgents("node-1", "node-2", "node-3")
	bed.WaitFor(testbed.State{
		"node-1": testbed.Aliases(0, "shop").And("pinned").InSets("WEB"), "node-2": testbed.Aliases(1, "nats", "shop").InSets("WEB"), "node-3": testbed.Aliases(2, "shop"),
	})
	bed.WaitForLeader()
	bed.Kubectl("patch", "endpointslice", "nats", "--type=merge", `--patch={"endpoints":[]}`)

	expect(t, run(t, bed, env, 2, "withdraw", "-l", "group=old").Stdout, "SetMissing. Nothing was changed", `node-1 has the sets ["WEB"]`, "--force")
	expectAnnotation(t, bed, "")
	expect(t, run(t, bed, env, 0, "withdraw", "-l", "group=old", "--force", "--dry-run").Stdout, "DryRun")
	expect(t, run(t, bed, env, 1, "withdraw", "-l", "group=odl").Stderr, `no Node matches "group=odl"`)

	bed.Annotate("node-3", "landb.cern.ch/set=WEB")
	runUntil(t, bed, env, 0, []string{"withdraw", "-l", "group=old", "--dry-run"})
	expect(t, run(t, bed, env, 0, "withdraw", "-l", "group=old").Stdout,
		"pinned.cern.ch node-1", "nats.cern.ch node-2 its Service has no ready endpoint", "Nodes node-1,node-2: Withdrawn. They can be drained.")
	bed.Must(bed.Check(testbed.State{
		"node-1": testbed.Carried{}.And("pinned").InSets("WEB"), "node-2": testbed.Aliases(1, "nats").InSets("WEB"), "node-3": testbed.Aliases(2, "shop").InSets("WEB"),
	}))
}

func TestWithdrawDoesNotTrustAWriteThatGotNoAnswer(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	run(t, bed, env, 0, "withdraw", "node-1")
	server, landed := bed.Server("node-1"), new(atomic.Bool)
	bed.Cloud.Inject(func(c standin.Call) standin.Fault {
		switch {
		case c.ServerID != server.ID:
		case c.IsWrite() && landed.CompareAndSwap(false, true):
			return standin.ApplyThen(standin.ProxyError(504))
		case landed.Load():
			return standin.ProxyError(504)
		}
		return nil
	})
	run(t, bed, env, 0, "withdraw", "node-1", "--undo")
	bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
	expect(t, run(t, bed, env, 2, "withdraw", "node-1", "--timeout=3s", "--dns-lag=0").Stdout, "the outcome of a write to its server is unknown")
}

func TestWithdrawSaysWhatIsInTheWay(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	bed.AddNode(testbed.Node{Name: "worker"})
	expect(t, run(t, bed, env, 0, "withdraw", "worker").Stdout, "NotIngressNode", "can be drained")
	expect(t, run(t, bed, env, 1, "withdraw", "node-1", "node-9").Stderr, `"node-9" not found`)
	expect(t, run(t, bed, env, 1, "withdraw", "node-1", "-n", "default").Stderr, "no agent has a Lease in the namespace default")
	expect(t, run(t, bed, bed.PodEnv("node-1"), 1, "withdraw", "node-1").Stderr, "your own right to patch the Node")
	expect(t, run(t, bed, env, 1, "withdraw", "node-1", "--timeout=0").Stderr, "--timeout must be above 0")
	expectAnnotation(t, bed, "")

	bed.Server("node-1").SetLocked(true)
	bed.Agent("node-1").Stop()
	expect(t, run(t, bed, env, 2, "withdraw", "node-1", "--timeout=1s", "--dns-lag=0").Stdout, "its agent has not acted on the annotation")
	bed.StartAgents("node-1")
	runUntil(t, bed, env, 2, []string{"withdraw", "node-1", "--timeout=1s", "--dns-lag=0"}, "its agent's last error", "409")
}
