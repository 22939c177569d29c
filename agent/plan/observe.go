package plan

import (
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// Observed is one snapshot of the caches.
type Observed struct {
	State *desired.State
	// Want is the node's own, and has not passed the gate.
	Want desired.Want
	// Synced is unset while any cache cannot be trusted.
	Synced bool
	// Watched is set if the snapshot has the claims, the sources of names and the other ingress nodes.
	Watched bool
	Claims  []suffix.Claim
	// Changed is set if the caches have changed since the last snapshot.
	Changed bool
}

// goal is what the server should carry now, and how far it is from that.
type goal struct {
	// want has passed the gate.
	want   desired.Want
	frozen bool
	// listed is the metadata as LANDB has it: without the keys that are only left to delete.
	listed landb.Metadata

	board   suffix.Board
	choice  suffix.Choice
	carried []landb.Suffix
	// writable is unset for an ingress node that holds no number to write under.
	writable bool
	work
}

// Observe takes in the newest snapshot. Here waits begin, and failures that no longer matter are forgotten.
func (m Memory) Observe(now time.Time, o Observed) Memory {
	if last := m.observed.Want.Node; last.UID != o.Want.Node.UID || last.Locator() != o.Want.Node.Locator() {
		m = New(m.config)
	}
	if o.Changed || m.timers.api.Open(now) {
		m.timers.api.err = nil
	}
	if m.observed.Want.Node.Ingress && !o.Want.Node.Ingress && o.State.Policy().Guard && !m.past.Claimed {
		m.claims.mustList = true // the guard depends on a claim, and the cache may lack one that was adopted for the node
	}
	m.claims = m.claims.observe(o, m.observed.Watched)
	m.observed, m.goal = o, nil
	if !o.Synced || !m.claims.known || m.server.have == nil {
		return m
	}
	m = m.restore()
	if m.needsSources() && !o.Watched {
		return m
	}
	if m.timers.witness.Open(now) {
		m.past.Lacks = nil
	}
	g := &goal{listed: m.server.have.After(m.server.surplus...), board: suffix.NewBoard(o.State, m.claims.all)}
	g.want = o.Want.Gate(g.listed.Entries(), m.past, now)
	g.frozen, g.carried = g.want.Frozen(m.server.have, m.config.ClusterID), g.want.Carried(g.listed)
	g.choice = suffix.Choice{Current: landb.NoSuffix, Target: landb.NoSuffix, Final: true}
	if g.want.Numbered() {
		g.choice = g.board.Choose(m.me(), g.carried)
	}
	m.goal, m.past = g, g.want.Past()
	return m.divideWork(now).forgetFailures(now)
}

// restore takes, once, what the last agent on this node left on its claim, and notes whether there is a claim.
func (m Memory) restore() Memory {
	own := m.ownClaims()
	if i := slices.IndexFunc(own, func(c suffix.Claim) bool { return c.Report.Inventory != nil }); i >= 0 && !m.restored {
		m.past.Inventory = own[i].Report.Inventory.Resumed()
	}
	for _, claim := range own {
		if !m.restored {
			m.aliases.refused = union(m.aliases.refused, claim.Report.Refused)
			m.aliases.unproven = claim.Report.Refusals != ""
			m.timers.refused = later(m.timers.refused, refusalScale(), m.timers.lastRead, 0)
		}
	}
	m.restored = true
	m.claims.adoptForNotReady = m.claims.adoptForNotReady || m.claims.holdsAny && len(own) == 0
	m.claims.holdsAny = len(own) > 0
	// While numbered names are left, neither a cache that lags nor deleting the Leases takes the guard off them.
	m.past.Claimed = len(own) > 0 || m.past.Claimed && len(m.past.Inventory.Shared)+len(m.past.Inventory.Removals) > 0
	return m
}

// needsSources reports whether the node must see what an ingress node does, should it be none.
func (m Memory) needsSources() bool {
	return m.observed.State.Policy().Guard && (m.past.Claimed || m.observed.Want.Node.Ingress)
}

// keepsNames reports whether names wait on the server, as they may on a node that has lost its label.
func (m Memory) keepsNames() bool {
	return len(m.past.Inventory.Waiting(desired.LastCopy, desired.Delayed, desired.Held)) > 0
}

func union(a, b []landb.Name) []landb.Name {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
