package sim

import (
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// installOverHandSet starts the agents of two ingress nodes and a worker. A person has given n1 and the worker a name and a set each.
func (r *rig) installOverHandSet() (ingress, worker *standin.Server) {
	r.t.Helper()
	first := r.addNode("n0")
	ingress, worker = r.addNode("n1"), r.addNode("worker")
	r.edit("worker", func(n *node) { n.labelled = false })
	ingress.SetMetadata(map[string]string{aliasKey: "a--load-1-,legacy--load-1-", setKey: "WEB"})
	worker.SetMetadata(map[string]string{aliasKey: "database", setKey: "DB"})
	r.want("a", "b")
	for _, name := range sortedKeys(r.servers) {
		r.start(name)
	}
	r.elect("n0")
	r.within(promptly, r.carries(first, 0, "a", "b"), r.carries(ingress, 1, "a", "b", "legacy"))
	r.wait(promptly)
	return ingress, worker
}

func TestWhatWasSetByHandOutlastsAllButApproval(t *testing.T) {
	withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
		ingress, worker := r.installOverHandSet()
		ids := map[string]string{"n1": r.hold("n1"), "worker": r.hold("worker")}
		for name, id := range ids {
			r.told(name, "RemovalHeld", "approve-removal="+id)
		}
		// each does something to both nodes, after which the ingress node has these of the names that Kubernetes asks for.
		each := func(do func(name string), asked ...string) {
			r.t.Helper()
			do("n1")
			do("worker")
			r.wait(time.Hour)
			r.within(0, r.carries(ingress, 1, append(asked, "legacy")...), r.hasKey(ingress, setKey, "WEB"), r.hasKey(ingress, ownerKey, ""))
			r.exactly(0, "writes to the worker", r.cloud.Calls().Server(worker).Writes())
		}
		each(r.restart, "a", "b")
		each(func(name string) { silence(name); r.setReady(name, false) })
		each(r.revive, "a", "b")
		for name, id := range ids {
			if r.hold(name) != id {
				r.t.Errorf("the hold of %s was %q, and is %q", name, id, r.hold(name))
			}
		}
		each(func(name string) { silence(name); r.cordon(name, true) })
		each(func(name string) { r.edit(name, func(n *node) { n.excluded = true }) })
		r.said("n0")
		each(func(name string) { silence(name); r.do(func() { r.deleteNode(name) }) })
		logs, _ := r.said("n0")
		for _, s := range []*standin.Server{ingress, worker} {
			if lines := containing(containing(logs, "openstack server unset"), s.ID); len(lines) != 1 {
				r.t.Errorf("want one line that says how to clear %s, got %q", s, logs)
			}
		}
		r.within(0, r.holds("n1"))
	})
}

func TestWhatWasSetByHandIsDeclaredOrApproved(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		ingress, worker := r.installOverHandSet()
		r.edit("worker", func(n *node) { n.aliases, n.sets = "database", "DB" })
		r.approve("n1", r.hold("n1"))
		r.within(promptly, r.carries(ingress, 1, "a", "b"), r.hasKey(ingress, setKey, ""), r.hasKey(ingress, ownerKey, clusterID))
		r.within(promptly, r.hasKey(worker, ownerKey, clusterID), r.carries(worker, -1, "database"), r.hasKey(worker, setKey, "DB"))
		r.awaitStatus()

		// Both are taken over now, so a hand edit is undone.
		worker.SetMetadata(map[string]string{setKey: "DB,OTHER"})
		r.within(r.settings.resync, r.hasKey(worker, setKey, "DB"))
	})
}

func TestARestartWithOtherSettingsRemovesNothing(t *testing.T) {
	for slip, c := range map[string]struct {
		change func(*settings)
		// names and sets are what an approval leaves.
		names []string
		sets  string
	}{
		"a class is left out":   {func(s *settings) { s.classes = "nginx" }, []string{"a", "b", "c"}, "WEB"},
		"the sets are left out": {func(s *settings) { s.ingressSets = "" }, []string{"a", "b", "c", "d"}, ""},
	} {
		t.Run(slip, func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				r.settings.ingressSets = "WEB"
				servers, right := r.cluster(2), r.settings
				r.do(func() {
					r.putSource(asker{name: "most", class: "nginx", hosts: hostsOf([]string{"a", "b", "c"})})
					r.putSource(asker{name: "one", class: "traefik", hosts: hostsOf([]string{"d"})})
				})
				r.wait(promptly)
				r.cloud.ResetCalls()
				for _, change := range []func(*settings){c.change, c.change, func(s *settings) { *s = right }, c.change} {
					r.rollInTurn(change)
					r.wait(time.Hour)
					if held := r.hold("n1") != ""; held != (r.settings != right) {
						t.Fatalf("under %s, held is %t", r.settings, held)
					}
				}
				r.exactly(0, "writes", r.cloud.Calls().Writes())
				r.told("n1", "RemovalHeld", r.hold("n1"))
				r.approve("n1", r.hold("n1"))
				r.within(promptly, r.carries(servers[1], 1, c.names...), r.hasKey(servers[1], setKey, c.sets))
				r.exactly(0, "writes to the other node", r.cloud.Calls().Server(servers[0]).Writes())
			})
		})
	}
}

func TestALeaderWithOtherSettingsRemovesNothingForASilentAgent(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.settings.ingressSets = "WEB"
		r.cluster(2, "a")
		r.kill("n1")
		r.roll(func(s *settings) { s.classes, s.ingressSets = "typo", "" })
		r.wait(time.Hour)
		r.start("n1")
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(0, r.waiting("n1", "held", 1))
	})
}

func TestMostNamesAtOnceAreHeld(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		names := apps(14)
		servers := r.cluster(2, names...)
		r.want(names[:5]...)
		r.wait(time.Minute)
		r.within(0, r.waiting("n0", "delayed", 9), r.waiting("n0", "held", 0))
		r.want(names[:2]...)
		r.wait(time.Hour)
		shown := r.hold("n0")
		r.told("n0", "RemovalHeld", "kubectl annotate", "node n0 landb.cern.ch/approve-removal="+shown)

		// One more name is dropped before the line that was shown is run.
		r.want(names[0])
		r.wait(promptly)
		r.approve("n0", shown)
		r.restart("n0")
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(0, r.waiting("n0", "held", 13), r.waiting("n1", "held", 13))

		r.want(names[0], "new")
		r.edit("n0", func(n *node) { n.sets = "WEB" })
		r.within(promptly, r.resolves("new", servers...), r.hasKey(servers[0], setKey, "WEB"))

		r.approve("n0", r.hold("n0"))
		r.within(promptly, r.carries(servers[0], 0, names[0], "new"), r.carries(servers[1], 1, append(slices.Clip(names), "new")...))

		r.want(names...)
		if r.wait(promptly); r.hold("n1") != "" {
			t.Error("the hold outlasts its cause")
		}
	})
}

func TestHeldNamesOutlastARebootOfEachNode(t *testing.T) {
	for how, c := range map[string]struct {
		down   time.Duration
		drains bool
	}{"within the grace": {down: time.Minute}, "past it": {down: 30 * time.Minute}, "after a drain": {5 * time.Minute, true}} {
		t.Run(how, func(t *testing.T) {
			withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
				held := apps(12)
				r.cluster(2, append(held, "a")...)
				r.leadFromAWorker("w")
				r.want("a")
				r.wait(time.Hour)
				for _, name := range []string{"n0", "n1", "n0", "n1"} {
					r.cordon(name, c.drains)
					r.wait(time.Minute)
					silence(name)
					r.setReady(name, false)
					r.wait(c.down)
					r.kill(name)
					r.revive(name)
					r.wait(time.Hour)
				}
				for _, name := range held {
					if len(r.cloud.Resolve(name)) == 0 {
						r.t.Fatalf("%s is gone", name)
					}
				}
				r.within(0, r.waiting("n1", "held", len(held)))
				r.approve("n0", r.hold("n0"))
				r.approve("n1", r.hold("n1"))
				r.within(promptly, r.carries(r.servers["n0"], 0, "a"), r.carries(r.servers["n1"], 1, "a"))
			})
		})
	}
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
			"a better node has them": func(r *rig, s *standin.Server) {
				better := r.addNode("n1")
				r.start("n1")
				r.within(2*promptly, r.resolves("a", better), r.resolves("b", better), r.carries(s, 0))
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
					r.settings.ingressSets = "WEB"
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
