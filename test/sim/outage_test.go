package sim

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

func failNova(fault standin.Fault) func(*rig) func() {
	return func(r *rig) func() { return r.cloud.Inject(standin.Always(standin.Call.IsNova, fault)) }
}

func (r *rig) cutAll(cut bool) {
	r.do(func() {
		for _, p := range r.processes {
			p.setCut(cut)
		}
	})
}

// In each outage a name is added and a node fails. The rig sees to it that no name goes, and that the agents stay healthy.
func TestOutages(t *testing.T) {
	for name, outage := range map[string]struct {
		lasts time.Duration
		begin func(*rig) (end func())
	}{
		"Keystone is down": {30 * time.Minute, func(r *rig) func() {
			r.cloud.SetKeystoneDown(true)
			r.cloud.ExpireTokens()
			return func() { r.cloud.SetKeystoneDown(false) }
		}},
		"Nova drops connections": {30 * time.Minute, failNova(standin.Drop())},
		"Nova answers 503":       {30 * time.Minute, failNova(standin.ProxyError(http.StatusServiceUnavailable))},
		"Nova hangs":             {30 * time.Minute, failNova(standin.Hang())},
		"Nova limits the rate":   {30 * time.Minute, failNova(standin.RateLimited(30 * time.Second))},
		"Nova forbids":           {30 * time.Minute, failNova(standin.Forbidden())},
		"a proxy answers 404":    {30 * time.Minute, failNova(standin.ProxyError(http.StatusNotFound))},
		"the API server is away": {time.Minute, func(r *rig) func() {
			r.cutAll(true)
			return func() { r.cutAll(false) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				servers := r.cluster(3, "a", "b")
				end := outage.begin(r)
				r.want("a", "b", "c")
				r.die("n1")
				r.wait(outage.lasts)
				r.within(0, append(r.numbered(servers, "a", "b"), r.holds("n1", 1))...)
				// Two agents, the clean-up and the sweep each back off to about a call a minute.
				r.atMost(4*(10+int(outage.lasts.Minutes()*1.2)), "the outage", r.cloud.Calls())
				end()
				r.do(r.fillVacancies) // a leader that has lost Nova steps down
				// A call that hangs takes a minute more to time out.
				r.within(time.Minute+afterOutage, append(r.numbered(slices.Delete(slices.Clone(servers), 1, 2), "a", "b", "c"), r.carries(servers[1], 0))...)
			})
		})
	}
}

func TestSlowNova(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		servers := r.cluster(3, "a", "b")
		r.cloud.SetLatency(50 * time.Second)
		r.want("a", "b", "c")
		r.edit("n0", func(n *node) { n.labelled = false })
		r.edit("n2", func(n *node) { n.sets = "WEB" })
		r.within(20*time.Minute, append(r.numbered(servers[1:], "a", "b", "c"), r.carries(servers[0], 0), r.hasKey(servers[2], setKey, "WEB"))...)
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const pause = 5 * time.Minute
	for name, match := range map[string]func(standin.Call) bool{"a read": standin.Call.IsNova, "a write": standin.Call.IsWrite} {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				s := r.cluster(1, "a")[0]
				r.cloud.Inject(standin.Times(1, match, standin.RateLimited(pause)))
				r.want("a", "b")
				r.wait(time.Second)
				r.exactly(1, "rate-limited", r.cloud.Calls().Status(http.StatusTooManyRequests))
				r.cloud.ResetCalls()
				r.want("a", "b", "c")
				r.edit("n0", func(n *node) { n.sets = "WEB" })
				r.wait(pause - 2*time.Second)
				r.exactly(0, "during the pause", r.cloud.Calls())
				r.within(promptly, r.carries(s, 0, "a", "b", "c"), r.hasKey(s, setKey, "WEB"))
			})
		})
	}
}

func TestCredentialsForTheWrongProject(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		servers := r.cluster(3, "a")
		right := r.conf
		r.do(func() { r.conf = r.cloud.OtherCredentials().TrustCloudConf() })
		r.kill("n2")
		r.start("n2")
		// The running agents take up the wrong credentials once Keystone refuses the old ones.
		r.cloud.RotatePassword()
		r.cloud.ExpireTokens()
		r.want("a", "b")
		r.die("n1")
		r.wait(30 * time.Minute)
		if len(r.cloud.Calls().Server(servers[1]).Status(http.StatusNotFound)) == 0 {
			t.Error("the leader never saw the failed node's server as gone")
		}
		r.within(0, append(r.numbered(servers, "a"), r.holds("n0", 0), r.holds("n1", 1), r.holds("n2", 2))...)
		if p := r.process("n2"); p.agent.Ready() == nil || p.mayLead() {
			t.Error("an agent that has never read its server is ready, or may lead")
		}

		if r.do(func() { r.conf = r.cloud.Credentials().TrustCloudConf() }); r.conf == right {
			t.Fatal("the password did not change")
		}
		r.do(r.fillVacancies)
		r.within(2*afterOutage, r.carries(servers[0], 0, "a", "b"), r.carries(servers[1], 0), r.carries(servers[2], 1, "a", "b"))
	})
}

// The change is a move that also frees two keys: one POST and two DELETEs, between a claim and a release.
func TestKilledInTheMiddleOfAChange(t *testing.T) {
	var names []string
	for _, name := range apps(12) {
		names = append(names, name+padding[:48])
	}
	for writes := range 3 {
		for outcome, lands := range map[string]bool{"lands": true, "is lost": false} {
			t.Run(fmt.Sprint("write ", writes+1, " ", outcome), func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					servers := r.cluster(2, names...)
					s, gate, kept := servers[1], standin.NewGate(), names[6:]
					r.kill("n1")
					r.ask("team", kept...)
					r.exclude(usualNamespace)
					r.edit("n0", func(n *node) { n.labelled = false })
					r.within(promptly, r.holds("n0"))

					fault := gate.Hold()
					if lands {
						fault = standin.ApplyThen(fault)
					}
					r.cloud.Inject(standin.Times(writes, writesTo(s), standin.Slow(0)))
					r.cloud.Inject(standin.Times(1, writesTo(s), fault))
					r.start("n1")
					<-gate.Arrived()
					r.kill("n1")
					r.within(time.Second, r.holds("n1", 0, 1))
					r.start("n1")
					r.within(promptly, r.carries(s, 0, kept...), r.hasKey(s, aliasKey+"3", ""), r.hasKey(s, aliasKey+"4", ""), r.holds("n1", 0))
				})
			})
		}
	}
}

func TestLockedServerKeepsNobodyOutOfDNS(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		servers := r.cluster(5, "a")
		servers[2].SetLocked(true)
		r.edit("n0", func(n *node) { n.labelled = false })
		r.want("a", "b")
		r.wait(promptly)
		joined := r.addNode("n5")
		r.start("n5")
		r.wait(30 * time.Minute)
		if resolved := r.cloud.Resolve("b"); !slices.Equal(resolved, []*standin.Server{servers[1], servers[3], servers[4], joined}) {
			t.Errorf("the new name is on %v, want every ingress node but the locked one", resolved)
		}
		r.within(0, r.carries(servers[2], 2, "a"))
		if _, events := r.said("n2"); len(containing(events, "SyncFailed")) != 1 {
			t.Errorf("want one SyncFailed Event, got %q", events)
		}
		servers[2].SetLocked(false)
		r.within(afterOutage, r.numbered(append(servers[1:], joined), "a", "b")...)
	})
}

// stuck is a cloud whose reads ignore their context, as a deadlock would.
type stuck struct {
	agent.Cloud
	release chan struct{}
}

func (s stuck) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	<-s.release
	return s.Cloud.Metadata(ctx, id)
}

func TestStuckPassIsUnhealthy(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		r.connect = func(a *actor) agent.Cloud { return stuck{r.client(a), release} }
		s := r.addNode("n0")
		r.want("a")
		r.start("n0")
		r.wait(9 * time.Minute)
		time.Sleep(2 * time.Minute)
		if r.process("n0").agent.Healthy() == nil {
			t.Error("healthy after 11 minutes in one pass")
		}
		close(release)
		r.within(afterOutage, r.carries(s, 0, "a"))
	})
}
