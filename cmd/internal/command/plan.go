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
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/cmd/internal/publication"
)

// status is how a server stands in plan and release.
type status string

const (
	inSync     status = "InSync"
	changes    status = "Changes"
	incomplete status = "Incomplete"
	kept       status = "Kept"
	delayed    status = "Delayed"
	held       status = "Held"
	blocked    status = "WithdrawalBlocked"
	withdrawn  status = "Withdrawn"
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
	// Waiting has the names that are to go later, and Error the last that the agent reports.
	Waiting []publication.Waiting `json:"waiting,omitempty"`
	Error   string                `json:"error,omitempty"`
}

type planReport struct {
	scope
	Servers      []planRow             `json:"servers"`
	Skipped      []publication.Request `json:"skipped"`
	Keep         []keeper              `json:"keep"`
	CannotKeep   []loss                `json:"cannotKeep"`
	Approvals    []approval            `json:"approvals,omitempty"`
	OtherHolders []publication.Holder  `json:"otherHolders,omitempty"`
	Handovers    []publication.Holder  `json:"handovers,omitempty"`
	// NoIngressNode is set if names are admitted, and no ingress node is Ready.
	NoIngressNode bool `json:"noReadyIngressNode,omitempty"`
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
	forecast := f.Forecast()
	r := planReport{
		scope: f.scope, Servers: []planRow{}, Skipped: []publication.Request{}, Approvals: f.approvals(forecast, anyNode),
		OtherHolders: forecast.OtherHolders(), Handovers: forecast.Handovers(), NoIngressNode: forecast.State.Aliases() > 0,
	}
	skips := slices.Clone(forecast.State.Skipped())
	for _, s := range forecast.Servers {
		row := planRow{
			Node: s.Node.Name, change: newChange(s.Server, s.After),
			Refused: texts(s.Report.Refused), OverQuota: landb.Texts(s.OverQuota), Waiting: s.Waiting(), Error: s.Report.Error,
		}
		row.Status, row.Message = statusOf(s, f.Facts.Project.Quota)
		r.Servers, skips = append(r.Servers, row), append(skips, s.Skipped(s.Number)...)
		r.NoIngressNode = r.NoIngressNode && !s.Numbered()
	}
	for _, skip := range skips {
		if !skip.Quiet() || skip.Reason != reason.OtherDomain {
			r.Skipped = append(r.Skipped, publication.NewRequest(skip.Value, skip.Object, skip.Reason))
		}
	}
	r.Skipped = append(r.Skipped, forecast.Homeless()...)
	r.Keep, r.CannotKeep = f.keep(forecast)
	return r
}

func texts(names []landb.Name) []string {
	all := []string{}
	for _, name := range names {
		all = append(all, string(name))
	}
	return all
}

func statusOf(s publication.Server, quota int) (status, string) {
	have := s.Metadata
	same := maps.Equal(have, s.After)
	switch rule, cause := s.Rule(); {
	case s.Err != nil:
		return failed, s.Err.Error()
	case s.Node.Name == "":
		return forgotten, "no Node has this server any more"
	case s.NotOurs:
		return notOurs, "the node is not Ready, and its server is another cluster's or another node's"
	case s.Standing == desired.Kept:
		return kept, publication.KeptCause
	case same && !s.CanMove(have, s.Number, quota):
		return incomplete, fmt.Sprintf("the metadata quota of %d keys has no room for the names under number %d; raise the metadata_items quota, or publish fewer names", quota, s.Number)
	case same && (len(s.OverQuota) > 0 || setsTooLong(s)):
		return incomplete, "the server has no room for all that is asked for"
	case same && rule == publication.Withdrawn:
		return withdrawn, cause
	case same && rule == publication.Blocked:
		return blocked, ""
	case same && rule == publication.Delayed:
		return delayed, ""
	case same && isHold(rule):
		return held, ""
	case same:
		return inSync, ""
	case s.Standing == desired.Down:
		return changes, "the node is not Ready"
	case have.Owner() != "" && s.After.Owner() != "" && have.Owner() != s.After.Owner():
		return changes, fmt.Sprintf("taken over from cluster %s", have.Owner())
	case landb.Compare(have, s.After).String() == "":
		return changes, "only the owner key, or the way that values are written, changes"
	}
	return changes, s.Past().Inventory.Withdrawal.Cause()
}

func setsTooLong(s publication.Server) bool {
	return slices.ContainsFunc(s.Skipped(s.Number), func(s source.Skip) bool { return s.Reason == reason.SetsTooLong })
}

func (r planReport) summary() (Code, string) {
	n := map[status]int{}
	for _, row := range r.Servers {
		n[row.Status]++
	}
	counts := []string{fmt.Sprintf("%d in sync, %d to change", n[inSync], n[changes])}
	for _, s := range []struct {
		status status
		words  string
	}{
		{incomplete, "incomplete"}, {held, "held"}, {delayed, "delayed"}, {blocked, "unable to withdraw"},
		{withdrawn, "withdrawn"}, {kept, "kept"}, {notOurs, "not ours"}, {forgotten, "forgotten"}, {failed, "in error"},
	} {
		if n[s.status] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n[s.status], s.words))
		}
	}
	text := "Servers: " + strings.Join(counts, ", ") + "."
	if r.NoIngressNode {
		text += " Names are admitted, but there is no Ready ingress node."
	}
	switch {
	case n[failed] > 0:
		return Failed, text
	case n[changes]+n[incomplete]+n[held]+n[delayed]+n[forgotten] > 0, r.NoIngressNode:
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
			for _, w := range row.Waiting {
				p.linef("  ~ %s: %s (%s)", w.State, cell(texts(w.Names)), w.Message)
			}
			if row.Error != "" && row.Error != row.Message {
				p.linef("  ! the agent reports: %s", row.Error)
			}
		}
	}
	table(p, r.Skipped, "SKIPPED\tOBJECT\tWHY", func(s publication.Request) []string {
		return []string{fmt.Sprintf("%.80s", s.Value), s.Object(), s.Message + "; " + s.Remedy}
	})
	holder := func(h publication.Holder) []string { return []string{h.Entry, h.ServerName, cell(h.Blocks), h.Remedy} }
	table(p, r.OtherHolders, "ALSO OUTSIDE THE CLUSTER\tON\tCOLLIDES WITH\tWHAT TO DO", holder)
	table(p, r.Handovers, "MUST LEAVE FIRST\tFROM\tWANTED ON\tWHAT TO DO", holder)
	table(p, r.CannotKeep, "CANNOT BE KEPT\tNODE\tWHY", func(l loss) []string { return []string{l.Value, l.Node, l.Message} })
	table(p, r.Keep, "To keep what was set by hand, run:", func(k keeper) []string { return []string{"  " + k.Command} })
	if slices.ContainsFunc(r.Keep, func(k keeper) bool { return k.Annotation == desired.AliasesAnnotation }) {
		p.section("A name that a Service answers for can instead go in that Service's annotation landb.cern.ch/hosts, under --publish-services. It then outlives any one node.")
	}
	if r.keepsMarked() {
		p.section("First check that the settings in the first line are the agents': under others, they may have written some of this themselves.")
	}
	drawApprovals(p, r.Approvals)
	_, summary := r.summary()
	p.section(summary)
}
