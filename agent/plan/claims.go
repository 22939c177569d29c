package plan

import (
	"errors"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// maxConflicts ends a reconciliation that keeps losing races for a claim.
const maxConflicts = 50

// claims is what the agent knows of the suffix claims.
type claims struct {
	all []suffix.Claim
	// known is unset where claims are not watched, until they have been listed.
	known bool
	// mustList keeps it unset until then even where they are.
	mustList bool
	// sent is the last report that was sent, which the cache may not show yet.
	sent *suffix.Report
	// adoptForNotReady is set from the start, and when the node finds its own claims gone, until it next takes a number.
	adoptForNotReady, holdsAny bool

	reconciliation
}

// reconciliation is what is forgotten at each Wait.
type reconciliation struct {
	// ahead is set once the API server has said more than the cache may know, and relisted once it has said all.
	ahead, relisted bool
	serversListed   bool
	// adoptions are the claims still to be made for other nodes.
	adoptions []suffix.Claim
	conflicts int
}

func (c claims) observe(o Observed, wasWatched bool) claims {
	switch {
	case c.mustList:
		c.known = false
	case o.Synced && o.Watched && !c.ahead:
		c.all, c.known, c.relisted = o.Claims, true, false
	case wasWatched && !o.Watched && c.holdsAny:
		c.known = false
	}
	return c
}

func (c claims) after(a Action, out Outcome) claims {
	if out.Listed {
		c.all, c.known, c.ahead, c.relisted = out.Claims, true, true, true
		c.mustList = false
	}
	without := func(number landb.Suffix) []suffix.Claim {
		return slices.DeleteFunc(slices.Clone(c.all), func(claim suffix.Claim) bool { return claim.Number == number })
	}
	if out.Stored != nil {
		c.all, c.ahead = append(without(out.Stored.Number), *out.Stored), true
	}
	if errors.Is(out.Unconfirmed, suffix.ErrConflict) {
		c.conflicts++
	}
	switch {
	case a.Verb == Wait:
		c.reconciliation = reconciliation{}
	case a.Verb == DeleteClaim && out.Unconfirmed == nil:
		c.all, c.ahead, c.holdsAny = without(a.Claim.Number), true, false
	case a.Verb == CreateClaim && len(c.adoptions) > 0 && out.Unconfirmed != nil && !errors.Is(out.Unconfirmed, suffix.ErrConflict):
		c.adoptions, c.serversListed = nil, false // that number may still be free, and on the other's server
	case a.Verb == CreateClaim && len(c.adoptions) > 0:
		c.adoptions = c.adoptions[1:]
	case a.Verb == CreateClaim, a.Verb == UpdateClaim:
		c.sent = &a.Claim.Report
		c.adoptForNotReady = c.adoptForNotReady && (a.purpose != takeTarget || out.Stored == nil)
	case a.Confirm != nil && a.Confirm.Claim != nil:
		c.sent = &a.Confirm.Claim.Report
	}
	return c
}

func (m Memory) afterList(now time.Time, out Outcome) Memory {
	switch {
	case out.Err != nil:
		m.timers.list = m.timers.list.failed(now, out.Err)
	case m.config.DryRun:
		m.timers.list, m.neighbours = attempts{}, append([]nova.Server{}, out.Servers...)
	case out.Listed:
		c := &m.claims
		m.timers.list, c.serversListed, c.adoptions = attempts{}, true, suffix.Adoptions(m.observed.State, c.all, out.Servers)
		if c.adoptForNotReady {
			c.adoptions = append(c.adoptions, suffix.NotReadyAdoptions(m.observed.State, slices.Concat(c.all, c.adoptions), out.Servers, m.config.ClusterID)...)
		}
	}
	return m
}

func (m Memory) me() suffix.Holder {
	return suffix.Holder{Node: m.observed.Want.Node.Name, Server: m.server.id}
}

func (m Memory) ownClaims() []suffix.Claim {
	var own []suffix.Claim
	for _, claim := range m.claims.all {
		if claim.Holder == m.me() {
			own = append(own, claim)
		}
	}
	return own
}

func (m Memory) holdsTarget() bool {
	return !m.goal.want.Numbered() || slices.Contains(m.goal.board.Held(m.me()), m.goal.choice.Target)
}

// holdsRightly reports whether, by this agent's settings, the node has a use for its claims.
func (m Memory) holdsRightly() bool {
	want := m.observed.Want
	return want.Standing == desired.Ready && (want.Node.Ingress || m.goal != nil && m.keepsNames())
}

// othersUnclaimed reports whether another node's server may carry a number that no claim shows.
func (m Memory) othersUnclaimed() bool {
	others := m.goal.board.Unclaimed()
	if m.claims.adoptForNotReady {
		others = slices.Concat(others, m.goal.board.UnclaimedNotReady())
	}
	return slices.ContainsFunc(others, func(n desired.Node) bool { return n.Name != m.me().Node })
}

// takeNumber follows the steps that were model-checked: adopt, choose, release, claim.
// Each claim needs the Node confirmed, or a stale agent would take back what the leader revokes.
func (m Memory) takeNumber(now time.Time) (Action, bool) {
	g := m.goal
	create := func(claim suffix.Claim) Action {
		return Action{Verb: CreateClaim, Claim: claim, Confirm: &Confirmation{Node: g.want.Node}}
	}
	own := func(number landb.Suffix) Action {
		return create(suffix.Claim{Number: number, Holder: m.me(), Report: m.report().Bounded()})
	}
	switch adoptable := g.board.Free(g.carried); {
	case !m.holdsRightly():
		return Action{}, false
	case len(m.claims.adoptions) > 0:
		return create(m.claims.adoptions[0]), true
	case len(adoptable) == 0 && (m.holdsTarget() || !m.timers.list.Open(now)):
		return Action{}, false
	case !m.claims.relisted && g.choice.Current == landb.NoSuffix && len(g.carried) > len(adoptable):
		return Action{Verb: ListClaims}, true // the cache may not show the agent's last move yet, and would have it move back
	case !m.claims.relisted && m.claims.sent != nil && (len(adoptable) > 0 || len(m.ownClaims()) == 0):
		return Action{Verb: ListClaims}, true // or its last claim, and would have it call Nova for nothing
	case len(adoptable) > 0:
		return own(adoptable[0]), true
	case len(m.unusedClaims()) > 0:
		return Action{Verb: DeleteClaim, Claim: m.unusedClaims()[0]}, true
	case !m.claims.serversListed && m.othersUnclaimed():
		return Action{Verb: ListServers}, true
	}
	action := own(g.choice.Target)
	action.purpose = takeTarget
	return action, true
}

// unusedClaims returns the node's claims that are neither on the server nor the target.
func (m Memory) unusedClaims() []suffix.Claim {
	occupied := m.goal.want.Occupied(m.server.have)
	return slices.DeleteFunc(m.ownClaims(), func(c suffix.Claim) bool {
		return c.Number == m.goal.choice.Target || slices.Contains(occupied, c.Number)
	})
}

// reporting returns a claim as the agent would store it now.
func (m Memory) reporting(claim suffix.Claim) suffix.Claim {
	if m.goal != nil {
		claim.Report = m.report()
	} else {
		claim.Report.Error = m.errorText()
	}
	claim.Report, claim.Challenged = claim.Report.Bounded(), false
	return claim
}

// challenged returns the answer to a leader that takes one of the node's claims for abandoned.
func (m Memory) challenged() (suffix.Claim, bool) {
	own := m.ownClaims()
	if i := slices.IndexFunc(own, func(c suffix.Claim) bool { return c.Challenged }); i >= 0 && m.holdsRightly() {
		return m.reporting(own[i]), true
	}
	return suffix.Claim{}, false
}

// tidyClaims gives back the numbers that have left the server, and keeps the
// others' reports true. It needs no call to Nova.
func (m Memory) tidyClaims() (Action, bool) {
	if m.goal != nil && !m.goal.frozen && !m.server.uncertain {
		if unused := m.unusedClaims(); len(unused) > 0 && (m.goal.want.Numbered() || !m.keepsNames()) {
			return Action{Verb: DeleteClaim, Claim: unused[0]}, true
		}
	}
	if !m.holdsRightly() {
		return Action{}, false // an update would keep the leader from revoking the claim
	}
	for _, claim := range m.ownClaims() {
		next := m.reporting(claim)
		if !next.Report.Equal(claim.Report) || m.goal != nil && m.claims.sent != nil && !next.Report.Equal(*m.claims.sent) {
			return Action{Verb: UpdateClaim, Claim: next}, true
		}
	}
	return Action{}, false
}
