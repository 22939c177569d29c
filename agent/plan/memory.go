package plan

import (
	"errors"
	"maps"
	"reflect"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

const defaultQuota = 128

// Config is the settings that are no part of the policy.
type Config struct {
	ClusterID landb.ClusterID
	Resync    time.Duration
	DryRun    bool
}

// Memory is all that an agent knows of one Node and its server. Make one with New.
// It is a value: its methods return a new one, and change no slice or map that it shares.
type Memory struct {
	config   Config
	observed Observed
	// goal is nil until there is enough to go on: synced caches, the server and the claims.
	goal *goal

	server  server
	claims  claims
	aliases aliases
	timers  timers
	// past is the gate's. It starts from the claim's report, once restored is set.
	past     desired.Past
	restored bool
	// refusedSets is the last write of the sets, if LANDB refused it.
	refusedSets []landb.Call
	// neighbours is the project's servers, which only a dry run keeps.
	neighbours []nova.Server

	confirmed   Confirmation
	confirmedAt time.Time
}

// server is the node's server as last seen.
type server struct {
	id nova.ServerID
	// found is unset before the first look-up, and while Nova does not know the id.
	found bool
	// have is nil until the first read. It is fresh from a read until the work ends
	// or fails, and uncertain from a failure until the next read.
	have             landb.Metadata
	fresh, uncertain bool
	// heldUp is set once the API server has delayed the work that follows the read.
	heldUp bool
	// surplus deletes the keys that the last POST has emptied in LANDB's eyes, for that POST's cause.
	surplus      []landb.Call
	surplusCause string

	quota      int
	quotaKnown bool
}

// timers has one for each kind of failure, so that none holds up the others' work.
type timers struct {
	// nova holds up every call to Nova, after a failed read or a Retry-After.
	nova, list attempts
	// api holds up everything, until the caches change: that may be what they were missing.
	api                  attempts
	sets, owner, aliases attempts
	// move keeps the node on its old number, refused paces the retries of
	// refused names, and witness says when one that disagreed is asked again.
	move             attempts
	refused, witness backoff.Timer

	lastRead, nextRead, nextPost time.Time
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

// New returns the memory of an agent that has just started.
func New(config Config) Memory {
	return Memory{config: config, server: server{quota: defaultQuota}, claims: claims{adoptForNotReady: true}}
}

// After takes in the outcome of an action.
func (m Memory) After(now time.Time, a Action, out Outcome) Memory {
	m = m.afterAPI(now, a, out)
	switch a.Verb {
	case Wait:
		m.server.fresh, m.server.heldUp, m.confirmedAt = m.server.fresh && m.awaitsAPI(now), true, time.Time{}
	case ReadServer:
		m = m.afterRead(now, out)
	case ReadQuota:
		// A wrong figure loses nothing, and has it asked again: too low leaves new names out, and too high is refused.
		if m.server.quotaKnown = true; out.Err == nil {
			m.server.quota = out.Quota
		}
	case ListServers:
		m = m.afterList(now, out)
	case Write:
		m = m.afterWrite(now, a, out)
	default:
	}
	if a.Verb != ReadServer && nova.RetryAfter(out.Err) > 0 {
		m.timers.nova = m.timers.nova.failed(now, out.Err)
	}
	return m
}

// afterAPI takes in what the API server said, whatever the action.
func (m Memory) afterAPI(now time.Time, a Action, out Outcome) Memory {
	m.claims = m.claims.after(a, out)
	if a.Confirm != nil && out.Unconfirmed == nil && out.ConfirmedAt.After(a.ConfirmedAt) {
		m.confirmed, m.confirmedAt = *a.Confirm, out.ConfirmedAt
	}
	witness, disagrees := errors.AsType[*suffix.WitnessError](out.Unconfirmed)
	switch {
	case disagrees && len(witness.Names) > 0:
		lacks := map[string][]landb.Name{}
		maps.Copy(lacks, m.past.Lacks)
		lacks[witness.Node.Name] = union(lacks[witness.Node.Name], witness.Names)
		m.past.Lacks, m.timers.witness = lacks, later(m.timers.witness, backoff.Outage(), now, 0)
	case errors.Is(out.Unconfirmed, suffix.ErrConflict) && m.claims.conflicts < maxConflicts:
	case out.Unconfirmed != nil:
		m.timers.api = m.timers.api.failed(now, out.Unconfirmed)
	case a.Verb == Wait && m.timers.api.err == nil:
		m.timers.api = attempts{} // a whole reconciliation has gone well
	}
	if out.Unconfirmed != nil {
		m.confirmedAt = time.Time{}
	}
	return m
}

func (m Memory) afterRead(now time.Time, out Outcome) Memory {
	s := &m.server
	if out.Server != "" { // otherwise the old id stays, so that the node keeps its number
		s.id, s.found = out.Server, true
	}
	if s.fresh, s.uncertain = out.Err == nil, out.Err != nil; out.Err != nil {
		s.found = s.found && !NotFound(out.Err)
		m.timers.nextRead, m.timers.nova = time.Time{}, m.timers.nova.failed(now, out.Err)
		return m
	}
	if m.goal != nil && m.goal.full() && !now.Before(m.timers.nextRead) {
		s.quotaKnown = false // it may have been raised
	}
	if !maps.Equal(s.have, out.Metadata) {
		s.surplus = nil
	}
	s.have, s.heldUp, m.neighbours = out.Metadata, false, nil
	m.timers.nova, m.timers.lastRead, m.timers.nextRead = attempts{}, now, now.Add(backoff.Jitter(now, m.config.Resync))
	return m
}

// NotFound reports whether a read failed for want of the server. Credentials for the wrong project look just like that.
func NotFound(err error) bool {
	kind := nova.KindOf(err)
	return kind == nova.Gone || kind == nova.NoServer || kind == nova.Foreign
}

func (m Memory) afterWrite(now time.Time, a Action, out Outcome) Memory {
	sent := out.Unconfirmed == nil || !maps.Equal(a.From, out.Metadata)
	if !sent {
		touched := out.Overtaken() && !errors.Is(out.Unconfirmed, ErrLate) // whoever changed the Node or the claim may have written too
		m.server.fresh, m.server.heldUp = m.server.fresh && !touched, true
		return m
	}
	m.server.have = out.Metadata
	err := a.Failure(out.Err)
	if err != nil {
		m.server.fresh, m.server.uncertain = false, true
		m.server.quotaKnown = m.server.quotaKnown && nova.KindOf(err) != nova.OverQuota
		m.timers.nextRead = backoff.Next(time.Time{}, m.timers.nextRead, now.Add(recheck))
	}
	switch {
	case a.purpose != updateSets && a.purpose != updateOwner:
		return m.afterAliasWrite(now, a, err)
	case a.purpose == updateOwner && err != nil:
		m.timers.owner = m.timers.owner.failed(now, err)
	case nova.KindOf(err) == nova.Refused:
		m.timers.sets, m.refusedSets = attempts{later(m.timers.sets.Timer, refusalScale(), now, 0), err}, a.Calls
	case err != nil:
		m.timers.sets, m.refusedSets = m.timers.sets.failed(now, err), nil
	}
	return m
}

// forgetFailures resets the timers of work that is done, or no longer needed.
func (m Memory) forgetFailures(now time.Time) Memory {
	t, have := &m.timers, m.server.have
	if calls := m.goal.want.SetCalls(have, m.config.ClusterID); len(calls) == 0 || m.refusedSets != nil && !reflect.DeepEqual(calls, m.refusedSets) {
		t.sets, m.refusedSets = attempts{}, nil
	}
	if m.goal.frozen || len(have.OwnerCalls(m.config.ClusterID)) == 0 {
		t.owner = attempts{}
	}
	if !m.config.DryRun && (m.holdsTarget() || !m.othersUnclaimed()) {
		t.list = attempts{}
	}
	if len(m.past.Inventory.Removals) == 0 {
		t.witness = backoff.Timer{}
	}
	if len(m.goal.additions) == 0 && !t.move.Failing() && len(m.goal.tidy) == 0 {
		m.aliases.mode, m.aliases.refusals = together, 0 // nothing is left to be in doubt about
	}
	if len(m.nextAliasWrite(now).Calls) == 0 {
		t.aliases = attempts{}
	}
	return m
}
