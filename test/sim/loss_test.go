package sim

import (
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
)

// This file says when a name or a set may leave a server.

const (
	// reliedFor is how old a writer's read of a better node's server may be.
	reliedFor = checkedFor + 30*time.Second + slowestRead + novaLatency
	// staleFor is how far a cache can be behind: cut off for a pause, and then lagging.
	staleFor = 2 * (time.Minute + longestLag)

	// briefReturn is the longest that a Node is Ready with nobody in a position to note it.
	briefReturn = 20 * time.Second

	takesLastCopy = "it is the last copy"
	endsHold      = "it is held, and nobody has approved"
)

// loss is a name's leaving a server.
type loss struct {
	at time.Time
	// yielded is set if it went on a better node's account, by a write that went as its writer expected.
	yielded bool
}

// addition is when a name or a set landed on a server, and from which process.
type addition struct {
	at time.Time
	by *process
}

// account is one idea of the cluster: the Nodes of one state at one time, and the sources of another.
type account struct {
	nodes, names *state
	at           time.Time
}

// judgeLoss goes by the truth. Failing that, it looks for the limit that hid the truth from the writer.
func (w *write) judgeLoss(service string) {
	s := w.server
	if s.surplus && isShared(service) && !services(s.posted, "")[service] {
		return // it went with the POST, and LANDB took it up again from one surplus key when another was deleted
	}
	sights := []*state{&w.inputs}
	if w.actor.leads { // its clean-ups share one view, so the last snapshot need not be this one's
		sights = w.actor.sightsSince(w.sent.Add(-reliedFor))
	}
	allows := func(names ...*state) (why tally) {
		w.ever(w.sent.Add(-checkedFor), func(nodes *state, at time.Time) bool {
			return slices.ContainsFunc(names, func(names *state) bool {
				if names.at.IsZero() {
					return false
				}
				why, _ = w.mayLose(account{nodes, names, at}, service)
				return why != ""
			})
		})
		return why
	}
	why, objection := w.mayLose(account{w.now(), w.now(), time.Now()}, service)
	for _, excuse := range []struct {
		limit tally
		names []*state
	}{{overtakenWrite, []*state{w.now()}}, {laggingSource, sights}} {
		if why == "" {
			if why = allows(excuse.names...); why != "" {
				w.excuse(excuse.limit, service+" goes, but "+objection)
			}
		}
	}
	switch {
	case why == "" && w.crosses():
		w.excuse(crossedWrites, service+" goes, but "+objection)
	case why == "" && w.missedReturn():
		w.excuse(unseenReturn, service+" goes, but "+objection)
	case why == "" && objection == endsHold && w.goesByAnotherReport():
		w.excuse(unseenHold, service+" goes, but "+objection)
	case why == "":
		w.failf("%s: %s goes, but %s", w, service, objection)
	case why == yieldedRemoval:
		w.judgeLastCopy(service, sights)
	}
	w.counts[why]++
	s.lost[service] = loss{time.Now(), why == yieldedRemoval && !w.abandoned && !w.crosses()}
	delete(s.held, service)
}

// missedReturn reports whether the server's node would be down, had it not been Ready for a moment.
func (w *write) missedReturn() (down bool) {
	var ready time.Duration
	w.ever(w.began, func(in *state, until time.Time) bool {
		n, exists := in.nodeOn(w.server.id)
		if n.ready {
			ready += until.Sub(in.at)
		}
		down = exists && ready > 0 && w.actor.flags.isDown(n, w.sent)
		return down || ready > briefReturn
	})
	return down
}

func (w *write) goesByAnotherReport() bool {
	n, _ := w.now().nodeOn(w.server.id)
	if !w.actor.leads {
		return !n.ready
	}
	return len(w.now().held(n.holder())) > 0 && slices.ContainsFunc(w.now().list(nodeLeases), func(l claim.Lease) bool { return l.Holder == n.holder() })
}

// mayLose returns the rule under which the server may lose a service, or else what stands against that.
func (w *write) mayLose(by account, service string) (why tally, objection string) {
	s, flags := w.server, w.actor.flags
	n, _ := by.nodes.nodeOn(s.id)
	switch {
	case s.approved[service]:
		return approvedRemoval, ""
	case w.setByHand(s, service):
		return "", "it was set by hand, and nobody has approved"
	case flags.actsAtOnce(by, n, service):
		return immediateRemoval, ""
	case !n.ready && !flags.isDown(n, by.at):
		return "", "its node is in its grace"
	case n.ready && !isShared(service) && flags.asks(by.names, n, service):
		return "", "its node asks for it"
	case isShared(service) && w.hasBetter(by, n, service):
		return yieldedRemoval, ""
	case flags.wanted(by.names, service) && !w.elsewhere(service):
		return "", takesLastCopy
	case flags.wanted(by.names, service):
		return "", "no better node has it"
	case w.isHeld(n, service):
		return "", endsHold
	case w.isEarly(n, service):
		return "", "its wait is not over"
	case isShared(service):
		return delayedRemoval, ""
	}
	return plainRemoval, ""
}

// hasBetter reports whether a Ready node that may be better has the name, or had when the writer looked.
// How long a check has failed depends on who looks, so that is taken from the report, which judgeReport checks.
func (w *write) hasBetter(by account, n node, name string) bool {
	flags := w.actor.flags
	mine := flags.rankBySigns(by.names, n, name)
	mine[isUp] = n.ready
	mine[hasNetwork] = !w.ever(w.sent.Add(-checkedFor), func(s *state, _ time.Time) bool {
		return s.reportsFailure(w.server) || len(s.held(n.holder())) == 0 // with no claim it need not report first, and nobody relies on it
	})
	mine[hasEndpoint] = !flags.anySource(by.names, "", name, asker.isLocal)
	return slices.ContainsFunc(w.cloud.servers, func(s *server) bool {
		had := s.has(name) || s.lost[name].at.After(w.sent.Add(-reliedFor))
		return s != w.server && had && w.ever(w.sent.Add(-checkedFor), func(in *state, _ time.Time) bool {
			other, _ := in.nodeOn(s.id)
			return other.ready && !other.excluded && !other.shows(always) && flags.rankBySigns(by.names, other, name).beats(mine)
		})
	})
}

// elsewhere reports whether LANDB has a name on the server of another Node.
func (w *write) elsewhere(name string) bool {
	return slices.ContainsFunc(w.cloud.servers, func(s *server) bool {
		return s != w.server && services(s.listed, "")[name] && w.ever(w.sent.Add(-checkedFor), func(in *state, _ time.Time) bool {
			_, exists := in.nodeOn(s.id)
			return exists
		})
	})
}

// judgeLastCopy checks that a wanted name which goes on a better node's account is still somewhere.
func (w *write) judgeLastCopy(name string, sights []*state) {
	unwanted := func(names *state) bool { return !names.at.IsZero() && !w.actor.flags.wanted(names, name) }
	if w.elsewhere(name) || unwanted(w.now()) {
		return
	}
	var limit tally
	for _, s := range w.cloud.servers {
		switch lost := s.lost[name]; {
		case s == w.server, s.foreign:
		case s.has(name) && !services(s.listed, "")[name]:
			limit = hiddenList
		case lost.at.After(w.sent.Add(-reliedFor)) && (!lost.yielded || w.abandoned):
			limit = lostBetter
		}
	}
	switch {
	case limit != "":
	case w.ever(w.sent.Add(-checkedFor), func(in *state, at time.Time) bool {
		n, _ := in.nodeOn(w.server.id)
		return w.actor.flags.actsAtOnce(account{in, in, at}, n, name)
	}):
		limit = overtakenWrite
	case slices.ContainsFunc(sights, unwanted):
		limit = laggingSource
	case w.crosses():
		limit = crossedWrites
	default:
		w.failf("%s: %s goes, but %s", w, name, takesLastCopy)
		return
	}
	w.excuse(limit, "the last copy of "+name+" goes")
}

// guarded reports whether the holds have been on throughout.
func (sim *simulation) guarded() bool {
	return !slices.ContainsFunc(sim.allSettings, func(s settings) bool { return !s.guard })
}

// setByHand reports whether a service has been on a server since before the installation, and Kubernetes has never explained it.
// A cache may show a Node of one time beside the sources of another.
func (sim *simulation) setByHand(s *server, service string) bool {
	if _, added := s.added[service]; added || !s.byHand[service] || !sim.guarded() {
		return false
	}
	var pools []string
	installed := sim.history[sim.installed:]
	for _, in := range installed {
		if n, exists := in.nodeOn(s.id); (n.ingress() || !exists) && !slices.Contains(pools, n.pool) {
			pools = append(pools, n.pool)
		}
	}
	return !slices.ContainsFunc(installed, func(in *state) bool {
		n, _ := in.nodeOn(s.id)
		return slices.ContainsFunc(sim.allSettings, func(flags settings) bool {
			return flags.asks(in, n, service) || slices.ContainsFunc(pools, func(pool string) bool { return flags.anySource(in, pool, service, nil) })
		})
	})
}

// isHeld reports whether a service that nobody asks for needs a person: by a hold that
// was shown, by a change of settings, or because it goes with most of the server's names.
func (w *write) isHeld(n node, service string) bool {
	if !w.guarded() {
		return false
	}
	s := w.server
	askedSince := func(since time.Time, flags settings, asked bool) bool {
		return w.ever(since, func(in *state, _ time.Time) bool {
			n, _ := in.nodeOn(s.id)
			return in.revision >= w.installed && flags.asks(in, n, service) == asked
		})
	}
	if shown, held := s.held[service]; held {
		return !w.askedAgain(s, service, shown)
	}
	if added, known := s.added[service]; known && isShared(service) {
		since := added.at.Add(-staleFor)
		if !askedSince(since, added.by.flags, false) && !askedSince(since, w.actor.flags, true) {
			return true
		}
	}
	had, left := services(entriesOf(s.metadata), ""), services(entriesOf(w.result), "")
	going := maps.Clone(had)
	maps.DeleteFunc(going, func(name string, _ bool) bool {
		return left[name] || s.approved[name] || !slices.Contains(manyNames, name)
	})
	return going[service] && len(going) >= 10 && 2*len(going) > len(had) && n.ready && !w.elsewhere(service)
}

// askedAgain reports whether, since a hold was last shown, anyone has had reason to think that it had ended.
func (sim *simulation) askedAgain(s *server, service string, shown time.Time) bool {
	return slices.ContainsFunc(sim.actors, func(a *actor) bool {
		if !isShared(service) {
			return sim.ever(shown.Add(-staleFor), func(in *state, _ time.Time) bool {
				n, _ := in.nodeOn(s.id)
				return a.flags.asks(in, n, service)
			})
		}
		return slices.ContainsFunc(a.sightsSince(shown), func(names *state) bool { return a.flags.wanted(names, service) })
	})
}

// isEarly reports whether the writer has yet to see a name go unasked for the whole removal
// delay, or DNS may still lead to a former ingress node whose set this is.
func (w *write) isEarly(n node, service string) bool {
	flags := w.actor.flags
	if !isShared(service) {
		return flags.guard && n.ready && !n.ingress() && n.sets == "" && service == setPrefix+flags.ingressSets &&
			w.sent.Before(w.server.lastShared.Add(flags.dnsLag-time.Second))
	}
	began := w.sent.Add(-flags.delay)
	return flags.delay > 0 && (w.actor.firstSight.After(began) || slices.ContainsFunc(w.actor.sightsSince(began), func(names *state) bool {
		return !names.at.After(w.sent) && flags.wanted(names, service)
	}))
}

// sightsSince returns the sources as the actor has seen them since some time.
func (a *actor) sightsSince(since time.Time) (sights []*state) {
	for i := range a.sights {
		if a.sights[i].at.After(since) {
			sights = append(sights, &a.sights[i])
		}
	}
	return sights
}
