package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"landb-alias-agent/agent/nova"
)

// This file says what is right, in its own words. It calls nothing in the product.

const (
	// hostPrefix begins the hosts that the {nodeId} template gives.
	hostPrefix = "edge-"
	// setPrefix tells sets from names among a server's services.
	setPrefix = "set "
)

// The questions by which nodes are ranked for a name, in order.
const (
	isUp = iota
	hasNetwork
	hasEndpoint
	hasController
	hasFirewall
	isStaying
	wantsTraffic
)

type rank [wantsTraffic + 1]bool

func (a rank) beats(b rank) bool {
	for q := range a {
		if a[q] != b[q] {
			return a[q]
		}
	}
	return false
}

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

// asks reports whether Kubernetes asks for a service on a node.
func (s settings) asks(in *state, n node, service string) bool {
	if isShared(service) {
		return n.ingress() && s.anySource(in, n.pool, service, nil)
	}
	return services(s.entries(&state{}, n, 0), s.setsOf(n))[service]
}

// heeds reports whether a Node shows one of the signs, and the settings make something of it.
func (s settings) heeds(n node, signs ...string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool {
		return n.shows(sign) && (sign == annotated || sign == always || slices.Contains(split(s.withdrawOn), sign))
	})
}

func (s settings) isDown(n node, at time.Time) bool {
	return !n.ready && !at.Before(n.failed.Add(s.grace))
}

// rankBySigns ranks a node as if it were up and passed every check. Nodes without the label all rank alike.
func (s settings) rankBySigns(in *state, n node, name string) rank {
	inPool := s.asks(in, n, name) || n.ingress() && !s.wanted(in, name)
	return rank{true, true, true, true, true, inPool && !s.heeds(n, annotated, always, cordoned, tainted), !n.ingress() || !s.heeds(n, excludeLabel)}
}

// rankAtRest ranks a node whose server has the given sets, when no grace runs. It goes by the best of the name's sources.
func (s settings) rankAtRest(in *state, n node, name, sets string) (best rank) {
	r, pool := s.rankBySigns(in, n, name), ""
	r[isUp], r[hasNetwork] = n.ready, !s.heeds(n, noNetwork)
	r[hasFirewall] = !s.guard || !slices.ContainsFunc(split(s.setsOf(n)), func(set string) bool { return !slices.Contains(split(sets), set) })
	if s.asks(in, n, name) {
		pool = n.pool
	}
	s.anySource(in, pool, name, func(src asker) bool {
		r[hasEndpoint], r[hasController] = !src.isLocal() || in.hasEndpoint(src.name, n.name), src.isService() || s.hasController(in, n)
		if r.beats(best) {
			best = r
		}
		return false
	})
	return best
}

func (s settings) hasController(in *state, n node) bool {
	if s.ingressService != "" {
		return in.hasEndpoint(s.ingressService, n.name)
	}
	return !s.ports || !in.closed[n.name]
}

// actsAtOnce reports whether a service goes whoever else has it, and whatever grace, delay or hold runs.
// The node is empty if it has been deleted.
func (s settings) actsAtOnce(by account, n node, service string) bool {
	switch {
	case n.name == "", !n.ready && (n.excluded || n.shows(outOfService)):
		return true
	case !isShared(service):
		return n.excluded && !strings.HasPrefix(service, setPrefix) && !s.asks(by.names, n, service)
	case n.excluded, n.shows(always), !s.keepLast && s.isDown(n, by.at), !s.guard && !n.labelled:
		return true
	case s.wanted(by.names, service):
		return !s.guard && !s.asks(by.names, n, service)
	}
	return by.names.excludes(service)
}

// excludes reports whether an object with a name opts out. That counts only if it was the last to ask for it.
func (s *state) excludes(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.sources)), func(src asker) bool {
		return src.excluded && slices.Contains(src.hosts, name+".cern.ch")
	})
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
		all[setPrefix+set] = true
	}
	return all
}

// isShared reports whether a service is a name that takes the node's number.
func isShared(service string) bool {
	return !strings.HasPrefix(service, setPrefix) && !strings.HasPrefix(service, hostPrefix) && !strings.HasPrefix(service, ownPrefix)
}

func (s *state) nodeOn(on nova.ServerID) (node, bool) {
	for _, n := range s.nodes {
		if n.server == on {
			return n, true
		}
	}
	return node{}, false
}
