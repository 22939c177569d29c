package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
	"landb-alias-agent/leader"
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
	Status     preview.Verdict `json:"status"`
	Message    string          `json:"message"`
	Current    contents        `json:"current"`
	Add        contents        `json:"add"`
	Remove     contents        `json:"remove"`
	// Command clears what is left on a server that no Node has.
	Command string `json:"command,omitempty"`
}

func newChange(server nova.Server, outcome landb.Metadata) change {
	have, diff := server.Metadata, landb.Compare(server.Metadata, outcome)
	return change{
		ServerID: server.ID, ServerName: server.Name, Owner: have.Owner(), Status: preview.Changes,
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
	if c.Command != "" {
		p.linef("  If nothing uses what it keeps, run: %s", c.Command)
	}
}

// waiting is names and sets that stay on a server for now, on the same terms.
type waiting struct {
	Names   []string `json:"names"`
	Sets    []string `json:"sets,omitempty"`
	State   string   `json:"state"`
	Message string   `json:"message"`
}

type planRow struct {
	Node string `json:"node"`
	change
	Refused   []string  `json:"refused"`
	OverQuota []string  `json:"overQuota"`
	Waiting   []waiting `json:"waiting,omitempty"`
	// Error is the last that the agent reports.
	Error string `json:"error,omitempty"`
}

type keeper struct {
	preview.Annotation
	Command string `json:"command"`
}

type planReport struct {
	scope
	Servers      []planRow        `json:"servers"`
	Skipped      []status.Request `json:"skipped"`
	IngressSets  string           `json:"ingressNodeSets,omitempty"`
	Keep         []keeper         `json:"keep"`
	CannotKeep   []preview.Loss   `json:"cannotKeep"`
	Approvals    []approval       `json:"approvals,omitempty"`
	OtherHolders []preview.Holder `json:"otherHolders,omitempty"`
	Handovers    []preview.Holder `json:"handovers,omitempty"`
	// NoIngressNode is set if names are admitted, and no ingress node is Ready.
	NoIngressNode bool `json:"noReadyIngressNode,omitempty"`

	// keepsMarked is set if something is offered for keeping on a server that an agent has written.
	keepsMarked bool
}

// Plan shows what the agents and the leader would do.
func Plan(ctx context.Context, o Options) (Code, error) {
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	f, err := s.readCluster(ctx, o)
	if err == nil {
		f, err = s.addProject(ctx, o, f)
	}
	if err != nil {
		return Failed, err
	}
	report := f.plan()
	code, _ := report.summary()
	return code, o.print(report, report.draw)
}

func (f facts) plan() planReport {
	p := preview.New(f.Inputs)
	advice, skips := p.Advise(), slices.Clone(p.Ranking.State.Skipped())
	r := planReport{
		scope: f.scope, Servers: []planRow{}, Skipped: []status.Request{}, NoIngressNode: p.Ranking.State.Aliases() > 0,
		IngressSets: advice.IngressSets, Keep: []keeper{}, CannotKeep: advice.CannotKeep,
	}
	for _, s := range p.Servers {
		r.Servers, skips = append(r.Servers, newPlanRow(s, p.Project.Quota)), append(skips, s.Skipped(s.Number)...)
		r.Approvals, r.NoIngressNode = append(r.Approvals, f.approvals(s.Node.Name, s.Holds())...), r.NoIngressNode && !s.Numbered()
		for _, a := range advice.Keep {
			if a.Node == s.Node.Name {
				r.Keep, r.keepsMarked = append(r.Keep, keeper{a, f.annotateLine(a.Node, a.Annotation, a.Value)}), r.keepsMarked || p.IsMarked(s.Server)
			}
		}
	}
	for _, skip := range skips {
		if !skip.Quiet() || skip.Reason != reason.OtherDomain {
			r.Skipped = append(r.Skipped, status.NewRequest(skip.Value, skip.Object, skip.Reason))
		}
	}
	r.Skipped = append(r.Skipped, status.New(f.Snapshot, f.Policy, f.Now, p.Servers...).Homeless()...)
	for _, h := range p.Holders() {
		if h.Leaving {
			r.Handovers = append(r.Handovers, h)
		} else {
			r.OtherHolders = append(r.OtherHolders, h)
		}
	}
	return r
}

func newPlanRow(s preview.Server, quota int) planRow {
	row := planRow{
		Node: s.Node.Name, change: newChange(s.Server, s.After),
		Refused: texts(s.Lease.Report.Refused), OverQuota: landb.Texts(s.OverQuota), Error: s.Lease.Report.Error,
	}
	row.Status, row.Message = s.Verdict(quota)
	if s.Forgotten && len(s.After.ClearCalls()) > 0 {
		row.Command = leader.UnsetCommand(s.ID, s.After)
	}
	for _, r := range s.Report.Removals {
		if !s.Forgotten && !s.NotOurs && (r.Fate == placement.Hold || r.Fate == placement.Wait && s.Node.Ready) {
			row.Waiting = append(row.Waiting, waiting{texts(r.Names), r.Sets, r.Reason.Word(), status.Describe(r.Decision)})
		}
	}
	return row
}

func (r planReport) summary() (Code, string) {
	n := map[preview.Verdict]int{}
	for _, row := range r.Servers {
		n[row.Status]++
	}
	counts := []string{fmt.Sprintf("%d in sync, %d to change", n[preview.InSync], n[preview.Changes])}
	words := map[preview.Verdict]string{preview.Blocked: "unable to withdraw", preview.NotOurs: "not ours", preview.Failed: "in error"}
	for _, v := range []preview.Verdict{
		preview.Incomplete, preview.Held, preview.Delayed, preview.Blocked, preview.Withdrawn, preview.Kept, preview.NotOurs, preview.Forgotten, preview.Failed,
	} {
		if n[v] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n[v], cmp.Or(words[v], strings.ToLower(string(v)))))
		}
	}
	text := "Servers: " + strings.Join(counts, ", ") + "."
	if r.NoIngressNode {
		text += " Names are admitted, but there is no Ready ingress node."
	}
	switch {
	case n[preview.Failed] > 0:
		return Failed, text
	case n[preview.Changes]+n[preview.Incomplete]+n[preview.Held]+n[preview.Delayed]+n[preview.Forgotten] > 0, r.NoIngressNode:
		return Differs, text
	}
	return Fine, text
}

func (r planReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Servers, "NODE\tSERVER\tSTATUS\tSETS\tALIASES", func(row planRow) []string {
		return []string{cmp.Or(row.Node, "-"), cmp.Or(string(row.ServerID), "-"), string(row.Status), cell(row.Current.Sets), cell(row.Current.Aliases)}
	})
	for _, row := range r.Servers {
		if row.Status != preview.InSync {
			row.drawDetails(p)
		}
	}
	table(p, r.Skipped, "SKIPPED\tOBJECT\tWHY", func(s status.Request) []string {
		return []string{fmt.Sprintf("%.80s", s.Value), s.Object(), s.Message + "; " + s.Remedy}
	})
	holder := func(h preview.Holder) []string { return []string{h.Entry, h.ServerName, cell(h.Blocks), h.Remedy} }
	inside := func(h preview.Holder) bool { return h.Node != "" }
	table(p, slices.DeleteFunc(slices.Clone(r.OtherHolders), inside), "ALSO OUTSIDE THE CLUSTER\tON\tCOLLIDES WITH\tWHAT TO DO", holder)
	table(p, slices.DeleteFunc(slices.Clone(r.OtherHolders), func(h preview.Holder) bool { return !inside(h) }), "IN THE WAY\tON\tLANDB WILL REFUSE\tWHAT TO DO", holder)
	table(p, r.Handovers, "MUST LEAVE FIRST\tFROM\tWANTED ON\tWHAT TO DO", holder)
	r.drawAdvice(p)
	drawApprovals(p, r.Approvals)
	_, summary := r.summary()
	p.section(summary)
}

func (row planRow) drawDetails(p *page) {
	row.draw(p, cmp.Or(row.Node, row.ServerName))
	p.each("  ! LANDB refused %s", row.Refused)
	p.each("  ! the metadata quota leaves out %s", row.OverQuota)
	for _, w := range row.Waiting {
		items := slices.Clone(w.Names)
		for _, set := range w.Sets {
			items = append(items, "set "+set)
		}
		p.linef("  ~ %s: %s (%s)", w.State, strings.Join(items, ","), w.Message) // in full, since an approval covers what was shown
	}
	if row.Error != "" && row.Error != row.Message {
		p.linef("  ! the agent reports: %s", row.Error)
	}
}

func (r planReport) drawAdvice(p *page) {
	table(p, r.CannotKeep, "CANNOT BE KEPT\tNODE\tWHY", func(l preview.Loss) []string { return []string{l.Value, l.Node, l.Message} })
	if r.IngressSets != "" {
		p.section("All ingress nodes have the same sets. Give the agents this setting, in place of those nodes' landb.cern.ch/set below, and the nodes that replace them get the sets too:")
		p.linef("  %s", quote("--ingress-node-sets="+r.IngressSets))
	}
	table(p, r.Keep, "To keep what was set by hand, run:", func(k keeper) []string { return []string{"  " + k.Command} })
	if slices.ContainsFunc(r.Keep, func(k keeper) bool { return k.Annotation.Annotation == source.AliasesAnnotation }) {
		p.section("A name that a Service answers for can instead go in that Service's annotation landb.cern.ch/hosts, under --publish-services. It then outlives any one node.")
	}
	if r.keepsMarked {
		p.section("First check that the settings in the first line are the agents': under others, they may have written some of this themselves.")
	}
}
