package sim

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

var (
	seeds    = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSimulation runs")
	onlySeed = flag.Uint64("seed", 0, "the one seed that TestSimulation runs, with its trace and the agents' logs")
)

const (
	defaultSeeds = 300
	// settleWithin allows for a resync, a sweep and the back-off from a refusal.
	settleWithin = time.Hour
	// maxFailures ends a run of many seeds.
	maxFailures = 3
)

// simulation is the run of one seed.
type simulation struct {
	*world
	cloud cloud
	rand  dice

	names   []string
	badName string
	pools   bool
	// maintained is set in the runs that have withdrawals, endpoints and guards.
	maintained bool
	// byName is the share of Nodes that have no providerID.
	byName float64
	// installed is the revision at which the first agent could start.
	installed   int
	allSettings []settings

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
func simulate(t *testing.T, seed uint64, prepare func(*world)) (sim *simulation) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		sim = &simulation{world: newWorld(ctx, seed)}
		sim.rand = sim.dice("events")
		sim.connect = func(a *actor) agent.Cloud { return &client{sim, a, map[nova.ServerID]reading{}} }
		if prepare != nil {
			prepare(sim.world)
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
		count = 5 + sim.rand.IntN(25)
		return sim.pause()
	})
	for ; ok && count > 0; count-- {
		ok = sim.step(func() time.Duration { sim.disturb(); return sim.pause() })
	}
	// What the events have set going ends first, and then the last grace period and the last late write.
	ok = ok && sim.step(func() time.Duration { return time.Minute }) &&
		sim.step(func() time.Duration { sim.calm(); return latest + longestLag }) &&
		sim.step(func() time.Duration { sim.repair(); sim.atRest = true; return afterOutage }) &&
		sim.step(func() time.Duration {
			if err := sim.unsettled(true); err != nil && !sim.needsTimers && sim.counts[refusal] == 0 {
				sim.failf("waits for a resync or a sweep, although every change could be seen: %v", err)
			}
			return 0
		})
	deadline := time.Now().Add(settleWithin)
	for settled := false; ok && !settled; {
		ok = sim.step(func() time.Duration {
			err := sim.unsettled(false)
			if err == nil && time.Since(sim.lastWrite) < min(sim.settings.resync, 5*time.Minute) {
				err = fmt.Errorf("the last write was %s ago", time.Since(sim.lastWrite))
			}
			if err == nil && sim.approveAll() {
				sim.counts[lastingHold]++
				err = errors.New("a hold has just been approved")
			}
			if settled = err == nil; settled {
				sim.judgeLists()
				return 0
			}
			if time.Now().After(deadline) {
				sim.failf("not settled %s after the last fault: %v", settleWithin, err)
			}
			return 30 * time.Second
		})
	}
}

// calm ends the faults, and gives every Ready node an agent.
func (sim *simulation) calm() {
	sim.logf("the faults stop")
	sim.weather = weather{}
	if len(sim.readyNodes()) == 0 {
		sim.join(sim.drawNode("n6")) // someone must lead
	}
	for _, name := range sim.readyNodes() {
		sim.start(name)
	}
}

// approveAll reports whether any Ready node had a hold to approve.
func (sim *simulation) approveAll() (found bool) {
	for _, name := range sim.readyNodes() {
		found = sim.approve(sim.now().nodes[name]) || found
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
		claimed := slices.ContainsFunc(now.listClaims(), func(c suffix.Claim) bool { return c.Holder.Server == s.id })
		unclaimed := func(e entry) bool { return s.strays[e.claimed()] != "" && !now.claimedBy(s, e.claimed()) }
		switch {
		case s.foreign || s.deleted:
		case !exists && !claimed && len(s.metadata) > 1 && s.metadata[ownerKey] == "" && (!s.marked || s.crossed || s.metadata[setKey] == editedSet):
			sim.excuse(unmarkedOrphan, string(s.id))
			s.delete()
		case exists && sim.kept(n) && slices.ContainsFunc(sorted(s.listed), unclaimed):
			sim.excuse(keptStray, string(s.id))
			sim.editNode(n.name, func(n *node) { n.ready = true })
			sim.start(n.name)
		}
	}
}

// judgeLists checks that LANDB has what the settled metadata says.
func (sim *simulation) judgeLists() {
	for _, s := range sim.cloud.servers {
		if sim.isFull(s) {
			sim.counts[overQuota]++
		}
		if n, exists := sim.now().nodeOn(s.id); exists && sim.kept(n) {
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
		sim := simulate(t, *onlySeed, func(w *world) { w.verbose = true })
		if t.Log("\n" + sim.story()); sim.failure != "" {
			t.Error(sim.failure)
		}
		return
	}
	var (
		next, failures atomic.Uint64
		mu             sync.Mutex
		// met counts the seeds in which each thing happened, and total how often.
		met, total = map[tally]int{}, map[tally]int{}
	)
	t.Run("seeds", func(t *testing.T) {
		for range runtime.GOMAXPROCS(0) {
			t.Run("worker", func(t *testing.T) {
				t.Parallel()
				for seed := next.Add(1); seed <= *seeds && failures.Load() < maxFailures; seed = next.Add(1) {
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
	drawn := slices.Clone(faults)
	for _, e := range slices.Concat(events, maintenance) {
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

func TestFailsWithoutTheClaimCheck(t *testing.T) {
	t.Parallel()
	failsWithout(t, func(w *world) { w.uncheckedClaims = true }, "is written without its claim")
}

// failsWithout looks for a seed that passes, and fails in the given words once a safeguard is taken out.
func failsWithout(t *testing.T, takeOut func(*world), failure string) {
	const tries = 2000
	for seed := range uint64(tries) {
		if sim := simulate(t, seed, takeOut); strings.Contains(sim.failure, failure) && simulate(t, seed, nil).failure == "" {
			t.Logf("seed %d: %s", seed, sim.failure)
			return
		}
	}
	t.Errorf("none of %d seeds noticed that the safeguard is gone", tries)
}
