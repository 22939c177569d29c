package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// describe shows what every server carries and what every name resolves to.
func describe(ctx context.Context, cloud *standin.Cloud, clusters ...*cluster) (string, error) {
	type state struct{ node, agent string }
	states := map[string]state{}
	for _, c := range clusters {
		nodes, err := c.bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		leader, err := c.bed.Leader(ctx)
		if err != nil {
			return "", err
		}
		for _, node := range nodes.Items {
			states[node.Name] = state{c.nodeState(node), agentState(c.bed.Agent(node.Name), leader)}
		}
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(cells ...string) { fmt.Fprintf(table, "      %s\n", strings.Join(cells, "\t")) }

	names := sets.New[string]()
	row("SERVER", "NODE", "AGENT", "ALIASES", "SETS")
	for _, server := range byName(cloud.Servers()) {
		entries := server.Entries()
		for _, entry := range entries {
			name, _, _ := strings.Cut(entry, "--load-")
			names.Insert(name)
		}
		row(server.Name, cmp.Or(states[server.Name].node, "-"), cmp.Or(states[server.Name].agent, "-"),
			cmp.Or(strings.Join(entries, ", "), "-"), cmp.Or(server.Metadata()[testbed.SetKey], "-"))
	}
	fmt.Fprintln(table)
	row("NAME", "RESOLVES TO")
	for _, name := range sets.List(names) {
		var targets []string
		for _, server := range resolve(cloud, name) {
			targets = append(targets, fmt.Sprintf("%s (%s)", server.Address, server.Name))
		}
		row(name+".cern.ch", strings.Join(targets, ", "))
	}
	err := table.Flush()
	return text.String(), err
}

func (c *cluster) nodeState(node corev1.Node) string {
	state := "NotReady"
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		state = "Ready"
	}
	if node.Spec.Unschedulable {
		state += ", cordoned"
	}
	if c.closed.Has(node.Name) {
		state += ", port closed"
	}
	return state
}

func agentState(agent *testbed.Agent, leader string) string {
	switch {
	case agent == nil || !agent.Running():
		return "-"
	case agent.Node == leader:
		return "leader"
	}
	return "running"
}

func resolve(cloud *standin.Cloud, name string) []*standin.Server { return byName(cloud.Resolve(name)) }

func byName(servers []*standin.Server) []*standin.Server {
	return slices.SortedStableFunc(slices.Values(servers), func(a, b *standin.Server) int { return cmp.Compare(a.Name, b.Name) })
}
