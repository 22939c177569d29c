package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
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
	// Nothing shows that the server is this cluster's: it has no mark, or one that other clusters may share.
	unmarkedOrphan tally = "limit: a server without a mark of this cluster's own loses its Node unseen"
	// LANDB's list follows the requests, and only the metadata can be read.
	hiddenList tally = "limit: LANDB's list differs from metadata that is right"
	// The better node died, or its own late write landed, after it had been confirmed.
	lostBetter tally = "limit: a better node loses the name while the removal is under way"
	// The writer never saw the Node Ready, which is then just like one that has turned between False and Unknown.
	unseenReturn tally = "limit: a grace runs on through a brief return"
	// The agent of a NotReady node goes by its own memory, and the leader by a claim before the node's other Lease.
	unseenHold tally = "limit: a hold is in a report that the writer does not go by"
)

var limits = []tally{
	overtakenWrite, crossedWrites, laggingSource, revokedClaim, tangledNumbering, unadoptedNumber,
	keptStray, formerServer, unmarkedOrphan, hiddenList, lostBetter, unseenReturn, unseenHold,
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
	return s.claim(number).Holder.Server == on.id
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
	return w.whyStray(holder, e)
}

// whyStray returns the limit that lets a server carry an entry whose number another claims.
func (sim *simulation) whyStray(s *server, e entry) tally {
	limit := s.strays[e.claimed()]
	if limit == unadoptedNumber && !sim.ever(sim.began, func(in *state, _ time.Time) bool {
		n, _ := in.nodeOn(s.id)
		return in.revision >= sim.installed && slices.ContainsFunc(sim.allSettings, func(flags settings) bool { return !n.ready || !flags.asks(in, n, e.name) })
	}) {
		return ""
	}
	return limit
}

// judgeLanded checks a write that is about to be saved, and to leave LANDB with the given list.
func (w *write) judgeLanded(listed map[entry]bool) {
	s := w.server
	s.crossed = s.crossed || w.crosses()
	w.needsTimers = w.needsTimers || w.abandoned || w.crosses()
	had, left := services(s.listed, s.metadata[setKey]), services(listed, w.result[setKey])
	w.judgeFlapping()
	for _, service := range sortedKeys(had) {
		if !left[service] {
			w.judgeLoss(service)
		}
	}
	if len(entriesOf(w.post)) > 0 {
		s.surplus, s.posted = !maps.Equal(listed, entriesOf(w.result)), listed
	}
	w.noteChanges(had, left, listed)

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

// noteChanges keeps what later verdicts need to know of the server's past, and checks that nothing set by hand changes its number.
func (w *write) noteChanges(had, left map[string]bool, listed map[entry]bool) {
	s := w.server
	for _, e := range sorted(s.listed) {
		if !listed[e] && left[e.name] && w.setByHand(s, e.name) && !s.approved[e.name] && !w.crosses() {
			w.failf("%s: %s was set by hand, and is renumbered", w, e)
		}
	}
	for service := range left {
		if !had[service] {
			s.added[service] = addition{time.Now(), w.actor.process}
		}
	}
	for service := range had {
		n, _ := w.now().nodeOn(s.id)
		if !left[service] && isShared(service) && !s.byHand[service] && n.ready && !w.abandoned && !w.crosses() && !w.actor.leads {
			s.lastShared = w.sent
		}
	}
}

// judgeFlapping checks that, once the cluster is at rest, no name keeps coming and going.
func (w *write) judgeFlapping() {
	before, after := services(entriesOf(w.server.metadata), ""), services(entriesOf(w.result), "")
	for _, name := range w.names {
		if w.atRest && !w.crosses() && before[name] != after[name] {
			if w.server.turns[name]++; w.server.turns[name] > 2 {
				w.failf("%s: %s flaps", w, name)
			}
		}
	}
}

// judgeReport notes the holds that a Lease shows, and checks each verdict that it newly gives against the past.
func (sim *simulation) judgeReport(by *actor, old, stored lease) {
	report := stored.Report.Placement
	if report == nil || stored.Holder.Server == "" {
		return
	}
	s := sim.cloud.server(stored.Holder.Server)
	for _, hold := range report.Holds() {
		for _, why := range hold.Reasons {
			sim.counts[tally("a hold is shown: "+why)]++
		}
	}
	for _, r := range report.Removals {
		for _, service := range heldServices([]placement.Held{{Names: r.Names, Sets: r.Sets}}) {
			switch addition, added := s.added[service]; {
			case r.Fate != placement.Hold, r.Reason == reason.LastCopy: // that one is of wanted names
			case r.Reason != reason.SetByHand:
				s.held[service] = time.Now()
			case added: // an agent that dies between a write and its report leaves no sign that it was the writer
				s.byHand[service] = true
				for e := range s.listed {
					if e.name == service && addition.by != by.process {
						s.strays[e.claimed()] = unadoptedNumber
					}
				}
			}
		}
	}
	for check, fails := range map[placement.Check]func(*state) bool{
		placement.Network:    func(in *state) bool { return in.nodes[s.name].shows(noNetwork) },
		placement.Ports:      func(in *state) bool { return in.closed[s.name] },
		placement.Controller: func(in *state) bool { return !in.hasEndpoint(by.flags.ingressService, s.name) },
	} {
		if report.Checks[check].Verdict == placement.Failed && old.Report.Placement != nil && old.Report.Placement.Checks[check].Verdict != placement.Failed &&
			len(sim.allSettings) == 1 && !sim.ever(sim.began, func(in *state, _ time.Time) bool { return fails(in) && time.Since(in.at) >= by.flags.notServingGrace }) {
			sim.failf("%s: the check %s of %s counts as failed before its grace is over", by.name, check, s.name)
		}
	}
}

// reportsFailure reports whether a server's Lease says that a check counts against it.
func (s *state) reportsFailure(on *server) bool {
	for _, l := range s.leases {
		if report := l.Report.Placement; l.Holder.Server == on.id && report != nil {
			for _, health := range report.Checks {
				if health.Verdict == placement.Failed || health.Verdict == placement.Pending {
					return true
				}
			}
		}
	}
	return false
}

func heldServices(holds []placement.Held) (held []string) {
	for _, hold := range holds {
		entries := map[entry]bool{}
		for _, name := range hold.Names {
			entries[entry{string(name), -1}] = true
		}
		held = append(held, sortedKeys(services(entries, strings.Join(hold.Sets, ",")))...)
	}
	return held
}

func sorted(entries map[entry]bool) []entry {
	return slices.SortedFunc(maps.Keys(entries), func(a, b entry) int {
		if a.name == b.name {
			return a.number - b.number
		}
		return strings.Compare(a.name, b.name)
	})
}
