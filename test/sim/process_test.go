package sim

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/leader"
)

// process is one run of the program on one node.
type process struct {
	*world
	node   string
	flags  settings
	policy desired.Policy
	life   context.Context
	end    context.CancelFunc

	agent *agent.Agent
	// endTerm is nil unless the process leads.
	endTerm context.CancelFunc
	// cut is set while the process cannot reach the API server.
	cut   bool
	cutAt time.Time
	// slowBy is added to the time that the API server takes to answer it.
	slowBy time.Duration

	// These are kept in a verbose world only.
	metrics *prometheus.Registry
	logs    []string
	events  *record.FakeRecorder
}

// start runs an agent under the world's present settings, unless the node has one or is gone.
func (w *world) start(name string) {
	if _, exists := w.now().nodes[name]; !exists || w.processes[name] != nil {
		return
	}
	p := &process{world: w, node: name, flags: w.settings, policy: w.settings.policy(), events: &record.FakeRecorder{}}
	logger := logr.Discard()
	var registerer prometheus.Registerer
	if w.verbose {
		p.metrics, p.events = prometheus.NewRegistry(), record.NewFakeRecorder(10_000)
		registerer = p.metrics
		logger = funcr.New(func(_, line string) {
			w.do(func() {
				p.logs = append(p.logs, line)
				w.logf("    log of %s: %.400s", name, line)
			})
		}, funcr.Options{})
	}
	p.life, p.end = context.WithCancel(klog.NewContext(w.ctx, logger))
	a := &actor{process: p, name: "agent " + name}
	v := &view{actor: a, always: []kind{ownNode}, ingressOnly: append([]kind{ingressNodes, claims}, p.sourceKinds()...)}
	config := agent.Config{
		NodeName: name, ClusterIDs: p.flags.ids(), Policy: p.policy, Resync: p.flags.resync,
		View: v, Nodes: a, Leases: a.leases(), Cloud: w.connect(a), Probe: p.probe, Events: p.events, Registerer: registerer,
	}
	if w.planted == uncheckedBetter {
		caches := credulous{v}
		config.Nodes, config.Leases, config.Cloud = caches, credulousLeases{config.Leases, caches}, credulousCloud{config.Cloud, caches}
	}
	p.agent = agent.New(config)
	w.processes[name] = p
	w.logf("agent %s starts", name)
	w.running.Go(func() { p.agent.Run(p.life) })
}

// probe tries the node's ports. It takes the world's lock.
func (p *process) probe(context.Context) (open bool) {
	time.Sleep(p.dice("probe", p.node).upTo(time.Millisecond))
	p.do(func() { open = !p.now().closed[p.node] || p.planted == blindProbe })
	return open
}

// sourceKinds returns what the process watches to know which names go where.
func (p *process) sourceKinds() []kind {
	if p.flags.ingressService == "" && !p.flags.services {
		return []kind{sources, defaultClasses}
	}
	return []kind{sources, defaultClasses, endpoints}
}

// kill ends a node's process, if it has one. Requests that it has sent still land.
func (w *world) kill(name string) {
	if p := w.processes[name]; p != nil {
		w.logf("agent %s dies", name)
		delete(w.processes, name)
		p.end()
	}
}

// mayCrash runs after each call, so a process can die between any two.
func (p *process) mayCrash(d dice) {
	if d.chance(p.weather.crash) && p.life.Err() == nil {
		p.counts[crash]++
		p.kill(p.node)
		p.after(d.upTo(20*time.Second), func() { p.start(p.node) })
	}
}

// mayLead reports whether the process could win an election.
func (p *process) mayLead() bool {
	select {
	case <-p.agent.HasRead():
		return !p.cut
	default:
		return false
	}
}

// lead begins a term. The real election is left out, as its jitter cannot be seeded.
func (p *process) lead() {
	a := &actor{process: p, name: "leader " + p.node, leads: true}
	reports := cluster.Interest{Reports: true}
	l := leader.New(leader.Config{
		ClusterIDs: p.flags.ids(), SharedID: p.flags.clusterID != "", Policy: p.policy, SweepPeriod: p.flags.sweep,
		NodesAndClaims:  &view{actor: a, always: []kind{allNodes, claims, nodeLeases}, interest: reports},
		NodesAndSources: &view{actor: a, always: append([]kind{allNodes, claims, nodeLeases}, p.sourceKinds()...), interest: reports},
		Nodes:           a, Leases: a.leases(), Cloud: p.connect(a), CanRead: p.agent.CanRead, Events: p.events,
	})
	term, end := context.WithCancel(p.life)
	p.endTerm = end
	p.logf("%s is elected", a.name)
	p.running.Go(func() {
		defer end()
		l.Lead(term)
		p.do(func() {
			if term.Err() == nil && p.endTerm != nil {
				p.endTerm = nil
				p.logf("%s steps down", a.name)
			}
		})
	})
}

// depose takes the Lease from a process, which goes on leading until it notices.
func (p *process) depose(notice time.Duration) {
	end := p.endTerm
	p.endTerm = nil
	p.logf("leader %s loses the Lease, and stops in %s", p.node, notice)
	p.after(notice, end)
}

// leading returns the process that holds the Lease, or nil.
func (w *world) leading() *process {
	for _, p := range w.processes {
		if p.endTerm != nil {
			return p
		}
	}
	return nil
}

// setCut parts a process from the API server, or joins them again.
func (p *process) setCut(cut bool) {
	if p.cut == cut {
		return
	}
	p.cut, p.cutAt = cut, time.Now()
	p.logf("agent %s is cut off: %t", p.node, cut)
	for _, f := range p.feeds {
		if !cut && f.view.process == p {
			f.send(p.now())
		}
	}
}
