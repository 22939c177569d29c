package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
)

// This file says where a quiet cluster must end, once every grace is over.

const notOnBest = "is not on its best nodes"

// unsettled returns the first way in which the present differs from the right final state.
// What a hold shows may wait there for a person and, if delays is set, the rest for its time.
func (sim *simulation) unsettled(delays bool) error {
	now := sim.now()
	for _, s := range sim.cloud.servers {
		if err := sim.checkServer(s, delays); err != nil {
			return fmt.Errorf("server %s of %s has %v: %w", s.id, s.name, s.metadata, err)
		}
	}
	for _, l := range now.list(claims, nodeLeases) {
		n := now.nodes[l.Holder.Node]
		switch {
		case n.name != "" && !n.ready && l.Holder.Server == "" && !l.IsClaim(): // its agent's last word was that it cannot find the server
			continue
		case n.name == "", n.server != l.Holder.Server && l.Holder.Server != "":
		case l.IsClaim() && (n.ready && n.ingress() || sim.hasShared(n) || len(now.reportOf(n.name).Holds()) > 0):
			continue
		case !l.IsClaim() && len(now.held(n.holder())) == 0 && (delays || len(sim.cloud.server(n.server).metadata) > 1 || sim.refusesAnyOf(n)):
			continue
		}
		return fmt.Errorf("the Lease %s of %v is left over", l.Name(), l.Holder)
	}
	return nil
}

func (sim *simulation) has(n node, name string) bool { return sim.cloud.server(n.server).has(name) }

// hasShared reports whether a node's server has a name that takes its number.
func (sim *simulation) hasShared(n node) bool {
	s := sim.cloud.server(n.server)
	return slices.ContainsFunc(sorted(entriesOf(s.metadata)), func(e entry) bool { return isShared(e.name) && !sim.setByHand(s, e.name) })
}

// refusesAnyOf reports whether LANDB refuses one of a node's sets.
func (sim *simulation) refusesAnyOf(n node) bool {
	return slices.Contains(split(sim.settings.setsOf(n)), refusedSet)
}

func (sim *simulation) anyNode(test func(node) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(sim.now().nodes)), test)
}

func (sim *simulation) rank(n node, name string) rank {
	return sim.settings.rankAtRest(sim.now(), n, name, sim.cloud.server(n.server).metadata[setKey])
}

// carries reports whether others may leave a name to a node.
func (sim *simulation) carries(n node, name string) bool {
	s := sim.cloud.server(n.server)
	return s.has(name) && (!sim.mayBeByHand(s, name) || sim.settings.asks(sim.now(), n, name))
}

// outranked reports whether a better ingress node has a name. Agents do not watch the nodes without the label.
func (sim *simulation) outranked(n node, name string) bool {
	return sim.anyNode(func(other node) bool {
		return other.ready && other.ingress() && sim.carries(other, name) && sim.rank(other, name).beats(sim.rank(n, name))
	})
}

// owes reports whether the second rule has a node add a name.
func (sim *simulation) owes(n node, name string) bool {
	now, mine := sim.now(), sim.rank(n, name)
	takes := n.ready && n.ingress() && !n.shows(always) && sim.settings.anySource(now, n.pool, name, func(src asker) bool {
		return !src.isLocal() || now.hasEndpoint(src.name, n.name)
	})
	return takes && !sim.anyNode(func(other node) bool {
		theirs := sim.rank(other, name)
		return sim.has(other, name) && (theirs.beats(mine) || theirs == mine && !mine[isStaying])
	})
}

// mayBeByHand reports whether a service is one that somebody set, on a server that has not been taken over.
func (sim *simulation) mayBeByHand(s *server, service string) bool {
	return sim.settings.guard && (s.byHand[service] || service == setPrefix+editedSet) && !slices.Contains(sim.settings.ids(), s.metadata.Owner())
}

func (sim *simulation) checkServer(s *server, delays bool) error {
	now, flags := sim.now(), sim.settings
	n, _ := now.nodeOn(s.id)
	if s.foreign || s.deleted {
		return nil
	}
	have := services(entriesOf(s.metadata), s.metadata[setKey])
	for _, service := range sortedKeys(have) {
		if err := sim.checkStays(s, n, service, delays); err != nil {
			return fmt.Errorf("%s %w", service, err)
		}
	}
	owner := s.metadata.Owner()
	switch byHand := slices.ContainsFunc(sortedKeys(have), func(service string) bool {
		return sim.mayBeByHand(s, service) && !flags.asks(now, n, service)
	}); {
	case n.ready && sim.refusesAnyOf(n): // the mark waits for a write that would carry it
	case len(have) == 0 && owner != "" && (n.ready || slices.Contains(flags.ids(), owner)):
		return errors.New("want no mark")
	case !n.ready:
		return nil
	case len(have) > 0 && !byHand && owner != flags.ids()[0]:
		return fmt.Errorf("want the mark %q", flags.ids()[0])
	}
	for _, set := range split(flags.setsOf(n)) {
		if !have[setPrefix+set] && !sim.refusesAnyOf(n) {
			return fmt.Errorf("want the set %q", set)
		}
	}
	return sim.checkEntries(s, n)
}

// checkStays returns why a server should have lost a service by now.
func (sim *simulation) checkStays(s *server, n node, service string, delays bool) error {
	now, flags := sim.now(), sim.settings
	held := slices.Contains(heldServices(now.reportOf(n.name).Holds()), service)
	decision, _ := now.reportOf(n.name).Find(landb.Name(service))
	switch {
	case sim.mayBeByHand(s, service) && (held || !n.ready && !flags.asks(now, n, service)):
	case n.name == "", isShared(service) && !now.excludes(service) && flags.actsAtOnce(account{now, now, now.at.Add(settleWithin)}, n, service):
		return errors.New("should have gone at once")
	case isShared(service) && flags.wanted(now, service) && sim.outranked(n, service):
		return fmt.Errorf("%s: a better node has it", notOnBest)
	case held && flags.guard && !flags.asks(now, n, service):
	case isShared(service) && flags.wanted(now, service) && (!n.ready || flags.asks(now, n, service)):
	case !isShared(service) && (n.ready && flags.asks(now, n, service) || !n.ready && sim.hasShared(n)):
	case strings.HasPrefix(service, setPrefix) && n.ready && sim.refusesAnyOf(n):
	case service == setPrefix+flags.ingressSets && flags.guard && n.ready && !n.ingress() && (delays || sim.hasShared(n)):
	case isShared(service) && !flags.wanted(now, service) && delays && flags.delay > 0:
	case decision.Form == placement.Bare && delays: // no report had it as the node's own
	default:
		return errors.New("is still there, and in no hold")
	}
	return nil
}

// checkEntries checks that a Ready node has what it should, under the right number.
func (sim *simulation) checkEntries(s *server, n node) error {
	number, err := sim.checkNumber(n)
	if err != nil {
		return err
	}
	have, want := entriesOf(s.metadata), sim.settings.entries(sim.now(), n, number)
	for _, e := range sorted(want) {
		switch {
		case have[e], sim.cloud.refused[e.name], sim.isFull(s):
		case !isShared(e.name):
			return fmt.Errorf("want %s", e)
		case sim.owes(n, e.name):
			return fmt.Errorf("%s %s: it is missing here", e, notOnBest)
		}
	}
	for _, e := range sorted(have) {
		if n.ingress() && e.claimed() >= 0 && e.claimed() != number && isShared(e.name) && !sim.mayBeByHand(s, e.name) {
			return fmt.Errorf("want %s under the number %d", e, number)
		}
	}
	return nil
}

// checkSilent checks that the leader has given names up for the Ready nodes that have no agent.
// Only an agent can try its ports or tell of its sets, so those are taken to be well.
func (sim *simulation) checkSilent() error {
	now := sim.now()
	for _, name := range sim.readyNodes() {
		n := now.nodes[name]
		if sim.processes[name] != nil || len(now.held(n.holder())) == 0 {
			continue
		}
		for _, e := range sorted(entriesOf(sim.cloud.server(n.server).metadata)) {
			mine := sim.rank(n, e.name)
			mine[hasController], mine[hasFirewall] = mine[hasController] || sim.settings.ingressService == "", true
			if sim.settings.wanted(now, e.name) && sim.carries(n, e.name) && sim.anyNode(func(other node) bool {
				return other.ready && other.ingress() && sim.processes[other.name] != nil && sim.carries(other, e.name) && sim.rank(other, e.name).beats(mine)
			}) {
				return fmt.Errorf("%s %s: it is still on %s, whose agent is silent", e, notOnBest, name)
			}
		}
	}
	return nil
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
		l := now.claim(sim.position(waiter))
		if l.Holder == (claim.Holder{}) {
			break
		}
		if waiter = now.nodes[l.Holder.Node]; !waiter.ready || !waiter.ingress() {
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
