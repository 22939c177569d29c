package command

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/leader"
	"landb-alias-agent/leader/election"
)

const agentPods = "app.kubernetes.io/name=landb-alias-agent"

// findNoAgent fails if an agent may put the keys back, and else returns the Leases that the agents have left.
// The given namespace alone would not do: in any other pod, POD_NAMESPACE changes it.
func (r *remains) findNoAgent(ctx context.Context, given string) (all []claim.Lease, err error) {
	leaders, err := r.kube.Coordination.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + election.LeaseName})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for a leader: %w", err)
	}
	others := sets.New(settings.DefaultNamespace)
	for _, lease := range leaders.Items {
		others.Insert(lease.Namespace)
	}
	r.homes = append([]string{given}, sets.List(others.Delete(given))...)
	if err := r.confirmNoLeader(ctx); err != nil {
		return nil, err
	}
	for _, namespace := range r.homes {
		if err := r.confirmNoPod(ctx, namespace); err != nil {
			return nil, err
		}
		if leases, _ := r.kube.Leases(ctx, namespace); len(leases) > 0 { // the right is optional
			r.noteLeftovers(namespace, leases)
			all = append(all, leases...)
		}
	}
	return all, nil
}

// confirmNoLeader needs the right to look only in the first namespace.
func (r *remains) confirmNoLeader(ctx context.Context) error {
	for i, namespace := range r.homes {
		if err := r.confirmIn(ctx, namespace); err != nil && (i == 0 || !apierrors.IsForbidden(err)) {
			return err
		}
	}
	return nil
}

// confirmIn takes as long as a lease lasts, unless the Lease is vacant or as it was the last time.
func (r *remains) confirmIn(ctx context.Context, namespace string) error {
	lock := election.NewLock(r.kube.Coordination, namespace, "")
	record, raw, err := lock.Get(ctx)
	if err == nil && string(raw) == r.stale[namespace] {
		return nil
	} else if err == nil && record.HolderIdentity != "" {
		progressf("Watching whether the agent on %s still renews its Lease in %s.", record.HolderIdentity, namespace)
	}
	node, alive, err := election.Current(ctx, lock)
	if alive {
		return fmt.Errorf("the agent on %s is alive and leads in %s, so the keys would be put back: uninstall first", node, namespace)
	}
	if err == nil {
		r.stale[namespace] = string(raw)
	}
	return err
}

// confirmNoPod finds agents between leaders.
func (r *remains) confirmNoPod(ctx context.Context, namespace string) error {
	pods, err := r.kube.Core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: agentPods})
	if apierrors.IsForbidden(err) {
		r.notes = append(r.notes, "Listing pods is forbidden: make sure yourself that no agent is left in "+namespace+".")
	} else if err != nil {
		return fmt.Errorf("looking for the agents' pods: %w", err)
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			return fmt.Errorf("the agent's pod %s/%s still exists, so the keys would be put back: uninstall first", namespace, pod.Name)
		}
	}
	return nil
}

// noteLeftovers tells of the servers that agents worked on and never took over, and of the Leases themselves.
func (r *remains) noteLeftovers(namespace string, leases []claim.Lease) {
	for _, server := range r.servers {
		if server.Metadata.Owner() == "" && refersTo(leases, server) && len(server.Metadata.ClearCalls()) > 0 {
			r.notes = append(r.notes, server.Name+" has values that were set by hand, so it bears no mark and is left as it is. To clear it: "+leader.UnsetCommand(server.ID, server.Metadata))
		}
	}
	args := []string{"-n", namespace, "delete", "lease"}
	for _, l := range leases {
		args = append(args, l.Name())
	}
	r.notes = append(r.notes, "The agents' Leases are left. Once the servers are released, remove them with: "+r.kubectl(args...))
}

func refersTo(leases []claim.Lease, server nova.Server) bool {
	return slices.ContainsFunc(leases, func(l claim.Lease) bool { return l.Holder.Server == server.ID })
}
