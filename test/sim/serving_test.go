package sim

import (
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// probePeriod is how often an agent tries its node's ports.
const probePeriod = 10 * time.Second

// underEachCheck runs a story with the port check, and with --ingress-service. The first two nodes serve.
func underEachCheck(t *testing.T, test func(*rig)) {
	for check, service := range map[string]string{"ports": "", "--ingress-service": controller} {
		t.Run(check, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.settings.ingressService = service
				r.serve("n0", true)
				r.serve("n1", true)
				test(r)
			})
		})
	}
}

// joinIdle starts a Ready ingress node on which nothing listens.
func (r *rig) joinIdle(name string) *standin.Server {
	r.serve(name, false)
	s := r.addNode(name)
	r.start(name)
	return s
}

func TestANewNodeEntersWhenItServes(t *testing.T) {
	underEachCheck(t, func(r *rig) {
		r.cluster(2, "a")
		r.cordon("n0", true)
		r.cordon("n1", true)
		joined := r.joinIdle("n2")
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(0, r.gauge("n2", "landb_node_serving", 0))
		r.serve("n2", true)
		r.within(probePeriod+promptly, r.resolves("a", joined), r.gauge("n2", "landb_node_serving", 1))
	})
}

func TestACheckThatFailsEverywhereIsIgnoredAndReported(t *testing.T) {
	underEachCheck(t, func(r *rig) {
		r.serve("n0", false)
		r.serve("n1", false)
		servers := []*standin.Server{r.addNode("n0"), r.addNode("n1")}
		r.want("a")
		r.start("n0")
		r.start("n1")
		r.wait(time.Hour)
		r.within(0, r.numbered(servers, "a")...)
		r.told("n0", "Ignored")
	})
}

func TestAnAbsenceOfTwoSecondsCostsNoWrite(t *testing.T) {
	for what, away := range map[string]func(r *rig, away bool){
		"the only controller": func(r *rig, away bool) { r.serve("n0", !away) },
		"the network": func(r *rig, away bool) {
			r.edit("n0", func(n *node) { n.leaving = map[bool]string{true: noNetwork}[away] })
		},
	} {
		t.Run(what, func(t *testing.T) {
			underEachCheck(t, func(r *rig) {
				r.cluster(1, "a")
				r.joinIdle("idle")
				r.wait(time.Minute)
				r.cloud.ResetCalls()
				for range 20 { // at each second between two tries of the ports, and for longer than a grace in all
					away(r, true)
					r.wait(2 * time.Second)
					away(r, false)
					r.wait(probePeriod - time.Second)
				}
				r.wait(time.Hour)
				r.exactly(0, "writes", r.cloud.Calls().Writes())
			})
		})
	}
}

func TestAShortRebootChangesNothing(t *testing.T) {
	underEachCheck(t, func(r *rig) {
		r.cluster(2, "a")
		r.kill("n1")
		r.serve("n1", false)
		r.wait(unnoticed)
		r.setReady("n1", false)
		r.wait(time.Minute)
		r.revive("n1")
		r.wait(controllerStart)
		r.serve("n1", true)
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestAControllerThatKeepsCrashingStaysOut(t *testing.T) {
	underEachCheck(t, func(r *rig) {
		servers, grace := r.cluster(2, "a"), r.settings.notServingGrace
		r.serve("n1", false)
		r.wait(grace - time.Second)
		r.within(0, r.resolves("a", servers...))
		r.within(probePeriod+promptly, r.resolves("a", servers[0]))

		r.cloud.ResetCalls()
		for crash := range 10 {
			r.serve("n1", true)
			if crash == 5 {
				r.restart("n1")
			}
			r.wait(grace - 2*probePeriod)
			r.serve("n1", false)
			r.wait(2 * probePeriod)
		}
		r.serve("n1", true)
		r.wait(grace - time.Second)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
		r.within(probePeriod+promptly, r.resolves("a", servers...))
	})
}

func TestIngressSetsOutlastTheNames(t *testing.T) {
	for how, leave := range map[string]func(*node){
		"the label is lost":    func(n *node) { n.labelled = false },
		"the node is excluded": func(n *node) { n.excluded = true },
	} {
		t.Run(how, func(t *testing.T) {
			withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
				r.settings.ingressSets = "WEB"
				s := r.cluster(2, "a")[1]
				silence("n1")
				r.edit("n1", leave)
				r.within(takeOver, r.carries(s, 0))
				r.wait(r.settings.dnsLag - time.Second)
				r.within(0, r.hasKey(s, setKey, "WEB"), r.holds("n1"))
				r.within(takeOver, r.hasKey(s, setKey, ""), r.hasKey(s, ownerKey, ""))
				r.wait(takeOver)
				r.do(func() {
					if left := r.now().list(nodeLeases); len(left) > 0 {
						r.t.Errorf("a plain worker still has a Lease: %+v", left)
					}
				})
			})
		})
	}
}

func TestNoRestartShortensTheWaitOfTheSets(t *testing.T) {
	withAndWithoutItsAgent(t, func(r *rig, silence func(string)) {
		r.settings.ingressSets = "WEB"
		s, lag := r.cluster(2, "a")[1], r.settings.dnsLag
		silence("n1")
		r.edit("n1", func(n *node) { n.labelled = false })
		r.within(takeOver, r.carries(s, 0))
		r.wait(lag / 2)
		r.roll(func(*settings) {})
		r.wait(lag/2 - time.Second)
		r.within(0, r.hasKey(s, setKey, "WEB"))
		r.within(lag, r.hasKey(s, setKey, ""))
	})
}
