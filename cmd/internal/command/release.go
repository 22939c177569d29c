package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/leader"
)

type releaseReport struct {
	scope
	DryRun  bool     `json:"dryRun"`
	Servers []change `json:"servers"`
	Notes   []string `json:"notes"`
}

// remains is what an uninstalled cluster has left in its project.
type remains struct {
	session
	// homes are the namespaces in which agents may be running. There are none if the cluster is gone.
	homes []string
	// stale has, by namespace, the leader's Lease as it stood while it was watched in vain.
	stale map[string]string
	notes []string
	// unreferred has the servers for which only a given --cluster-id speaks. Another cluster may have that too.
	unreferred map[nova.ServerID]bool
}

// Release clears the servers that bear the cluster's mark. The mark goes last,
// so a run that fails half way can be repeated.
func Release(ctx context.Context, o Options) (Code, error) {
	left := &remains{stale: map[string]string{}, unreferred: map[nova.ServerID]bool{}}
	open := left.openUninstalled
	if o.ClusterGone {
		open = left.openGone
	}
	if err := open(ctx, o); err != nil {
		return Failed, err
	}
	r, code := releaseReport{scope: left.scope, DryRun: !o.Yes || o.DryRun, Servers: []change{}, Notes: list(left.notes)}, Fine
	for _, server := range left.servers {
		c := newChange(server, server.Metadata.After(server.Metadata.ClearCalls()...))
		switch {
		case !slices.Contains(left.ids, c.Owner):
			continue
		case left.unreferred[server.ID]:
			c = untouched(server, "no Node or Lease of this cluster refers to it, and another cluster may have the same --cluster-id")
			c.Command = leader.UnsetCommand(server.ID, server.Metadata)
		case !r.DryRun:
			if c = left.release(ctx, server); c.Status == preview.Failed {
				code = Failed
			}
		}
		r.Servers = append(r.Servers, c)
	}
	return code, o.print(r, r.draw)
}

// openUninstalled takes no setting from the cluster: what a leader once recorded must not choose whose servers are cleared.
func (r *remains) openUninstalled(ctx context.Context, o Options) (err error) {
	if r.session, err = openAsGiven(o); err != nil {
		return err
	}
	if err := r.openCloud(ctx, o); err != nil {
		return err
	}
	leases, err := r.findNoAgent(ctx, o.Namespace)
	if err != nil || o.ClusterID == "" {
		return err
	}
	nodes, err := r.kube.Cluster.Nodes(ctx)
	if err != nil {
		return fmt.Errorf("under --cluster-id, the Nodes tell which servers are this cluster's: %w", err)
	}
	for _, server := range desired.Nodeless(r.servers, nodes) {
		hasUID := slices.Contains(r.ids[1:], server.Metadata.Owner())
		r.unreferred[server.ID] = !hasUID && !refersTo(leases, server)
	}
	return nil
}

// openGone asks no cluster, so it goes by the mark alone.
func (r *remains) openGone(ctx context.Context, o Options) (err error) {
	switch {
	case o.ClusterID == "":
		return errors.New("--cluster-gone needs --cluster-id: the value of k8s-landb-owner on the cluster's servers")
	case o.CloudConfigSecret.Name != "":
		return errors.New("--cluster-gone reads no Secret: leave out --cloud-config-secret, and give OS_CLOUD or the OS_* variables")
	}
	r.scope, r.ids = scope{ClusterID: o.ClusterID, Settings: o.Given()}, []landb.ClusterID{o.ClusterID}
	r.notes = []string{"No cluster was asked. If these servers belong to one that still runs, clearing them takes its sites out of DNS."}
	if r.cloud, err = connect.ToOpenStack(ctx); err != nil {
		return err
	}
	return r.listServers(ctx)
}

func untouched(server nova.Server, why string) change {
	c := newChange(server, server.Metadata)
	c.Status, c.Message = preview.NotOurs, why
	return c
}

// release reads the server again, since another cluster may have taken it since the list was made.
func (r *remains) release(ctx context.Context, server nova.Server) change {
	left, err := r.cloud.Metadata(ctx, server.ID)
	if server.Metadata = left; err == nil && !slices.Contains(r.ids, left.Owner()) {
		return untouched(server, "it no longer bears this cluster's mark")
	} else if err == nil {
		left, err = nova.Change{
			Server: server.ID, From: left, Calls: left.ClearCalls(), Reason: "an operator released it", Confirm: r.confirmNoLeader,
		}.Apply(ctx, r.cloud)
	}
	c := newChange(server, left)
	if c.Status = preview.Released; nova.KindOf(err) == nova.Gone {
		c.Message = "it has been deleted"
	} else if err != nil {
		c.Status, c.Message = preview.Failed, err.Error()
	}
	return c
}

func (r releaseReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Servers, "SERVER\tID\tSTATUS", func(c change) []string { return []string{c.ServerName, string(c.ServerID), string(c.Status)} })
	n := map[preview.Verdict]int{}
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
		p.section(fmt.Sprintf("Servers: %d to release. Nothing was changed: that takes --yes, and no --dry-run.", n[preview.Changes]))
	case n[preview.Failed] > 0:
		p.section(fmt.Sprintf("Servers: %d released, %d in error. Run it again for those.", n[preview.Released], n[preview.Failed]))
	default:
		p.section(fmt.Sprintf("Servers: %d released.", n[preview.Released]))
	}
}
