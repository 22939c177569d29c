package testbed

import (
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"landb-alias-agent/test/internal/standin"
)

// T is a Bed whose methods end the test on an error, and so belong on the
// test's own goroutine. Bed documents them, and has those that T leaves out.
type T struct {
	*Bed
	t testing.TB
}

// Start gives a test an installed cluster with no Nodes, and a cloud of its
// own. env overrides the DaemonSet's variables, as for PodEnv.
//
// When the test ends, the agents are stopped. It fails if one of them raced,
// ended unasked or did not stop cleanly, and any failure prints their logs.
func Start(t testing.TB, env ...string) *T {
	t.Helper()
	return StartWith(t, Options{Env: env})
}

// StartWith is Start with every choice. The control plane may have served an
// earlier test, whose namespaces and roles are then still there.
func StartWith(t testing.TB, options Options) *T {
	t.Helper()
	if shared == nil {
		t.Fatal("the package's TestMain must call testbed.Main")
	}
	b := &T{t: t}
	var err error
	if options.Binary == "" {
		options.Binary, err = shared.binary()
		b.Must(err)
	}
	plane, err := shared.take(t.Context())
	b.Must(err)
	t.Cleanup(func() { shared.give(plane) })
	b.Bed, err = New(t.Context(), plane, options)
	b.Must(err)
	t.Cleanup(b.finish)
	return b
}

// StartNeighbour gives the test another cluster in the same project. DNS is the same for both.
func (b *T) StartNeighbour(env ...string) *T {
	b.t.Helper()
	other := StartWith(b.t, Options{Env: env, Cloud: b.Cloud})
	other.DNS = b.DNS
	return other
}

func (b *T) finish() {
	b.StopAgents()
	if b.t.Failed() || b.Err() != nil {
		for _, agent := range b.Agents() {
			b.t.Logf("log of the agent of %s:\n%s", agent.Node, tail(agent.Log(), 200))
		}
		b.t.Logf("last calls to the cloud:\n%s", tail(b.Cloud.Calls().String(), 60))
	}
	if err := b.Close(); err != nil {
		b.t.Error(err)
	}
}

// Must ends the test if err is not nil.
func (b *T) Must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *T) Install() {
	b.t.Helper()
	b.Must(b.Bed.Install(b.t.Context()))
}

func (b *T) Apply(documents []byte) {
	b.t.Helper()
	b.Must(b.Bed.Apply(b.t.Context(), documents))
}

func (b *T) Kubectl(args ...string) string {
	b.t.Helper()
	result, err := b.Bed.Kubectl(b.t.Context(), args...)
	b.Must(err)
	return result
}

func (b *T) SetCloudConfig(keys map[string]string) {
	b.t.Helper()
	b.Must(b.Bed.SetCloudConfig(b.t.Context(), keys))
}

func (b *T) Eventually(what string, check func() error) {
	b.t.Helper()
	b.Must(b.Bed.Eventually(b.t.Context(), what, check))
}

func (b *T) WaitFor(want State) {
	b.t.Helper()
	b.Must(b.Bed.WaitFor(b.t.Context(), want))
}

func (b *T) AddNode(node Node) *standin.Server {
	b.t.Helper()
	result, err := b.Bed.AddNode(b.t.Context(), node)
	b.Must(err)
	return result
}

func (b *T) AddIngressNodes(names ...string) {
	b.t.Helper()
	b.Must(b.Bed.AddIngressNodes(b.t.Context(), names...))
}

func (b *T) DeleteNode(name string) {
	b.t.Helper()
	b.Must(b.Bed.DeleteNode(b.t.Context(), name))
}

func (b *T) SetReady(node string, ready bool) {
	b.t.Helper()
	b.Must(b.Bed.SetReady(b.t.Context(), node, ready))
}

func (b *T) SetReadySince(node string, ready bool, since time.Time) {
	b.t.Helper()
	b.Must(b.Bed.SetReadySince(b.t.Context(), node, ready, since))
}

func (b *T) SetServing(node string, serving bool) {
	b.t.Helper()
	b.Must(b.Bed.SetServing(node, serving))
}

func (b *T) Heartbeat(node string) {
	b.t.Helper()
	b.Must(b.Bed.Heartbeat(b.t.Context(), node))
}

func (b *T) Label(node string, changes ...string) {
	b.t.Helper()
	b.Must(b.Bed.Label(b.t.Context(), node, changes...))
}

func (b *T) Annotate(node string, changes ...string) {
	b.t.Helper()
	b.Must(b.Bed.Annotate(b.t.Context(), node, changes...))
}

func (b *T) ApplyIngress(ingress *networkingv1.Ingress) {
	b.t.Helper()
	b.Must(b.Bed.ApplyIngress(b.t.Context(), ingress))
}

func (b *T) SetIngress(name string, hosts ...string) {
	b.t.Helper()
	b.Must(b.Bed.SetIngress(b.t.Context(), name, hosts...))
}

func (b *T) DeleteIngress(name string) {
	b.t.Helper()
	b.Must(b.Bed.DeleteIngress(b.t.Context(), name))
}

func (b *T) StartAgent(node string, overrides ...string) *Agent {
	b.t.Helper()
	result, err := b.Bed.StartAgent(b.t.Context(), node, overrides...)
	b.Must(err)
	return result
}

func (b *T) StartAgents(nodes ...string) {
	b.t.Helper()
	b.Must(b.Bed.StartAgents(b.t.Context(), nodes...))
}

func (b *T) PodEnv(node string, overrides ...string) []string {
	b.t.Helper()
	result, err := b.Bed.PodEnv(b.t.Context(), node, overrides...)
	b.Must(err)
	return result
}

func (b *T) Run(env []string, args ...string) Result {
	b.t.Helper()
	result, err := b.Bed.Run(b.t.Context(), env, args...)
	b.Must(err)
	return result
}

func (b *T) Leader() string {
	b.t.Helper()
	result, err := b.Bed.Leader(b.t.Context())
	b.Must(err)
	return result
}

func (b *T) WaitForLeader() string {
	b.t.Helper()
	result, err := b.Bed.WaitForLeader(b.t.Context())
	b.Must(err)
	return result
}

func (b *T) DeleteLeaderLease() {
	b.t.Helper()
	b.Must(b.Bed.DeleteLeaderLease(b.t.Context()))
}

func (b *T) Claims() Claims {
	b.t.Helper()
	result, err := b.Bed.Claims(b.t.Context())
	b.Must(err)
	return result
}

func (b *T) WaitForClaims(want Claims) {
	b.t.Helper()
	b.Must(b.Bed.WaitForClaims(b.t.Context(), want))
}

func (b *T) WaitForNodeLeases(nodes ...string) {
	b.t.Helper()
	b.Must(b.Bed.WaitForNodeLeases(b.t.Context(), nodes...))
}

func (b *T) Events() []string {
	b.t.Helper()
	result, err := b.Bed.Events(b.t.Context())
	b.Must(err)
	return result
}

func (b *T) WaitForEvent(parts ...string) string {
	b.t.Helper()
	result, err := b.Bed.WaitForEvent(b.t.Context(), parts...)
	b.Must(err)
	return result
}

func (b *T) Approve(node string, parts ...string) {
	b.t.Helper()
	b.Must(b.Bed.Approve(b.t.Context(), node, parts...))
}

// WaitReady, WaitForLog, Metrics and WaitForMetrics act on a node's newest agent.

func (b *T) WaitForLog(node string, parts ...string) {
	b.t.Helper()
	b.Must(b.Agent(node).WaitForLog(b.t.Context(), parts...))
}

func (b *T) WaitReady(node string) {
	b.t.Helper()
	b.Must(b.Agent(node).WaitReady(b.t.Context()))
}

func (b *T) Metrics(node string) Metrics {
	b.t.Helper()
	result, err := b.Agent(node).Metrics(b.t.Context())
	b.Must(err)
	return result
}

func (b *T) WaitForMetrics(node string, want Metrics) {
	b.t.Helper()
	b.Must(b.Agent(node).WaitForMetrics(b.t.Context(), want))
}
