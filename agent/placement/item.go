package placement

import (
	"cmp"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
)

// evaluation is one call of Evaluate.
type evaluation struct {
	*Ranking
	*standing
	policy desired.Policy
	want   desired.Want
	server Server
	last   Report

	// ours is set if the server has this cluster's mark, and trusted if nothing on it counts as set by hand.
	ours, trusted bool
	// names are those on the server, sorted. Items has them, and then the sets.
	names     []landb.Name
	items     []*item
	hasShared bool

	kept bool
	// leftFor is why the node leaves names to others, if it does.
	leftFor  string
	deferred map[landb.Name]time.Time
}

// item is a name or a set on the server.
type item struct {
	name landb.Name
	set  string
	Decision
	// before is shared by the items that the last report has no removal for, which are nearly all.
	before *Decision
	// settled is set once it is to go now, whatever the later rules say.
	settled bool
	// dropped is set if no admitted object asks for the name, and excluded if that is because its object opts out.
	dropped, excluded bool
	// outsidePool is set if the name is asked for, but not on this node.
	outsidePool bool
}

var stayed Decision

func share(d Decision) *Decision {
	if d == stayed {
		return &stayed
	}
	return new(d)
}

func (it *item) remove(cause string) { it.Fate, it.Cause, it.settled = Remove, cause, true }

func (it *item) wait(why reason.Reason, cause string) {
	it.Fate, it.Reason, it.Cause = Wait, why, cause
}

// keep notes the reason even for an item that is settled. The better node may turn out not to have it.
func (it *item) keep(fate Fate, why reason.Reason) {
	if it.Reason = why; !it.settled {
		it.Fate = fate
	}
}

func newEvaluation(ranking *Ranking, node desired.Node, server Server, last Report) *evaluation {
	e := &evaluation{
		Ranking: ranking, standing: ranking.stand(node), policy: ranking.State.Policy(), want: ranking.State.Want(node),
		server: server, last: last, deferred: map[landb.Name]time.Time{},
		ours: server.Mark != "" && (slices.Contains(ranking.IDs, server.Mark) || server.Mark == last.Owner),
	}
	e.trusted = e.ours || server.TakenOver || !e.policy.Guard
	if e.foreign() && !node.Ready {
		return e
	}
	for i, entry := range server.Entries {
		if i+1 < len(server.Entries) && server.Entries[i+1].Name == entry.Name {
			continue // a name's last entry has its highest number, if it has any
		}
		it := e.nameItem(entry.Name, entry.Suffix != landb.NoSuffix)
		e.items, e.hasShared = append(e.items, it), e.hasShared || it.Form == Shared
	}
	e.names = landb.Names(server.Entries)
	for _, set := range server.Sets {
		e.items = append(e.items, e.setItem(set))
	}
	return e
}

func (e *evaluation) foreign() bool { return e.server.Mark != "" && !e.ours }

func (e *evaluation) inNotReadyGrace() bool { return !e.node.Ready && e.up }

// nameItem says what Kubernetes makes of a name on the server.
func (e *evaluation) nameItem(name landb.Name, numbered bool) *item {
	before, known := e.last.Find(name)
	known = known || contains(e.last.adding, name)
	it, node := &item{name: name, before: share(before)}, e.node
	mayBeShared := numbered || node.Ingress
	// Without the sources, a name is taken to be as the last report had it.
	presumed := e.State.SourcesUnknown() && mayBeShared && before.Form != Bare && !before.isDropped()
	switch {
	case e.want.IsOwn(name):
		it.Form = Own
	case e.State.InPool(node, name):
	case !e.trusted && (!known || before.Form == HandSet):
		it.Decision = Decision{Fate: Remove, Form: HandSet, Cause: desired.NobodyAsks}
	case e.want.NamesInDoubt() && (before.Form == Own || !known && e.last.Settings == ""):
		it.Form = Own
	case before.Form == Own, !numbered && e.want.FitsTemplate(name):
		it.Decision = Decision{Fate: Remove, Form: Own, Cause: "node no longer has that host or pinned name"}
	case node.Ingress && (presumed || e.State.Admitted(name) && e.want.PoolInDoubt()):
	case presumed, mayBeShared && e.State.Admitted(name):
		it.Fate, it.Cause, it.outsidePool = Remove, e.cause(node, desired.IsStaying), true
	default:
		why := desired.Dropped{Object: before.Object, Cause: cmp.Or(before.Cause, desired.NobodyAsks)}
		if asked := e.last.asked; asked != nil && asked.Admitted(name) {
			why.Object = asked.Askers(name)[0].String()
		}
		if !e.State.SourcesUnknown() {
			why = e.State.WhyDropped(name, why.Object)
		}
		it.Decision, it.dropped, it.excluded = Decision{Fate: Remove, Cause: why.Cause, Object: why.Object}, true, why.Excluded
		if !numbered {
			it.Form = Bare
		}
	}
	return it
}

// isDropped reports whether a decision was about a name that nobody asked for.
func (d Decision) isDropped() bool {
	return d.Reason == reason.Delayed || d.Reason == reason.MostNames || d.Reason == reason.SettingsChanged
}

func (e *evaluation) setItem(set string) *item {
	before, known := e.last.findSet(set)
	it := &item{set: set, before: &before, Decision: Decision{Form: Set}}
	switch {
	case slices.Contains(e.node.Sets, set):
	case !e.trusted && (!known || before.Form == HandSet):
		it.Decision = Decision{Fate: Remove, Form: HandSet, Cause: desired.NobodyAsks}
	case !tooLong(e.node.Sets) && !e.want.SetsInDoubt():
		it.Fate, it.Cause = Remove, "node's sets changed"
	}
	return it
}

// wasIngressSet reports whether a set came from the policy to a node that is no ingress node now.
func (e *evaluation) wasIngressSet(set string) bool {
	return e.policy.Guard && !e.node.Ingress && !e.node.DeclaresSets && slices.Contains(e.policy.IngressSets, set)
}

// lastShared returns when the server's last shared name went; zero if it has one, or none is known to have gone.
func (e *evaluation) lastShared() time.Time {
	switch {
	case e.hasShared:
		return time.Time{}
	case e.last.HasShared(), e.last.Withdrawal != "" && e.last.Settings == format2Settings:
		return e.Now
	}
	return e.last.LastShared
}

// deferUntil returns the end of a better node's head start, which begins when it is first asked for.
func (e *evaluation) deferUntil(name landb.Name) time.Time {
	end, begun := e.last.deferred[name]
	if !begun {
		end = e.Now.Add(headStart)
	}
	e.deferred[name] = end
	return end
}

// leave notes why a name is left to another node: by the first question that this one answers with no.
func (e *evaluation) leave(c contest) {
	if e.leftFor == "" {
		e.leftFor = e.cause(e.node, desired.Question(slices.Index(c.answers[:], no)))
	}
}
