package sim

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

const (
	// witnessedFor is how old a writer's read of a witness's server may be.
	witnessedFor = checkedFor + slowestRead + novaLatency
	// approvedFor is how long after a hold has ended its names may still be on their way out.
	approvedFor = 5 * time.Minute

	takesLastCopy = "takes the last copy"
)

// loss is a name's leaving a server.
type loss struct {
	at time.Time
	// confirmed is set if the writer had to confirm a witness, and its write went as it expected.
	confirmed bool
}

// approved reports whether a person has lately approved a hold on a server.
func (w *world) approved(on nova.ServerID) bool {
	n, _ := w.now().nodeOn(on)
	return n.approval != "" && w.ever(time.Now().Add(-approvedFor), func(s *state, _ time.Time) bool { return s.holdOn(n) == n.approval })
}

// guarded reports whether a name could leave only for a witness, by all that was true or in the writer's sight.
func (w *write) guarded(name string) bool {
	views := []*state{w.now()}
	if w.inputs.sources != nil {
		views = append(views, &w.inputs)
	}
	if w.actor.leads { // its clean-ups share one view, so the last snapshot need not be this one's
		w.ever(w.sent.Add(-2*longestLag), func(s *state, _ time.Time) bool { views = append(views, s); return false })
	}
	approved := w.approved(w.server.id)
	return !w.ever(w.sent.Add(-checkedFor), func(nodes *state, _ time.Time) bool {
		return slices.ContainsFunc(views, func(names *state) bool { return !w.actor.flags.needsWitness(nodes, names, w.server.id, name, approved) })
	})
}

// judgeLastCopy checks that a withdrawal or a guarded removal leaves the name on a node that is to keep it.
func (w *write) judgeLastCopy(name string) {
	if s := w.server; w.post == nil && s.surplus && !services(s.posted, "")[name] {
		return // it went with the POST, and LANDB took it up again from one surplus key when another was deleted
	}
	guarded := w.guarded(name)
	w.server.lost[name] = loss{time.Now(), guarded && !w.abandoned && !w.crosses()}
	if !guarded {
		return
	}
	var limit tally
	for _, other := range w.cloud.servers {
		stays := other != w.server && w.ever(w.sent.Add(-checkedFor), func(s *state, _ time.Time) bool {
			n, _ := s.nodeOn(other.id)
			return n.ready && n.ingress() && !w.actor.flags.withdraws(n)
		})
		switch lost := other.lost[name]; {
		case !stays:
		case services(other.listed, "")[name]:
			w.counts[witnessedRemoval]++
			return
		case services(entriesOf(other.metadata), "")[name]:
			limit = hiddenList
		case lost.at.After(w.sent.Add(-witnessedFor)) && (!lost.confirmed || w.abandoned):
			limit = lostWitness
		}
	}
	if limit == "" && w.crosses() {
		limit = crossedWrites
	}
	if limit == "" {
		w.failf("%s: that %s of %s", w, takesLastCopy, name)
	} else {
		w.excuse(limit, "the last copy of "+name+" goes")
	}
}

// judgeReplaced checks that a NotReady node loses nothing on account of nodes that have published nothing.
func (w *write) judgeReplaced(service string) {
	published := func(n node) bool {
		s := w.cloud.server(n.server)
		for _, lost := range s.lost {
			if lost.at.After(w.sent.Add(-witnessedFor)) {
				return true
			}
		}
		return len(entriesOf(s.metadata)) > 0
	}
	if w.actor.flags.keepLast && !w.crosses() && !w.ever(w.sent.Add(-checkedFor), func(s *state, at time.Time) bool {
		n, exists := s.nodeOn(w.server.id)
		return !exists || !w.actor.flags.keepsUntil(published, s, n, at)
	}) {
		w.failf("%s: %s is lost before a replacement has published", w, service)
	}
}

// judgeDelay checks that an agent has itself seen a name go unasked for the whole of the removal delay.
func (w *write) judgeDelay(name string) {
	flags, delay := w.actor.flags, w.actor.flags.delay
	if delay == 0 && flags.guard {
		delay = 10 * time.Minute
	}
	if delay == 0 || w.actor.leads || w.crosses() || !slices.Contains(w.names, name) || flags.wanted(&w.inputs, name) {
		return
	}
	if flags.ingressService != "" && !w.inputs.hasEndpoint(flags.ingressService, w.actor.node) || w.ever(w.sent.Add(-checkedFor), func(s *state, _ time.Time) bool {
		n, _ := s.nodeOn(w.server.id)
		return !n.ready || !n.ingress() || flags.withdraws(n)
	}) {
		return // a waiting name never blocks a withdrawal
	}
	for _, src := range w.inputs.sources {
		if src.excluded && slices.Contains(src.hosts, name+".cern.ch") {
			return
		}
	}
	began := w.sent.Add(-delay)
	if w.actor.sights[0].at.After(began) || slices.ContainsFunc(w.actor.sights, func(s state) bool {
		return s.at.After(began) && !s.at.After(w.sent) && flags.wanted(&s, name)
	}) {
		w.failf("%s: %s goes before its delay is over", w, name)
	}
	w.counts[delayedRemoval]++
}

// judgeFlapping checks that, once the cluster is at rest, no name keeps coming and going.
func (w *write) judgeFlapping() {
	before, after := services(entriesOf(w.server.metadata), ""), services(entriesOf(w.result), "")
	for _, name := range w.names {
		if w.atRest && before[name] != after[name] {
			if w.server.turns[name]++; w.server.turns[name] > 2 {
				w.failf("%s: %s flaps", w, name)
			}
		}
	}
}

// credulous answers an agent's questions about other nodes from its own caches, which takes the confirmation out.
type credulous struct {
	*view
	agent.Cloud
}

func (c credulous) cached(k kind) (s *state) {
	c.do(func() {
		s = c.now()
		if i := slices.IndexFunc(c.joined, func(f *feed) bool { return f.kind == k && f.shown != nil }); i >= 0 {
			s = c.joined[i].shown
		}
	})
	return s
}

func (c credulous) Node(ctx context.Context, name string) (n desired.Node, exists bool, err error) {
	if name == c.node {
		return c.actor.Node(ctx, name)
	}
	cached := c.cached(ingressNodes).nodes[name]
	c.do(func() { n = c.read(cached) })
	return n, n.Name != "", nil
}

// credulousClaims is apart from credulous, since Nova and the claims each have a List.
type credulousClaims struct {
	*actor
	caches credulous
}

func (c credulousClaims) List(ctx context.Context) ([]suffix.Claim, error) {
	list, err := c.actor.List(ctx)
	for i, claim := range list {
		if cached := c.caches.cached(claims).claims[claim.Number]; claim.Holder.Node != c.node && cached.UID == claim.UID {
			list[i].Report = cached.Report
		}
	}
	return list, err
}

func (c credulous) List(ctx context.Context, progress func(int)) ([]nova.Server, error) {
	return c.Cloud.List(ctx, progress)
}

func (c credulous) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	for _, claim := range c.cached(claims).listClaims() {
		if inventory := claim.Report.Inventory; claim.Holder.Server == id && claim.Holder.Node != c.node && inventory != nil {
			var names []string
			for _, name := range inventory.Shared {
				names = append(names, string(name))
			}
			return landb.Metadata{aliasKey: strings.Join(names, ",")}, nil
		}
	}
	return c.Cloud.Metadata(ctx, id)
}

func TestFailsWithoutTheWitnessCheck(t *testing.T) {
	t.Parallel()
	failsWithout(t, func(w *world) { w.uncheckedWitnesses = true }, takesLastCopy)
}
