package plan

import (
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
)

const (
	// A write can land late: the leader's, on a node that has just returned, or the
	// agent's own after it failed. So at those times the server is read again soon.
	recheck     = 10 * time.Second
	afterReturn = 2 * time.Minute
)

// timers has one for each kind of failure, so that none holds up the others' work. Those of aliases are in refusals.
type timers struct {
	// nova holds up every call to Nova, after a failed read or a Retry-After.
	nova, list attempts
	// api holds up everything, until the caches change: that may be what they were missing.
	api         attempts
	sets, owner attempts
	// lacks says when a node that could not be relied on is asked again.
	lacks backoff.Timer

	lastRead, nextRead, recheck time.Time
}

// readDue returns when the server is to be read, even if nothing changes.
func (t timers) readDue(now time.Time, node desired.Node) time.Time {
	soon := t.recheck
	if node.Ready && t.lastRead.Sub(node.Since) < afterReturn && node.Since.Sub(now) < afterReturn {
		soon = t.lastRead.Add(recheck)
	}
	if soon.After(t.lastRead) && soon.Before(t.nextRead) {
		return soon
	}
	return t.nextRead
}

// attempts is a timer, and the failure that closed it.
type attempts struct {
	backoff.Timer
	err error
}

// failed backs off as from an outage.
func (a attempts) failed(now time.Time, err error) attempts {
	return attempts{later(a.Timer, backoff.Outage(), now, nova.RetryAfter(err)), err}
}

// refused backs off on the scale of refusals.
func (a attempts) refused(now time.Time, err error) attempts {
	return attempts{later(a.Timer, refusalScale(), now, 0), err}
}

// holds reports whether the last failure still stands in the way.
func (a attempts) holds(now time.Time) bool { return a.err != nil && !a.Open(now) }

// refusalScale is slow, since LANDB removes and re-adds all of a server's aliases at each refusal.
func refusalScale() backoff.Timer {
	return backoff.Timer{First: 5 * time.Second, Longest: 15 * time.Minute}
}

// later returns the timer after one more failure, within the bounds of a scale.
func later(t, scale backoff.Timer, now time.Time, atLeast time.Duration) backoff.Timer {
	t.First, t.Longest = scale.First, scale.Longest
	t.Fail(now, atLeast)
	return t
}
