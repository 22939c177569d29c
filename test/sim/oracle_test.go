package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// This file says what is right, in its own words. It calls nothing in the product.

// hostPrefix begins the hosts that the {nodeId} template gives.
const hostPrefix = "edge-"

func admits(filter, class string) bool { return filter == "" || slices.Contains(split(filter), class) }

// serves reports whether a source's hosts belong on the ingress nodes of a pool.
func (s settings) serves(src source, pool, defaultClass string) bool {
	switch {
	case src.excluded:
		return false
	case src.class == gatewayClass:
		return s.gateway && admits(pool, gatewayClass)
	case src.class != "":
		return admits(s.classes, src.class) && admits(pool, src.class)
	case s.classless, s.classes == "" && pool == "":
		return true
	}
	return defaultClass != "" && admits(s.classes, defaultClass) && admits(pool, defaultClass)
}

// entries returns the aliases of a Ready node that has the given number.
func (s settings) entries(in *state, n node, number int) map[entry]bool {
	entries := map[entry]bool{}
	for _, text := range split(n.aliases) {
		entries[parseEntry(text)] = true
	}
	if !n.ingress() {
		return entries
	}
	for _, src := range in.sources {
		for _, host := range src.hosts {
			name, ours := strings.CutSuffix(host, ".cern.ch")
			if ours && !strings.HasPrefix(name, "*") && s.serves(src, n.pool, in.defaultClass) {
				entries[entry{name, number}] = true
			}
		}
	}
	host := n.host
	if host == "" {
		host = strings.ReplaceAll(strings.ReplaceAll(s.template, "{nodeId}", strconv.Itoa(number)), "{nodeName}", n.name)
	}
	if host != "" {
		entries[entry{strings.TrimSuffix(host, ".cern.ch"), -1}] = true
	}
	return entries
}

// keeps reports whether a node is NotReady and yet to be left as it is.
func (s settings) keeps(in *state, n node, at time.Time) bool {
	if n.ready || at.Before(n.since.Add(s.grace)) {
		return !n.ready
	}
	if !s.keepLast || !n.ingress() {
		return false
	}
	classes := split(s.classes)
	if len(classes) == 0 {
		classes = []string{"int", "ext", gatewayClass, "any other"}
	} else if s.gateway {
		classes = append(classes, gatewayClass)
	}
	classes = slices.DeleteFunc(classes, func(class string) bool { return !admits(n.pool, class) })
	last := true
	for _, other := range in.nodes {
		if other.ready && other.ingress() {
			last = false
			classes = slices.DeleteFunc(classes, func(class string) bool { return admits(other.pool, class) })
		}
	}
	return last || len(classes) > 0
}

// claimed returns the number whose claim covers an entry, or -1 for one that a Node's own settings give.
func (e entry) claimed() int {
	if digits, templated := strings.CutPrefix(e.name, hostPrefix); templated {
		number, _ := strconv.Atoi(digits)
		return number
	}
	if strings.HasPrefix(e.name, ownPrefix) {
		return -1
	}
	return e.number
}

// services returns what users reach a server through: its sets, and its names under whatever number.
func services(entries map[entry]bool, sets string) map[string]bool {
	all := map[string]bool{}
	for e := range entries {
		if strings.HasPrefix(e.name, hostPrefix) {
			e.name = hostPrefix + "N"
		}
		all[e.name] = true
	}
	for _, set := range split(sets) {
		all["set "+set] = true
	}
	return all
}

// protects reports whether a server must not lose a service, given the Nodes of one state and the sources of another.
func (s settings) protects(nodes, names *state, at time.Time, on nova.ServerID, service string) bool {
	n, exists := nodes.nodeOn(on)
	return exists && (s.keeps(nodes, n, at) || n.ready && services(s.entries(names, n, 0), n.sets)[service])
}

func (s *state) nodeOn(on nova.ServerID) (node, bool) {
	for _, n := range s.nodes {
		if n.server == on {
			return n, true
		}
	}
	return node{}, false
}

// unsettled returns the first way in which the present differs from the right final state.
func (sim *simulation) unsettled() error {
	now := sim.now()
	for _, claim := range now.listClaims() {
		n := now.nodes[claim.Holder.Node]
		if n.holder() != claim.Holder || !sim.settings.keeps(now, n, time.Now()) && (!n.ready || !n.ingress()) {
			return fmt.Errorf("claim %d of %v is left over", claim.Number, claim.Holder)
		}
	}
	for _, s := range sim.cloud.servers {
		if err := sim.checkServer(s); err != nil {
			return fmt.Errorf("server %s of %s has %v: %w", s.id, s.name, s.metadata, err)
		}
	}
	return nil
}

func (sim *simulation) checkServer(s *server) error {
	now := sim.now()
	n, _ := now.nodeOn(s.id)
	if s.foreign || s.deleted || n.name != "" && sim.settings.keeps(now, n, time.Now()) {
		return nil
	}
	var (
		want        map[entry]bool
		sets, owner string
	)
	if n.ready {
		number, err := sim.checkNumber(n)
		if err != nil {
			return err
		}
		want, sets = sim.settings.entries(now, n, number), n.sets
		maps.DeleteFunc(want, func(e entry, _ bool) bool { return sim.cloud.refused[e.name] })
	}
	have := entriesOf(s.metadata)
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
	// A kept node never moves, so those that wait for its number, directly or not, stay where they are.
	waiter := n
	for range now.nodes {
		claim := now.claims[landb.Suffix(sim.position(waiter))]
		if claim.Holder == (suffix.Holder{}) {
			break
		}
		if waiter = now.nodes[claim.Holder.Node]; !waiter.ready {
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
