package leader

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

const (
	// pingAfter lets a live agent act before the leader asks whether it is there.
	pingAfter = 2 * time.Second
	// answerWithin is how long it then gets to answer.
	answerWithin = 10 * time.Second
	// pingPeriod is the least time between two pings. An agent with other settings may rightly disagree for good.
	pingPeriod = time.Minute
)

// watched is what the leader remembers of a node that it may have to act for. Its methods do no I/O.
type watched struct {
	// last is the leader's last result for the node; nil while nothing tells what its server carries.
	last   *placement.Report
	server nova.ServerID
	// seen is the node's Lease as last seen, and told has the notices that its agent or the leader has given.
	seen claim.Lease
	told []placement.Notice
	// pendingSince is since when the leader has had work for an unchanged Lease.
	// Unanswered is since when a Ready node's ping has stood, and pinged when the last was called for.
	pendingSince, unanswered, pinged time.Time
}

// needsWatching leaves out the Ready nodes with no claim, save one whose report is the leader's, or that has just
// been an ingress node. Its agent may have gone with the label, and left sets that are to outlast its names.
func needsWatching(node desired.Node, own []claim.Lease) bool {
	stored, _ := claim.Reporting(own)
	return !node.Ready || stored.Pinged || slices.ContainsFunc(own, claim.Lease.IsClaim) ||
		stored.Report.Placement != nil && !stored.Report.Placement.LastShared.IsZero()
}

// observe takes in the node's Lease. The times in an agent's report are by another clock, so its waits begin anew.
func (w watched) observe(now time.Time, node desired.Node, stored claim.Lease) watched {
	if stored.Version != w.seen.Version {
		w.pendingSince, w.server = time.Time{}, cmp.Or(stored.Holder.Server, w.server)
		if report := stored.Report.Placement; report != nil && (w.last == nil || !stored.Pinged && !stored.Report.Equal(w.seen.Report)) {
			if w.last, w.told = new(report.Resumed()), report.Notices(node.Name); !report.LastShared.IsZero() {
				w.last.LastShared = now
			}
		}
	}
	if w.seen = stored; !stored.Pinged || !node.Ready {
		w.unanswered = time.Time{}
	} else if w.unanswered.IsZero() {
		w.unanswered = now
	}
	return w
}

// silent reports whether a Ready node's agent has left a ping unanswered.
func (w watched) silent(now time.Time) bool {
	return !w.unanswered.IsZero() && now.Sub(w.unanswered) >= answerWithin
}

// evaluate goes by what the server carried at the last result, and so costs no call.
func (w watched) evaluate(ranking *placement.Ranking, node desired.Node) placement.Result {
	if w.last == nil {
		return placement.Evaluate(ranking, node, placement.Server{}, placement.Report{})
	}
	return placement.Evaluate(ranking, node, w.last.Server(w.server), *w.last)
}

// hasWork reports whether such a result calls for more than the node's Leases show.
func (w watched) hasWork(result placement.Result, own []claim.Lease) bool {
	node, next, stored := result.Node, &result.Report, w.seen.Report.Placement
	switch {
	case next.Removes(), slices.ContainsFunc(own, func(l claim.Lease) bool { return !hasUse(result, l, own) }):
		return true
	case w.last == nil && node.Ready:
		return result.Outranked || node.WithdrawAlways
	case w.last == nil:
		return next.State == reason.NotReady
	case stored == nil:
		return node.Ready && len(own) > 0
	case !node.Ready, w.seen.Pinged: // the report is the leader's to keep
		return !reportOf(result).Equal(claim.Report{Placement: stored})
	}
	sameHolds := slices.EqualFunc(next.Holds(), stored.Holds(), func(a, b placement.Held) bool { return a.ID == b.ID })
	return !sameHolds || !stored.NotReadySince.IsZero() || next.Withdrawal != "" && next.Withdrawal != stored.Withdrawal
}

// hasUse reports whether a node needs one of its Leases. A claim that it keeps leaves no use for the other kind.
func hasUse(result placement.Result, lease claim.Lease, own []claim.Lease) bool {
	keepsClaim := result.KeepsNumber() && slices.ContainsFunc(own, claim.Lease.IsClaim)
	if lease.IsClaim() {
		return keepsClaim
	}
	return !keepsClaim && !result.Node.Deleted && !result.Report.Empty()
}

func reportOf(result placement.Result) claim.Report {
	return claim.Report{Placement: &result.Report}.Bounded()
}

// check returns a finding if the leader is to act for the node or to ping it, and when to check again.
func (w watched) check(ranking *placement.Ranking, node desired.Node, own []claim.Lease) (_ watched, f finding, due time.Time) {
	now := ranking.Now
	stored, _ := claim.Reporting(own)
	if w = w.observe(now, node, stored); awaitsSources(ranking, node) || len(own) == 0 && w.last != nil && w.last.Empty() {
		return w, f, due
	}
	result := w.evaluate(ranking, node)
	hasWork := w.hasWork(result, own)
	if due = result.Expires; w.last != nil {
		w.last = &result.Report
	}
	if !hasWork {
		w.pendingSince = time.Time{}
		return w, f, due
	}
	work := finding{
		target: targetOf(node, stored), trigger: absenceOf(node), node: node.Name,
		occasion: fmt.Sprint(node.UID, node.Since, stored.Version, reportOf(result).JSON()),
	}
	if w.pendingSince.IsZero() {
		w.pendingSince = now
	}
	pingAt := slices.MaxFunc([]time.Time{w.pendingSince.Add(pingAfter), w.pinged.Add(pingPeriod)}, time.Time.Compare)
	switch {
	case !node.Ready, w.silent(now):
	case stored.Pinged:
		return w, f, backoff.Next(now, due, w.unanswered.Add(answerWithin))
	case now.Before(pingAt):
		return w, f, backoff.Next(now, due, pingAt)
	default:
		w.pinged, work.ping, work.occasion, due = now, true, now.String(), backoff.Next(now, due, now.Add(pingPeriod))
	}
	return w, work, due
}

// awaitsSources holds back the work for a Ready node, where only the sources tell which names are last copies.
func awaitsSources(ranking *placement.Ranking, node desired.Node) bool {
	return node.Ready && ranking.State.SourcesUnknown() && ranking.State.Policy().Guard
}
