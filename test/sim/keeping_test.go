package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func (r *rig) cordon(name string, on bool) {
	r.edit(name, func(n *node) { n.leaving = map[bool]string{true: cordoned}[on] })
}

func (r *rig) restart(name string) {
	r.kill(name)
	r.start(name)
}

func (r *rig) hold(name string) (id string) {
	r.do(func() { id = r.now().holdOn(r.now().nodes[name]) })
	return id
}

func (r *rig) approve(name, id string) { r.edit(name, func(n *node) { n.approval = id }) }

func (r *rig) waiting(name, reason string, want int) func() error {
	return r.gauge(name, "landb_node_aliases_waiting/"+reason, want)
}

// told checks that a process has raised one Event with all the texts since it was last asked.
func (r *rig) told(name string, texts ...string) {
	r.t.Helper()
	_, events := r.said(name)
	matching := events
	for _, text := range texts {
		matching = containing(matching, text)
	}
	if len(matching) != 1 {
		r.t.Errorf("want one Event of %s with %q, got %q", name, texts, events)
	}
}

func TestWithdrawingWritesToThatServerOnly(t *testing.T) {
	for _, reason := range append(split(everyReason), annotated) {
		t.Run(reason, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				servers := r.cluster(3, "a", "b")
				s := servers[1]
				r.edit("n1", func(n *node) { n.sets, n.aliases = "WEB", "pinned" })
				r.wait(promptly)
				r.cloud.ResetCalls()

				r.edit("n1", func(n *node) { n.leaving = reason })
				r.within(promptly, r.carries(s, -1, "pinned"), r.gauge("n1", "landb_node_withdrawn", 1))
				r.wait(time.Hour)
				r.within(0, r.hasKey(s, setKey, "WEB"), r.holds("n1", 1))
				r.told("n1", "NodeWithdrawn")

				r.edit("n1", func(n *node) { n.leaving = "" })
				r.within(promptly, r.hasKey(s, aliasKey, "a--load-1-,b--load-1-,pinned"), r.gauge("n1", "landb_node_withdrawn", 0))
				r.wait(time.Minute)
				r.exactly(2, "writes", r.cloud.Calls().Writes())
				r.exactly(2, "writes to that server", r.cloud.Calls().Server(s).Writes())
			})
		})
	}
}

func TestAGuardedNewHostCostsOneReadAndOneWrite(t *testing.T) {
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

func TestACordonedNodeReturnsWhenTheOtherDies(t *testing.T) {
	for name, set := range map[string]func(*settings){"guarded": func(*settings) {}, "--withdraw-on alone": func(s *settings) { s.withdrawOn = cordoned }} {
		for _, after := range []time.Duration{0, 15 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(name, "/", after, " later"), func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					set(&r.settings)
					servers := r.cluster(2, "a")
					r.cordon("n0", true)
					r.wait(after)
					r.kill("n1")
					r.setReady("n1", false)
					r.wait(promptly)
					r.within(0, r.carries(servers[0], 0, "a"))
					r.within(r.settings.grace+promptly, r.resolves("a", servers[0]))
					r.cloud.ResetCalls()
					r.wait(time.Hour)
					r.exactly(0, "writes afterwards", r.cloud.Calls().Server(servers[0]).Writes())
				})
			})
		}
	}
}

func TestAWitnessesReportIsNotEnough(t *testing.T) {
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

func TestANodeFollowsItsIngressController(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.settings.ingressService = controller
		servers, grace := r.cluster(2, "a"), r.settings.notServingGrace
		r.told("n0", "IngressServiceIgnored")
		r.serve("n0", true)
		r.serve("n1", true)
		joined := r.addNode("n2")
		r.start("n2")
		r.wait(time.Hour)
		r.serve("n1", false)
		r.wait(grace - time.Second)
		r.serve("n1", true)
		r.wait(time.Hour)
		r.exactly(0, "writes for a node that has never served, and for a short absence", r.cloud.Calls().Writes())

		r.serve("n1", false)
		r.wait(grace - time.Second)
		r.within(0, r.resolves("a", servers...))
		r.within(promptly, r.resolves("a", servers[0]))
		r.serve("n2", true)
		r.within(promptly, r.resolves("a", servers[0], joined), r.carries(joined, 2, "a"))
	})
}

func TestAKeptNodeWaitsForItsReplacement(t *testing.T) {
	for name, agentDies := range map[string]bool{"with its agent": false, "without its agent": true} {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.settings.keepLast = true
				old := r.cluster(1, "a", "b")[0]
				r.setReady("n0", false)
				r.wait(time.Minute)
				r.told("n0", "NodeKept")
				replacement := r.addNode("n1")
				replacement.SetLocked(true)
				r.start("n1")
				if agentDies {
					r.kill("n0")
					r.elect("n1")
				}
				r.wait(time.Hour)
				r.exactly(0, "writes to the kept node's server", r.cloud.Calls().Server(old).Writes())
				replacement.SetLocked(false)
				r.within(afterOutage, r.resolves("a", replacement), r.carries(replacement, 0, "a", "b"))
			})
		})
	}
}

func TestRemovalDelay(t *testing.T) {
	const delay = 10 * time.Minute
	// each lets the name b begin to wait on two servers.
	each := func(name string, test func(*rig, []*standin.Server)) {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.settings.delay = delay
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

func TestMostNamesAtOnceAreHeld(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		servers := r.cluster(2, "a", "b", "c", "d")
		r.want("a", "b")
		r.wait(time.Minute)
		r.within(0, r.waiting("n0", "delayed", 2), r.waiting("n0", "held", 0))
		r.want("a")
		r.wait(time.Hour)
		first := r.hold("n0")
		r.told("n0", "RemovalHeld", "kubectl annotate", "node n0 landb.cern.ch/approve-removal="+first)
		r.restart("n0")
		r.approve("n1", r.hold("n1")+"0")
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(0, r.waiting("n0", "held", 3), r.waiting("n1", "held", 3))

		r.want("a", "new")
		r.edit("n0", func(n *node) { n.sets = "WEB" })
		r.within(promptly, r.resolves("new", servers...), r.hasKey(servers[0], setKey, "WEB"))

		r.approve("n0", first)
		r.within(promptly, r.carries(servers[0], 0, "a", "new"), r.carries(servers[1], 1, "a", "b", "c", "d", "new"))

		// The approval that is left on n0 does not cover its next hold, which ends with its cause.
		r.want()
		r.wait(time.Hour)
		if r.within(0, r.carries(servers[0], 0, "a", "new")); r.hold("n0") == "" || r.hold("n0") == first {
			t.Errorf("the holds have the ids %q and %q", first, r.hold("n0"))
		}
		r.want("a", "new")
		if r.wait(promptly); r.hold("n0") != "" {
			t.Error("the hold outlasts its cause")
		}
	})
}

func TestTheLastCopyIsHeldWhenTheClaimGoesFirst(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(1, "a")[0]
		r.cloud.SetLatency(time.Second) // so that the label goes before the number is claimed again
		r.deleteLeases()
		r.wait(100 * time.Millisecond)
		r.edit("n0", func(n *node) { n.labelled = false })
		r.wait(time.Hour)
		r.within(0, r.carries(s, 0, "a"), r.holds("n0", 0), r.waiting("n0", "last_copy", 1))
	})
}

func TestTheLastCopyIsHeld(t *testing.T) {
	for name, leave := range map[string]func(*node){
		"the label is lost": func(n *node) { n.labelled = false },
		"the pool is left":  func(n *node) { n.pool = "other" },
	} {
		for end, test := range map[string]func(r *rig, s *standin.Server){
			"a witness publishes": func(r *rig, s *standin.Server) {
				witness := r.addNode("n1")
				r.start("n1")
				r.within(2*promptly, r.resolves("a", witness), r.resolves("b", witness), r.carries(s, 0))
			},
			"it is approved": func(r *rig, s *standin.Server) {
				r.approve("n0", r.hold("n0"))
				r.within(promptly, r.carries(s, 0))
			},
			"the node is excluded": func(r *rig, s *standin.Server) {
				r.edit("n0", func(n *node) { n.excluded = true })
				r.within(promptly, r.carries(s, 0), r.holds("n0"))
			},
			"the slip is undone": func(r *rig, s *standin.Server) {
				r.edit("n0", func(n *node) { n.labelled, n.pool = true, "" })
				r.within(promptly, r.carries(s, 0, "a", "b"), r.waiting("n0", "last_copy", 0))
				r.exactly(1, "writes", r.cloud.Calls().Writes())
			},
		} {
			t.Run(name+"/"+end, func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					s := r.cluster(1, "a")[0]
					r.edit("n0", leave)
					r.wait(time.Minute)
					r.told("n0", "RemovalHeld", r.hold("n0"))
					r.want("a", "b")
					r.roll(func(*settings) {})
					r.wait(time.Hour)
					r.deleteLeases()
					r.wait(time.Hour)
					r.exactly(0, "writes", r.cloud.Calls().Writes())
					r.within(0, r.holds("n0", 0), r.waiting("n0", "last_copy", 1))
					test(r, s)
				})
			})
		}
	}
}
