package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

const (
	// promptly is for a change that nothing holds up: the caches, a few calls, and the pace.
	promptly = 3 * time.Second
	// takeOver is how long the leader takes to act for a Ready node whose agent is gone: 2 s until its ping, and 10 s for an answer.
	takeOver = 12*time.Second + promptly
	// afterOutage is the longest back-off from an outage, and the work that follows.
	afterOutage = time.Minute + 2*promptly
	// afterRefusal is the same for a refusal.
	afterRefusal = 15*time.Minute + promptly

	// secondUID is that of a second cluster's kube-system.
	secondUID = "second-cluster"
)

// rig is a world without weather, whose agents call the stand-in through the real
// client. It fails the test if a write takes a wanted name or set, or a last copy, away, if an entry
// stands on two servers, or if an agent is unhealthy. Its methods take the world's lock.
type rig struct {
	*world
	t       *testing.T
	cloud   *standin.Cloud
	servers map[string]*standin.Server
	clients map[*process]*nova.Client
	// conf is the cloud.conf in the Secret.
	conf string
	// expectLoss lets a write take a wanted name away.
	expectLoss bool
}

// story runs a test on a fake clock, beside the others.
func story(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	play(t, test)
}

func play(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := standin.New()
		cloud.SetDuplicateMode(standin.RecordDuplicates)
		t.Cleanup(func() {
			cloud.Close()
			if duplicates := cloud.Duplicates(); len(duplicates) > 0 {
				t.Errorf("entries stood on two servers: %v", duplicates)
			}
		})
		test(t, newRig(t, cloud))
	})
}

// newRig returns an empty cluster with the default settings, which ends with the test.
func newRig(t *testing.T, cloud *standin.Cloud) *rig {
	ctx, stop := context.WithCancel(klog.NewContext(context.WithoutCancel(t.Context()), logr.Discard()))
	r := &rig{world: newWorld(ctx, 1), t: t, cloud: cloud, servers: map[string]*standin.Server{}, clients: map[*process]*nova.Client{}}
	r.verbose, r.connect, r.conf = true, r.client, cloud.Credentials().TrustCloudConf()
	cloud.Observe(r.guard)
	t.Cleanup(func() {
		r.do(stop)
		r.running.Wait()
		if empty := containing(r.trace, `"added"=[] "removed"=[]`); len(empty) > 0 {
			t.Errorf("a line says that nothing changed: %s", empty[0])
		}
		if t.Failed() {
			t.Log("the end of the trace:\n" + strings.Join(r.trace[max(0, len(r.trace)-40):], "\n"))
		}
	})
	return r
}

// secondCluster returns an empty one in the same project.
func (r *rig) secondCluster() *rig {
	second := newRig(r.t, r.cloud)
	second.settings.uid = secondUID
	return second
}

// client returns the one client that a process's agent and leader share. It is
// called with the lock held, and reads the Secret once before it returns.
func (r *rig) client(a *actor) agent.Cloud {
	if a.leads {
		return r.clients[a.process]
	}
	conf, started := r.conf, false
	client, err := nova.New(r.ctx, nova.Options{Transport: r.cloud, Secret: func(context.Context) (map[string][]byte, error) {
		if started {
			r.mu.Lock()
			defer r.mu.Unlock()
			conf = r.conf
		}
		return map[string][]byte{"cloud.conf": []byte(conf)}, nil
	}})
	if started = true; err != nil {
		r.t.Fatal(err)
	}
	r.clients[a.process] = client
	return client
}

func (r *rig) guard(w standin.Write) {
	left := services(parseEntries(w.Server.Entries()), w.After[setKey])
	r.do(func() {
		r.logf("%.200s", w.Call)
		for service := range services(entriesOf(w.Before), w.Before[setKey]) {
			now := r.now()
			n, _ := now.nodeOn(nova.ServerID(w.Server.ID))
			switch {
			case left[service], r.expectLoss, n.approval != "", r.settings.actsAtOnce(account{now, now, time.Now()}, n, service):
			case !isShared(service) && n.ready && r.settings.asks(now, n, service):
				r.t.Errorf("%s lost %s to %s", w.Server, service, w.Call)
			case r.settings.wanted(now, service) && len(r.cloud.Resolve(service)) == 0:
				r.t.Errorf("%s lost the last copy of %s to %s", w.Server, service, w.Call)
			}
		}
	})
}

func parseEntries(texts []string) map[entry]bool {
	entries := map[entry]bool{}
	for _, text := range texts {
		entries[parseEntry(text)] = true
	}
	return entries
}

// addNode adds an ingress node that has long been Ready, without its agent.
func (r *rig) addNode(name string) *standin.Server {
	s := r.cloud.AddServer(name)
	r.servers[name] = s
	r.do(func() {
		r.putNode(node{name: name, server: nova.ServerID(s.ID), ready: true, labelled: true, since: time.Now().Add(-time.Hour)})
	})
	return s
}

// cluster starts the ingress nodes n0, n1 and so on, and waits until they carry the names. n0 leads.
func (r *rig) cluster(nodes int, names ...string) []*standin.Server {
	r.t.Helper()
	var servers []*standin.Server
	for i := range nodes {
		servers = append(servers, r.addNode(fmt.Sprint("n", i)))
	}
	r.want(names...)
	for i, s := range servers {
		r.start(s.Name)
		r.within(promptly, r.carries(s, i, names...))
	}
	r.elect("n0")
	r.wait(promptly)
	r.cloud.ResetCalls()
	return servers
}

func (r *rig) start(name string) { r.do(func() { r.world.start(name) }) }

func (r *rig) kill(name string) { r.do(func() { r.world.kill(name) }) }

func (r *rig) edit(name string, edit func(*node)) { r.do(func() { r.editNode(name, edit) }) }

func (r *rig) setReady(name string, ready bool) { r.edit(name, func(n *node) { n.ready = ready }) }

func (r *rig) process(name string) (p *process) {
	r.do(func() { p = r.processes[name] })
	return p
}

func (r *rig) elect(name string) {
	p := r.process(name)
	<-p.agent.HasRead()
	r.do(func() {
		if old := r.leading(); old != nil {
			old.depose(0)
		}
		p.lead()
	})
}

// want makes these the names that Ingresses ask for.
func (r *rig) want(names ...string) {
	r.ask(usualNamespace, names...)
}

// wait lets time pass, and checks that every agent stays healthy.
func (r *rig) wait(d time.Duration) {
	r.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(min(time.Until(end), 10*time.Second))
		synctest.Wait()
		for name := range r.servers {
			if p := r.process(name); p != nil && p.agent.Healthy() != nil {
				r.t.Fatalf("agent %s is unhealthy: %v", name, p.agent.Healthy())
			}
		}
	}
}

// within waits until each check passes. It looks more often than an agent may post, unless the limit is long.
func (r *rig) within(limit time.Duration, checks ...func() error) {
	r.t.Helper()
	deadline := time.Now().Add(limit)
	for _, check := range checks {
		for err := check(); err != nil; err = check() {
			if !time.Now().Before(deadline) {
				r.t.Fatalf("after %s: %v", limit, err)
			}
			r.wait(min(limit/20, time.Until(deadline), max(limit/600, 500*time.Millisecond)))
		}
	}
}

// carries checks that LANDB has just these names on a server, under that number.
func (*rig) carries(s *standin.Server, number int, names ...string) func() error {
	var want []string
	for _, name := range names {
		want = append(want, entry{name, number}.String())
	}
	slices.Sort(want)
	return func() error {
		if have := s.Entries(); !slices.Equal(have, want) {
			return fmt.Errorf("%s has %d entries, %.200s; want %d, %.200s", s, len(have), strings.Join(have, ","), len(want), strings.Join(want, ","))
		}
		return nil
	}
}

// numbered checks that the servers carry the names under 0, 1 and so on.
func (r *rig) numbered(servers []*standin.Server, names ...string) (checks []func() error) {
	for i, s := range servers {
		checks = append(checks, r.carries(s, i, names...))
	}
	return checks
}

// hasKey checks one key of a server. The empty value stands for none.
func (*rig) hasKey(s *standin.Server, key, want string) func() error {
	return func() error {
		if have := s.Metadata()[key]; have != want {
			return fmt.Errorf("%s has %s=%q, want %q", s, key, have, want)
		}
		return nil
	}
}

// holds checks the numbers that a node claims.
func (r *rig) holds(name string, want ...int) func() error {
	return func() (err error) {
		r.do(func() {
			if held := r.now().held(node{name: name, server: nova.ServerID(r.servers[name].ID)}.holder()); !slices.Equal(held, want) {
				err = fmt.Errorf("%s claims %v, want %v", name, held, want)
			}
		})
		return err
	}
}

// gauge checks one of an agent's gauges. A label's value follows the name after a slash.
func (r *rig) gauge(name, metric string, want int) func() error {
	return func() error {
		families, err := r.process(name).metrics.Gather()
		for _, family := range families {
			for _, series := range family.GetMetric() {
				id := family.GetName()
				for _, label := range series.GetLabel() {
					id += "/" + label.GetValue()
				}
				if have := series.GetGauge().GetValue(); id == metric && int(have) != want {
					return fmt.Errorf("%s of %s is %v, want %d", metric, name, have, want)
				} else if id == metric {
					return nil
				}
			}
		}
		return fmt.Errorf("%s has no %s (%w)", name, metric, err)
	}
}

// said returns and forgets a process's log lines and Events.
func (r *rig) said(name string) (logs, events []string) {
	p := r.process(name)
	r.do(func() { logs, p.logs = p.logs, nil })
	for len(p.events.Events) > 0 {
		events = append(events, <-p.events.Events)
	}
	return logs, events
}

func (r *rig) atMost(limit int, what string, calls standin.Calls) {
	r.t.Helper()
	if len(calls) > limit {
		r.t.Errorf("%s: %d calls, want at most %d\n%.2000s", what, len(calls), limit, calls)
	}
}

func (r *rig) exactly(want int, what string, calls standin.Calls) {
	r.t.Helper()
	if len(calls) != want {
		r.t.Errorf("%s: %d calls, want %d\n%.2000s", what, len(calls), want, calls)
	}
}

func apps(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("app%04d", i)
	}
	return names
}

func without(names []string, others ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func containing(lines []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, text) })
}

func writesTo(s *standin.Server) func(standin.Call) bool {
	return func(c standin.Call) bool { return c.IsWrite() && c.ServerID == s.ID }
}
