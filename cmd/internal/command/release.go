package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/leader"
)

type releaseReport struct {
	scope
	DryRun  bool     `json:"dryRun"`
	Servers []change `json:"servers"`
	Notes   []string `json:"notes"`
}

// Release clears the servers that bear the cluster's mark. The mark goes last,
// so a run that fails half way can be repeated.
func Release(ctx context.Context, o Options) (Code, error) {
	open := openUninstalled
	if o.ClusterGone {
		open = openGone
	}
	s, noLeader, notes, err := open(ctx, o)
	if err != nil {
		return Failed, err
	}
	r, code := releaseReport{scope: s.scope, DryRun: !o.Yes || o.DryRun, Servers: []change{}, Notes: notes}, Fine
	for _, server := range leader.Forgotten(s.servers, nil, s.ids...) {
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

// openUninstalled takes no setting from the cluster: what a leader once recorded must not choose whose servers are cleared.
func openUninstalled(ctx context.Context, o Options) (s session, noLeader func(context.Context) error, notes []string, err error) {
	var homes []string
	if s, err = openAsGiven(o); err == nil {
		err = s.openCloud(ctx, o)
	}
	if err == nil {
		homes, err = s.homes(ctx, o.Namespace)
	}
	if err == nil {
		noLeader = (&vacancy{session: s, homes: homes, stale: map[string]string{}}).confirm
		err = noLeader(ctx)
	}
	if err == nil {
		notes, err = s.leftovers(ctx, homes)
	}
	if o.ClusterID != "" {
		notes = append(notes, "This goes by the mark alone. If another cluster has the same --cluster-id, its servers are among these.")
	}
	return s, noLeader, notes, err
}

// openGone asks no cluster.
func openGone(ctx context.Context, o Options) (s session, noLeader func(context.Context) error, notes []string, err error) {
	switch {
	case o.ClusterID == "":
		err = errors.New("--cluster-gone needs --cluster-id: the value of k8s-landb-owner on the cluster's servers")
	case o.CloudConfigSecret.Name != "":
		err = errors.New("--cluster-gone reads no Secret: leave out --cloud-config-secret, and give OS_CLOUD or the OS_* variables")
	default:
		s = session{scope: scope{ClusterID: o.ClusterID, Settings: o.Given()}, ids: []landb.ClusterID{o.ClusterID}}
		if s.cloud, err = connect.ToOpenStack(ctx); err == nil {
			err = s.listServers(ctx)
		}
	}
	return s, func(context.Context) error { return nil }, []string{"No cluster was asked. If these servers belong to one that still runs, clearing them takes its sites out of DNS."}, err
}

func clearing(server nova.Server) change {
	return newChange(server, server.Metadata.After(server.Metadata.ClearCalls()...))
}

// release reads the server again, since another cluster may have taken it since the list was made.
func (s session) release(ctx context.Context, server nova.Server, confirm func(context.Context) error) (c change, err error) {
	server.Metadata, err = s.cloud.Metadata(ctx, server.ID)
	if err == nil && !slices.Contains(s.ids, server.Metadata.Owner()) {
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
	n := map[verdict]int{}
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
