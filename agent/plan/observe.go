package plan

import (
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
)

// Observed is one snapshot of the caches.
type Observed struct {
	State *desired.State
	Node  desired.Node
	Ports placement.Probe
	// Synced is unset while any cache cannot be trusted.
	Synced bool
	Claims []claim.Lease
	// Changed is set if the caches have changed since the last snapshot.
	Changed bool
}

// watched reports whether the snapshot has the claims, the sources of names and the other ingress nodes.
func (o Observed) watched() bool { return o.Synced && !o.State.SourcesUnknown() }

// goal is what the server should carry now, and how far it is from that.
type goal struct {
	placement.Result
	ranking *placement.Ranking
	server  server
	// listed is the metadata as LANDB has it: without the keys that are only left to delete.
	listed landb.Metadata

	me      claim.Holder
	own     []claim.Lease
	board   claim.Board
	choice  claim.Choice
	carried []landb.Suffix
	// writable is unset for an ingress node that holds no number to write under.
	writable bool
	work
}

func (m Memory) me() claim.Holder {
	return claim.Holder{Node: m.observed.Node.Name, Server: m.server.id}
}

// Observe takes in the newest snapshot. Here waits begin, and failures that no longer matter are forgotten.
func (m Memory) Observe(now time.Time, o Observed) Memory {
	if last := m.observed.Node; last.UID != o.Node.UID || last.Locator() != o.Node.Locator() {
		m = New(m.config)
	}
	if o.Changed || m.timers.api.Open(now) {
		m.timers.api.err = nil
	}
	if m.timers.lacks.Open(now) {
		m.lacks = nil
	}
	m.leases = m.leases.observe(o, m.observed)
	m.observed, m.goal = o, nil
	if !o.Synced || m.server.have == nil || !m.leases.nodeRead || !m.leases.knownFor(m.server.have, m.restored) {
		return m
	}
	m = m.restore()
	g := m.evaluate(now)
	// A node that has lost its label must see the others, to tell whether it has last copies.
	if m.needsSources = o.State.Policy().Guard && (o.Node.Ingress || g.Report.HasShared()); m.needsSources && !o.watched() {
		return m
	}
	m.goal, m.last, m.history, m.needsReports = g, g.Report, g.ranking.History, g.Outranked
	m.server.takenOver = m.server.takenOver || g.Mark != ""
	m.refusals = g.divideWork(now, m.refusals)
	return m.forgetFailures(now)
}

func (m Memory) evaluate(now time.Time) *goal {
	o := m.observed
	g := &goal{server: m.server, listed: m.server.have.After(m.server.surplus...), me: m.me(), own: m.leases.heldBy(m.me())}
	server := placement.ReadServer(m.server.id, g.listed)
	server.TakenOver = m.server.takenOver
	cluster := placement.Cluster{
		Now: now, State: o.State, IDs: m.config.ClusterIDs, Reports: claim.Reports(o.State.Nodes(), m.leases.claims),
		Lacks: m.lacks, History: m.history, Local: placement.Local{Node: o.Node.Name, Ports: o.Ports, Server: server},
	}
	cluster.Reports[o.Node.Name] = &m.last
	g.ranking = placement.Rank(cluster.Assuming(m.neighbours))
	g.Result = placement.Evaluate(g.ranking, o.Node, server, m.last)

	g.board, g.carried = claim.NewBoard(o.State, m.leases.claims), g.Carried()
	g.choice = claim.Choice{Current: landb.NoSuffix, Target: landb.NoSuffix, Final: true}
	if g.Numbered() {
		g.choice = g.board.Choose(g.me, g.carried)
	}
	return g
}

// restore takes, once, what the last agent on this node reported, and notes whether there is a claim.
func (m Memory) restore() Memory {
	l, own := &m.leases, m.leases.heldBy(m.me())
	l.adoptForNotReady, l.holdsAny = l.adoptForNotReady || l.holdsAny && len(own) == 0, len(own) > 0
	if l.node != nil && l.node.Holder == m.me() {
		own = append(own, *l.node)
	}
	if stored, found := claim.Reporting(own); found && !m.restored {
		m.last = stored.Report.Placement.Resumed()
		m.refusals.names, m.refusals.unproven = slices.Clone(stored.Report.Refused), stored.Report.Refusals != ""
		m.refusals.retry = later(m.refusals.retry, refusalScale(), m.timers.lastRead, 0)
	}
	m.restored = true
	return m
}
