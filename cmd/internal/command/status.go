package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/cmd/internal/publication"
)

// nodeRow is an ingress node, or another that still holds a number.
type nodeRow struct {
	Node string `json:"node"`
	// Numbers has two while the node moves.
	Numbers []landb.Suffix    `json:"numbers"`
	State   publication.State `json:"state"`
	Message string            `json:"message"`
	Error   string            `json:"error"`
}

type statusReport struct {
	scope
	Names     []publication.Summary `json:"names"`
	Nodes     []nodeRow             `json:"nodes"`
	Leader    string                `json:"leader"`
	Approvals []approval            `json:"approvals"`
}

// Status lists every name and every ingress node, from Kubernetes alone.
func Status(ctx context.Context, o Options) (Code, error) {
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	f, err := s.readCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	report := f.status(s.leader.Node)
	code, _ := report.summary()
	return code, o.print(report, report.draw)
}

func (f facts) status(leader string) statusReport {
	forecast := f.Forecast()
	r := statusReport{f.scope, []publication.Summary{}, []nodeRow{}, leader, append([]approval{}, f.approvals(forecast, anyNode)...)}
	for _, e := range forecast.ExplainAll() {
		r.Names = append(r.Names, e.Summary())
	}
	for _, s := range forecast.Servers {
		if !s.Node.Ingress && len(s.Claims) == 0 {
			continue
		}
		row := nodeRow{Node: cmp.Or(s.Node.Name, s.Name), Numbers: []landb.Suffix{}, Error: s.Report.Error}
		for _, claim := range s.Claims {
			row.Numbers = append(row.Numbers, claim.Number)
		}
		slices.Sort(row.Numbers)
		row.State, row.Message = nodeState(s)
		r.Nodes = append(r.Nodes, row)
	}
	return r
}

func nodeState(s publication.Server) (publication.State, string) {
	switch rule, cause := s.Rule(); {
	case s.Node.Name == "":
		return "Forgotten", "no Node has this server any more"
	case s.Standing == desired.Kept:
		return publication.Kept, publication.KeptCause
	case s.Standing == desired.Down:
		return "NotReady", ""
	case len(s.Claims) == 0:
		return "Pending", "its agent has not taken a number yet"
	case s.Report.Inventory == nil:
		return publication.State(publication.Unknown), "its agent is too old to report, or has not started"
	case rule != "":
		return rule, cause
	case !s.Node.Ingress:
		return "Leaving", "it is no ingress node any more"
	}
	return "Ready", ""
}

func (r statusReport) summary() (Code, string) {
	published, incomplete, held := 0, 0, 0
	for _, name := range r.Names {
		if name.Incomplete {
			incomplete++
		} else if name.State == publication.Published {
			published++
		}
	}
	for _, node := range r.Nodes {
		if isHold(node.State) {
			held++
		}
	}
	text := fmt.Sprintf("Names: %d published, %d not on all their nodes. Nodes with a held removal: %d.", published, incomplete, held)
	if incomplete+held > 0 {
		return Differs, text
	}
	return Fine, text
}

func (r statusReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Names, "HOST\tOBJECTS\tNODES\tSTATE\tDETAIL", func(s publication.Summary) []string {
		return []string{fmt.Sprintf("%.80s", s.Host), cell(s.Objects), s.Carried, string(s.State), s.Message}
	})
	table(p, r.Nodes, "NODE\tNUMBER\tSTATE\tLAST ERROR\tDETAIL", func(n nodeRow) []string {
		return []string{n.Node, cmp.Or(strings.Trim(fmt.Sprint(n.Numbers), "[]"), "-"), string(n.State), cmp.Or(n.Error, "-"), n.Message}
	})
	drawApprovals(p, r.Approvals)
	_, summary := r.summary()
	p.section("Leader: " + cmp.Or(r.Leader, "none"))
	p.row(summary)
}
