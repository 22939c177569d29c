package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// Status is how a node stands. The log, Events, metrics and the report all say what it says.
type Status struct {
	// Server is empty until it has been read.
	Server nova.ServerID
	// Failing is set while any work waits out a failure.
	Failing bool
	// NeedsSources and NeedsReports say what the caches must follow, beyond what the Node's labels call for.
	NeedsSources, NeedsReports bool
	// AnswersPings is set if, by this agent's settings, the node has a use for its claims.
	AnswersPings bool

	// Known is set once there is enough to go on. Until then the rest is empty.
	Known  bool
	State  *desired.State
	Result placement.Result
	Have   landb.Metadata
	// Number is the one that the node has, and Target the one that it is heading for.
	Number, Target landb.Suffix
	InSync         bool
	Quota          int
	// Report is whole, where the Lease has it bounded.
	Report claim.Report
	// Probing is set while the next writes will show whether the refused names are at fault.
	Probing bool
	// NoRoomToMove says that the quota keeps the node on its old number; nil if it does not.
	NoRoomToMove error
	// Preview is what a dry run would leave on the server; nil in any other.
	Preview landb.Metadata
}

func (m Memory) status() Status {
	g, r := m.goal, m.refusals
	s := Status{
		Failing: m.failure() != nil || m.timers.api.err != nil, NeedsSources: m.needsSources, NeedsReports: m.needsReports,
		AnswersPings: !m.config.DryRun && m.holdsRightly(),
	}
	if m.server.have != nil {
		s.Server = m.server.id
	}
	if g == nil || m.needsNeighbours() {
		return s
	}
	s.Known, s.State, s.Result, s.Have, s.Quota = true, m.observed.State, g.Result, m.server.have, m.server.quota
	s.Number, s.Target, s.Report, s.NoRoomToMove = g.choice.Current, g.choice.Target, m.report(), m.noRoomToMove()
	if !g.Numbered() && g.KeepsNumber() {
		s.Number = append(g.board.Held(g.me), landb.NoSuffix)[0]
	}
	if m.config.DryRun { // which predicts as the plan command does
		if s.Number = landb.NoSuffix; g.Numbered() {
			s.Target = claim.Numbers(g.ranking, m.leases.claims, m.neighbours)[g.Node.Name]
		}
		outcome, over := g.Outcome(s.Have, s.Target, s.Quota)
		s.Preview, s.Report.OverQuota, s.InSync = outcome, landb.Names(over), len(over) == 0 && maps.Equal(outcome, s.Have)
		return s
	}
	s.Probing = r.unproven && r.mode != takesNoWrite && len(g.kept)+len(g.fitting) > 0
	s.InSync = !m.server.uncertain && g.choice.Final && len(g.additions)+len(g.tidy) == 0 && g.MetBy(m.server.have, g.choice.Target)
	return s
}

func (m Memory) report() claim.Report {
	g, r := m.goal, m.refusals
	report := claim.Report{Placement: new(g.Report), Refused: slices.Sorted(slices.Values(r.names)), Error: m.errorText(), Uncertain: m.server.unanswered}
	switch report.Placement.Untried = len(g.fitting); {
	case !g.writable:
		report.Placement.Untried = len(landb.Without(g.Entries(g.choice.Target), g.listed.Entries()))
	case len(r.suspects) > 0: // the quota is not to blame while names that will be refused take the room
		report.Placement.Untried += len(g.overQuota)
	default:
		report.OverQuota = landb.Names(g.overQuota)
	}
	switch {
	case r.mode == takesNoWrite && len(g.kept) > 0:
		report.Refusals = claim.TakesNoWrite
	case r.mode == takesNoWrite, r.unproven && len(r.names) > 0:
		report.Refusals = claim.Inconclusive
	}
	return report
}

// failure returns why work on the server is waiting to be tried again.
func (m Memory) failure() error {
	t := m.timers
	return cmp.Or(t.nova.err, errors.Join(m.refusals.outage.err, m.refusals.move.err, t.sets.err, t.owner.err, t.list.err))
}

func (m Memory) noRoomToMove() error {
	if m.goal == nil || !m.goal.noRoomToMove {
		return nil
	}
	return fmt.Errorf("the metadata quota of %d keys has no room for the names under number %d; raise the metadata_items quota, or publish fewer names",
		m.server.quota, m.refusals.moveTo)
}

func (m Memory) errorText() string {
	if err := cmp.Or(m.failure(), m.noRoomToMove()); err != nil {
		return err.Error()
	}
	return ""
}
