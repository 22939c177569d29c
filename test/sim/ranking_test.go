package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func TestACordonedNodeReturnsWhenTheOtherFails(t *testing.T) {
	for how, fail := range map[string]func(*rig){
		"it dies":              func(r *rig) { r.die("n1") },
		"its controller stops": func(r *rig) { r.serve("n1", false) },
	} {
		for _, after := range []time.Duration{0, 15 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(how, " ", after, " later"), func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					s := r.cluster(2, "a")[0]
					r.cordon("n0", true)
					r.wait(after)
					fail(r)
					r.wait(r.settings.grace + probePeriod + promptly)
					r.within(0, r.resolves("a", s))
					r.cloud.ResetCalls()
					r.wait(time.Hour)
					r.exactly(0, "writes afterwards", r.cloud.Calls().Writes())
				})
			})
		}
	}
}

func TestAWithdrawnNodeTakesANameThatABetterOneDoesNot(t *testing.T) {
	const headStart = 30 * time.Second
	for why, locked := range map[string]bool{"it has no agent": false, "its server is locked": true} {
		t.Run(why, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				withdrawn, better := r.cluster(2, "a")[0], r.addNode("n2")
				if better.SetLocked(locked); locked {
					r.start("n2")
				}
				r.cordon("n0", true)
				r.within(promptly, r.carries(withdrawn, 0))

				r.die("n1")
				r.wait(r.settings.grace + headStart - 2*time.Second)
				r.within(0, r.resolves("a", r.servers["n1"]))
				r.within(2*time.Second+promptly, r.resolves("a", withdrawn))

				better.SetLocked(false)
				r.start("n2")
				r.within(afterOutage, r.resolves("a", better))
			})
		})
	}
}

func TestADeadNodeKeepsOnlyTheNameThatLANDBRefusedElsewhere(t *testing.T) {
	withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
		dead, other := r.cluster(1, "a", "b")[0], r.addNode("n1")
		r.cloud.Refuse(http.StatusInternalServerError, "b")
		r.start("n1")
		r.within(time.Minute, r.carries(other, 1, "a"))
		r.elect("n1")
		silence("n0")
		r.setReady("n0", false)
		r.within(r.settings.grace+promptly, r.carries(dead, 0, "b"))
		r.wait(time.Hour)
		r.within(0, r.carries(dead, 0, "b"), r.holds("n0", 0))

		r.cloud.Accept("b")
		r.within(afterRefusal+promptly, r.carries(dead, 0), r.carries(other, 0, "a", "b"))
	})
}

func TestANameStaysOnTheOldNodeUntilTheNewOneHasItsSet(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.settings.ingressSets = "WEB"
		old, joined := r.cluster(1, "a")[0], r.addNode("n1")
		mend := r.cloud.Inject(standin.Always(func(c standin.Call) bool { return c.Metadata[setKey] != "" }, standin.InternalError()))
		r.cordon("n0", true)
		r.start("n1")
		r.wait(time.Hour)
		r.within(0, r.resolves("a", old))
		r.exactly(0, "alias POSTs", r.cloud.Calls().AliasPosts())
		mend()
		r.within(afterRefusal+promptly, r.resolves("a", joined))
		r.within(0, r.hasKey(joined, setKey, "WEB"))
	})
}

func TestAKeptNodeWaitsForItsReplacement(t *testing.T) {
	withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
		old := r.cluster(1, "a", "b")[0]
		r.leadFromAWorker("w")
		silence("n0")
		r.setReady("n0", false)
		r.wait(r.settings.grace + time.Minute)
		replacement := r.addNode("n1")
		replacement.SetLocked(true)
		r.start("n1")
		r.wait(time.Hour)
		r.exactly(0, "writes to the kept node's server", r.cloud.Calls().Server(old).Writes())
		replacement.SetLocked(false)
		r.within(afterOutage, r.resolves("a", replacement), r.carries(replacement, 0, "a", "b"))
	})
}

func TestLeaderWithdrawsANodeWhoseAgentIsSilent(t *testing.T) {
	for sign, grace := range map[string]time.Duration{cordoned: 0, annotated: 0, noNetwork: defaults().notServingGrace} {
		t.Run(sign, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.settings.ingressSets = "WEB"
				s := r.cluster(2, "a", "b")[1]
				r.kill("n1")
				r.edit("n1", func(n *node) { n.leaving = sign })
				r.wait(max(grace, takeOver-promptly) - time.Second)
				r.exactly(0, "writes in the grace, or while the agent may yet answer", r.cloud.Calls().Writes())
				r.within(promptly, r.carries(s, 0))
				r.wait(time.Hour)
				r.within(0, r.hasKey(s, setKey, "WEB"), r.holds("n1", 1))
				r.exactly(1, "writes", r.cloud.Calls().Writes())
				r.told("n0", "NodeWithdrawn")

				r.revive("n1")
				r.within(grace+promptly, r.carries(s, 1, "a", "b"))
			})
		})
	}
}

func TestLeaderSendsASilentAgentsEvents(t *testing.T) {
	for event, change := range map[string]func(*node){
		"NodeKept":          func(n *node) { n.ready = false },
		"WithdrawalBlocked": func(n *node) { n.leaving = cordoned },
	} {
		t.Run(event, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.cluster(1, "a")
				r.leadFromAWorker("w")
				r.kill("n0")
				r.edit("n0", change)
				r.wait(r.settings.grace + time.Minute)
				r.told("w", event, "better node")
				r.wait(time.Hour)
				if _, events := r.said("w"); len(events) > 0 {
					r.t.Errorf("nothing has changed, but the leader sent %q", events)
				}
				r.exactly(0, "writes", r.cloud.Calls().Writes())
			})
		})
	}
}

func TestAWithdrawalCostsAtMostFiveCallsMoreThanItsKeys(t *testing.T) {
	const keys = 73
	names := apps(1000)
	for i := range names {
		if names[i] += "x"; i < 260 {
			names[i] += "x"
		}
	}
	withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
		s := r.cluster(2, names...)[1]
		if have := len(containing(slices.Collect(maps.Keys(s.Metadata())), aliasKey)); have != keys {
			r.t.Fatalf("the names take %d keys, want %d", have, keys)
		}
		r.cloud.SetLatency(300 * time.Millisecond) // so that the removal outlasts many a confirmation
		silence("n1")
		r.cordon("n1", true)
		r.wait(2 * time.Minute)
		if left := containing(slices.Collect(maps.Keys(s.Metadata())), aliasKey); len(left) > 0 {
			r.t.Errorf("the server still has %v", left)
		}
		r.atMost(keys+5, "the withdrawal", r.cloud.Calls().Nova())
	})
}
