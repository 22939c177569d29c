package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	setAnnotation = "landb.cern.ch/set"
	successes     = `landb_reconciliations_total{result="success"}`
	failures      = `landb_reconciliations_total{result="error"}`
)

type keys = map[string]string

var shop = []string{"shop"}

func inSets(list string) keys { return keys{setAnnotation: list} }

// cluster is a test bed with this package's ways of waiting.
type cluster struct {
	*testbed.T
	t *testing.T
}

// start makes the test parallel, and holds each of its writes to checkWrite.
func start(t *testing.T, env ...string) cluster {
	t.Helper()
	t.Parallel()
	return startWith(t, testbed.Options{Env: env})
}

func startWith(t *testing.T, options testbed.Options) cluster {
	t.Helper()
	c := cluster{testbed.StartWith(t, options), t}
	c.Cloud.Observe(func(w standin.Write) {
		if err := checkWrite(w); err != nil {
			t.Errorf("%s: %v", w.Call, err)
		}
	})
	return c
}

func isAliasKey(key string) bool { return strings.HasPrefix(key, testbed.AliasKey) }
func isPayload(key string) bool  { return isAliasKey(key) || key == testbed.SetKey }

func hasKey(metadata keys, match func(string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(metadata)), match)
}

// checkWrite holds what is true of every write, whatever the test.
func checkWrite(w standin.Write) error {
	named := slices.Collect(maps.Keys(w.Call.Metadata))
	if w.Call.Op == standin.OpDeleteMetadatum {
		named = []string{w.Call.Key}
	} else if w.Call.Op != standin.OpUpdateMetadata {
		return errors.New("it replaces where it should merge")
	}
	foreign := func(key string) bool {
		// Nova's DELETE also takes keys that differ only in case, which the agent then puts back.
		if _, there := w.Before[key]; !there && w.Call.Key == "" {
			key = strings.ToLower(key)
		}
		return !isPayload(key) && key != testbed.OwnerKey
	}
	maybeHandSet := hasKey(w.Before, isPayload) && w.Before[testbed.OwnerKey] == ""
	switch {
	case slices.ContainsFunc(named, foreign):
		return errors.New("it touches another owner's key")
	case slices.Contains(slices.Collect(maps.Values(w.Call.Metadata)), ""):
		return errors.New("it blanks a key")
	case w.Call.IsAliasPost() && slices.Contains(named, testbed.SetKey):
		return errors.New("it carries both aliases and sets")
	case hasKey(w.Call.Metadata, isPayload) && w.After[testbed.OwnerKey] == "" && !maybeHandSet:
		return errors.New("it leaves the server unmarked")
	case w.Call.Key == testbed.OwnerKey && hasKey(w.After, isPayload):
		return errors.New("it deletes the owner key before the last alias or set")
	case w.Call.Key == testbed.AliasKey && hasKey(w.After, isAliasKey):
		return errors.New("it deletes landb-alias before a further key")
	}
	return nil
}

// lead starts the first agent alone, which so becomes the leader, and then the others.
func (c cluster) lead(leader string, others ...string) {
	c.t.Helper()
	c.StartAgents(leader)
	c.WaitForMetrics(leader, testbed.Metrics{"landb_leader": 1})
	c.StartAgents(others...)
}

// publishShop makes ingress nodes, led by the first, and waits until they carry shop.
func (c cluster) publishShop(nodes ...string) {
	c.t.Helper()
	c.AddIngressNodes(nodes...)
	c.SetIngress("shop", "shop.cern.ch")
	c.lead(nodes[0], nodes[1:]...)
	c.waitForNumbering(shop, slices.Sorted(slices.Values(nodes))...)
}

// waitForNumbering waits until the servers, the claims and the agents all agree.
func (c cluster) waitForNumbering(names []string, nodes ...string) {
	c.t.Helper()
	c.WaitFor(testbed.Numbered(names, nodes...))
	c.WaitForClaims(maps.Collect(slices.All(nodes)))
	c.waitInSync(nodes...)
}

func (c cluster) waitInSync(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.WaitForMetrics(node, testbed.Metrics{"landb_node_in_sync": 1})
	}
}

// waitForRise runs do, and waits until a counter has risen on each of the nodes.
func (c cluster) waitForRise(series string, nodes []string, do func()) {
	c.t.Helper()
	before := map[string]float64{}
	for _, node := range nodes {
		before[node] = c.Metrics(node)[series]
	}
	do()
	for _, node := range nodes {
		c.Eventually(series+" to rise on "+node, func() error {
			if now := c.Metrics(node)[series]; now <= before[node] {
				return fmt.Errorf("it is still %v", now)
			}
			return nil
		})
	}
}

func (c cluster) waitForCall(what string, match func(standin.Call) bool) {
	c.t.Helper()
	c.Eventually(what, func() error {
		if len(c.Cloud.Calls().Where(match)) == 0 {
			return errors.New("there was no such call")
		}
		return nil
	})
}

// hold shuts a gate on the next call that matches, runs do, and waits until the call is there.
func (c cluster) hold(match func(standin.Call) bool, fault func(*standin.Gate) standin.Fault, do func()) *standin.Gate {
	c.t.Helper()
	gate := standin.NewGate()
	c.Cloud.Inject(standin.Times(1, match, fault(gate)))
	do()
	c.Eventually("a call at the gate", func() error {
		select {
		case <-gate.Arrived():
			return nil
		default:
			return errors.New("none has arrived")
		}
	})
	return gate
}

func (c cluster) wantNone(what string, calls standin.Calls) {
	c.t.Helper()
	if len(calls) > 0 {
		c.t.Errorf("%s:\n%s", what, calls)
	}
}

// wantProbe checks whether /healthz or /readyz passes.
func (c cluster) wantProbe(node, path string, passes bool) {
	c.t.Helper()
	if _, err := c.Agent(node).Get(c.t.Context(), path); (err == nil) != passes {
		c.t.Errorf("%s of %s gave %v, want passing to be %t", path, node, err, passes)
	}
}

func (c cluster) patchNode(name, patch string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(c.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.Must(err)
}

// longNames returns sorted names, three of which fill a key, and their hosts.
func longNames(n int) (names, hosts []string) {
	for i := range n {
		name := fmt.Sprintf("app-%02d-%s", i, strings.Repeat("x", 53))
		names, hosts = append(names, name), append(hosts, name+".cern.ch")
	}
	return names, hosts
}
