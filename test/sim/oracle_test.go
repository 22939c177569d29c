package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"landb-alias-agent/agent/nova"
)

// This file says what is right, in its own words. It calls nothing in the product.

// hostPrefix begins the hosts that the {nodeId} template gives.
const hostPrefix = "edge-"

func admits(filter, class string) bool { return filter == "" || slices.Contains(split(filter), class) }

// serves reports whether a source's hosts belong on the ingress nodes of a pool.
func (s settings) serves(src asker, pool, defaultClass string) bool {
	switch {
	case src.excluded:
		return false
	case src.isService():
		return s.services && (src.class == "" || admits(pool, src.class))
	case src.class == gatewayClass:
		return s.gateway && admits(pool, gatewayClass)
	case src.class != "":
		return admits(s.classes, src.class) && admits(pool, src.class)
	case s.classless, s.classes == "" && pool == "":
		return true
	}
	return defaultClass != "" && admits(s.classes, defaultClass) && admits(pool, defaultClass)
}

// anySource reports whether a source that asks for a name in a pool passes a test, if one is given.
func (s settings) anySource(in *state, pool, name string, test func(asker) bool) bool {
	for _, src := range in.sources {
		if slices.Contains(src.hosts, name+".cern.ch") && s.serves(src, pool, in.defaultClass) && (test == nil || test(src)) {
			return true
		}
	}
	return false
}

func (s settings) wanted(in *state, name string) bool { return s.anySource(in, "", name, nil) }

func (s settings) inPool(in *state, n node, name string) bool {
	return n.ingress() && s.anySource(in, n.pool, name, nil)
}

// withdraws reports whether the Node shows a reason to withdraw that the settings heed.
func (s settings) withdraws(n node) bool {
	return n.leaving == annotated || slices.Contains(split(s.withdrawOn), n.leaving)
}

// answers reports whether a request for a name would be served on a node, as far as endpoints tell.
func (s settings) answers(nodes, names *state, n node, name string) bool {
	return n.ingress() && s.anySource(names, n.pool, name, func(src asker) bool {
		if src.isService() {
			return !src.isLocal() || names.hasEndpoint(src.name, n.name)
		}
		// The setting counts only if the controller runs both in the node's pool and in the name's.
		var inNodesPool, inNamesPool bool
		for _, other := range nodes.nodes {
			if other.ready && other.ingress() && names.hasEndpoint(s.ingressService, other.name) {
				inNamesPool = inNamesPool || s.serves(src, other.pool, names.defaultClass)
				inNodesPool = inNodesPool || n.pool == "" || other.pool == "" ||
					slices.ContainsFunc(split(n.pool), func(class string) bool { return slices.Contains(split(other.pool), class) })
			}
		}
		return !inNodesPool || !inNamesPool || names.hasEndpoint(s.ingressService, n.name)
	})
}

// shouldCarry reports whether a node is a witness for a name, once it has published it.
func (s settings) shouldCarry(nodes, names *state, n node, name string) bool {
	return n.ready && !s.withdraws(n) && s.answers(nodes, names, n, name)
}

// needsWitness reports whether a name's leaving a server would be a withdrawal or a guarded removal.
func (s settings) needsWitness(nodes, names *state, on nova.ServerID, name string, approved bool) bool {
	n, _ := nodes.nodeOn(on)
	if !n.ready || n.excluded || !s.wanted(names, name) {
		return false
	}
	return s.inPool(names, n, name) || s.guard && !approved && (n.labelled || len(nodes.held(n.holder())) > 0)
}

func (s settings) setsOf(n node) string {
	if n.sets == "" && n.ingress() {
		return s.ingressSets
	}
	return n.sets
}

// entries returns the aliases of a Ready node that has the given number, and no reason to give any up.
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

// keeps reports whether a node is NotReady and yet to be left as it is, whatever the others have published.
func (s settings) keeps(in *state, n node, at time.Time) bool {
	return s.keepsUntil(func(node) bool { return true }, in, n, at)
}

// keepsUntil is keeps, where only the nodes that have published can replace another.
func (s settings) keepsUntil(published func(node) bool, in *state, n node, at time.Time) bool {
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
		if other.ready && other.ingress() && published(other) {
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
	switch {
	case !exists || !n.ready:
		return exists && s.keeps(nodes, n, at)
	case s.inPool(names, n, service):
		return s.shouldCarry(nodes, names, n, service)
	}
	return services(s.entries(names, n, 0), s.setsOf(n))[service]
}

func (s *state) nodeOn(on nova.ServerID) (node, bool) {
	for _, n := range s.nodes {
		if n.server == on {
			return n, true
		}
	}
	return node{}, false
}
