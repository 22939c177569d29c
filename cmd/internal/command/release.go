package command

import (
	"context"
	"fmt"

	"landb-alias-agent/agent/nova"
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
	// What a leader once recorded must not choose whose servers are cleared.
	s, err := openAsGiven(o)
	if err == nil {
		err = s.openCloud(ctx, o)
	}
	if err != nil {
		return Failed, err
	}
	homes, err := s.homes(ctx, o.Namespace)
	if err != nil {
		return Failed, err
	}
	noLeader := (&vacancy{session: s, homes: homes, stale: map[string]string{}}).confirm
	if err := noLeader(ctx); err != nil {
		return Failed, err
	}
	r := releaseReport{scope: s.scope, DryRun: !o.Yes || o.DryRun, Servers: []change{}}
	if r.Notes, err = s.leftovers(ctx, homes); err != nil {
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
