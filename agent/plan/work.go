package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/agent/landb"
)

// work is the wanted entries under one number, divided by whether they are in DNS.
type work struct {
	number landb.Suffix
	// kept goes into every write, so no failure can take a published name away.
	kept      []landb.Entry
	additions []landb.Entry
	// standIns are the kept entries that an addition of the same name replaces. An
	// edited annotation is handled so, and not as a move, lest a refusal hold up renumbering.
	standIns []landb.Entry
	// moving is set if kept gives a published name another number, and noRoomToMove if it would but for the quota.
	moving, noRoomToMove bool

	// tidy leaves just the kept entries on the server. It is empty if they are all that it has.
	tidy []landb.Call
	// fitting and overQuota divide the additions that are not refused. Both are in turn.
	fitting, overQuota []landb.Entry
}

func (w work) full() bool { return len(w.overQuota) > 0 || w.noRoomToMove }

// divideWork completes the goal that Observe is making, and returns the refusals that still matter.
func (g *goal) divideWork(now time.Time, r refusals) refusals {
	have, quota := g.server.have, g.server.quota
	// Until the target is claimed, the node follows its Ingresses under the number that it has.
	number := g.choice.Target
	if !g.holdsTarget() {
		number = g.choice.Current
	}
	g.number, g.writable = number, !g.Untouched() && (number != landb.NoSuffix || !g.Numbered())
	if !g.writable {
		return r
	}
	g.work = g.divide(number)
	if r.moveTo != number || !g.moving {
		r.moveTo, r.move = number, attempts{}
	}
	if noRoom := g.moving && !have.CanHold(g.kept, quota); noRoom || !r.move.Open(now) {
		g.work = g.stay()
		g.noRoomToMove = noRoom
	}
	if len(g.kept) == 0 || len(g.AliasCalls(g.listed, g.kept)) > 0 {
		g.tidy = g.aliasCalls(g.kept)
	}

	// A node that is away or has withdrawn remembers its refusals for its return.
	if g.Report.State == "" {
		r.names = among(r.names, g.additions)
	}
	// A refused name takes no room, and a suspected one only what the others leave.
	candidates := g.InTurn(except(g.additions, r.names))
	if suspected := slices.Concat(r.suspects...); len(suspected) > 0 {
		candidates = append(except(candidates, suspected), only(candidates, suspected)...)
	}
	g.fitting, g.overQuota = have.Fit(g.kept, candidates, quota)
	r.suspects = r.suspects.within(g.additions, g.fitting)
	return r
}

// divide returns the work under a number.
func (g *goal) divide(number landb.Suffix) work {
	w := work{number: number}
	held := g.listed.Entries()
	published := held
	// A {nodeId} host moves with the number, although its name changes.
	if host, _ := g.TemplateHost(number); host != "" {
		for _, carried := range g.carried {
			if old, _ := g.TemplateHost(carried); slices.Contains(held, landb.Entry{Name: old, Suffix: landb.NoSuffix}) {
				published = append(slices.Clip(held), landb.Entry{Name: host})
			}
		}
	}
	declared := landb.Without(g.Pinned(), held)
	w.standIns = landb.Without(only(held, landb.Names(declared)), g.Pinned())
	kept, additions := landb.Published(landb.Without(g.Entries(number), declared), published)
	w.kept, w.additions = landb.Sorted(kept, w.standIns), landb.Sorted(additions, declared)
	w.moving = len(landb.Without(kept, held)) > 0
	return w
}

// stay returns the work for a node that cannot move: published names remain as
// they are, and new ones join the number that it has, if it has one.
func (g *goal) stay() work {
	stay := work{number: g.number, standIns: g.standIns}
	if g.choice.Current != landb.NoSuffix {
		stay.number = g.choice.Current
	}
	held, wanted := g.listed.Entries(), g.Entries(stay.number)
	stay.kept, _ = landb.Published(held, wanted)
	_, additions := landb.Published(wanted, held)
	stay.additions = landb.Sorted(additions, landb.Without(g.Pinned(), held))
	return stay
}

// with returns the whole list that a write of some additions leaves on the server.
func (w work) with(additions []landb.Entry) []landb.Entry {
	return append(landb.Without(w.kept, landb.Sorted(only(w.standIns, landb.Names(additions)))), additions...)
}

// aliasCalls has a POST even if the keys hold the entries already, since LANDB may have a shorter list.
func (g *goal) aliasCalls(entries []landb.Entry) []landb.Call {
	if len(entries) == 0 {
		if len(g.listed.AliasCalls(nil, g.Mark)) == 0 {
			return nil
		}
		return g.server.have.AliasCalls(nil, g.Mark)
	}
	return g.server.have.Resend(entries, g.Mark)
}

// among returns those of the names that are in a sorted list of entries.
func among(names []landb.Name, sorted []landb.Entry) []landb.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name landb.Name) bool {
		_, found := slices.BinarySearchFunc(sorted, name, func(e landb.Entry, name landb.Name) int { return cmp.Compare(e.Name, name) })
		return !found
	})
}

func only(entries []landb.Entry, names []landb.Name) []landb.Entry {
	set := sets.New(names...)
	return slices.DeleteFunc(slices.Clone(entries), func(e landb.Entry) bool { return !set.Has(e.Name) })
}

func except(entries []landb.Entry, names []landb.Name) []landb.Entry {
	if len(names) == 0 {
		return entries
	}
	set := sets.New(names...)
	return slices.DeleteFunc(slices.Clone(entries), func(e landb.Entry) bool { return set.Has(e.Name) })
}
