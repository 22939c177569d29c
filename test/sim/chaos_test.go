package sim

import (
	"slices"
	"time"

	"landb-alias-agent/agent/landb"
)

// What the weather and the installation bring. The events below are counted under their own names.
const (
	staleCache       tally = "a cache lags"
	apiError         tally = "the API server fails a call"
	crash            tally = "a process crashes between two calls"
	failedRead       tally = "a read fails"
	slowRead         tally = "a read is answered late"
	failedWrite      tally = "a write fails"
	appliedWithError tally = "a write is applied but answered with an error"
	slowWrite        tally = "a write is slow"
	lateWrite        tally = "a write lands after its writer gave up"
	refusal          tally = "LANDB refuses a write"
	handNumbered     tally = "a server is numbered by hand"
	overQuota        tally = "the quota fills up"
	landedWrite      tally = "a write lands"
	silentAgent      tally = "an agent stays silent to the end of the faults"
	greenStatus      tally = "status exits 0 on a quiet cluster"
)

// Why a name or a set leaves a server.
const (
	yieldedRemoval   tally = "a name leaves for a better node"
	delayedRemoval   tally = "a name leaves after its delay"
	approvedRemoval  tally = "a removal has been approved"
	immediateRemoval tally = "a removal acts at once"
	plainRemoval     tally = "a node's own name or set goes"
)

// occasions are what a run of many seeds must meet, beside the events.
var occasions = []tally{
	staleCache, apiError, crash, failedRead, slowRead, failedWrite, appliedWithError, slowWrite, lateWrite, refusal, handNumbered, overQuota,
	silentAgent, greenStatus, yieldedRemoval, delayedRemoval, approvedRemoval, immediateRemoval, plainRemoval,
	"a hold is shown: SetByHand", "a hold is shown: SettingsChanged", "a hold is shown: MostNames", "a hold is shown: LastCopy",
}

const (
	// editedSet is what an operator puts on a server by hand.
	editedSet = "BY HAND"
	// refusedSet is one that LANDB never takes.
	refusedSet = "NO SUCH SET"
)

// An event happens to the cluster or to one of its nodes. It reports whether it could.
type event struct {
	name   tally
	weight int
	happen func(*simulation, node) bool
}

var events = []event{
	{"a source is written", 6, func(sim *simulation, _ node) bool {
		sim.writeSource()
		return true
	}},
	{"a source is deleted", 2, func(sim *simulation, _ node) bool {
		name := sim.drawSource().name
		_, exists := sim.now().sources[name]
		if exists {
			sim.deleteSource(name)
		}
		return exists
	}},
	{"the default class changes", 1, func(sim *simulation, _ node) bool {
		sim.setDefaultClass(pick(sim.rand, "", "int", "ext"))
		return true
	}},
	{"a node gains or loses the label", 3, func(sim *simulation, n node) bool {
		sim.editNode(n.name, func(n *node) { n.labelled = !n.labelled })
		return true
	}},
	{"a node's annotations change", 2, func(sim *simulation, n node) bool {
		sim.editNode(n.name, sim.drawAnnotations)
		return true
	}},
	{"a node fails", 5, (*simulation).failNode},
	{"every node turns NotReady", 1, func(sim *simulation, _ node) bool {
		for _, name := range sortedKeys(sim.now().nodes) {
			sim.after(sim.rand.upTo(time.Second), func() { sim.failNode(sim.now().nodes[name]) })
		}
		return true
	}},
	{"a node joins", 3, func(sim *simulation, _ node) bool {
		name := pick(sim.rand, nodeNames...)
		_, exists := sim.now().nodes[name]
		if !exists {
			sim.join(sim.drawNode(name))
		}
		return !exists
	}},
	{"a node is deleted", 2, (*simulation).removeNode},
	{"a node returns on a new server", 1, func(sim *simulation, n node) bool {
		sim.kill(n.name)
		sim.deleteNode(n.name)
		sim.join(sim.drawNode(n.name))
		return true
	}},
	{"a node registers again", 1, func(sim *simulation, n node) bool {
		sim.deleteNode(n.name)
		n.uid, n.since = "", time.Time{}
		sim.soon(func() {
			if _, exists := sim.now().nodes[n.name]; !exists && !sim.cloud.server(n.server).deleted {
				sim.join(n)
			}
		})
		return true
	}},
	{"an agent is stopped", 2, func(sim *simulation, n node) bool {
		sim.kill(n.name)
		sim.soon(func() { sim.start(n.name) })
		return true
	}},
	{"an agent is cut off", 3, func(sim *simulation, n node) bool {
		p := sim.processes[n.name]
		if p != nil {
			p.setCut(true)
			sim.soon(func() { p.setCut(false) })
		}
		return p != nil
	}},
	{"the leader changes", 2, func(sim *simulation, _ node) bool {
		p := sim.leading()
		if p != nil {
			p.depose(sim.rand.upTo(10 * time.Second))
			sim.elect()
		}
		return p != nil
	}},
	{"a server is locked", 1, func(sim *simulation, n node) bool {
		s := sim.cloud.server(n.server)
		s.locked = true
		sim.soon(func() { s.locked = false })
		return true
	}},
	{"Nova is down", 1, func(sim *simulation, _ node) bool {
		sim.cloud.down = pick(sim.rand, errOutage, errLimited)
		sim.soon(func() { sim.cloud.down = nil })
		return true
	}},
	{"LANDB refuses a name for a while", 1, func(sim *simulation, _ node) bool {
		name := pick(sim.rand, sim.names...)
		sim.cloud.refused[name] = true
		sim.soon(func() { sim.cloud.refused[name] = name == sim.badName })
		return true
	}},
	{"a key is edited by hand", 1, func(sim *simulation, n node) bool {
		s := sim.cloud.server(n.server)
		if n.ready {
			s.metadata = merged(s.metadata, landb.Metadata{setKey: editedSet})
			s.writes++
			sim.needsTimers = true
		}
		return n.ready
	}},
	{"a setting is rolled out", 2, func(sim *simulation, _ node) bool {
		return sim.roll(pick(sim.rand, slices.Concat(redraws, guardRedraws)...))
	}},
	{"a setting that asks for less is rolled out", 2, func(sim *simulation, _ node) bool {
		return sim.roll(func(d dice, s *settings) {
			s.classes, s.ingressSets = pick(d, "int", "ext"), pick(d, s.ingressSets, "")
		})
	}},
	{"a node shows a sign, or stops", 6, func(sim *simulation, n node) bool {
		sim.editNode(n.name, func(n *node) {
			n.leaving = pick(sim.rand, "", sim.drawSign(), sim.drawSign(), n.leaving+","+sim.drawSign())
		})
		return true
	}},
	{"every node shows a sign at once", 3, func(sim *simulation, _ node) bool {
		sign := sim.drawSign()
		sim.sweepOver(func(name string) { sim.editNode(name, func(n *node) { n.leaving = sign }) },
			func(name string) { sim.editNode(name, func(n *node) { n.leaving = "" }) })
		return true
	}},
	{"a sign moves from one node to another", 3, func(sim *simulation, n node) bool {
		other := pick(sim.rand, sortedKeys(sim.now().nodes)...)
		sim.editNode(n.name, func(n *node) { n.leaving = cordoned })
		sim.after(sim.rand.upTo(time.Second), sim.ifThere(n.name, func(name string) { sim.editNode(name, func(n *node) { n.leaving = "" }) }))
		sim.after(sim.rand.upTo(time.Second), sim.ifThere(other, func(name string) { sim.editNode(name, func(n *node) { n.leaving = cordoned }) }))
		return other != n.name
	}},
	{"a node shows a sign while its agent is stopped or cut off", 3, func(sim *simulation, n node) bool {
		if p := sim.processes[n.name]; p != nil && sim.rand.chance(0.5) {
			p.setCut(true)
			sim.after(8*time.Second+sim.rand.upTo(10*time.Second), func() { p.setCut(false) }) // it is back about when the leader acts
		} else {
			sim.kill(n.name)
			sim.after(8*time.Second+sim.pause(), func() { sim.start(n.name) })
		}
		sim.editNode(n.name, func(n *node) { n.leaving = sim.drawSign() })
		return true
	}},
	{"a node fails, and turns between False and Unknown", 1, func(sim *simulation, n node) bool {
		for range 3 {
			sim.soon(sim.ifThere(n.name, func(name string) { sim.editNode(name, func(n *node) { n.sick = !n.sick }) }))
		}
		return sim.failNode(n)
	}},
	{"every node loses the label at once", 2, func(sim *simulation, _ node) bool {
		sim.sweepOver(func(name string) { sim.editNode(name, func(n *node) { n.labelled = false }) },
			func(name string) { sim.editNode(name, func(n *node) { n.labelled = true }) })
		return true
	}},
	{"a node shows a sign as another fails", 2, func(sim *simulation, n node) bool {
		sim.editNode(n.name, func(n *node) { n.leaving = sim.drawSign() })
		other := pick(sim.rand, sortedKeys(sim.now().nodes)...)
		sim.after(sim.rand.upTo(2*time.Second), func() { sim.failNode(sim.now().nodes[other]) })
		return other != n.name
	}},
	{"the controller stops or starts on a node", 4, func(sim *simulation, n node) bool {
		serves := !sim.now().closed[n.name]
		if sim.setServing(n.name, !serves); serves && sim.rand.chance(0.5) {
			sim.soon(func() { sim.setServing(n.name, true) })
		}
		return true
	}},
	{"the controller stops everywhere", 1, func(sim *simulation, _ node) bool {
		sim.sweepOver(func(name string) { sim.setServing(name, false) }, func(name string) { sim.setServing(name, true) })
		return true
	}},
	{"a Service's endpoints move", 3, func(sim *simulation, _ node) bool {
		sources := sim.now().sources
		local := slices.DeleteFunc(sortedKeys(sources), func(name string) bool { return !sources[name].isLocal() })
		sim.scatter(pick(sim.rand, append(slices.Repeat(local, 4), controller)...))
		return len(local) > 0
	}},
	{"every source is deleted", 1, func(sim *simulation, _ node) bool {
		for _, name := range sortedKeys(sim.now().sources) {
			src := sim.now().sources[name]
			if sim.deleteSource(name); sim.rand.chance(0.7) {
				sim.soon(func() { sim.putSource(src) })
			}
		}
		return true
	}},
	{"a hold is approved", 2, func(sim *simulation, _ node) bool {
		return slices.ContainsFunc(sortedKeys(sim.now().nodes), sim.approveHolds)
	}},
}

// sweepOver does something to every node at nearly the same moment, and mostly undoes it later.
func (sim *simulation) sweepOver(do, undo func(name string)) {
	spread := pick(sim.rand, usualLag, time.Second)
	for _, name := range sortedKeys(sim.now().nodes) {
		if sim.after(sim.rand.upTo(spread), sim.ifThere(name, do)); sim.rand.chance(0.7) {
			sim.soon(sim.ifThere(name, undo))
		}
	}
}

// ifThere returns a function that does something to a node, unless that has gone.
func (sim *simulation) ifThere(name string, do func(name string)) func() {
	return func() {
		if _, exists := sim.now().nodes[name]; exists {
			do(name)
		}
	}
}

// approveHolds approves what a node's holds show, and reports whether they show anything.
func (sim *simulation) approveHolds(name string) bool {
	shown := heldServices(sim.approve(name))
	for _, service := range shown {
		sim.cloud.server(sim.now().nodes[name].server).approved[service] = true
	}
	return len(shown) > 0
}

// disturb makes one event happen.
func (sim *simulation) disturb() {
	var weighted []event
	for _, e := range events {
		if e.name == sim.favoured {
			e.weight = 200
		}
		weighted = append(weighted, slices.Repeat([]event{e}, e.weight)...)
	}
	e, nodes := pick(sim.rand, weighted...), sim.now().nodes
	if len(nodes) == 0 {
		sim.join(sim.drawNode(nodeNames[0]))
	} else if n := nodes[pick(sim.rand, sortedKeys(nodes)...)]; e.happen(sim, n) {
		sim.logf("that was: %s (%s)", e.name, n.name)
		sim.counts[e.name]++
	}
}

// pause is drawn so that events fall within a call, within a pass, and far apart.
func (sim *simulation) pause() time.Duration {
	return sim.rand.upTo(pick(sim.rand, time.Second, 5*time.Second, 20*time.Second, time.Minute))
}

func (sim *simulation) soon(f func()) { sim.after(sim.pause(), f) }

func (sim *simulation) join(n node) {
	sim.putNode(n)
	sim.after(sim.rand.upTo(5*time.Second), func() { sim.start(n.name) })
	sim.setServing(n.name, false)
	sim.soon(func() { sim.setServing(n.name, true) })
}

// failNode turns a node NotReady, with its agent or without. Most return.
func (sim *simulation) failNode(n node) bool {
	if !n.ready {
		return false
	}
	sim.editNode(n.name, func(n *node) { n.ready = false })
	if sim.rand.chance(0.5) {
		sim.kill(n.name)
	}
	if sim.rand.chance(0.1) {
		sim.soon(sim.ifThere(n.name, func(name string) { sim.editNode(name, func(n *node) { n.leaving += "," + outOfService }) }))
	}
	if sim.rand.chance(0.8) {
		sim.soon(func() {
			if sim.now().nodes[n.name].uid == n.uid {
				sim.editNode(n.name, func(n *node) { n.ready = true })
				sim.after(sim.rand.upTo(time.Second), func() { sim.start(n.name) })
			}
		})
	}
	return true
}

func (sim *simulation) removeNode(n node) bool {
	sim.kill(n.name)
	sim.deleteNode(n.name)
	if sim.rand.chance(0.3) {
		sim.deleteServer(sim.cloud.server(n.server))
	}
	return true
}

func (sim *simulation) deleteServer(s *server) {
	sim.logf("server %s is deleted", s.id)
	sim.kill(s.name)
	s.delete()
}

// roll restarts the agents one by one under a new setting, the leader last.
func (sim *simulation) roll(redraw func(dice, *settings)) bool {
	old := sim.settings
	if redraw(sim.rand, &sim.settings); sim.settings == old {
		return false
	}
	sim.allSettings = append(sim.allSettings, sim.settings)
	sim.logf("settings: %s", sim.settings)
	for _, name := range sortedKeys(sim.processes) {
		delay := sim.rand.upTo(30 * time.Second)
		if sim.processes[name] == sim.leading() {
			delay += 30 * time.Second
		}
		sim.after(delay, func() {
			sim.kill(name)
			sim.after(sim.rand.upTo(3*time.Second), func() { sim.start(name) })
		})
	}
	return true
}

// elect deposes a leader that is cut off, and fills a vacancy.
func (sim *simulation) elect() {
	if p := sim.leading(); p != nil && p.cut {
		p.depose(sim.rand.upTo(10 * time.Second))
	}
	candidates := slices.DeleteFunc(sortedKeys(sim.processes), func(name string) bool { return !sim.processes[name].mayLead() })
	if sim.leading() == nil && len(candidates) > 0 {
		sim.processes[pick(sim.rand, candidates...)].lead()
	}
}

func (sim *simulation) holdElections() {
	sim.elect()
	sim.after(sim.rand.upTo(38*time.Second), sim.holdElections)
}
