package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// This file says where a run must end. Like the oracle, it calls nothing in the product.

// unsettled returns the first way in which the present differs from the right final state.
// Names may wait there for a person and, if delays is set, for the removal delay.
func (sim *simulation) unsettled(delays bool) error {
	now := sim.now()
	for _, claim := range now.listClaims() {
		n := now.nodes[claim.Holder.Node]
		if n.holder() != claim.Holder || !sim.kept(n) && (!n.ready || !n.ingress() && !sim.lingers(n)) {
			return fmt.Errorf("claim %d of %v is left over", claim.Number, claim.Holder)
		}
	}
	for _, s := range sim.cloud.servers {
		if err := sim.checkServer(s, delays); err != nil {
			return fmt.Errorf("server %s of %s has %v: %w", s.id, s.name, s.metadata, err)
		}
	}
	return nil
}

func (sim *simulation) has(n node, name string) bool {
	return services(entriesOf(sim.cloud.server(n.server).metadata), "")[name]
}

func (sim *simulation) anyNode(test func(node) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(sim.now().nodes)), test)
}

// kept reports whether a NotReady node is to be left as it is, by what the others' servers carry.
func (sim *simulation) kept(n node) bool {
	now, flags := sim.now(), sim.settings
	return flags.keepsUntil(func(other node) bool {
		return slices.ContainsFunc(sim.names, func(name string) bool {
			return sim.has(other, name) && flags.anySource(now, other.pool, name, func(src asker) bool {
				return !src.isLocal() || now.hasEndpoint(src.name, other.name) || flags.withdraws(other)
			})
		})
	}, now, n, time.Now())
}

// lingers reports whether a node without the label has names that the guard may keep, and so a use for its number.
func (sim *simulation) lingers(n node) bool {
	have := entriesOf(sim.cloud.server(n.server).metadata)
	return sim.settings.guard && !n.excluded && !maps.Equal(have, sim.settings.entries(sim.now(), n, -1))
}

func (sim *simulation) checkServer(s *server, delays bool) error {
	now := sim.now()
	n, exists := now.nodeOn(s.id)
	if s.foreign || s.deleted || exists && sim.kept(n) {
		return nil
	}
	var (
		have        = entriesOf(s.metadata)
		want        map[entry]bool
		sets, owner string
	)
	if n.ready {
		number, err := sim.checkNumber(n)
		if err != nil {
			return err
		}
		want, sets = sim.settings.entries(now, n, number), sim.settings.setsOf(n)
		maps.DeleteFunc(want, func(e entry, _ bool) bool { return sim.cloud.refused[e.name] || !sim.belongs(n, e.name) })
		waiting := 0
		for e := range have {
			if !want[e] && (e.number == number || e.number < 0 || number < 0) && sim.mayWait(n, e.name, delays) {
				want[e] = true
				waiting++
			}
		}
		if waiting == 0 && now.holdOn(n) != "" {
			return fmt.Errorf("the hold %s keeps nothing", now.holdOn(n))
		}
	}
	if len(have) > 0 || sets != "" {
		owner = clusterID
	}
	if sim.isFull(s) {
		maps.DeleteFunc(want, func(e entry, _ bool) bool { return !have[e] })
	}
	switch {
	case !maps.Equal(have, want):
		return fmt.Errorf("want the aliases %v", texts(want))
	case s.metadata[setKey] != sets:
		return fmt.Errorf("want the sets %q", sets)
	case s.metadata[ownerKey] != owner:
		return fmt.Errorf("want the owner %q", owner)
	}
	return nil
}

func (sim *simulation) witnessed(name string) bool {
	now := sim.now()
	return sim.anyNode(func(n node) bool { return sim.settings.shouldCarry(now, now, n, name) && sim.has(n, name) })
}

// belongs reports whether one of a Ready node's own names, or of its pool's, must end on its server.
func (sim *simulation) belongs(n node, name string) bool {
	now, flags := sim.now(), sim.settings
	switch {
	case !flags.inPool(now, n, name), flags.shouldCarry(now, now, n, name):
		return true
	case sim.has(n, name):
		return !sim.witnessed(name)
	}
	// A withdrawn node comes back for a name that would be in DNS nowhere else.
	return flags.answers(now, now, n, name) && !sim.anyNode(func(other node) bool {
		return flags.shouldCarry(now, now, other, name) || other.ready && other.ingress() && sim.has(other, name)
	})
}

// mayWait reports whether a Ready node may keep a name that is not its own or its pool's.
func (sim *simulation) mayWait(n node, name string, delays bool) bool {
	now, flags := sim.now(), sim.settings
	held := flags.guard && now.holdOn(n) != ""
	switch {
	case n.excluded, !n.labelled && !flags.guard, flags.inPool(now, n, name):
		return false
	case flags.wanted(now, name):
		return held && !sim.witnessed(name)
	}
	return held || delays && (flags.guard || flags.delay > 0)
}

// isFull reports whether the aliases have every key that the quota leaves beside
// the description, the set and the owner.
func (sim *simulation) isFull(s *server) bool {
	keys := 3
	for key := range s.metadata {
		if isAliasKey(key) {
			keys++
		}
	}
	return keys >= sim.cloud.quota
}

// checkNumber returns a Ready node's number, if it is one that the node may end on.
func (sim *simulation) checkNumber(n node) (int, error) {
	now := sim.now()
	if !n.ingress() {
		return -1, nil
	}
	held := now.held(n.holder())
	if len(held) != 1 {
		return 0, fmt.Errorf("want one claim, not %v", held)
	}
	if sim.settings.sticky || held[0] == sim.position(n) {
		return held[0], nil
	}
	// A kept node never moves, nor one that holds names without its label, so those that wait for its number, directly or not, stay where they are.
	waiter := n
	for range now.nodes {
		claim := now.claims[landb.Suffix(sim.position(waiter))]
		if claim.Holder == (suffix.Holder{}) {
			break
		}
		if waiter = now.nodes[claim.Holder.Node]; !waiter.ready || !waiter.ingress() {
			return held[0], nil
		}
	}
	return 0, fmt.Errorf("want the number %d, not %d", sim.position(n), held[0])
}

func (sim *simulation) position(n node) int {
	now, position := sim.now(), sim.settings.offset
	for _, other := range now.nodes {
		if other.name < n.name && other.ingress() && (other.ready || len(now.held(other.holder())) > 0) {
			position++
		}
	}
	return position
}

func texts(entries map[entry]bool) []string {
	var list []string
	for e := range entries {
		list = append(list, e.String())
	}
	slices.Sort(list)
	return list
}
