package sim

import (
	"slices"
	"time"

	"landb-alias-agent/agent/status"
)

const falselyGreen = "status exits 0"

// judgeStatus checks, on a quiet cluster, that status exits 0 only if every admitted
// name is on a node that serves it, and on no node that does not while a better one exists.
func (sim *simulation) judgeStatus() {
	now, flags := sim.now(), sim.settings
	if sim.leading() == nil || !status.New(sim.snapshot(), flags.policy(), time.Now()).Healthy() {
		return
	}
	sim.counts[greenStatus]++
	for _, name := range slices.Concat(sim.names, manyNames) {
		if !flags.wanted(now, name) {
			continue
		}
		serves := func(n node) bool {
			r := sim.rank(n, name)
			return !slices.Contains(r[:isStaying], false)
		}
		if !sim.anyNode(func(n node) bool { return sim.has(n, name) && serves(n) }) {
			sim.failf("%s, but %s is on no node that serves it", falselyGreen, name)
		}
		for _, on := range sortedKeys(now.nodes) {
			if n := now.nodes[on]; sim.has(n, name) && !serves(n) {
				sim.failf("%s, but %s is on %s, which does not serve it while another node does", falselyGreen, name, on)
			}
		}
	}
}
