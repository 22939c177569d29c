package command

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/leader"
	"landb-alias-agent/leader/election"
)

const agentPods = "app.kubernetes.io/name=landb-alias-agent"

// homes returns the namespaces in which agents may be running, the given one
// first. That one alone would not do: in any other pod, POD_NAMESPACE changes it.
func (s session) homes(ctx context.Context, given string) ([]string, error) {
	leases, err := s.kube.Coordination.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + election.LeaseName})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for a leader: %w", err)
	}
	others := []string{settings.DefaultNamespace}
	for _, lease := range leases.Items {
		others = append(others, lease.Namespace)
	}
	others = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(other string) bool { return other == given })
	return append([]string{given}, others...), nil
}

// vacancy is the proof that no agent leads.
type vacancy struct {
	session
	homes []string
	// stale has, by namespace, a Lease as it stood while it was watched in vain.
	stale map[string]string
}

// confirm fails if an agent leads. Only in the first namespace is the right to look needed.
func (v *vacancy) confirm(ctx context.Context) error {
	for i, namespace := range v.homes {
		if err := v.confirmIn(ctx, namespace); err != nil && (i == 0 || !apierrors.IsForbidden(err)) {
			return err
		}
	}
	return nil
}

// confirmIn takes as long as a lease lasts, unless the Lease is vacant or as it was the last time.
func (v *vacancy) confirmIn(ctx context.Context, namespace string) error {
	lock := election.NewLock(v.kube.Coordination, namespace, "")
	record, raw, err := lock.Get(ctx)
	if err == nil && string(raw) == v.stale[namespace] {
		return nil
	} else if err == nil && record.HolderIdentity != "" {
		progressf("Watching whether the agent on %s still renews its Lease in %s.", record.HolderIdentity, namespace)
	}
	node, alive, err := election.Current(ctx, lock)
	if alive {
		return fmt.Errorf("the agent on %s is alive and leads in %s, so the keys would be put back: uninstall first", node, namespace)
	}
	if err == nil {
		v.stale[namespace] = string(raw)
	}
	return err
}

// leftovers looks for agents between leaders, and for their Leases. The right to list either is optional.
func (s session) leftovers(ctx context.Context, homes []string) ([]string, error) {
	notes := []string{}
	for _, namespace := range homes {
		pods, err := s.kube.Core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: agentPods})
		if apierrors.IsForbidden(err) {
			notes = append(notes, "Listing pods is forbidden: make sure yourself that no agent is left in "+namespace+".")
		} else if err != nil {
			return nil, fmt.Errorf("looking for the agents' pods: %w", err)
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil {
				return nil, fmt.Errorf("the agent's pod %s/%s still exists, so the keys would be put back: uninstall first", namespace, pod.Name)
			}
		}
		if leases, _ := s.kube.Leases(ctx, namespace); len(leases) > 0 {
			args := []string{"-n", namespace, "delete", "lease"}
			for _, l := range leases {
				args = append(args, l.Name())
			}
			notes = append(append(notes, s.unmarked(leases)...), "The agents' Leases are left. Remove them with: "+s.kubectl(args...))
		}
	}
	return notes, nil
}

// unmarked tells of the servers that agents worked on and never took over.
func (s session) unmarked(leases []claim.Lease) (notes []string) {
	for _, server := range slices.DeleteFunc(slices.Clone(s.servers), func(server nova.Server) bool {
		return server.Metadata.Owner() != "" || !slices.ContainsFunc(leases, func(l claim.Lease) bool { return l.Holder.Server == server.ID })
	}) {
		if len(server.Metadata.ClearCalls()) > 0 {
			notes = append(notes, server.Name+" has values that were set by hand, so it bears no mark and is left as it is. To clear it: "+leader.UnsetCommand(server.ID, server.Metadata))
		}
	}
	return notes
}
