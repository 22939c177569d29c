package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// Status is how a node stands. The log, Events, metrics and the claim all say what it says.
type Status struct {
	// Server is empty until it has been read.
	Server nova.ServerID
	// Failing is set while any work waits out a failure.
	Failing bool
	// NeedsSources and NeedsReports say what the caches must follow, beyond what the Node's labels call for.
	NeedsSources, NeedsReports bool
	// AnswersChallenges is set if, by this agent's settings, the node has a use for its claims.
	AnswersChallenges bool

	// Known is set once there is enough to go on. Until then the rest is empty.
	Known bool
	State *desired.State
	// Want has passed the gate.
	Want desired.Want
	Have landb.Metadata
	// Number is the one that the node has, and Target the one that it is heading for.
	Number, Target landb.Suffix
	InSync         bool
	Quota          int
	// Report is whole, where the claim has it bounded.
	Report suffix.Report
	// Probing is set while the next writes will show whether the refused names are at fault.
	Probing bool
	// NoRoomToMove says that the quota keeps the node on its old number; nil if it does not.
	NoRoomToMove error
	// Preview is what a dry run would leave on the server; nil in any other.
	Preview landb.Metadata
}

func (m Memory) status() Status {
	want, t := m.observed.Want, m.timers
	s := Status{Failing: m.failure() != nil || t.api.err != nil, NeedsSources: m.needsSources(), AnswersChallenges: !m.config.DryRun && m.holdsRightly()}
	if m.server.have != nil {
		s.Server = m.server.id
	}
	s.NeedsReports = want.Standing != desired.Ready && want.Node.Ingress || m.past.Inventory.Withdrawal != "" || !want.Node.Ingress && m.keepsNames() ||
		slices.ContainsFunc(m.past.Inventory.Removals, func(r desired.Removal) bool { return r.Wait == desired.LastCopy || r.Wait == desired.NoEndpoint })
	g := m.goal
	if g == nil || m.config.DryRun && m.needsNeighbours() {
		return s
	}
	s.Known, s.State, s.Want, s.Have, s.Quota = true, m.observed.State, g.want, m.server.have, m.server.quota
	s.Number, s.Target, s.Report, s.NoRoomToMove = g.choice.Current, g.choice.Target, m.report(), m.noRoomToMove()
	if !g.want.Numbered() && (g.frozen || m.keepsNames()) {
		s.Number = append(g.board.Held(m.me()), landb.NoSuffix)[0]
	}
	if m.config.DryRun {
		return m.preview(s)
	}
	s.Probing = m.aliases.unproven && m.aliases.mode != takesNoWrite && len(g.kept)+len(g.fitting) > 0
	s.InSync = !m.server.uncertain && g.choice.Final && (g.frozen || len(g.additions)+len(g.tidy) == 0 && g.want.MetBy(m.server.have, g.choice.Target, m.config.ClusterID))
	return s
}

// preview predicts as the plan command does.
func (m Memory) preview(s Status) Status {
	if s.Number = landb.NoSuffix; s.Want.Numbered() {
		s.Target = suffix.Forecast(s.State, m.claims.all, m.neighbours)[s.Want.Node.Name]
	}
	outcome, over := s.Want.Outcome(s.Have, s.Target, s.Quota, m.config.ClusterID)
	s.Preview, s.Report.OverQuota, s.InSync = outcome, landb.Names(over), len(over) == 0 && maps.Equal(outcome, s.Have)
	return s
}

func (m Memory) report() suffix.Report {
	g, a := m.goal, m.aliases
	r := suffix.Report{Inventory: new(m.past.Inventory), Refused: union(a.refused, nil), Error: m.errorText()}
	switch r.Inventory.Untried = len(g.fitting); {
	case !g.writable && !g.frozen:
		r.Inventory.Untried = len(landb.Without(g.want.Entries(g.choice.Target), g.listed.Entries()))
	case len(a.suspects) > 0: // the quota is not to blame while names that will be refused take the room
		r.Inventory.Untried += len(g.overQuota)
	default:
		r.OverQuota = landb.Names(g.overQuota)
	}
	switch {
	case a.mode == takesNoWrite && len(g.kept) > 0:
		r.Refusals = suffix.TakesNoWrite
	case a.mode == takesNoWrite, a.unproven && len(a.refused) > 0:
		r.Refusals = suffix.Inconclusive
	}
	return r
}

// failure returns why work on the server is waiting to be tried again.
func (m Memory) failure() error {
	t := m.timers
	return cmp.Or(t.nova.err, errors.Join(t.aliases.err, t.move.err, t.sets.err, t.owner.err, t.list.err))
}

func (m Memory) noRoomToMove() error {
	if m.goal == nil || !m.goal.noRoomToMove {
		return nil
	}
	return fmt.Errorf("the metadata quota of %d keys has no room for the names under number %d; raise the metadata_items quota, or publish fewer names",
		m.server.quota, m.aliases.moveTo)
}

func (m Memory) errorText() string {
	if err := cmp.Or(m.failure(), m.noRoomToMove()); err != nil {
		return err.Error()
	}
	return ""
}
