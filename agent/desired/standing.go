package desired

import (
	"slices"

	"landb-alias-agent/agent/source"
)

// Standing says what may be done to a node's server.
type Standing int

const (
	// Down is a NotReady node: its server carries nothing.
	Down Standing = iota
	// Kept is a NotReady node whose server is left as it is.
	Kept
	// Ready is a node whose server carries what Kubernetes asks for.
	Ready
)

// Standing judges a node, which may be a later reading than the state's own.
func (s *State) Standing(node Node) Standing {
	switch {
	case node.Ready:
		return Ready
	case s.inGrace(node), s.policy.KeepLast && node.Ingress && len(s.Replacements(node)) == 0:
		return Kept
	}
	return Down
}

// inGrace is never true without a grace period, even for a clock that runs behind the node's.
func (s *State) inGrace(node Node) bool {
	return !node.Ready && s.policy.Grace > 0 && s.now.Before(node.Since.Add(s.policy.Grace))
}

// Replacements returns the Ready ingress nodes on whose account the policy does
// not keep a NotReady one: they have published, and together serve all its classes. Whoever
// clears that node first confirms them, or two nodes failing together could each rely on the other.
func (s *State) Replacements(node Node) []Node {
	if node.Ready || !node.Ingress || !s.policy.KeepLast {
		return nil
	}
	var (
		others []Node
		served []source.Class
	)
	for _, other := range s.ingress {
		if other.Ready && other.Name != node.Name && s.vouches(other) {
			if len(other.Pool) == 0 {
				return []Node{other}
			}
			others, served = append(others, other), append(served, other.Pool...)
		}
	}
	classes := node.Pool
	if len(s.policy.IngressClasses) > 0 {
		classes = narrow(slices.Concat(s.policy.IngressClasses, s.policy.GatewayClasses), node.Pool)
	} else if len(classes) == 0 {
		return nil // it serves any class, which no list of pools covers
	}
	if len(narrow(classes, served)) < len(classes) {
		return nil
	}
	return others
}
