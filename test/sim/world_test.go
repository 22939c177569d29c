package sim

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
)

// state is the API server's content from one moment on. It is never changed.
type state struct {
	at           time.Time
	revision     int
	nodes        map[string]node
	sources      map[string]asker
	defaultClass string
	// endpoints has, for each Service, the nodes where it has a ready endpoint.
	endpoints map[types.NamespacedName][]string
	leases    map[string]lease
	// closed has the nodes on whose ports nothing listens. Only their own agents can tell.
	closed map[string]bool
	// asked counts the changes to the sources, the default class and the endpoints.
	asked int
}

// claim returns the claim to a number, which is empty if there is none.
func (s *state) claim(number int) claim.Lease {
	return s.leases[claim.Lease{Number: landb.Suffix(number)}.Name()].Lease
}

// held returns the numbers that a holder claims, in order.
func (s *state) held(holder claim.Holder) []int {
	var numbers []int
	for _, l := range s.leases {
		if l.IsClaim() && l.Holder == holder {
			numbers = append(numbers, int(l.Number))
		}
	}
	slices.Sort(numbers)
	return numbers
}

// reportOf returns what a node's Leases say of its server, or nil.
func (s *state) reportOf(name string) *placement.Report {
	own := slices.DeleteFunc(s.list(claims, nodeLeases), func(l claim.Lease) bool { return l.Holder != s.nodes[name].holder() })
	l, _ := claim.Reporting(claim.Of(desired.Node{Name: name}, own))
	return l.Report.Placement
}

// weather is how often things go wrong by themselves. Each figure is a chance per call or per update.
type weather struct{ lag, api, nova, crash float64 }

// world is a cluster and the processes on it. Its methods need mu, unless they say otherwise.
type world struct {
	ctx   context.Context
	seed  uint64
	began time.Time
	// connect gives a process its way to Nova.
	connect func(*actor) agent.Cloud
	// stored, unless nil, is told of each write to a Lease. The old one is empty if there was none.
	stored  func(by *actor, old, stored lease)
	planted fault
	verbose bool
	running sync.WaitGroup

	mu sync.Mutex
	// history ends with the present state.
	history   []*state
	weather   weather
	settings  settings
	processes map[string]*process
	feeds     []*feed
	trace     []string
	counts    map[tally]int
	// lastWrite is when a server or a Lease last changed. lastConfirmation also counts what goes
	// with an attempt at a write: a Lease that is stored unchanged, or as uncertain. Neither counts pings.
	lastWrite, lastConfirmation time.Time
}

// fault is a safeguard that is taken out, to show that the simulation would miss it.
type fault int

const (
	// uncheckedClaims takes the compare-and-swap out of a Lease's update.
	uncheckedClaims fault = iota + 1
	// uncheckedBetter has agents take their caches' word that a better node has a name.
	uncheckedBetter
	// blindProbe has every port seem open.
	blindProbe
)

// tally names something that is counted over a run.
type tally string

func newWorld(ctx context.Context, seed uint64) *world {
	return &world{
		ctx: ctx, seed: seed, began: time.Now(), history: []*state{{at: time.Now()}},
		settings:  defaults(),
		processes: map[string]*process{}, counts: map[tally]int{},
	}
}

// do runs f with mu held.
func (w *world) do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// after runs f, with mu held, in d from now.
func (w *world) after(d time.Duration, f func()) {
	time.AfterFunc(d, func() {
		w.do(func() {
			if w.ctx.Err() == nil {
				f()
			}
		})
	})
}

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%014.9f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

// dice depends on the seed, the time and what it is for, and not on the order
// in which goroutines ask. So a run replays, and no two calls end at one instant.
// It does not need mu.
func (w *world) dice(purpose ...string) dice {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(purpose, "/")))
	return dice{rand.New(rand.NewPCG(hash.Sum64()+w.seed, uint64(time.Since(w.began))))}
}

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(d.Int64N(int64(limit)))
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// edited returns a copy of m with the key set to value, or removed if value is nil.
func edited[K comparable, V any](m map[K]V, key K, value *V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	if delete(next, key); value != nil {
		next[key] = *value
	}
	return next
}

func (w *world) now() *state { return w.history[len(w.history)-1] }

// ever reports whether f holds for a state that was current at some time since
// the given one. It passes the last such time.
func (w *world) ever(since time.Time, f func(*state, time.Time) bool) bool {
	until := time.Now()
	for _, s := range slices.Backward(w.history) {
		if until.Before(since) {
			break
		}
		if f(s, until) {
			return true
		}
		until = s.at
	}
	return false
}

// commit makes a new state, and sends it to the feeds of the kinds that it changes.
func (w *world) commit(change func(*state), kinds ...kind) {
	next := *w.now()
	next.at, next.revision = time.Now(), next.revision+1
	if change(&next); slices.Contains([]kind{sources, defaultClasses, endpoints}, append(kinds, "")[0]) {
		next.asked++
	}
	w.history = append(w.history, &next)
	for _, f := range w.feeds {
		if slices.Contains(kinds, f.kind) {
			f.send(&next)
		}
	}
}

// putNode creates or updates a Node.
func (w *world) putNode(n node) {
	old, exists := w.now().nodes[n.name]
	if n.uid == "" {
		n.uid = types.UID(fmt.Sprint(n.name, "@", w.now().revision))
	}
	if exists && (old.ready != n.ready || !n.ready && old.sick != n.sick) || n.since.IsZero() {
		n.since = time.Now().Truncate(time.Second)
	}
	if old.ready || n.failed.IsZero() {
		n.failed = n.since
	}
	n.readings = map[nodeSettings]desired.Node{}
	w.logf("Node %s", n)
	w.commit(func(s *state) { s.nodes = edited(s.nodes, n.name, &n) }, ownNode, ingressNodes, allNodes)
}

func (w *world) editNode(name string, edit func(*node)) {
	n := w.now().nodes[name]
	edit(&n)
	w.putNode(n)
}

func (w *world) deleteNode(name string) {
	w.logf("Node %s deleted", name)
	w.commit(func(s *state) { s.nodes = edited(s.nodes, name, nil) }, ownNode, ingressNodes, allNodes)
}

func (w *world) putSource(src asker) {
	if src.created = w.now().sources[src.name].created; src.created.IsZero() {
		src.created = time.Now()
	}
	src.requests = src.read()
	w.logf("source %.1000s", src)
	w.commit(func(s *state) { s.sources = edited(s.sources, src.name, &src) }, sources)
}

func (w *world) deleteSource(name string) {
	w.logf("source %s deleted", name)
	w.commit(func(s *state) { s.sources = edited(s.sources, name, nil) }, sources)
}

func (w *world) setDefaultClass(class string) {
	w.logf("default class %q", class)
	w.commit(func(s *state) { s.defaultClass = class }, defaultClasses)
}

// setEndpoint gives a Service a ready endpoint on a node, or takes it away.
func (w *world) setEndpoint(service, node string, ready bool) {
	key := types.NamespacedName{Namespace: usualNamespace, Name: service}
	nodes := slices.DeleteFunc(slices.Clone(w.now().endpoints[key]), func(name string) bool { return name == node })
	if ready {
		nodes = append(nodes, node)
	}
	if len(nodes) != len(w.now().endpoints[key]) {
		w.logf("Service %s has endpoints on %v", service, nodes)
		w.commit(func(s *state) { s.endpoints = edited(s.endpoints, key, &nodes) }, endpoints)
	}
}

// setListening opens or closes a node's serving ports. They are open to begin with.
func (w *world) setListening(node string, listens bool) {
	if w.now().closed[node] == listens {
		w.logf("node %s listens: %t", node, listens)
		w.commit(func(s *state) { s.closed = edited(s.closed, node, new(!listens)) })
	}
}

// setServing starts or stops the ingress controller on a node: both its ports and its endpoint.
func (w *world) setServing(node string, serves bool) {
	w.setListening(node, serves)
	w.setEndpoint(controller, node, serves)
}

// approve annotates a Node with the ids of the holds in its report, and returns those holds.
func (w *world) approve(name string) []placement.Held {
	holds := w.now().reportOf(name).Holds()
	var ids []string
	for _, hold := range holds {
		ids = append(ids, hold.ID)
	}
	if len(ids) > 0 {
		w.editNode(name, func(n *node) { n.approval = strings.Join(ids, ",") })
	}
	return holds
}

func (s *state) hasEndpoint(service, node string) bool {
	return slices.Contains(s.endpoints[types.NamespacedName{Namespace: usualNamespace, Name: service}], node)
}
