package plan

import (
	"cmp"
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

func (g *goal) holdsTarget() bool {
	return !g.Numbered() || slices.Contains(g.board.Held(g.me), g.choice.Target)
}

// othersUnclaimed reports whether another node's server may carry a number that no claim shows.
func (g *goal) othersUnclaimed(notReady bool) bool {
	return slices.ContainsFunc(g.board.Unclaimed(notReady), func(n desired.Node) bool { return n.Name != g.me.Node })
}

// unusedClaims returns the node's claims that are neither on the server nor the target.
func (g *goal) unusedClaims() []claim.Lease {
	if g.Untouched() || !g.Numbered() && g.KeepsNumber() {
		return nil
	}
	occupied := g.Occupied(g.server.have)
	return slices.DeleteFunc(slices.Clone(g.own), func(c claim.Lease) bool {
		return c.Number == g.choice.Target || slices.Contains(occupied, c.Number)
	})
}

// holdsRightly reports whether the node is Ready and, by this agent's settings, has a use for its claims.
func (m Memory) holdsRightly() bool {
	node := m.observed.Node
	return node.Ready && (node.Ingress || m.last.NeedsClaim())
}

// takeNumber follows the steps that were model-checked: adopt, choose, release, claim.
// Each claim needs the Node confirmed, or a stale agent would take back what the leader revokes.
func (m Memory) takeNumber(now time.Time) (Action, bool) {
	g, l := m.goal, m.leases
	create := func(lease claim.Lease) Action {
		return Action{Verb: CreateLease, Lease: lease, Confirm: &claim.Confirmation{Node: g.Node}}
	}
	own := func(number landb.Suffix) Action {
		return create(m.reporting(claim.Lease{Number: number, Holder: g.me}))
	}
	switch adoptable := g.board.Free(g.carried); {
	case !g.Node.Ready, !g.Node.Ingress && !g.Report.KeepsShared():
		return Action{}, false
	case len(l.adoptions) > 0:
		return create(l.adoptions[0]), true
	case len(adoptable) == 0 && (g.holdsTarget() || !m.timers.list.Open(now)):
		return Action{}, false
	case !l.relisted && g.choice.Current == landb.NoSuffix && len(g.carried) > len(adoptable):
		return Action{Verb: ListClaims}, true // the cache may not show the agent's last move yet, and would have it move back
	case !l.relisted && l.sent != nil && (len(adoptable) > 0 || len(g.own) == 0):
		return Action{Verb: ListClaims}, true // or its last claim, and would have it call Nova for nothing
	case len(adoptable) > 0:
		return own(adoptable[0]), true
	case len(g.unusedClaims()) > 0:
		return Action{Verb: DeleteLease, Lease: g.unusedClaims()[0]}, true
	case !l.serversListed && g.othersUnclaimed(l.adoptForNotReady):
		return Action{Verb: ListServers}, true
	}
	action := own(g.choice.Target)
	action.purpose = takeTarget
	return action, true
}

// reporting returns a Lease as the agent would store it now.
func (m Memory) reporting(lease claim.Lease) claim.Lease {
	if m.goal != nil {
		lease.Report = m.report()
	} else {
		lease.Report.Error = m.errorText()
	}
	lease.Report, lease.Pinged = lease.Report.Bounded(), false
	return lease
}

// tidyLeases gives back the numbers that have left the server, and keeps the reports true. It needs no
// call to Nova. A report moves to the node's own Lease before the last claim goes, so there is always one to read.
func (m Memory) tidyLeases() (Action, bool) {
	g, own := m.goal, m.leases.heldBy(m.me())
	var unused []claim.Lease
	if g != nil && !m.server.uncertain {
		unused = g.unusedClaims()
	}
	if !m.observed.Node.Ready {
		return m.tidyWhileNotReady(own, unused)
	}
	if action, needed := m.tidyNodeLease(len(own) > len(unused)); needed {
		return action, true
	}
	if len(unused) > 0 {
		return Action{Verb: DeleteLease, Lease: unused[0]}, true
	}
	for _, lease := range own {
		next, sent := m.reporting(lease), m.leases.sent
		// An update would keep the leader from revoking a claim that the node has no use for.
		if m.holdsRightly() && (!next.Report.Equal(lease.Report) || g != nil && sent != nil && !next.Report.Equal(*sent)) {
			return Action{Verb: UpdateLease, Lease: next}, true
		}
	}
	return Action{}, false
}

// tidyWhileNotReady leaves the report to the leader, save to follow up the agent's own removals. So the two never write in turns.
func (m Memory) tidyWhileNotReady(own, unused []claim.Lease) (Action, bool) {
	if len(unused) > 0 && m.last.Empty() {
		return Action{Verb: DeleteLease, Lease: unused[0]}, true
	}
	if sent := m.leases.sent; m.goal != nil && len(own) > 0 && sent != nil && sent.Placement != nil && sent.Placement.Removes() {
		next := m.reporting(own[0])
		return Action{Verb: UpdateLease, Lease: next}, !next.Report.Equal(*sent)
	}
	return Action{}, false
}

// tidyNodeLease keeps one only while the node has no claim, and something to report.
func (m Memory) tidyNodeLease(claims bool) (Action, bool) {
	stored := m.leases.node
	next := m.reporting(*cmp.Or(stored, &claim.Lease{Number: landb.NoSuffix}))
	next.Holder = claim.Holder{Node: m.me().Node, Server: cmp.Or(m.server.id, next.Holder.Server)}
	report := next.Report
	wanted := !claims && (report.Error != "" || len(report.Refused)+len(report.OverQuota) > 0 || report.Placement != nil && !report.Placement.Empty())
	switch {
	case stored == nil:
		return Action{Verb: CreateLease, Lease: next}, wanted
	case !wanted:
		return Action{Verb: DeleteLease, Lease: *stored}, m.goal != nil
	}
	return Action{Verb: UpdateLease, Lease: next}, next.Holder != stored.Holder || stored.Pinged || !report.Equal(stored.Report)
}
