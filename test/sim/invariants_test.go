package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/landb"
)

// The limits of the design. Nothing else excuses a lost name or an entry on two servers.
const (
	// The Node changed after the writer's last check, while its request was under way.
	overtakenWrite tally = "limit: a write lands after its Node has changed"
	// Nova has no conditional write, so one that the writer could not have seen landed before its own.
	crossedWrites tally = "limit: two writes cross on one server"
	// The Ingress that asks for a name which the server already has is not in the agent's cache yet.
	laggingSource tally = "limit: a name is wanted again, and the cache does not show it yet"
	// The claim went between the agent's last check and the landing of its POST.
	revokedClaim tally = "limit: a POST lands after its claim has gone"
	// Two servers shared a hand-set number, or one had several.
	tangledNumbering tally = "limit: a hand-set numbering is untangled"
	// The server's node was no Ready ingress node, or no name on it was wanted, when the others looked.
	unadoptedNumber tally = "limit: a hand-set number cannot be adopted"
	// Nobody writes to a kept node, so a number that one of the above has left on it stays in the way until it returns.
	keptStray tally = "limit: a kept node carries a number that it does not claim"
	// No claim covers a name from a Node's own settings, so the former server may still have it.
	formerServer tally = "limit: a Node's own name is still on its former server"
	// Nothing shows that the server is this cluster's.
	unmarkedOrphan tally = "limit: an unmarked server loses its Node unseen"
	// LANDB's list follows the requests, and only the metadata can be read.
	hiddenList tally = "limit: LANDB's list differs from metadata that is right"
	// The witness died, or its own late write landed, after it had been confirmed.
	lostWitness tally = "limit: a witness loses the name while the removal is under way"
)

var limits = []tally{
	overtakenWrite, crossedWrites, laggingSource, revokedClaim, tangledNumbering, unadoptedNumber,
	keptStray, formerServer, unmarkedOrphan, hiddenList, lostWitness,
}

// checkedFor is how old a writer's last word from the API server may be: a second, and the calls that it took.
const checkedFor = time.Second + 20*apiLatency

func (sim *simulation) excuse(limit tally, what string) {
	sim.counts[limit]++
	sim.logf("excused, %s: %s", limit, what)
}

// judgeSent checks what a writer can answer for whenever its request lands.
func (w *write) judgeSent() {
	if w.server.foreign {
		w.failf("%s: the server is not this cluster's", w)
	}
	for _, key := range append(sortedKeys(w.post), w.key) {
		if key != "" && !isAliasKey(key) && key != setKey && key != ownerKey {
			w.failf("%s: the key %q is someone else's", w, key)
		}
		if value, posted := w.post[key]; posted && (value == "" || len(value) > 255) {
			w.failf("%s: the value of %q has %d characters", w, key, len(value))
		}
	}
	checked := w.sent.Add(-checkedFor)
	if !w.actor.leads && !w.ever(checked, func(s *state, _ time.Time) bool { return s.nodes[w.actor.node].server == w.server.id }) {
		w.failf("%s: the server is not the agent's own", w)
	}
	if w.actor.cut && w.actor.cutAt.Before(checked) {
		w.failf("%s: the writer is cut off from the API server", w)
	}
	known := entriesOf(w.basis.metadata)
	for _, e := range sorted(entriesOf(w.post)) {
		switch {
		case known[e]:
		case w.actor.leads:
			w.failf("%s: the leader adds %s", w, e)
		case e.claimed() >= 0 && !w.ever(checked, func(s *state, _ time.Time) bool { return s.claimedBy(w.server, e.claimed()) }):
			w.failf("%s: %s is written without its claim", w, e)
		}
	}
}

func (s *state) claimedBy(on *server, number int) bool {
	return s.claims[landb.Suffix(number)].Holder.Server == on.id
}

// crosses reports whether the server has changed in a way that the writer could not have known.
func (w *write) crosses() bool { return w.server.writes != w.basis.writes }

// judgeDuplicates checks a POST that reaches LANDB, whether that refuses duplicates or not.
func (w *write) judgeDuplicates(listed map[entry]bool) {
	for _, e := range sorted(listed) {
		if w.server.listed[e] {
			continue
		}
		for _, holder := range w.cloud.holders(w.server, e) {
			if limit := w.whyDuplicate(e, holder); limit == "" {
				w.failf("%s: %s is also on %s", w, e, holder.id)
			} else {
				w.excuse(limit, e.String()+" is also on "+string(holder.id))
			}
		}
	}
}

func (w *write) whyDuplicate(e entry, holder *server) tally {
	number := e.claimed()
	switch {
	case number < 0 && holder.name == w.server.name:
		return formerServer
	case number < 0:
		return ""
	case !w.now().claimedBy(w.server, number):
		return revokedClaim // judgeSent has seen to it that there was one
	}
	return w.whyStray(holder, number)
}

// whyStray returns the limit that lets a server carry a number which another claims.
func (sim *simulation) whyStray(s *server, number int) tally {
	limit := s.strays[number]
	if limit != unadoptedNumber {
		return limit
	}
	claimed := sim.ever(sim.began, func(in *state, _ time.Time) bool { return in.claimedBy(s, number) })
	unadoptable := sim.ever(sim.began, func(in *state, at time.Time) bool {
		n, _ := in.nodeOn(s.id)
		return in.revision >= sim.installed && slices.ContainsFunc(sim.allSettings, func(flags settings) bool {
			wanted := flags.entries(in, n, number)
			maps.DeleteFunc(wanted, func(e entry, _ bool) bool { return !s.listed[e] || e.claimed() < 0 })
			return len(wanted) == 0 || !n.ready && !flags.keeps(in, n, at)
		})
	})
	if claimed || !unadoptable {
		return ""
	}
	return limit
}

// judgeLanded checks a write that is about to be saved, and to leave LANDB with the given list.
func (w *write) judgeLanded(listed map[entry]bool) {
	s := w.server
	s.crossed = s.crossed || w.crosses()
	w.needsTimers = w.needsTimers || w.abandoned || w.crosses()
	if len(entriesOf(w.post)) > 0 {
		s.surplus, s.posted = !maps.Equal(listed, entriesOf(w.result)), listed
	}
	had, left := services(s.listed, s.metadata[setKey]), services(listed, w.result[setKey])
	w.judgeFlapping()
	for _, service := range sortedKeys(had) {
		if left[service] {
			continue
		}
		w.judgeLastCopy(service)
		if !w.actor.flags.protects(w.now(), w.now(), time.Now(), s.id, service) {
			w.judgeReplaced(service)
			w.judgeDelay(service)
			continue
		}
		if limit := w.whyLost(service); limit == "" {
			w.failf("%s: %s is lost", w, service)
		} else {
			w.excuse(limit, service+" is lost")
		}
	}

	carried := map[int]bool{}
	for _, entries := range []map[entry]bool{listed, entriesOf(w.result)} {
		for e := range entries {
			number := e.claimed()
			carried[number] = true
			// Whoever ends a claim may have read the server just before a write that it did not know of.
			if number >= 0 && !s.listed[e] && listed[e] && (!w.now().claimedBy(s, number) || w.crosses() || w.abandoned) {
				s.strays[number] = revokedClaim
			}
		}
	}
	maps.DeleteFunc(s.strays, func(number int, _ tally) bool { return !carried[number] })
}

func (w *write) whyLost(service string) tally {
	unprotected := func(names func(*state) *state) bool {
		return w.ever(w.sent.Add(-checkedFor), func(s *state, at time.Time) bool {
			return !w.actor.flags.protects(s, names(s), at, w.server.id, service)
		})
	}
	switch {
	case unprotected(func(*state) *state { return w.now() }):
		return overtakenWrite
	case !w.actor.leads && unprotected(func(*state) *state { return &w.inputs }):
		return laggingSource
	case w.crosses():
		return crossedWrites
	}
	return ""
}

func sorted(entries map[entry]bool) []entry {
	return slices.SortedFunc(maps.Keys(entries), func(a, b entry) int {
		if a.name == b.name {
			return a.number - b.number
		}
		return strings.Compare(a.name, b.name)
	})
}
