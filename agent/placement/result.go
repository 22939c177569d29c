package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
)

// Result is what one node's server should carry now, but for the node's number.
type Result struct {
	desired.Want
	desired.Order
	// Report has the decision about each name and set on the server.
	Report Report
	// Add has the shared names that the server is to get, sorted.
	Add []landb.Name
	// Better has the nodes that removals rely on. Whoever removes must confirm them first.
	Better []Better
	// Mark is the one to write. It is empty until the server is taken over.
	Mark landb.ClusterID
	// Foreign is set if another cluster has marked the server. Only the agent of a Ready node writes to such a one.
	Foreign bool
	// Outranked is set if another node's report can change the result.
	Outranked bool
	// FailsEverywhere is the port or controller check, if no Ready node of the pool passes it.
	FailsEverywhere Check
	// Expires is when time alone next changes it, or the zero time.
	Expires time.Time

	server Server
}

// Better is a node on whose account names go, with its report as it was ranked.
type Better struct {
	Node   desired.Node
	Report *Report
	Names  []landb.Name
}

func (e *evaluation) result(add []landb.Name) Result {
	r := Result{Want: e.want, Report: e.newReport(), Add: add, Foreign: e.foreign(), server: e.server}
	r.Order = e.want.OrderBy(e.publishedBeyond(e.node.Name))
	if len(e.IDs) > 0 && !r.Untouched() && !r.Report.any(func(d Decision) bool { return d.Form == HandSet }) {
		r.Mark, r.Report.Owner = e.IDs[0], e.IDs[0]
	}
	if !e.trusted {
		r.Report.adding = slices.DeleteFunc(union(e.last.adding, add...), func(name landb.Name) bool { return contains(e.names, name) })
	}
	if e.ours { // an earlier id counts until the mark has been rewritten
		r.Report.Owner = e.server.Mark
	}
	ends := slices.AppendSeq([]time.Time{e.Expires, e.graceEnd, r.Report.LastShared.Add(e.policy.DNSLag)}, maps.Values(e.deferred))
	for _, removal := range r.Report.Removals {
		ends = append(ends, removal.Until)
	}
	r.Expires = backoff.Next(e.Now, ends...)
	for _, other := range e.rivals {
		if names := r.Report.Names(func(d Decision) bool { return d.Better == other.node.Name }); len(names) > 0 {
			r.Better = append(r.Better, Better{other.node, other.report, names})
		}
	}
	r.Outranked = e.checks != nil && (!e.rankFor(e.standing, "").unbeatable() || e.leftFor != "" ||
		r.Report.any(func(d Decision) bool {
			return d.Better != "" || d.Reason == reason.NoEndpoint || d.Reason == reason.LastCopy
		}))
	if check := e.controllerCheck(); e.want.Numbered() && e.checks[check].Verdict.fails() && !slices.ContainsFunc(e.rivals, func(other *standing) bool {
		return other.node.Ready && other.node.SharesPool(e.node) && !other.checks[check].Verdict.fails()
	}) {
		r.FailsEverywhere = check
	}
	return r
}

func (r *Ranking) publishedBeyond(node string) func(landb.Name) bool {
	return func(name landb.Name) bool {
		return slices.ContainsFunc(r.rivals, func(other *standing) bool { return other.node.Name != node && r.has(other, name) })
	}
}

func (e *evaluation) newReport() Report {
	r := Report{
		Checks: e.checks, NotReadySince: e.notReadySince, LastShared: e.lastShared(), Settings: e.policy.Digest(), deferred: e.deferred,
	}
	if e.State.SourcesUnknown() && e.hasShared { // what other settings would drop is yet to be seen
		r.Settings, r.asked = cmp.Or(e.last.Settings, r.Settings), e.last.asked
	} else if e.hasShared {
		r.asked = e.State
	}
	// A node with no claim needs a Lease for this alone, and so keeps it only while DNS may lead there.
	if (!e.node.Ingress || !e.node.Ready && !e.kept) && !e.Now.Before(r.LastShared.Add(e.policy.DNSLag)) {
		r.LastShared = time.Time{}
	}
	groups := map[Decision]int{}
	for _, it := range e.items {
		i, grouped := groups[it.Decision]
		if !grouped && it.Fate != Stay {
			i, groups[it.Decision], r.Removals = len(r.Removals), len(r.Removals), append(r.Removals, Removal{Decision: it.Decision})
		}
		switch {
		case it.Fate != Stay && it.set != "":
			r.Removals[i].Sets = append(r.Removals[i].Sets, it.set)
		case it.Fate != Stay:
			r.Removals[i].Names = append(r.Removals[i].Names, it.name)
		case it.Form == Set:
			r.Sets = append(r.Sets, it.set)
		case it.Form == Own:
			r.Own = append(r.Own, it.name)
		default:
			r.Shared = append(r.Shared, it.name)
		}
	}
	if len(e.node.Withdrawals) > 0 {
		r.Withdrawal = e.node.Withdrawals[0].Name
	}
	r.State, r.Cause = e.state(&r)
	return r
}

// state says how the node stands by what its server has, and not by what it is about to have.
func (e *evaluation) state(r *Report) (reason.Reason, string) {
	leaving := e.node.Withdrawal(desired.IsStaying)
	going := slices.IndexFunc(e.items, func(it *item) bool {
		return it.Form == Shared && it.Fate == Remove && (!it.dropped || it.Better != "" || leaving != nil)
	})
	switch {
	case e.inNotReadyGrace():
		return reason.Kept, "the node is not Ready, and its server is left as it is for --not-ready-grace"
	case e.kept:
		return reason.Kept, reason.Kept.Cause()
	case !e.node.Ready:
		return reason.NotReady, ""
	case leaving != nil && r.KeepsShared():
		return reason.WithdrawalBlocked, leaving.Cause
	case going >= 0 && !r.KeepsShared():
		return reason.Withdrawing, e.items[going].Cause
	case e.hasShared, !e.node.Ingress:
		return "", ""
	case leaving != nil:
		return reason.Withdrawn, leaving.Cause
	case e.leftFor != "":
		return reason.Withdrawn, e.leftFor
	}
	return "", ""
}

// KeepsNumber reports whether the node has a use for a claim.
func (r Result) KeepsNumber() bool {
	return r.Numbered() || r.Report.NeedsClaim() || r.Report.State == reason.Kept && (r.Node.Ingress || len(r.Carried()) > 0)
}

// Causes returns why things go now, each once.
func (r Result) Causes() (causes []string) {
	for _, removal := range r.Report.Removals {
		if removal.Fate == Remove && len(removal.Names) > 0 && !slices.Contains(causes, removal.Cause) {
			causes = append(causes, removal.Cause)
		}
	}
	return causes
}
