package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// status is how a server stands in plan and release.
type status string

const (
	inSync     status = "InSync"
	changes    status = "Changes"
	incomplete status = "Incomplete"
	kept       status = "Kept"
	notOurs    status = "NotOurs"
	forgotten  status = "Forgotten"
	released   status = "Released"
	failed     status = "Error"
)

type contents struct {
	Aliases []string `json:"aliases"`
	Sets    []string `json:"sets"`
}

// change is what a server carries, and what is to happen to it.
type change struct {
	ServerID   nova.ServerID   `json:"serverID"`
	ServerName string          `json:"serverName"`
	Owner      landb.ClusterID `json:"owner"`
	Status     status          `json:"status"`
	Message    string          `json:"message"`
	Current    contents        `json:"current"`
	Add        contents        `json:"add"`
	Remove     contents        `json:"remove"`
}

func newChange(server nova.Server, outcome landb.Metadata) change {
	have, diff := server.Metadata, landb.Compare(server.Metadata, outcome)
	return change{
		ServerID: server.ID, ServerName: server.Name, Owner: have.Owner(), Status: changes,
		Current: contents{landb.Texts(have.Entries()), list(have.Sets())},
		Add:     contents{landb.Texts(diff.Added), list(diff.SetsAdded)},
		Remove:  contents{landb.Texts(diff.Removed), list(diff.SetsRemoved)},
	}
}

func (c change) draw(p *page, title string) {
	if c.Message != "" {
		title += ": " + c.Message
	}
	p.section(title)
	p.each("  - %s", c.Remove.Aliases)
	p.each("  + %s", c.Add.Aliases)
	p.each("  - set %s", c.Remove.Sets)
	p.each("  + set %s", c.Add.Sets)
}

type planRow struct {
	Node string `json:"node"`
	change
	Refused   []string `json:"refused"`
	OverQuota []string `json:"overQuota"`
}

type planReport struct {
	scope
	Servers    []planRow `json:"servers"`
	Skipped    []request `json:"skipped"`
	Keep       []keeper  `json:"keep"`
	CannotKeep []loss    `json:"cannotKeep"`
}

// Plan shows what the agents and the leader would do.
func Plan(ctx context.Context, o Options) (Code, error) {
	s, err := gather(ctx, o)
	if err != nil {
		return Failed, err
	}
	report := s.plan()
	code, _ := report.summary()
	return code, o.print(report, report.draw)
}

func (s survey) plan() planReport {
	state, prospects := s.forecast()
	r := planReport{scope: s.scope, Servers: []planRow{}, Skipped: []request{}}
	skips := slices.Clone(state.Skipped())
	for _, p := range prospects {
		row := planRow{Node: p.Node.Name, change: newChange(p.server, p.outcome), Refused: []string{}, OverQuota: landb.Texts(p.over)}
		for _, name := range p.refused {
			row.Refused = append(row.Refused, string(name))
		}
		row.Status, row.Message = p.status()
		r.Servers, skips = append(r.Servers, row), append(skips, p.Skipped(p.number)...)
	}
	for _, skip := range skips {
		if !skip.Quiet() || skip.Reason != desired.OtherDomain {
			r.Skipped = append(r.Skipped, newRequest(skip.Value, skip.Object, skip.Reason))
		}
	}
	r.Skipped = append(r.Skipped, s.homeless(state, prospects)...)
	r.Keep, r.CannotKeep = s.keep(prospects)
	return r
}

// homeless returns the admitted requests that no node is there to carry.
func (s survey) homeless(state *desired.State, prospects []prospect) (requests []request) {
	carried := map[landb.Name]bool{}
	for _, p := range prospects {
		for _, e := range slices.Concat(p.Entries(p.number), p.outcome.Entries()) {
			carried[e.Name] = true
		}
	}
	fault := noNode(prospects)
	for _, r := range s.Requests {
		if name, why := state.Judge(r); why == "" && !carried[name] {
			requests = append(requests, request{r.Host, r.Object.Kind, r.Object.Namespace, r.Object.Name, fault.Reason, fault.Message, fault.Remedy})
		}
	}
	return requests
}

func (p prospect) status() (status, string) {
	have := p.server.Metadata
	switch same := maps.Equal(have, p.outcome); {
	case p.err != nil:
		return failed, p.err.Error()
	case p.Node.Name == "":
		return forgotten, "no Node has this server any more"
	case p.foreign:
		return notOurs, "the node is not Ready, and its server is another cluster's or another node's"
	case p.Standing == desired.Kept:
		return kept, "the node is not Ready, and the settings leave its server as it is"
	case same && (len(p.over) > 0 || p.setsTooLong()):
		return incomplete, "the server has no room for all that is asked for"
	case same:
		return inSync, ""
	case p.Standing == desired.Down:
		return changes, "the node is not Ready"
	case have.Owner() != "" && p.outcome.Owner() != "" && have.Owner() != p.outcome.Owner():
		return changes, fmt.Sprintf("taken over from cluster %s", have.Owner())
	case landb.Compare(have, p.outcome).String() == "":
		return changes, "only the owner key, or the way that values are written, changes"
	}
	return changes, ""
}

func (p prospect) setsTooLong() bool {
	return slices.ContainsFunc(p.Skipped(p.number), func(s desired.Skip) bool { return s.Reason == desired.SetsTooLong })
}

func (r planReport) summary() (Code, string) {
	n := map[status]int{}
	for _, row := range r.Servers {
		n[row.Status]++
	}
	counts := []string{fmt.Sprintf("%d in sync, %d to change", n[inSync], n[changes])}
	words := []string{"incomplete", "kept", "not ours", "forgotten", "in error"}
	for i, s := range []status{incomplete, kept, notOurs, forgotten, failed} {
		if n[s] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n[s], words[i]))
		}
	}
	text := "Servers: " + strings.Join(counts, ", ") + "."
	switch {
	case n[failed] > 0:
		return Failed, text
	case n[changes]+n[incomplete]+n[forgotten] > 0:
		return Differs, text
	}
	return Fine, text
}

// keepsMarked reports whether something is offered for keeping on a server that an agent has written.
func (r planReport) keepsMarked() bool {
	offered := map[string]bool{}
	for _, k := range r.Keep {
		offered[k.Node] = true
	}
	return slices.ContainsFunc(r.Servers, func(row planRow) bool { return offered[row.Node] && row.Owner == r.ClusterID })
}

func (r planReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Servers, "NODE\tSERVER\tSTATUS\tSETS\tALIASES", func(row planRow) []string {
		return []string{cmp.Or(row.Node, "-"), cmp.Or(string(row.ServerID), "-"), string(row.Status), cell(row.Current.Sets), cell(row.Current.Aliases)}
	})
	for _, row := range r.Servers {
		if row.Status != inSync {
			row.draw(p, cmp.Or(row.Node, row.ServerName))
			p.each("  ! LANDB refused %s", row.Refused)
			p.each("  ! the metadata quota leaves out %s", row.OverQuota)
		}
	}
	table(p, r.Skipped, "SKIPPED\tOBJECT\tWHY", func(s request) []string {
		return []string{fmt.Sprintf("%.80s", s.Value), s.object(), s.Message + "; " + s.Remedy}
	})
	table(p, r.CannotKeep, "CANNOT BE KEPT\tNODE\tWHY", func(l loss) []string { return []string{l.Value, l.Node, l.Message} })
	table(p, r.Keep, "To keep what was set by hand, run:", func(k keeper) []string { return []string{"  " + k.Command} })
	if r.keepsMarked() {
		p.section("First check that the settings in the first line are the agents': under others, they may have written some of this themselves.")
	}
	_, summary := r.summary()
	p.section(summary)
}
