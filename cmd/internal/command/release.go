package command

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/leader"
)

const agentPods = "app.kubernetes.io/name=landb-alias-agent"

type releaseReport struct {
	scope
	DryRun  bool     `json:"dryRun"`
	Servers []change `json:"servers"`
	Notes   []string `json:"notes"`
}

// Release clears the servers that bear the cluster's mark. The mark goes last,
// so a run that fails half way can be repeated.
func Release(ctx context.Context, o Options) (Code, error) {
	s, err := open(ctx, o)
	if err != nil {
		return Failed, err
	}
	noLeader := func(ctx context.Context) error {
		node, alive, err := leader.Current(ctx, leader.NewLock(s.kube.Coordination, o.Namespace, ""))
		if alive {
			return fmt.Errorf("the agent on %s is alive and leads, so the keys would be put back: uninstall first", node)
		}
		return err
	}
	if err := noLeader(ctx); err != nil {
		return Failed, err
	}
	r := releaseReport{scope: s.scope, DryRun: !o.Yes || o.DryRun, Servers: []change{}}
	if r.Notes, err = s.leftovers(ctx, o.Namespace); err != nil {
		return Failed, err
	}
	code := Fine
	for _, server := range leader.Forgotten(s.servers, nil, s.ClusterID) {
		c := clearing(server)
		if !r.DryRun {
			if c, err = s.release(ctx, server, noLeader); err != nil {
				c.Status, c.Message, code = failed, err.Error(), Failed
			}
		}
		r.Servers = append(r.Servers, c)
	}
	return code, o.print(r, r.draw)
}

// leftovers looks for agents between leaders, and for claims. The right to list either is optional.
func (s session) leftovers(ctx context.Context, namespace string) ([]string, error) {
	notes := []string{}
	pods, err := s.kube.Core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: agentPods})
	if apierrors.IsForbidden(err) {
		notes = append(notes, "No agent leads, but listing pods is forbidden: make sure yourself that none is left in "+namespace+".")
	} else if err != nil {
		return nil, fmt.Errorf("looking for the agents' pods: %w", err)
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			return nil, fmt.Errorf("the agent's pod %s/%s still exists, so the keys would be put back: uninstall first", namespace, pod.Name)
		}
	}
	if claims, _ := (suffix.Leases{Client: s.kube.Coordination.Leases(namespace)}).List(ctx); len(claims) > 0 {
		args := []string{"-n", namespace, "delete", "lease"}
		for _, claim := range claims {
			args = append(args, fmt.Sprint("landb-suffix-", claim.Number))
		}
		notes = append(notes, "Suffix claims are left. Remove them with: "+s.kubectl(args...))
	}
	return notes, nil
}

func clearing(server nova.Server) change {
	return newChange(server, server.Metadata.After(server.Metadata.ClearCalls()...))
}

// release reads the server again, since another cluster may have taken it since the list was made.
func (s session) release(ctx context.Context, server nova.Server, confirm func(context.Context) error) (c change, err error) {
	server.Metadata, err = s.cloud.Metadata(ctx, server.ID)
	if err == nil && server.Metadata.Owner() != s.ClusterID {
		c = newChange(server, server.Metadata)
		c.Status, c.Message = notOurs, "it no longer bears this cluster's mark"
		return c, nil
	}
	left := server.Metadata
	if err == nil {
		left, err = nova.Change{
			Server: server.ID, From: left, Calls: left.ClearCalls(), Reason: "an operator released it", Confirm: confirm,
		}.Apply(ctx, s.cloud)
	}
	c = newChange(server, left)
	if c.Status = released; nova.KindOf(err) == nova.Gone {
		c.Message, err = "it has been deleted", nil
	}
	return c, err
}

func (r releaseReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Servers, "SERVER\tID\tSTATUS", func(c change) []string { return []string{c.ServerName, string(c.ServerID), string(c.Status)} })
	n := map[status]int{}
	for _, c := range r.Servers {
		n[c.Status]++
		c.draw(p, c.ServerName)
	}
	for _, note := range r.Notes {
		p.section(note)
	}
	switch {
	case len(r.Servers) == 0:
		p.section("No server bears this cluster's mark.")
	case r.DryRun:
		p.section(fmt.Sprintf("Servers: %d to release. Nothing was changed: that takes --yes, and no --dry-run.", len(r.Servers)))
	case n[failed] > 0:
		p.section(fmt.Sprintf("Servers: %d released, %d in error. Run it again for those.", n[released], n[failed]))
	default:
		p.section(fmt.Sprintf("Servers: %d released.", n[released]))
	}
}
