// Package plan decides what an agent does next. It does no I/O, reads no clock,
// and changes none of its arguments:
//
//	memory = memory.Observe(now, observed)
//	action, status := plan.Next(now, memory)
//	memory = memory.After(now, action, outcome)
//
// The actions from one Wait to the next are a reconciliation.
package plan

import (
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

const (
	// A write can land late: the leader's, on a node that has just returned, or the
	// agent's own after it failed. So at those times the server is read again soon.
	recheck     = 10 * time.Second
	afterReturn = 2 * time.Minute
	// readGoodFor is how long a read outlasts a slow API server, which so adds nothing to Nova's load.
	readGoodFor = 30 * time.Second
)

// Next returns the one thing to do now, and how the node stands.
func Next(now time.Time, m Memory) (Action, Status) {
	action := m.next(now)
	if action.Verb != ReadServer || m.server.found {
		action.Server = m.server.id
	}
	if action.Confirm != nil && m.confirmed.covers(*action.Confirm) {
		action.ConfirmedAt = m.confirmedAt
	}
	return action, m.status()
}

func (m Memory) next(now time.Time) Action {
	switch {
	case m.server.have == nil && m.timers.nova.Open(now):
		return m.read(nil) // even before the caches have synced, since it lets the agent stand for leader
	case m.awaitsAPI(now):
		return m.wait(now)
	case !m.claims.known:
		return Action{Verb: ListClaims}
	case m.config.DryRun:
		return m.nextInDryRun(now)
	}
	if claim, challenged := m.challenged(); challenged {
		return Action{Verb: UpdateClaim, Claim: claim}
	}
	if m.goal != nil && m.timers.nova.Open(now) {
		change, needed := m.nextChange(now)
		switch {
		case !now.Before(m.readDue(now)), needed && change.Verb != ListClaims && !m.hasFreshRead(now):
			return m.read(change.Confirm) // every change follows a read, and is confirmed beside it
		case m.needsQuota():
			return Action{Verb: ReadQuota}
		case needed:
			return change
		}
	}
	if action, needed := m.tidyClaims(); needed {
		return action
	}
	return m.wait(now)
}

func (m Memory) awaitsAPI(now time.Time) bool { return !m.observed.Synced || m.timers.api.holds(now) }

func (m Memory) hasFreshRead(now time.Time) bool {
	return m.server.fresh && (!m.server.heldUp || now.Sub(m.timers.lastRead) < readGoodFor)
}

// nextChange returns the first step towards the goal that no timer holds up.
// Sets go first: they open the firewall, and take one call where aliases may take many.
func (m Memory) nextChange(now time.Time) (Action, bool) {
	if m.goal.frozen {
		return Action{}, false
	}
	for _, step := range []func(time.Time) (Action, bool){m.writeSets, m.takeNumber, m.writeAliases, m.writeOwner} {
		if action, needed := step(now); needed {
			return action, true
		}
	}
	return Action{}, false
}

func (m Memory) writeSets(now time.Time) (Action, bool) {
	calls := m.goal.want.SetCalls(m.server.have, m.config.ClusterID)
	return m.write(updateSets, calls, "node's sets changed"), len(calls) > 0 && m.timers.sets.Open(now)
}

// writeOwner waits for failing writes, which carry the mark themselves.
func (m Memory) writeOwner(now time.Time) (Action, bool) {
	calls := m.server.have.OwnerCalls(m.config.ClusterID)
	return m.write(updateOwner, calls, "owner key follows the aliases and sets"),
		len(calls) > 0 && m.timers.owner.Open(now) && !m.timers.sets.Failing() && !m.timers.aliases.Failing() && !m.timers.move.Failing()
}

func (m Memory) write(purpose purpose, calls []landb.Call, cause string) Action {
	confirm := &Confirmation{Node: m.observed.Want.Node}
	if m.observed.Want.Standing == desired.Down {
		confirm.Witnesses, cause = m.goal.want.Witnesses(), "node is not Ready"
	}
	return Action{Verb: Write, From: m.server.have, Calls: calls, Cause: cause, Confirm: confirm, purpose: purpose}
}

func (m Memory) read(confirm *Confirmation) Action {
	return Action{Verb: ReadServer, Locator: m.observed.Want.Node.Locator(), Confirm: confirm}
}

// readDue returns when the server is to be read, even if nothing changes.
func (m Memory) readDue(now time.Time) time.Time {
	node, t := m.observed.Want.Node, m.timers
	returned := node.Ready && t.lastRead.Sub(node.Since) < afterReturn && node.Since.Sub(now) < afterReturn
	if soon := t.lastRead.Add(recheck); returned && soon.Before(t.nextRead) {
		return soon
	}
	return t.nextRead
}

func (m Memory) needsQuota() bool {
	return !m.server.quotaKnown && (m.goal.want.Numbered() || len(m.goal.want.Declared()) > 0)
}

// nextInDryRun only reads. The project's servers stand in for the claims that nobody takes.
func (m Memory) nextInDryRun(now time.Time) Action {
	switch {
	case m.goal == nil, !m.timers.nova.Open(now):
	case !now.Before(m.readDue(now)):
		return m.read(nil)
	case m.needsQuota():
		return Action{Verb: ReadQuota}
	case m.needsNeighbours() && m.timers.list.Open(now):
		return Action{Verb: ListServers}
	}
	return m.wait(now)
}

func (m Memory) needsNeighbours() bool {
	return m.goal.want.Numbered() && m.neighbours == nil && len(m.goal.board.Unclaimed()) > 0
}

func (m Memory) wait(now time.Time) Action {
	t := m.timers
	ends := []time.Time{
		m.readDue(now), m.observed.State.Expires(), m.past.Inventory.Expires(now),
		t.nova.Until(), t.api.Until(), t.list.Until(), t.sets.Until(), t.owner.Until(), t.move.Until(), t.witness.Until(),
	}
	if m.goal != nil && !m.config.DryRun {
		ends = append(ends, m.aliasesDue(m.nextAliasWrite(now)))
		if len(m.aliases.refused) > 0 {
			ends = append(ends, t.refused.Until())
		}
	}
	return Action{Verb: Wait, Until: backoff.Next(now, ends...)}
}
