package sim

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func isDelete(c standin.Call) bool { return c.Op == standin.OpDeleteMetadatum }

func TestARemovalStopsWhenItsNamesAreWantedAgain(t *testing.T) {
	onEachServer(t, "500 hosts", func(_ *testing.T, r *rig, s *standin.Server, held []string) {
		names, gate := apps(500), standin.NewGate()
		r.ask("team", names...)
		r.within(promptly, r.carries(s, 0, slices.Concat(names, held)...))
		r.wait(promptly)
		r.cloud.Inject(standin.Times(1, isDelete, standin.ApplyThen(gate.Hold())))
		r.exclude("team")
		<-gate.Arrived()
		r.do(func() { r.expectLoss = true }) // so that the count below reports it
		r.ask("team", names...)
		r.wait(100 * time.Millisecond)
		gate.Release()
		r.wait(promptly)
		r.within(0, r.carries(s, 0, slices.Concat(names, held)...))
		r.exactly(1, "deletions", r.cloud.Calls().Where(isDelete))
	})
}

func TestSurplusKeysGoOnlyAfterAPost(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		names := apps(3 * perKey)
		s := r.cluster(1, names...)[0]
		r.want(names[:perKey]...)
		r.wait(promptly)
		r.approve("n0", r.hold("n0"))
		r.within(promptly, r.carries(s, 0, names[:perKey]...), r.hasKey(s, aliasKey+"2", ""), r.hasKey(s, aliasKey+"3", ""))
		if writes := r.cloud.Calls().Writes(); len(writes) != 3 || !writes[0].IsAliasPost() {
			t.Errorf("want a POST and two DELETEs, got\n%s", writes)
		}
	})
}

func TestAClaimIsRevokedDuringALogin(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.addNode("m")
		s, gate := r.addNode("n0"), standin.NewGate()
		r.want("a")
		r.start("n0")
		r.within(promptly, r.carries(s, 1, "a"))
		r.cloud.Inject(standin.Times(1, standin.Call.IsAliasPost, standin.Respond(http.StatusUnauthorized, nil, "")))
		r.cloud.Inject(standin.Times(1, func(c standin.Call) bool { return c.Op == standin.OpLogin }, gate.HoldAndApply()))
		r.want("a", "b")
		<-gate.Arrived()

		// The leader clears n0, and its number goes to the next node.
		r.start("m")
		r.elect("m")
		r.takeOutOfService("n0")
		r.within(promptly, r.carries(s, 0), r.holds("n0"))
		next := r.addNode("n1")
		r.start("n1")
		r.within(promptly, r.carries(next, 1, "a", "b"))
		r.wait(time.Second) // n0's confirmation has run out
		r.cloud.ResetCalls()
		gate.Release()
		r.wait(time.Minute)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestANotReadyAgentLeavesAnotherClustersServerAlone(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		s := r.addNode("n1")
		s.SetMetadata(map[string]string{aliasKey: "theirs--load-0-", setKey: "WEB", ownerKey: "another-cluster"})
		r.setReady("n1", false)
		r.start("n1")
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestLeasesAreDeletedWhileADeadNodesServerIsLocked(t *testing.T) {
	for _, mode := range []standin.DuplicateMode{standin.RecordDuplicates, standin.RefuseDuplicates} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, ", agents restart: ", restart), func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					r.cloud.SetDuplicateMode(mode)
					servers := r.cluster(3, "a")
					servers[1].SetLocked(true)
					r.die("n1")
					r.wait(r.settings.grace + time.Minute)
					if r.deleteLeases(); restart {
						r.roll(func(*settings) {})
					}
					r.wait(time.Minute)
					joined := r.addNode("n3")
					r.start("n3")
					r.wait(time.Minute)
					r.within(0, append(r.numbered(append(servers, joined), "a"), r.holds("n1", 1))...)
					r.exactly(0, "refused writes", r.cloud.Calls().Where(func(c standin.Call) bool { return c.Refused }))

					servers[1].SetLocked(false)
					r.within(afterOutage, append(r.numbered([]*standin.Server{servers[0], servers[2], joined}, "a"), r.carries(servers[1], 0), r.holds("n1"))...)
				})
			})
		}
	}
}

func TestEveryRemovalGivesItsCause(t *testing.T) {
	shop := func(edit func(*asker)) func(*rig) {
		return func(r *rig) {
			src := asker{name: "shop", namespace: "team", class: "int", hosts: []string{"shop.cern.ch"}}
			edit(&src)
			r.do(func() { r.putSource(src) })
		}
	}
	n1 := func(edit func(*node)) func(*rig) { return func(r *rig) { r.edit("n1", edit) } }
	for cause, change := range map[string]func(*rig){
		"Ingress team/shop was deleted":           func(r *rig) { r.deleteIngress("shop") },
		"Ingress team/shop no longer asks for it": shop(func(s *asker) { s.hosts = []string{"store.cern.ch"} }),
		"Ingress team/shop is excluded":           shop(func(s *asker) { s.excluded = true }),
		"Ingress team/shop: class not admitted":   shop(func(s *asker) { s.class = "ext" }),
		"node lost its ingress label":             n1(func(n *node) { n.labelled = false }),
		"node is excluded":                        n1(func(n *node) { n.excluded = true }),
		"node is not in the pool of its class":    n1(func(n *node) { n.pool = "ext" }),
		"node is not Ready":                       n1(func(n *node) { n.ready = false }),
		"node is cordoned":                        n1(func(n *node) { n.leaving = cordoned }),
		"nothing listens":                         func(r *rig) { r.serve("n1", false) },
	} {
		t.Run(cause, func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				r.settings.classes = "int"
				r.cluster(2)
				r.do(func() { r.leading().depose(0) }) // so that the agent is the one to remove
				shop(func(*asker) {})(r)
				r.wait(promptly)
				r.said("n1")
				change(r)
				r.wait(r.settings.delay + promptly)
				logs, events := r.said("n1")
				if len(containing(containing(logs, `"removed"=["shop--load-1-"]`), cause)) != 1 || len(containing(containing(events, "shop--load-1-"), cause)) != 1 {
					t.Errorf("want one line and one Event with the name and the cause, got %q and %q", logs, events)
				}
			})
		})
	}
}

func TestARenumberingIsOneShortLine(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		names := apps(200)
		s := r.cluster(2, names...)[1]
		r.said("n1")
		r.edit("n0", func(n *node) { n.labelled = false })
		r.within(promptly, r.carries(s, 0, names...))
		r.wait(promptly)
		if logs, events := r.said("n1"); len(logs) != 1 || len(logs[0]) > 300 || len(events) != 1 || len(events[0]) > 200 {
			t.Errorf("want one short line and one short Event, got %.400q and %.400q", logs, events)
		}
	})
}
