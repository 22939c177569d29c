package plan

import (
	"errors"
	"slices"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
)

// maxConflicts ends a reconciliation that keeps losing races for a claim.
const maxConflicts = 50

// leases is what the agent knows of the claims, and of its node's own Lease.
type leases struct {
	claims []claim.Lease
	// listed is unset where claims are not watched, until they have been listed.
	listed bool
	// node is the node's own Lease, if it has one. Nobody watches that, so it is read when nodeRead is unset.
	node     *claim.Lease
	nodeRead bool
	// sent is the last report that was sent in a claim, which the cache may not show yet.
	sent *claim.Report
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
	adoptions []claim.Lease
	conflicts int
}

func (l leases) observe(o, before Observed) leases {
	switch {
	case o.watched() && !l.ahead:
		l.claims, l.listed, l.relisted = o.Claims, true, false
	case before.watched() && o.Synced && !o.watched(): // the cache may have lacked a claim that was adopted for the node
		l.listed = false
	}
	return l
}

// knownFor reports whether enough is known for a server. One with no alias needs no claim,
// so a plain worker lists none. Should it hold one, the leader revokes that. But
// an agent that starts with a set and no Lease of its own must look for its report in a claim.
func (l leases) knownFor(have landb.Metadata, restored bool) bool {
	return l.listed || !l.holdsAny && len(have.Entries()) == 0 && (restored || l.node != nil || len(have.Sets()) == 0)
}

func (l leases) heldBy(me claim.Holder) []claim.Lease {
	return slices.DeleteFunc(slices.Clone(l.claims), func(c claim.Lease) bool { return c.Holder != me })
}

func (l leases) after(a Action, out Outcome) leases {
	conflict := errors.Is(out.Unconfirmed, claim.ErrConflict)
	if conflict {
		l.conflicts++
	}
	switch {
	case a.Verb == Wait:
		l.reconciliation = reconciliation{}
	case a.OnNodeLease():
		l.node, l.nodeRead = out.Stored, out.Unconfirmed == nil
	default:
		if a.Verb == ReadServer && out.Err == nil && l.node != nil { // the leader may have cleared both
			l.nodeRead = false
		}
		l = l.afterClaims(a, out, conflict)
	}
	return l
}

func (l leases) afterClaims(a Action, out Outcome, conflict bool) leases {
	if out.Listed {
		l.claims, l.listed, l.ahead, l.relisted = out.Claims, true, true, true
	}
	without := func(number landb.Suffix) []claim.Lease {
		return slices.DeleteFunc(slices.Clone(l.claims), func(c claim.Lease) bool { return c.Number == number })
	}
	if out.Stored != nil {
		l.claims, l.ahead = append(without(out.Stored.Number), *out.Stored), true
	}
	switch {
	case a.Verb == DeleteLease && out.Unconfirmed == nil:
		l.claims, l.ahead, l.holdsAny = without(a.Lease.Number), true, false
	case a.Verb == CreateLease && len(l.adoptions) > 0 && out.Unconfirmed != nil && !conflict:
		l.adoptions, l.serversListed = nil, false // that number may still be free, and on the other's server
	case a.Verb == CreateLease && len(l.adoptions) > 0:
		l.adoptions = l.adoptions[1:]
	case a.Verb == CreateLease, a.Verb == UpdateLease:
		l.sent = &a.Lease.Report
		l.adoptForNotReady = l.adoptForNotReady && (a.purpose != takeTarget || out.Stored == nil)
	case a.Confirm != nil && a.Confirm.Lease != nil:
		l.sent = &a.Confirm.Lease.Report
	}
	return l
}
