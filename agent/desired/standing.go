package desired

import "slices"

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
	case s.inGrace(node), s.policy.KeepLast && node.Ingress && !s.replaced(node):
		return Kept
	}
	return Down
}

// inGrace is never true without a grace period, even for a clock that runs behind the node's.
func (s *State) inGrace(node Node) bool {
	return !node.Ready && s.policy.Grace > 0 && s.now.Before(node.Since.Add(s.policy.Grace))
}

// replaced reports whether other Ready ingress nodes serve every class that this one does.
func (s *State) replaced(node Node) bool {
	var served []Class
	for _, other := range s.ingress {
		if other.Ready && other.Name != node.Name {
			if len(other.Pool) == 0 {
				return true
			}
			served = append(served, other.Pool...)
		}
	}
	classes := node.Pool
	if len(s.policy.IngressClasses) > 0 {
		classes = narrow(slices.Concat(s.policy.IngressClasses, s.policy.GatewayClasses), node.Pool)
	} else if len(classes) == 0 {
		return false // it serves any class, which no list of pools covers
	}
	return len(served) > 0 && len(narrow(classes, served)) == len(classes)
}
