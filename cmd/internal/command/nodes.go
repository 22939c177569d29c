package command

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

// nodeName takes a Node's name as it is typed, or as kubectl prints it.
func nodeName(typed string) string {
	return strings.TrimPrefix(strings.ToLower(source.Unquote(typed)), "node/")
}

// namedNodes returns each of the Nodes once, or with no argument all. An argument may be a list, as from a quoted "$(kubectl get nodes -o name)".
func (s session) namedNodes(ctx context.Context, typed []string) (nodes []desired.Node, err error) {
	if len(typed) == 0 {
		return s.kube.Cluster.Nodes(ctx)
	}
	for _, item := range source.List(strings.Join(typed, ",")) {
		node, exists, err := s.kube.Cluster.Node(ctx, nodeName(item))
		if err != nil {
			return nil, err
		} else if !exists {
			return nil, fmt.Errorf("node %q not found", nodeName(item))
		}
		if !slices.ContainsFunc(nodes, func(n desired.Node) bool { return n.Name == node.Name }) {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%q names no Node", strings.Join(typed, " "))
	}
	return nodes, nil
}

// agentsLeases does not take a wrong namespace for one in which all is quiet.
func (s session) agentsLeases(ctx context.Context, o Options) ([]claim.Lease, error) {
	leases, err := s.kube.Leases(ctx, o.Namespace)
	if err == nil && len(leases) == 0 && !s.leader.Exists {
		err = fmt.Errorf("no agent has a Lease in the namespace %s: install them, or give their --namespace", o.Namespace)
	}
	return leases, err
}

// annotate gives each Node its value, or with nil takes the annotation away, and returns the Nodes as they then are.
// It tries every patch before it makes one, so that a missing right changes nothing.
func (s session) annotate(ctx context.Context, o Options, key string, values map[string]*string) (nodes []desired.Node, err error) {
	rounds := []metav1.PatchOptions{{DryRun: []string{metav1.DryRunAll}}}
	if !o.DryRun {
		rounds = append(rounds, metav1.PatchOptions{})
	}
	for _, options := range rounds {
		nodes = nil
		for _, name := range slices.Sorted(maps.Keys(values)) {
			value, _ := json.Marshal(values[name]) // a string cannot fail to encode
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, value)
			object, err := s.kube.Core.Nodes().Patch(ctx, name, types.MergePatchType, patch, options)
			if apierrors.IsForbidden(err) {
				return nil, fmt.Errorf("%w; this takes your own right to patch the Node, which the agents lack", err)
			} else if err != nil {
				return nil, fmt.Errorf("annotating node %s: %w", name, err)
			}
			nodes = append(nodes, o.Policy.ReadNode(object))
		}
	}
	return nodes, nil
}
