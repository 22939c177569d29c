package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/nova"
)

var (
	firstSeed   = flag.Uint64("first", 1, "the first seed that TestSimulation runs")
	seeds       = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSimulation runs")
	onlySeed    = flag.Uint64("seed", 0, "the one seed that TestSimulation runs, with its trace and the agents' logs")
	maxFailures = flag.Uint64("failures", 3, "after how many failing seeds TestSimulation stops")
)

const (
	defaultSeeds = 300
	// settleWithin allows for a resync, a sweep and the back-off from a refusal.
	settleWithin = time.Hour
)

// simulation is the run of one seed.
type simulation struct {
	*world
	cloud cloud
	rand  dice

	names   []string
	badName string
	pools   bool
	// favoured, if set, makes the run a short one, mostly of that event, in which only the caches misbehave.
	favoured tally
	// byName is the share of Nodes that have no providerID.
	byName float64
	// installed is the revision at which the first agent could start.
	installed   int
	allSettings []settings
	actors      []*actor
	// calmed is when the faults stopped, or a person last approved. approvals counts those rounds.
	calmed, lastRefusal time.Time
	approvals           int

	// needsTimers is set once a server has changed in a way that only a periodic read can find.
	needsTimers bool
	// atRest is set once nothing changes but what the agents and the leader do.
	atRest  bool
	failure string
}

func (sim *simulation) failf(format string, args ...any) {
	if sim.failure == "" {
		sim.failure = fmt.Sprintf(format, args...)
		sim.logf("FAILURE: %s", sim.failure)
	}
}

// simulate runs one seed to its end. prepare, unless nil, changes the world before it starts.
func simulate(t *testing.T, seed uint64, prepare func(*simulation)) (sim *simulation) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		sim = &simulation{world: newWorld(ctx, seed)}
		sim.rand = sim.dice("events")
		sim.connect = func(a *actor) agent.Cloud {
			sim.actors = append(sim.actors, a)
			return &client{sim, a, map[nova.ServerID]reading{}}
		}
		sim.stored = sim.judgeReport
		if prepare != nil {
			prepare(sim)
		}
		sim.run()
		sim.do(stop)
		sim.running.Wait()
	})
	return sim
}

// step runs f, and then lets the time pass that it returns. It reports whether all is still well.
func (sim *simulation) step(f func() time.Duration) (ok bool) {
	var d time.Duration
	sim.do(func() { d = f() })
	time.Sleep(d)
	sim.do(func() { ok = sim.failure == "" })
	return ok
}

func (sim *simulation) run() {
	var count int
	ok := sim.step(func() time.Duration {
		sim.install()
		sim.holdElections()
		if count = 4 + sim.rand.IntN(17); sim.favoured != "" {
			count, sim.weather = 5, weather{lag: 0.5}
		}
		return sim.pause()
	})
	for ; ok && count > 0; count-- {
		ok = sim.step(func() time.Duration { sim.disturb(); return sim.pause() })
	}
	// What the events have set going ends first, then the last late write, and then the graces.
	ok = ok && sim.step(func() time.Duration { return 2 * time.Minute }) && sim.step(sim.calm)
	if ok && sim.counts[silentAgent] > 0 {
		ok = sim.await(sim.checkSilent) && sim.step(sim.startAll)
	}
	ok = ok && sim.step(func() time.Duration {
		sim.repair()
		sim.atRest = true
		return afterOutage + sim.graces()
	}) && sim.step(func() time.Duration {
		if time.Since(sim.lastWrite) > time.Minute && !sim.needsTimers {
			sim.judgeStatus()
		}
		if err := sim.unsettled(true); err != nil && !sim.needsTimers && sim.counts[refusal] == 0 {
			sim.failf("waits for a resync or a sweep, although every change could be seen: %v", err)
		}
		return 0
	})
	for approved := true; ok && approved; {
		ok = sim.await(sim.unquiet) && sim.step(func() time.Duration {
			sim.judgeLists()
			sim.judgeStatus()
			if approved = sim.approveAll(); approved {
				return time.Minute
			}
			return 0
		})
	}
}

// graces is long enough for each check to fail and to count again, and for a head start after each.
func (sim *simulation) graces() time.Duration {
	return max(sim.settings.grace, 2*sim.settings.notServingGrace) + time.Minute
}

// await lets time pass until a check does, which must be within settleWithin of the last fault.
func (sim *simulation) await(check func() error) bool {
	for passed := false; !passed; {
		if !sim.step(func() time.Duration {
			err := check()
			if passed = err == nil; passed {
				return 0
			}
			if time.Since(sim.calmed) > settleWithin {
				sim.failf("not settled %s after the last fault: %v", settleWithin, err)
			}
			return 30 * time.Second
		}) {
			return false
		}
	}
	return true
}

// unquiet fails until the cluster has settled, and nothing has been written since for a good while.
// The retry of what LANDB refuses needs its confirmation, and no other Lease may be stored unchanged.
func (sim *simulation) unquiet() error {
	sim.repair()
	quietFor := min(sim.settings.resync*5/4, 5*time.Minute)
	switch err := sim.unsettled(false); {
	case err != nil:
		return err
	case time.Since(sim.lastWrite) < quietFor:
		return fmt.Errorf("the last write was %s ago", time.Since(sim.lastWrite))
	case time.Since(sim.lastConfirmation) < quietFor && time.Since(sim.lastRefusal) > quietFor:
		return fmt.Errorf("a Lease was stored unchanged %s ago", time.Since(sim.lastConfirmation))
	}
	return nil
}

// calm ends the faults. In some runs it leaves Ready nodes without an agent.
func (sim *simulation) calm() time.Duration {
	sim.logf("the faults stop")
	sim.weather, sim.calmed = weather{}, time.Now()
	if len(sim.readyNodes()) == 0 {
		sim.join(sim.drawNode("n6")) // someone must lead
	}
	wait, ready := sim.startAll(), sim.readyNodes()
	if name := pick(sim.rand, ready...); len(ready) > 1 && sim.rand.chance(0.3) {
		sim.counts[silentAgent]++
		sim.kill(name)
		sim.editNode(name, func(n *node) { n.leaving = sim.drawSign() })
	}
	return wait
}

func (sim *simulation) startAll() time.Duration {
	for _, name := range sim.readyNodes() {
		sim.start(name)
	}
	return latest + longestLag
}

// approveAll reports whether any node had a hold to approve.
func (sim *simulation) approveAll() (found bool) {
	for _, name := range sortedKeys(sim.now().nodes) {
		found = sim.approveHolds(name) || found
	}
	for _, s := range sim.cloud.servers {
		clear(s.turns)
	}
	sim.approvals++
	if sim.calmed = time.Now(); sim.approvals > 5 {
		sim.failf("holds keep coming back after their approval")
	}
	return found
}

func (sim *simulation) readyNodes() []string {
	nodes := sim.now().nodes
	return slices.DeleteFunc(sortedKeys(nodes), func(name string) bool { return !nodes[name].ready })
}

// repair does what the design leaves to an operator.
func (sim *simulation) repair() {
	now := sim.now()
	for _, s := range sim.cloud.servers {
		n, exists := now.nodeOn(s.id)
		have := sortedKeys(services(entriesOf(s.metadata), s.metadata[setKey]))
		leased := slices.ContainsFunc(now.list(claims, nodeLeases), func(l claim.Lease) bool { return l.Holder.Server == s.id })
		strays := slices.DeleteFunc(sorted(s.listed), func(e entry) bool { return s.strays[e.claimed()] == "" || now.claimedBy(s, e.claimed()) })
		switch {
		case s.foreign || s.deleted:
		case !exists && !leased && len(s.metadata) > 1 && sim.isOrphan(s):
			if s.name != "forgotten" && slices.ContainsFunc(have, func(service string) bool { return !s.byHand[service] && service != setPrefix+editedSet }) {
				sim.excuse(unmarkedOrphan, string(s.id))
			}
			s.delete()
		case !exists || len(strays) == 0:
		case n.ready:
			if sim.cloud.refusesDuplicates && sim.approveHolds(n.name) { // a hand-set entry is in another node's way
				sim.needsTimers = true
			}
		case sim.cloud.refusesDuplicates:
			if slices.ContainsFunc(strays, func(e entry) bool { return !sim.mayBeByHand(s, e.name) }) {
				sim.excuse(keptStray, string(s.id))
			}
			sim.editNode(n.name, func(n *node) { n.ready = true })
			sim.start(n.name)
			sim.needsTimers = true
		}
	}
}

// isOrphan reports whether the leader may have had no grounds to clear a server that no Node or Lease refers to.
func (sim *simulation) isOrphan(s *server) bool {
	if owner := s.metadata.Owner(); owner != "" {
		return sim.settings.clusterID != "" || owner != clusterID
	}
	return !s.marked || s.crossed || s.metadata[setKey] == editedSet
}

// judgeLists checks that LANDB has what the settled metadata says.
func (sim *simulation) judgeLists() {
	for _, s := range sim.cloud.servers {
		if sim.isFull(s) {
			sim.counts[overQuota]++
		}
		if n, exists := sim.now().nodeOn(s.id); exists && !n.ready && len(s.metadata) > 1 {
			continue
		}
		switch {
		case maps.Equal(s.listed, entriesOf(s.metadata)):
		case s.crossed, s.surplus:
			sim.excuse(hiddenList, string(s.id))
		default:
			sim.failf("server %s has settled on %v, but LANDB has %v", s.id, s.metadata, texts(s.listed))
		}
	}
}

// story returns the trace up to the failure, if any.
func (sim *simulation) story() string {
	end := slices.IndexFunc(sim.trace, func(line string) bool { return strings.Contains(line, "FAILURE") }) + 1
	if end == 0 {
		end = len(sim.trace)
	}
	return strings.ReplaceAll(strings.Join(sim.trace[:end], "\n"), padding, "~")
}

func TestSimulation(t *testing.T) {
	if *onlySeed != 0 {
		sim := simulate(t, *onlySeed, func(sim *simulation) { sim.verbose = true })
		if t.Log("\n" + sim.story()); sim.failure != "" {
			t.Error(sim.failure)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // a run leaves nothing behind, and collecting took a third of its time
	var (
		next, failures atomic.Uint64
		mu             sync.Mutex
		// met counts the seeds in which each thing happened, and total how often.
		met, total = map[tally]int{}, map[tally]int{}
	)
	next.Store(*firstSeed - 1)
	t.Run("seeds", func(t *testing.T) {
		for range runtime.GOMAXPROCS(0) {
			t.Run("worker", func(t *testing.T) {
				t.Parallel()
				for seed := next.Add(1); seed < *firstSeed+*seeds && failures.Load() < *maxFailures; seed = next.Add(1) {
					sim := simulate(t, seed, nil)
					if sim.failure != "" {
						failures.Add(1)
						t.Errorf("seed %d: %s\nreplay: go test ./test/sim -run TestSimulation -seed=%[1]d\n%[3]s", seed, sim.failure, sim.story())
					}
					mu.Lock()
					for what, count := range sim.counts {
						met[what]++
						total[what] += count
					}
					mu.Unlock()
				}
			})
		}
	})
	for _, what := range sortedKeys(met) {
		t.Logf("%7d times in %5d of %d seeds: %s", total[what], met[what], *seeds, what)
	}
	if !t.Failed() && *seeds >= defaultSeeds {
		checkCoverage(t, met)
	}
}

// checkCoverage fails a run that passed because little happened, or because much was excused.
func checkCoverage(t *testing.T, met map[tally]int) {
	drawn := slices.Clone(occasions)
	for _, e := range events {
		drawn = append(drawn, e.name)
	}
	for _, what := range drawn {
		if met[what] < int(*seeds)/50 {
			t.Errorf("only %d of %d seeds drew this: %s", met[what], *seeds, what)
		}
	}
	for _, limit := range limits {
		rare := int(*seeds) / 12
		if limit == overtakenWrite { // the events aim for it: many nodes return within a call's time
			rare = int(*seeds) / 4
		}
		if met[limit] > rare {
			t.Errorf("%d of %d seeds needed this excuse, which is not rare: %s", met[limit], *seeds, limit)
		}
	}
}

func TestSeedReplays(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		// The order of lines within one instant is the scheduler's.
		first, second := slices.Sorted(slices.Values(simulate(t, seed, nil).trace)), slices.Sorted(slices.Values(simulate(t, seed, nil).trace))
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("seed %d went two ways:\n%s\n%s", seed, first[i], second[i])
			}
		}
		if len(first) != len(second) || len(first) == 0 {
			t.Errorf("seed %d gave %d lines, and then %d", seed, len(first), len(second))
		}
	}
}
