package command

import (
	"context"
	"fmt"
	"strings"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// approval is the line that lets one hold's names and sets go.
type approval struct {
	Node    string `json:"node"`
	Hold    string `json:"hold"`
	Command string `json:"command"`
}

// approvals returns one for each hold that has an id.
func (s scope) approvals(node string, holds []placement.Held) (approvals []approval) {
	for _, hold := range holds {
		if hold.ID != "" {
			approvals = append(approvals, approval{node, hold.ID, s.annotateLine(node, source.ApproveAnnotation, hold.ID)})
		}
	}
	return approvals
}

func drawApprovals(p *page, approvals []approval) {
	table(p, approvals, "If the held removals are meant, run:", func(a approval) []string { return []string{"  " + a.Command} })
}

type holdRow struct {
	Node    string          `json:"node"`
	Hold    string          `json:"hold"`
	Names   []string        `json:"names"`
	Sets    []string        `json:"sets"`
	Reasons []reason.Reason `json:"reasons"`
	Causes  []string        `json:"causes"`
}

type approveReport struct {
	scope
	DryRun bool      `json:"dryRun"`
	Holds  []holdRow `json:"holds"`
}

// Approve lists the holds in the agents' reports, and with --yes approves just those.
func Approve(ctx context.Context, o Options) (Code, error) {
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	leases, err := s.agentsLeases(ctx, o)
	if err != nil {
		return Failed, err
	}
	nodes, err := s.namedNodes(ctx, o.Nodes)
	if err != nil {
		return Failed, err
	}
	r, reports := approveReport{scope: s.scope, DryRun: !o.Yes || o.DryRun, Holds: []holdRow{}}, claim.Reports(nodes, leases)
	ids := map[string]*string{}
	for _, node := range nodes {
		var own []string
		for _, h := range reports[node.Name].Holds() {
			r.Holds, own = append(r.Holds, holdRow{node.Name, h.ID, texts(h.Names), list(h.Sets), h.Reasons, h.Causes}), append(own, h.ID)
			ids[node.Name] = new(strings.Join(own, ","))
		}
	}
	if o.Yes {
		if _, err := s.annotate(ctx, o, source.ApproveAnnotation, ids); err != nil {
			return Failed, err
		}
	}
	return Fine, o.print(r, r.draw)
}

// draw abridges nothing, since this is what gets approved.
func (r approveReport) draw(p *page) {
	p.heading(r.scope)
	for _, h := range r.Holds {
		p.section(fmt.Sprintf("%s: %s", h.Node, h.Hold))
		p.each("  - %s", h.Names)
		p.each("  - set %s", h.Sets)
		p.linef("  Cause: %s.", cell(h.Causes))
		for _, why := range h.Reasons {
			p.linef("  Held, since %s; %s.", why.Cause(), why.Remedy())
		}
	}
	switch {
	case len(r.Holds) == 0:
		p.section("No removal is held.")
	case r.DryRun:
		p.section(fmt.Sprintf("Holds: %d. Nothing was changed: approving takes --yes, and no --dry-run.", len(r.Holds)))
		table(p, r.Holds, "To approve a hold only as it is shown here, should it grow meanwhile, run:", func(h holdRow) []string {
			return []string{"  " + r.annotateLine(h.Node, source.ApproveAnnotation, h.Hold)}
		})
	default:
		p.section(fmt.Sprintf("Holds: %d approved. The agents remove all this now, and DNS follows.", len(r.Holds)))
	}
}
