package sim

import (
	"slices"
	"testing"
	"time"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

func TestPace(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		s, names := r.cluster(1)[0], apps(100)
		r.want(names[0])
		r.within(200*time.Millisecond, r.carries(s, 0, names[0]))

		r.cloud.SetLatency(100 * time.Millisecond)
		for i := range names {
			r.want(names[:i+1]...)
			r.edit("n0", func(n *node) { n.sets = names[i] })
			r.wait(100 * time.Millisecond)
		}
		r.within(promptly, r.carries(s, 0, names...), r.hasKey(s, setKey, names[99]))
		posts, writes := r.cloud.Calls().AliasPosts(), r.cloud.Calls().Writes()
		for i := 1; i < len(posts); i++ {
			if gap := posts[i].Time.Sub(posts[i-1].Time); gap < time.Second {
				t.Errorf("two alias POSTs were %s apart", gap)
			}
		}
		for i := 1; i < len(writes); i++ {
			if writes[i].Time.Before(writes[i-1].Done) {
				t.Errorf("%s was sent during %s", writes[i], writes[i-1])
			}
		}
	})
}

func TestASlowAPIServerCostsNovaOneList(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.addNode("n0")
		r.addNode("n1")
		r.want("a")
		slowBy := func(d time.Duration) { r.do(func() { r.processes["n0"].slowBy = d }) }
		r.start("n0")
		slowBy(1500 * time.Millisecond)
		r.wait(time.Minute)
		r.exactly(1, "lists", r.cloud.Calls().Op(standin.OpListServers))
		r.exactly(0, "writes on so old a confirmation", r.cloud.Calls().Writes())
		slowBy(0)
		r.within(2*time.Minute, r.carries(s, 0, "a"))
	})
}

func TestIdleResyncsSayNothing(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.cluster(2, "a", "b")
		r.want("a", "b", "*.wild")
		r.edit("n1", func(n *node) { n.sets, n.aliases = "WEB", "not_a_name" })
		r.wait(promptly)
		for name := range r.servers {
			if logs, events := r.said(name); len(containing(logs, "Skipping")) != 1 || len(containing(events, "HostSkipped")) != 1 {
				t.Errorf("want %s to report one skipped name, got %q and %q", name, logs, events)
			}
		}
		r.cloud.ResetCalls()
		r.wait(10 * r.settings.resync)
		for name, s := range r.servers {
			if logs, events := r.said(name); len(logs)+len(events) > 0 {
				t.Errorf("%s said %q and %q", name, logs, events)
			}
			if reads := len(r.cloud.Calls().Server(s)); reads < 10 || reads > 11 {
				t.Errorf("%s was read %d times in ten periods", name, reads)
			}
		}
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestHandEditIsRepairedWithinAResync(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(1, "a")[0]
		s.SetMetadata(map[string]string{aliasKey: "typo", setKey: "BY HAND"})
		r.within(r.settings.resync, r.resolves("a", s), r.hasKey(s, setKey, ""))
		r.wait(r.settings.delay - promptly)
		r.within(0, r.resolves("typo", s))
		r.within(2*promptly, r.carries(s, 0, "a"))
	})
}

func TestReturnedNodeIsReadEveryTenSeconds(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(2, "a")[1]
		r.setReady("n1", false)
		r.wait(r.settings.grace + time.Minute)
		r.within(0, r.carries(s, 0))
		r.setReady("n1", true)
		r.within(promptly, r.carries(s, 1, "a"))
		r.cloud.ResetCalls()
		r.wait(115 * time.Second)
		r.exactly(11, "the first two minutes", r.cloud.Calls().Server(s))
		r.wait(20 * time.Second)
		r.cloud.ResetCalls()
		r.wait(4 * time.Minute)
		r.exactly(0, "the next four", r.cloud.Calls().Server(s))
	})
}

func TestNodeReturnsDuringTheLeadersDelete(t *testing.T) {
	for _, delay := range []time.Duration{5 * time.Second, 55 * time.Second, 110 * time.Second} {
		t.Run(delay.String(), func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				s, gate := r.cluster(2, "a")[1], standin.NewGate()
				r.do(func() { r.expectLoss = true })
				r.cloud.Inject(standin.Times(1, writesTo(s), gate.HoldAndApply()))
				r.die("n1")
				<-gate.Arrived()
				r.revive("n1")
				r.wait(delay)
				gate.Release()
				r.within(100*time.Millisecond, r.carries(s, 0))
				r.within(11*time.Second, r.carries(s, 1, "a"), r.hasKey(s, ownerKey, clusterID), r.holds("n1", 1))
				r.exactly(1, "deletions", r.cloud.Calls().Op(standin.OpDeleteMetadatum))
			})
		})
	}
}

func TestNodeRegistersOnAServerThatIsBeingCleared(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		s, gate := r.cloud.AddServer("n1"), standin.NewGate()
		s.SetMetadata(map[string]string{aliasKey: "a--load-7-", setKey: "WEB", ownerKey: clusterID})
		r.cloud.Inject(standin.Times(1, writesTo(s), standin.ApplyThen(gate.Hold())))
		<-gate.Arrived() // the sweep has found the server, and its first deletion is slow to be answered
		r.do(func() {
			r.putNode(node{name: "n1", server: nova.ServerID(s.ID), ready: true, labelled: true, sets: "WEB"})
		})
		r.start("n1")
		r.within(promptly, r.carries(s, 1, "a"))
		r.wait(30 * time.Second)
		gate.Release()
		r.wait(time.Minute)
		r.exactly(1, "deletions", r.cloud.Calls().Op(standin.OpDeleteMetadatum))
	})
}

func TestLeaderTakesOverAnAbandonedClaimWhenItsPingHasStoodTenSeconds(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(3, "a")
		s := servers[1]
		r.edit("n1", func(n *node) { n.sets, n.aliases = "WEB", "legacy" })
		r.wait(promptly)
		r.kill("n1")
		r.cloud.ResetCalls()
		r.edit("n1", func(n *node) { n.labelled = false })
		r.wait(takeOver - promptly)
		r.exactly(0, "until then", r.cloud.Calls().Server(s))
		r.within(time.Second, r.carries(s, -1, "legacy"), r.holds("n1"), r.carries(servers[2], 1, "a"))
		r.within(0, r.hasKey(s, setKey, "WEB"), r.hasKey(s, ownerKey, clusterID))
	})
}

func TestHangingServerDelaysNoOther(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(6, "a")
		hanging := servers[1:3]
		mend := r.cloud.Inject(standin.Always(func(c standin.Call) bool {
			return slices.ContainsFunc(hanging, func(s *standin.Server) bool { return s.ID == c.ServerID })
		}, standin.Hang()))
		for _, s := range servers[1:] {
			r.die(s.Name)
		}
		r.wait(r.settings.grace)
		for _, s := range servers[3:] {
			r.within(time.Second, r.carries(s, 0), r.hasKey(s, ownerKey, ""), r.holds(s.Name))
		}
		r.wait(10 * time.Minute)
		r.within(0, r.holds("n1", 1), r.holds("n2", 2))
		mend()
		r.within(time.Minute+afterOutage, r.carries(servers[1], 0), r.holds("n1"), r.carries(servers[2], 0), r.holds("n2"))
	})
}

func TestGrace(t *testing.T) {
	grace := defaults().grace
	for name, agentDies := range map[string]bool{"with its agent": false, "without its agent": true} {
		// fail leaves n1 NotReady until just before its grace ends. It turns between Unknown and False, and the leader changes half way.
		fail := func(r *rig) []*standin.Server {
			servers := r.cluster(3, "a")
			r.edit("n1", func(n *node) { n.sets = "WEB" })
			r.wait(promptly)
			r.cloud.ResetCalls()
			if agentDies {
				r.kill("n1")
			}
			r.setReady("n1", false)
			for turn := range 4 {
				r.wait((grace - 2*time.Second) / 4)
				r.edit("n1", func(n *node) { n.sick = !n.sick })
				if turn == 1 {
					r.elect("n2")
				}
			}
			return servers
		}
		t.Run("a node fails "+name+" and returns", func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				fail(r)
				r.revive("n1")
				r.wait(time.Hour)
				r.exactly(0, "writes", r.cloud.Calls().Writes())
			})
		})
		t.Run("a node fails "+name+" for good", func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				servers := fail(r)
				r.exactly(0, "writes within the grace", r.cloud.Calls().Writes())
				r.within(2*time.Second+promptly, r.carries(servers[1], 0), r.hasKey(servers[1], setKey, ""), r.carries(servers[2], 1, "a"))
			})
		})
	}
}
