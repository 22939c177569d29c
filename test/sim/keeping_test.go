package sim

import (
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func TestWithdrawingWritesToThatServerOnly(t *testing.T) {
	for _, reason := range append(split(everyReason), annotated) {
		t.Run(reason, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				servers := r.cluster(3, "a", "b")
				s, limit := servers[1], promptly
				if reason == noNetwork { // a check has a grace, both ways
					limit += r.settings.notServingGrace
				}
				r.edit("n1", func(n *node) { n.sets, n.aliases = "WEB", "pinned" })
				r.wait(promptly)
				r.cloud.ResetCalls()

				r.edit("n1", func(n *node) { n.leaving = reason })
				r.within(limit, r.carries(s, -1, "pinned"), r.gauge("n1", "landb_node_withdrawn", 1))
				r.wait(time.Hour)
				r.within(0, r.hasKey(s, setKey, "WEB"), r.holds("n1", 1))
				r.told("n1", "NodeWithdrawn")

				r.edit("n1", func(n *node) { n.leaving = "" })
				r.within(limit, r.hasKey(s, aliasKey, "a--load-1-,b--load-1-,pinned"), r.gauge("n1", "landb_node_withdrawn", 0))
				r.wait(time.Minute)
				r.exactly(2, "writes", r.cloud.Calls().Writes())
				r.exactly(2, "writes to that server", r.cloud.Calls().Server(s).Writes())
			})
		})
	}
}

func TestANewHostCostsOneReadAndOneWrite(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(3, "a")
		r.want("a", "b")
		r.wait(time.Minute)
		r.within(0, r.numbered(servers, "a", "b")...)
		r.exactly(2*3, "calls", r.cloud.Calls())
	})
}

func TestEveryNodeIsCordonedAtOnce(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(3, "a")
		for _, s := range servers {
			r.cordon(s.Name, true)
		}
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.told("n1", "WithdrawalBlocked")

		r.want("a", "b")
		r.wait(promptly)
		if len(r.cloud.Resolve("b")) == 0 {
			r.t.Error("a new name is on no server")
		}
		r.cordon("n2", false)
		r.within(2*promptly, r.resolves("a", servers[2]), r.resolves("b", servers[2]))
	})
}

func TestABetterNodesReportIsNotEnough(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(2, "a", "b")
		r.kill("n1")
		servers[1].SetMetadata(map[string]string{aliasKey: "a--load-1-"})
		r.cordon("n0", true)
		r.wait(time.Hour)
		r.within(0, r.carries(servers[0], 0, "b"))
		r.start("n1")
		r.within(afterOutage, r.carries(servers[0], 0), r.carries(servers[1], 1, "a", "b"))
	})
}

func TestRemovalDelay(t *testing.T) {
	delay := defaults().delay
	// each lets the name b begin to wait on two servers.
	each := func(name string, test func(*rig, []*standin.Server)) {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				servers := r.cluster(2, "a", "b")
				r.want("a")
				test(r, servers)
			})
		})
	}
	each("it ends on time", func(r *rig, servers []*standin.Server) {
		r.wait(delay - time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(0, r.waiting("n0", "delayed", 1))
		r.within(promptly, append(r.numbered(servers, "a"), r.waiting("n0", "delayed", 0))...)
	})
	each("a name that is asked for again costs no write, and then waits anew", func(r *rig, servers []*standin.Server) {
		r.wait(delay - time.Second)
		r.want("a", "b")
		r.wait(time.Second)
		r.want("a")
		r.wait(delay - time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(promptly, r.numbered(servers, "a")...)
	})
	each("restarts never shorten it", func(r *rig, servers []*standin.Server) {
		for range 4 {
			r.restart("n1")
			r.wait(delay/4 - time.Second)
		}
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(delay, r.numbered(servers, "a")...)
	})
	each("nor does a request that came and went while the agent was away", func(r *rig, servers []*standin.Server) {
		r.wait(time.Minute)
		r.kill("n1")
		r.want("a", "b")
		r.wait(delay)
		r.want("a")
		r.start("n1")
		r.wait(delay - time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(promptly, r.numbered(servers, "a")...)
	})
	each("nor one that came and went while the node was kept", func(r *rig, servers []*standin.Server) {
		r.roll(func(s *settings) { s.grace = time.Hour })
		r.wait(time.Minute)
		r.setReady("n1", false)
		r.wait(time.Minute)
		r.want("a", "b")
		r.wait(delay)
		r.want("a")
		r.wait(time.Second)
		r.setReady("n1", true)
		r.wait(delay - 2*time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(2*promptly, r.numbered(servers, "a")...)
	})
	each("a waiting name moves with its node, and is added to no server", func(r *rig, servers []*standin.Server) {
		first := r.addNode("m")
		r.start("m")
		r.within(4*promptly, r.carries(first, 0, "a"), r.carries(servers[0], 1, "a", "b"), r.carries(servers[1], 2, "a", "b"))
		r.within(delay, r.numbered(slices.Insert(servers, 0, first), "a")...)
	})
	each("a waiting name never blocks a withdrawal", func(r *rig, servers []*standin.Server) {
		r.wait(promptly)
		r.edit("n1", func(n *node) { n.leaving = annotated })
		r.within(promptly, r.carries(servers[1], 0), r.carries(servers[0], 0, "a", "b"))
	})
}
