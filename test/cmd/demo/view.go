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
func describe(ctx context.Context, bed *testbed.Bed) (string, error) {
	nodes, err := bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	leader, err := bed.Leader(ctx)
	if err != nil {
		return "", err
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(cells ...string) { fmt.Fprintf(table, "      %s\n", strings.Join(cells, "\t")) }

	names := sets.New[string]()
	row("SERVER", "NODE", "AGENT", "ALIASES", "SETS")
	for _, server := range byName(bed.Cloud.Servers()) {
		entries := server.Entries()
		for _, entry := range entries {
			name, _, _ := strings.Cut(entry, "--load-")
			names.Insert(name)
		}
		row(server.Name, nodeState(nodes.Items, server.Name), agentState(bed.Agent(server.Name), leader),
			cmp.Or(strings.Join(entries, ", "), "-"), cmp.Or(server.Metadata()[testbed.SetKey], "-"))
	}
	fmt.Fprintln(table)
	row("NAME", "RESOLVES TO")
	for _, name := range sets.List(names) {
		var targets []string
		for _, server := range resolve(bed.Cloud, name) {
			targets = append(targets, fmt.Sprintf("%s (%s)", server.Address, server.Name))
		}
		row(name+".cern.ch", strings.Join(targets, ", "))
	}
	err = table.Flush()
	return text.String(), err
}

func nodeState(nodes []corev1.Node, name string) string {
	i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name })
	switch {
	case i < 0:
		return "-"
	case slices.ContainsFunc(nodes[i].Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}):
		return "Ready"
	}
	return "NotReady"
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
