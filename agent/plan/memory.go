package plan

import (
	"errors"
	"maps"
	"reflect"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

const defaultQuota = 128

// Config is the settings that are no part of the policy.
type Config struct {
	ClusterIDs []landb.ClusterID
	Resync     time.Duration
	DryRun     bool
}

// Memory is all that an agent knows of one Node and its server. Make one with New.
// It is a value: its methods return a new one, and change no slice or map that it shares.
type Memory struct {
	config   Config
	observed Observed
	// goal is nil until there is enough to go on: synced caches, the server and the Leases.
	goal *goal

	server   server
	leases   leases
	refusals refusals
	timers   timers

	// last is the last result's report. It starts from the stored one, once restored is set.
	last     placement.Report
	restored bool
	history  placement.History
	// lacks has, by node, the names that it could not be relied on for, until the timer of that name opens.
	lacks map[string][]landb.Name
	// needsSources and needsReports say what the caches must follow, beyond what the Node's labels call for.
	needsSources, needsReports bool
	// neighbours is the project's servers, which only a dry run keeps.
	neighbours []nova.Server

	confirmation claim.Confirmation
	confirmed    claim.Confirmed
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
	// unanswered is set until then too, if that failure was a write that may have been applied.
	unanswered bool
	// heldUp is set once the API server has delayed the work that follows the read.
	heldUp    bool
	takenOver bool
	// surplus deletes the keys that the last POST has emptied in LANDB's eyes, for that POST's cause.
	surplus      []landb.Call
	surplusCause string
	// refusedSets is the last write of the sets, if LANDB refused it.
	refusedSets []landb.Call

	quota      int
	quotaKnown bool
}

// New returns the memory of an agent that has just started.
func New(config Config) Memory {
	return Memory{config: config, server: server{quota: defaultQuota}, leases: leases{adoptForNotReady: true}}
}

// After takes in the outcome of an action.
func (m Memory) After(now time.Time, a Action, out Outcome) Memory {
	m = m.afterAPI(now, a, out)
	switch a.Verb {
	case Wait:
		m.server.fresh, m.server.heldUp, m.confirmed = m.server.fresh && m.awaitsAPI(now), true, claim.Confirmed{}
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
	if out.Answered || a.answers { // the leader may have written in the agent's place, and may have a write under way
		m.server.fresh, m.timers.nextRead, m.timers.recheck, m.leases.nodeRead = false, time.Time{}, now.Add(recheck), false
	}
	return m
}

// afterAPI takes in what the API server said, whatever the action.
func (m Memory) afterAPI(now time.Time, a Action, out Outcome) Memory {
	m.leases = m.leases.after(a, out)
	if out.Unconfirmed != nil {
		m.confirmed = claim.Confirmed{}
	} else if a.Confirm != nil {
		if m.confirmation, m.confirmed = *a.Confirm, out.Confirmed; a.Verb == CreateLease {
			m.confirmation.Lease = out.Stored // making a claim gives it a new version, just as confirming it does
		}
	}
	lacking, disagrees := errors.AsType[*claim.LacksError](out.Unconfirmed)
	switch {
	case disagrees:
		m.lacks, m.timers.lacks = lacking.AddTo(m.lacks), later(m.timers.lacks, backoff.Outage(), now, 0)
	case errors.Is(out.Unconfirmed, claim.ErrConflict) && m.leases.conflicts < maxConflicts:
	case out.Unconfirmed != nil:
		m.timers.api = m.timers.api.failed(now, out.Unconfirmed)
	case a.Verb == Wait && m.timers.api.err == nil:
		m.timers.api = attempts{} // a whole reconciliation has gone well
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
	s.have, s.heldUp, s.unanswered, m.neighbours = out.Metadata, false, false, nil
	m.timers.nova, m.timers.lastRead, m.timers.nextRead = attempts{}, now, now.Add(backoff.Jitter(now, m.config.Resync))
	return m
}

// NotFound reports whether a read failed for want of the server. Credentials for the wrong project look just like that.
func NotFound(err error) bool {
	kind := nova.KindOf(err)
	return kind == nova.Gone || kind == nova.NoServer || kind == nova.Foreign
}

func (m Memory) afterList(now time.Time, out Outcome) Memory {
	switch l := &m.leases; {
	case out.Err != nil:
		m.timers.list = m.timers.list.failed(now, out.Err)
	case m.config.DryRun:
		m.timers.list, m.neighbours = attempts{}, append([]nova.Server{}, out.Servers...)
	case out.Listed:
		m.timers.list, l.serversListed, l.adoptions = attempts{}, true, claim.Adoptions(m.goal.ranking, l.claims, out.Servers, l.adoptForNotReady)
	}
	return m
}

func (m Memory) afterWrite(now time.Time, a Action, out Outcome) Memory {
	s, t := &m.server, &m.timers
	if sent := out.Unconfirmed == nil || !maps.Equal(a.From, out.Metadata); !sent {
		touched := out.Overtaken() && !errors.Is(out.Unconfirmed, ErrLate) // whoever changed the Node or the claim may have written too
		s.fresh, s.heldUp = s.fresh && !touched, true
		return m
	}
	s.have = out.Metadata
	err := a.Failure(out.Err)
	if err != nil {
		s.fresh, s.uncertain, s.quotaKnown = false, true, s.quotaKnown && nova.KindOf(err) != nova.OverQuota
		s.unanswered = nova.KindOf(err) == nova.Outage
		t.nextRead = backoff.Next(time.Time{}, t.nextRead, now.Add(recheck))
	}
	switch refused := nova.KindOf(err) == nova.Refused; {
	case a.purpose == updateOwner && err != nil:
		t.owner = t.owner.failed(now, err)
	case a.purpose == updateSets && refused:
		t.sets, s.refusedSets = t.sets.refused(now, err), a.Calls
	case a.purpose == updateSets && err != nil:
		t.sets, s.refusedSets = t.sets.failed(now, err), nil
	case a.purpose != updateSets && a.purpose != updateOwner:
		if err == nil {
			s.surplus, s.surplusCause = a.surplus, a.Cause
		}
		m.refusals = m.refusals.after(now, m.goal, a, err)
	}
	return m
}

// forgetFailures resets the timers of work that is done, or no longer needed.
func (m Memory) forgetFailures(now time.Time) Memory {
	t, s, g := &m.timers, &m.server, m.goal
	if calls := g.SetCalls(s.have); len(calls) == 0 || s.refusedSets != nil && !reflect.DeepEqual(calls, s.refusedSets) {
		t.sets, s.refusedSets = attempts{}, nil
	}
	if len(g.OwnerCalls(s.have)) == 0 {
		t.owner = attempts{}
	}
	if !m.config.DryRun && (g.holdsTarget() || !g.othersUnclaimed(m.leases.adoptForNotReady)) {
		t.list = attempts{}
	}
	if len(m.lacks)+len(g.Better) == 0 {
		t.lacks = backoff.Timer{}
	}
	if len(g.additions) == 0 && !m.refusals.move.Failing() && len(g.tidy) == 0 {
		m.refusals.mode, m.refusals.inARow = together, 0 // nothing is left to be in doubt about
	}
	if len(g.nextAliasWrite(now, m.refusals).Calls) == 0 {
		m.refusals.outage = attempts{}
	}
	return m
}
