package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/test/internal/standin"
)

// onlyClaim returns a node's one claim.
func (r *rig) onlyClaim(name string) (found claim.Lease) {
	r.do(func() {
		for _, claim := range r.now().list(claims) {
			if claim.Holder.Node == name {
				found = claim
			}
		}
	})
	return found
}

func TestLeaderNeverFightsAnAgentWithOtherLabels(t *testing.T) {
	for name, tc := range map[string]struct{ leader, agent string }{
		"the leader has the new label": {leader: "edge"},
		"the agent has the new label":  {agent: "edge"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				s := r.addNode("n0")
				r.edit("n0", func(n *node) { n.labelled, n.label = tc.agent == "", tc.agent })
				r.want("a")
				r.do(func() { r.settings.nodeLabels = tc.agent })
				r.start("n0")
				r.within(promptly, r.carries(s, 0, "a"))
				r.cloud.ResetCalls()

				r.do(func() { r.settings.nodeLabels, r.expectLoss = tc.leader, true })
				r.leadFromAWorker("w")
				r.wait(10*time.Minute - 2*promptly)
				r.exactly(0, "writes", r.cloud.Calls().Writes())
				pings := 0
				r.do(func() {
					for i, s := range r.history[1:] {
						if s.claim(0).Pinged && !r.history[i].claim(0).Pinged {
							pings++
						}
					}
				})
				if pings != 10 {
					t.Errorf("%d pings in ten minutes, want one a minute", pings)
				}

				r.kill("n0")
				r.wait(time.Minute + takeOver)
				r.approve("n0", r.hold("n0")) // to the leader, the name is a last copy
				r.within(promptly, r.carries(s, 0), r.holds("n0"))
			})
		})
	}
}

func TestAnAgentAnswersTheLeaderWhileNovaHangs(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.addNode("n0")
		r.want("a")
		r.start("n0")
		r.within(promptly, r.carries(s, 0, "a"))
		r.cloud.Inject(standin.Times(1, standin.Call.IsAliasPost, standin.Hang()))
		r.want("a", "b")
		r.wait(promptly)

		r.do(func() { r.settings.nodeLabels, r.expectLoss = "edge", true })
		r.leadFromAWorker("w")
		r.wait(2 * takeOver)
		r.within(0, r.carries(s, 0, "a"), r.holds("n0", 0))
		r.within(afterOutage, r.carries(s, 0, "a", "b"))
	})
}

// abandonLastCopy unlabels the only ingress node, whose agent is gone, and returns its server and the hold's id.
func (r *rig) abandonLastCopy() (*standin.Server, string) {
	r.t.Helper()
	s := r.cluster(1, "a", "b")[0]
	r.edit("n0", func(n *node) { n.sets = "WEB" })
	r.within(promptly, r.hasKey(s, setKey, "WEB"))
	r.leadFromAWorker("w")
	r.kill("n0")
	r.edit("n0", func(n *node) { n.labelled, n.sets = false, "" })
	r.within(takeOver, r.hasKey(s, setKey, ""), r.carries(s, 0, "a", "b"), r.holds("n0", 0))
	r.wait(promptly)

	hold := r.onlyClaim("n0").Report.Placement.Holds()[0].ID
	if _, events := r.said("w"); hold == "" || len(containing(containing(events, "RemovalHeld"), "approve-removal="+hold)) != 1 {
		r.t.Fatalf("want one Event for the hold %q, got %q", hold, events)
	}
	return s, hold
}

func TestLeaderHoldsALastCopyUntilItIsApproved(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		s, hold := r.abandonLastCopy()
		r.cloud.ResetCalls()
		r.edit("n0", func(n *node) { n.approval = "hold-other" })
		r.wait(5 * time.Minute)
		r.atMost(1, "calls while nothing changes but the Node, once", r.cloud.Calls().Server(s))

		r.leadFromAWorker("successor")
		r.wait(time.Hour)
		r.within(0, r.carries(s, 0, "a", "b"))
		r.edit("n0", func(n *node) { n.approval = hold })
		r.within(5*time.Second+promptly, r.carries(s, 0), r.holds("n0"), r.hasKey(s, ownerKey, ""))
		if _, events := r.said("successor"); len(containing(events, "because node lost its ingress label")) != 1 {
			t.Errorf("want the cause in an Event, got %q", events)
		}
	})
}

func TestLeaderLetsALastCopyGoOnceABetterNodeHasIt(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		s, hold := r.abandonLastCopy()
		r.cloud.Refuse(500, "b")
		better := r.addNode("n1")
		readable := r.cloud.Inject(standin.Always(func(c standin.Call) bool {
			return c.ServerID == better.ID && !c.IsWrite() && len(better.Entries()) > 0
		}, standin.ProxyError(503)))
		r.start("n1")
		r.wait(5 * time.Minute)
		r.within(0, r.carries(better, 1, "a"), r.carries(s, 0, "a", "b"))

		readable()
		r.within(afterOutage, r.carries(s, 0, "b"))
		r.wait(promptly)
		if i := r.onlyClaim("n0").Report.Placement; i.Holds()[0].ID != hold || fmt.Sprint(i.Removals[0].Names, len(i.Removals)) != "[b] 1" {
			t.Errorf("want b alone under the hold %s, got %+v", hold, i)
		}
	})
}

func TestAReturningAgentTakesItsHoldBack(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		s, hold := r.abandonLastCopy()
		r.cloud.ResetCalls()
		r.start("n0")
		r.wait(5*time.Minute + 30*time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Server(s).Writes())
		if claim := r.onlyClaim("n0"); claim.Pinged || claim.Report.Placement.Holds()[0].ID != hold {
			t.Errorf("want the hold %s and no ping, got %+v", hold, claim)
		}
	})
}

func TestLeaderClearsAKeptNodeOnlyForAReplacementThatHasTheNames(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		servers := r.cluster(3, "a")
		r.leadFromAWorker("w")
		for _, s := range servers {
			r.kill(s.Name)
		}
		// The reports of n1 and n2 still have the name.
		servers[1].DeleteMetadata(aliasKey)
		servers[2].DeleteMetadata(aliasKey)
		r.setReady("n0", false)
		r.wait(10 * time.Minute)
		r.within(0, r.carries(servers[0], 0, "a"), r.holds("n0", 0))
		if logs, _ := r.said("w"); !strings.Contains(strings.Join(logs, ""), "its server lacks the names") {
			t.Errorf("the log does not say why: %q", logs)
		}

		servers[2].SetMetadata(map[string]string{aliasKey: "a--load-2-"})
		r.within(afterOutage, r.carries(servers[0], 0), r.holds("n0"))
	})
}

func TestTheSweepUndoesALateWriteOfASilentAgent(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(2, "a")[1]
		r.kill("n1")
		r.cordon("n1", true)
		r.within(takeOver, r.carries(s, 1))
		r.wait(promptly)
		s.SetMetadata(map[string]string{aliasKey: "a--load-1-"})
		r.within(r.settings.sweep+promptly, r.carries(s, 1))
	})
}

func TestLeaderReportsTheHoldOfANodeThatWasDownAtInstallation(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.addNode("down")
		s.SetMetadata(map[string]string{setKey: "BY HAND"})
		r.setReady("down", false)
		r.cluster(1, "a")
		r.wait(r.settings.grace + promptly)
		r.approve("down", r.hold("down"))
		r.within(promptly, r.hasKey(s, setKey, ""))
	})
}
