// Package plan decides what an agent does next, on the way to what package placement
// says. It does no I/O, reads no clock, and changes none of its arguments:
//
//	memory = memory.Observe(now, observed)
//	action, status := plan.Next(now, memory)
//	memory = memory.After(now, action, outcome)
//
// The actions from one Wait to the next are a reconciliation.
package plan

import (
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
)

// readGoodFor is how long a read outlasts a slow API server, which so adds nothing to Nova's load.
const readGoodFor = 30 * time.Second

// Next returns the one thing to do now, and how the node stands.
func Next(now time.Time, m Memory) (Action, Status) {
	action := m.next(now)
	if action.Verb != ReadServer || m.server.found {
		action.Server = m.server.id
	}
	if action.Confirm != nil {
		action.Confirmed = m.confirmed.For(m.confirmation, *action.Confirm)
	}
	return action, m.status()
}

func (m Memory) next(now time.Time) Action {
	node, own := m.observed.Node, m.leases.heldBy(m.me())
	pinged := slices.IndexFunc(own, func(c claim.Lease) bool { return c.Pinged })
	switch {
	case m.server.have == nil && m.timers.nova.Open(now):
		return Action{Verb: ReadServer, Locator: node.Locator()} // even before the caches have synced, since it lets the agent stand for leader
	case m.awaitsAPI(now):
		return m.wait(now)
	case !m.leases.nodeRead:
		return Action{Verb: ReadLease}
	case !m.leases.knownFor(m.server.have, m.restored):
		return Action{Verb: ListClaims}
	case pinged >= 0 && m.holdsRightly() && !m.config.DryRun:
		return Action{Verb: UpdateLease, Lease: m.reporting(own[pinged]), answers: true}
	}
	if m.goal != nil && m.timers.nova.Open(now) {
		change, needed := m.nextChange(now)
		fresh := m.server.fresh && (!m.server.heldUp || now.Sub(m.timers.lastRead) < readGoodFor)
		switch {
		case !now.Before(m.timers.readDue(now, node)), needed && !fresh && change.Verb != ListClaims && !m.config.DryRun:
			return Action{Verb: ReadServer, Locator: node.Locator(), Confirm: change.Confirm} // every change follows a read, and is confirmed beside it
		case !m.server.quotaKnown && (m.goal.Numbered() || len(m.goal.Pinned()) > 0):
			return Action{Verb: ReadQuota}
		case needed:
			return change
		}
	}
	if action, needed := m.tidyLeases(); needed && !m.config.DryRun {
		return action
	}
	return m.wait(now)
}

func (m Memory) awaitsAPI(now time.Time) bool { return !m.observed.Synced || m.timers.api.holds(now) }

// nextChange returns the first step towards the goal that no timer holds up. Sets go first: they open the
// firewall, and take one call where aliases may take many. The owner key waits for failing writes, which carry it themselves.
func (m Memory) nextChange(now time.Time) (Action, bool) {
	g, t, r := m.goal, m.timers, m.refusals
	if m.config.DryRun {
		return Action{Verb: ListServers}, m.needsNeighbours() && t.list.Open(now)
	}
	if calls := g.SetCalls(m.server.have); len(calls) > 0 && t.sets.Open(now) {
		return m.confirming(g.write(updateSets, calls, "node's sets changed")), true
	}
	if action, needed := m.takeNumber(now); needed {
		return action, true
	}
	if action := g.nextAliasWrite(now, r); len(action.Calls) > 0 && !now.Before(r.due(g, action)) {
		return m.confirming(action), true
	}
	if calls := g.OwnerCalls(m.server.have); len(calls) > 0 && t.owner.Open(now) && !t.sets.Failing() && !r.outage.Failing() && !r.move.Failing() {
		return m.confirming(g.write(updateOwner, calls, "owner key follows the aliases and sets")), true
	}
	return Action{}, false
}

// confirming says what must hold for a write. A NotReady node loses its sets only because it loses its names.
func (m Memory) confirming(a Action) Action {
	g := m.goal
	if a.Confirm = (&claim.Confirmation{Node: g.Node}); g.Node.Ready && (a.purpose == updateSets || a.purpose == updateOwner) {
		return a
	}
	a.Confirm.Better = g.Better
	i := slices.IndexFunc(g.own, func(c claim.Lease) bool { return c.Number == g.number || !g.Numbered() })
	if i >= 0 && (m.holdsRightly() || len(g.Better) > 0) {
		a.Confirm.Lease = new(m.reporting(g.own[i]))
	}
	return a
}

// needsNeighbours is for a dry run, in which the project's servers stand in for the claims that nobody takes.
func (m Memory) needsNeighbours() bool {
	return m.config.DryRun && m.goal.Node.Ingress && m.neighbours == nil && len(m.goal.board.Unclaimed(true)) > 0
}

func (m Memory) wait(now time.Time) Action {
	t, r := m.timers, m.refusals
	ends := []time.Time{t.readDue(now, m.observed.Node), t.nova.Until(), t.api.Until(), t.list.Until(), t.sets.Until(), t.owner.Until(), t.lacks.Until(), r.move.Until()}
	if g := m.goal; g != nil {
		ends = append(ends, g.Expires, r.due(g, g.nextAliasWrite(now, r)))
		if len(r.names) > 0 {
			ends = append(ends, r.retry.Until())
		}
	}
	return Action{Verb: Wait, Until: backoff.Next(now, ends...)}
}
