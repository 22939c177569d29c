package plan

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/source"
)

func TestANewHostTakesAReadAWriteAndAReport(t *testing.T) {
	w := newWorld(t, "a")
	w.ask("a", "b")
	for _, want := range []Verb{ReadServer, Write, UpdateLease, Wait} {
		a, _ := w.step()
		if reported := len(w.claims[0].Report.Placement.Shared); a.Verb != want || (reported == 2) != (want == UpdateLease || want == Wait) {
			t.Fatalf("got %q with %d names reported, want %q, and the name reported only once it has landed", a.Verb, reported, want)
		}
	}
}

func TestWrites(t *testing.T) {
	outage := func(landb.Call) error { return errOutage }
	for name, tc := range map[string]struct {
		published []string
		then      func(*world)
		period    time.Duration
		want      string
	}{
		"nothing to do": {[]string{"a"}, func(w *world) { w.restart() }, time.Hour, ""},
		"a refused name is found by halving, shown to be at fault, and retried ever more slowly": {
			[]string{"a"}, func(w *world) { w.ask("a", "b1", "b2"); w.refuse("b2") }, 30 * time.Second,
			"0 a,b1,b2!; 1 a,b1; 2 a,b1,b2!; 3 a,b1; 7 a,b1,b2!; 17 a,b1,b2!",
		},
		"a removal goes ahead of refused additions": {
			[]string{"a", "old"}, func(w *world) { w.ask("a", "b1", "b2"); w.refuse("b1") }, time.Second, "0 a,b1,b2!; 1 a",
		},
		"a LANDB that takes no write gets only probes": {
			[]string{"a"}, func(w *world) { w.ask("a", "b"); w.refuse("") }, 20 * time.Second, "0 a,b!; 1 a!; 3 a!; 7 a!; 15 a!",
		},
		"an outage is backed off from, and blames no name": {
			[]string{"a"}, func(w *world) { w.ask("a", "b", "c"); w.fails = outage }, 10 * time.Second, "0 a,b,c!; 1 a,b,c!; 3 a,b,c!; 7 a,b,c!",
		},
		"another namespace does not wait for the halving": {
			[]string{"a"}, func(w *world) { w.ask(append(many("b", 3000), "a", "z")...); w.refuse("b0") }, time.Second, "0 380 names!; 1 a,z",
		},
		"refusals outlast a restart": {
			[]string{"a"}, func(w *world) {
				w.ask("a", "b1", "b2")
				w.refuse("b1")
				w.run(4 * time.Second)
				w.restart()
				w.ask("a", "b1", "b2", "c")
			}, 4 * time.Second, "0 a,b2,c",
		},
		"and a spell of NotReady": {
			[]string{"a"}, func(w *world) {
				w.ask("a", "b")
				w.refuse("b--")
				w.run(time.Hour)
				w.node.Ready = false
				w.run(time.Second)
				w.node.Ready = true
			}, 4 * time.Second, "0 a",
		},
		"a refused set slows as a name does, and holds up none": {
			[]string{"a"}, func(w *world) { w.node.Sets = []string{"WEB"}; w.refuse("WEB"); w.ask("a", "b") }, 20 * time.Second, "0 WEB!; 0 a,b; 5 WEB!; 15 WEB!",
		},
		"an edited set is tried at once": {
			nil, func(w *world) {
				w.node.Sets = []string{"WBE"}
				w.refuse("WBE")
				w.run(time.Hour)
				w.node.Sets = []string{"WEB"}
			}, time.Second, "0 WEB",
		},
		"the POST goes first even if it changes no key": {
			many("a", 9), func(w *world) { w.ask(many("a", 6)...) }, time.Minute, "0 6 names; 0 delete landb-alias3",
		},
		"a removal stops when its names are wanted again": {
			many("a", 15), func(w *world) {
				w.ask(many("a", 6)...)
				for len(w.server) == 6 {
					w.step()
				}
				w.ask(many("a", 15)...)
			}, time.Minute, "1 15 names",
		},
		"LANDB is told of names that only surplus keys still hold": {
			many("a", 9), func(w *world) {
				w.ask(many("a", 6)...)
				w.step()
				w.step()
				w.ask(many("a", 9)...)
			}, time.Minute, "1 9 names",
		},
		"names that were set by hand keep their interfaces": {
			nil, func(w *world) {
				w.policy.Guard, w.node.Ingress, w.server = true, false, landb.Metadata{"landb-alias": "eth0:db;eth1:backup.cern.ch"}
				w.restart()
			}, time.Hour, "",
		},
		"a NotReady node's server that another cluster has marked is left alone": {
			[]string{"a"}, func(w *world) { w.server["k8s-landb-owner"], w.node.Ready = "theirs", false }, time.Hour, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.published...)
			tc.then(w)
			if got := strings.Join(w.run(tc.period), "; "); got != tc.want {
				t.Errorf("\n got %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestAnAgentThatCannotReadItsServerReportsThatOnceOnEachClaim(t *testing.T) {
	w := newWorld(t, "a")
	w.claims = append(w.claims, claim.Lease{Number: 1, Holder: w.claims[0].Holder})
	w.restart()
	w.memory = w.memory.Observe(w.now, w.observe()).After(w.now, Action{Verb: ReadServer}, Outcome{Server: "s", Err: errOutage})
	for _, want := range []Verb{ReadLease, UpdateLease, UpdateLease, Wait} {
		if a, _ := w.step(); a.Verb != want {
			t.Fatalf("got %q, want %q", a.Verb, want)
		}
	}
	if got := w.claims[0].Report; got.Error != "503" || !got.Placement.Has("a") {
		t.Errorf("the report is %+v", got)
	}
}

func TestNoNumberIsTakenAfterAFailedAdoption(t *testing.T) {
	w := newWorld(t)
	w.restart()
	w.claims = nil
	w.ask("a")
	w.others = []desired.Node{{Name: "z", Ready: true, Ingress: true}}
	w.servers = []nova.Server{{ID: "sz", Name: "z", Metadata: landb.Metadata{"landb-alias": "a--load-0-"}}}
	for {
		w.memory = w.memory.Observe(w.now, w.observe())
		if a, _ := Next(w.now, w.memory); a.Verb == CreateLease {
			w.memory, w.now = w.memory.After(w.now, a, Outcome{Unconfirmed: errors.New("no answer")}), w.now.Add(time.Minute)
			break
		}
		w.step()
	}
	if writes := w.run(time.Second); !slices.Equal(writes, []string{"0 a--load-2-"}) {
		t.Errorf("got %q, want a spare number, since z carries 0", writes)
	}
}

func TestALastCopyIsHeldWithOrWithoutAClaim(t *testing.T) {
	w := newWorld(t, "a")
	w.policy.Guard, w.node.Ingress, w.claims = true, false, nil
	w.restart()
	if writes := w.run(time.Hour); len(writes) > 0 || len(w.claims) != 1 || len(w.claims[0].Report.Placement.Holds()) != 1 {
		t.Errorf("got the writes %q and the claims %+v, want the number adopted and the name held", writes, w.claims)
	}
}

func TestAReportMovesToTheNodesLeaseBeforeTheLastClaimGoes(t *testing.T) {
	w := newWorld(t, "a")
	w.policy.DNSLag, w.node.Ingress = 15*time.Minute, false
	for a, _ := w.step(); a.Verb != Wait; a, _ = w.step() {
		if len(w.claims) == 0 && w.nodeLease == nil {
			t.Fatalf("after %q nothing says that DNS still leads to the node", a.Verb)
		}
	}
	if w.run(14 * time.Minute); len(w.claims) > 0 || w.nodeLease == nil {
		t.Errorf("within the lag, got the claims %v and the Lease %v", w.claims, w.nodeLease)
	}
	if w.run(2 * time.Minute); w.nodeLease != nil {
		t.Errorf("after it, got %+v", w.nodeLease)
	}
}

func TestOnlyAWriteWithNoAnswerIsReportedAsUncertain(t *testing.T) {
	for _, err := range []error{errRefused, errOutage} {
		w := newWorld(t, "a")
		w.ask("a", "b")
		w.fails = func(landb.Call) error { return err }
		if w.run(time.Second / 2); w.claims[0].Report.Uncertain != errors.Is(err, errOutage) {
			t.Errorf("after %v, got %+v", err, w.claims[0].Report)
		}
	}
}

func TestAPlainWorkerAsksTheAPIServerOnce(t *testing.T) {
	w := newWorld(t)
	w.node.Ingress, w.claims, w.in.SourcesUnknown = false, nil, true
	w.restart()
	for _, want := range []Verb{ReadServer, ReadLease, Wait, ReadServer, Wait} {
		a, _ := w.step()
		if a.Verb != want {
			t.Fatalf("got %q, want %q", a.Verb, want)
		} else if a.Verb == Wait {
			w.now = a.Until
		}
	}
}

func TestACacheThatLacksTheNodesClaimCostsNoCallToNova(t *testing.T) {
	for _, names := range [][]string{{"a"}, nil} {
		w := newWorld(t, names...)
		w.others = []desired.Node{{Name: "z", Ready: true, Ingress: true}}
		stale := w.observe()
		stale.Claims = nil
		for _, want := range []Verb{ListClaims, Wait} {
			w.memory = w.memory.Observe(w.now, stale)
			a, _ := Next(w.now, w.memory)
			if a.Verb != want {
				t.Fatalf("carrying %q: got %q, want %q", names, a.Verb, want)
			}
			w.memory = w.memory.After(w.now, a, w.answer(a))
		}
	}
}

func TestASlowAPIServerCostsNovaNoSecondRead(t *testing.T) {
	for name, tc := range map[string]struct {
		// unconfirmed holds up the write. With none, the caches lose sync after the read.
		unconfirmed error
		pause       time.Duration
		want        Verb
	}{
		"caches that sync soon":         {nil, 29 * time.Second, Write},
		"caches that sync late":         {nil, 30 * time.Second, ReadServer},
		"a short outage":                {errors.New("timeout"), 29 * time.Second, Write},
		"a long outage":                 {errors.New("timeout"), 30 * time.Second, ReadServer},
		"a write that waited a moment":  {ErrLate, time.Second, Write},
		"a write that waited for long":  {ErrLate, 30 * time.Second, ReadServer},
		"a claim that someone changed":  {claim.ErrConflict, 0, ReadServer},
		"a Node that has changed since": {claim.ErrStale, 2 * time.Second, ReadServer},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.ask("a", "b")
			w.step()
			observed := w.observe()
			observed.Synced = tc.unconfirmed != nil
			for outcome := (Outcome{Unconfirmed: tc.unconfirmed, Metadata: w.server}); ; outcome = (Outcome{}) {
				w.memory = w.memory.Observe(w.now, observed)
				a, _ := Next(w.now, w.memory)
				if a.Verb != Wait && outcome.Unconfirmed == nil {
					break
				}
				if w.memory = w.memory.After(w.now, a, outcome); a.Verb == Wait {
					break
				}
			}
			w.now = w.now.Add(tc.pause)
			if a, _ := w.step(); a.Verb != tc.want {
				t.Errorf("got %q, want %q", a.Verb, tc.want)
			}
		})
	}
}

func TestAFullServerSaysWhyItCannotMove(t *testing.T) {
	w := newWorld(t)
	w.policy.Offset, w.quota = 9, 3
	w.restart()
	w.ask(strings.Repeat("a", 54), strings.Repeat("b", 54), strings.Repeat("c", 54), strings.Repeat("d", 54))
	w.run(time.Minute)
	w.policy.Offset = 10
	if writes := w.run(time.Hour); len(writes) > 0 || w.status.Number != 9 || w.status.InSync || !strings.Contains(w.status.Report.Error, "quota") {
		t.Errorf("got %q, number %d, and the error %q", writes, w.status.Number, w.status.Report.Error)
	}
	w.quota = 4
	if w.run(25 * time.Hour); w.status.Number != 10 || !w.status.InSync {
		t.Errorf("with room, got number %d and %v", w.status.Number, w.server)
	}
}

func TestThePlannerSettlesOnWhatPlanPredicts(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
		name := func() string { return fmt.Sprintf("%s%0*d", pick("a", "b", "c"), 1+50*r.IntN(2), r.IntN(6)) }
		w := newWorld(t)
		w.restart()
		w.claims, w.quota, w.policy.Offset = nil, 4+r.IntN(6), landb.Suffix(9*r.IntN(2)+r.IntN(2))
		w.policy.Guard = r.IntN(4) == 0
		w.node = desired.Node{Name: "n", Ready: r.IntN(5) > 0, Ingress: r.IntN(5) > 0, Sets: source.List(pick("", "WEB")), Aliases: source.List(pick("", "pin"))}
		w.node.Withdrawals, _ = desired.ParseWithdrawals(pick("", "", "", "cordon"))
		var asked []string
		for range r.IntN(30) {
			asked = append(asked, name())
		}
		w.ask(asked...)
		w.server = landb.Metadata{"k8s-landb-owner": pick(cluster, "theirs", ""), "landb-set": pick("OLD", "WEB", "")}
		number := pick("--load-0-", "--load-9-")
		for _, key := range []string{"landb-alias", "landb-alias2"}[:r.IntN(3)] {
			w.server[key] = name() + number + "," + name() + number + pick("", ",bare")
		}
		maps.DeleteFunc(w.server, func(_, value string) bool { return value == "" })

		before, ranking := w.server, placement.Rank(placement.Cluster{Now: w.now, State: w.observe().State, IDs: []landb.ClusterID{cluster}})
		want := placement.Evaluate(ranking, w.node, placement.ReadServer("s", before), placement.Report{})
		target := landb.NoSuffix
		if want.Numbered() {
			target = w.policy.Offset
		}
		predicted, _ := want.Outcome(before, target, w.quota)
		w.run(time.Minute)
		if diff := cmp.Diff(predicted, w.server); diff != "" {
			t.Fatalf("seed %d, from %v (-predicted +got):\n%s", seed, before, diff)
		}
	}
}
