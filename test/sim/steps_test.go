package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// This file has the steps and checks that several stories share.

// ask makes these the names of the one Ingress in a namespace.
func (r *rig) ask(namespace string, names ...string) {
	r.do(func() { r.putSource(asker{name: namespace, namespace: namespace, hosts: hostsOf(names)}) })
}

func hostsOf(names []string) []string {
	var hosts []string
	for _, name := range names {
		hosts = append(hosts, name+".cern.ch")
	}
	return hosts
}

func (r *rig) deleteIngress(name string) { r.do(func() { r.deleteSource(name) }) }

// exclude has a namespace's Ingress opt out, which takes its names away with no delay or hold.
func (r *rig) exclude(namespace string) {
	r.do(func() {
		src := r.now().sources[namespace]
		src.excluded = true
		r.putSource(src)
	})
}

// serve starts or stops the ingress controller on a node.
func (r *rig) serve(name string, up bool) { r.do(func() { r.setServing(name, up) }) }

func (r *rig) cordon(name string, on bool) {
	r.edit(name, func(n *node) { n.leaving = map[bool]string{true: cordoned}[on] })
}

// die stops a node's agent, and marks the node NotReady. Its grace begins.
func (r *rig) die(name string) {
	r.kill(name)
	r.setReady(name, false)
}

// takeOutOfService marks a node NotReady with the taint that has it cleared at once.
func (r *rig) takeOutOfService(name string) {
	r.edit(name, func(n *node) { n.ready, n.leaving = false, outOfService })
}

// revive undoes either.
func (r *rig) revive(name string) {
	r.edit(name, func(n *node) { n.ready, n.leaving = true, "" })
	r.start(name)
}

func (r *rig) restart(name string) {
	r.kill(name)
	r.start(name)
}

// roll restarts every agent under other settings, and elects the first.
func (r *rig) roll(change func(*settings)) {
	var names []string
	r.do(func() {
		change(&r.settings)
		names = sortedKeys(r.processes)
	})
	for _, name := range names {
		r.kill(name)
	}
	for _, name := range names {
		r.start(name)
	}
	r.elect(names[0])
}

// rollInTurn restarts the agents as a DaemonSet does, so that for a while they disagree.
func (r *rig) rollInTurn(change func(*settings)) {
	var names []string
	r.do(func() {
		change(&r.settings)
		names = sortedKeys(r.processes)
	})
	for _, name := range names {
		r.kill(name)
		r.do(r.fillVacancy)
		r.wait(20 * time.Second)
		r.start(name)
		r.wait(20 * time.Second)
	}
}

// leadFromAWorker makes a node that is no ingress node the leader.
func (r *rig) leadFromAWorker(name string) {
	r.addNode(name)
	r.edit(name, func(n *node) { n.labelled = false })
	r.start(name)
	r.elect(name)
	r.wait(promptly)
}

// deleteLeases takes the claims from under their holders.
func (r *rig) deleteLeases() {
	r.do(func() { r.commit(func(s *state) { s.leases = nil }, claims) })
}

// hold returns the id of a node's first hold, or "".
func (r *rig) hold(name string) (id string) {
	r.do(func() {
		if holds := r.now().reportOf(name).Holds(); len(holds) > 0 {
			id = holds[0].ID
		}
	})
	return id
}

func (r *rig) approve(name, id string) { r.edit(name, func(n *node) { n.approval = id }) }

// resolves checks that LANDB has a name on just these servers.
func (r *rig) resolves(name string, want ...*standin.Server) func() error {
	return func() error {
		if have := r.cloud.Resolve(name); !slices.Equal(have, want) {
			return fmt.Errorf("%s is on %v, want %v", name, have, want)
		}
		return nil
	}
}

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

// withAndWithoutItsAgent runs a story twice: once for an agent to act, and once for the leader in its place.
// The story calls silence where the agent is to go.
func withAndWithoutItsAgent(t *testing.T, test func(r *rig, silence func(name string))) {
	t.Helper()
	t.Run("with its agent", func(t *testing.T) { story(t, func(_ *testing.T, r *rig) { test(r, func(string) {}) }) })
	t.Run("without its agent", func(t *testing.T) { story(t, func(_ *testing.T, r *rig) { test(r, r.kill) }) })
}

// fillVacancy elects a leader if there is none. It needs the world's lock.
func (w *world) fillVacancy() {
	for _, name := range sortedKeys(w.processes) {
		if p := w.processes[name]; w.leading() == nil && p.mayLead() {
			p.lead()
		}
	}
}

// fillVacancies does so from now on, within the Lease's 15 s of each leader's end.
func (w *world) fillVacancies() {
	w.fillVacancy()
	w.after(15*time.Second, w.fillVacancies)
}
