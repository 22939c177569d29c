package desired

import (
	"cmp"
	"slices"
	"sync"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// turn is a shared name's place when not all names can go at once. The node's own
// names have the zero turn, which is first.
type turn struct {
	place int
	// namespace is the one in which the name comes soonest.
	namespace string
	elsewhere bool
}

// turns puts first the names that another node has published. Then namespaces take
// turns, so that none crowds out another, and within one the oldest object is first.
func (s *State) turns(node Node, publishedElsewhere func(landb.Name) bool) map[landb.Name]turn {
	type ask struct {
		*source.Request
		name landb.Name
		// tier is 0 for a name that is published elsewhere; round counts within a namespace.
		tier, round int32
	}
	var asks []ask
	for name, requests := range s.admitted {
		tier := int32(1)
		if publishedElsewhere(name) {
			tier = 0
		}
		for _, r := range requests {
			if s.reaches(node, r) {
				asks = append(asks, ask{Request: r, name: name, tier: tier})
			}
		}
	}
	slices.SortFunc(asks, func(a, b ask) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Created, b.Created), cmp.Compare(a.name, b.name))
	})
	for i := 1; i < len(asks); i++ {
		if a, before := &asks[i], asks[i-1]; a.Object.Namespace == before.Object.Namespace {
			if a.round = before.round; a.name != before.name {
				a.round++
			}
		}
	}
	slices.SortFunc(asks, func(a, b ask) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.round, b.round), cmp.Compare(a.Object.Namespace, b.Object.Namespace))
	})
	turns := make(map[landb.Name]turn, len(s.admitted))
	for i, a := range slices.Backward(asks) {
		turns[a.name] = turn{i + 1, a.Object.Namespace, a.tier == 0}
	}
	return turns
}

// Order is the order in which names get room on one node's server.
type Order struct{ turns func() map[landb.Name]turn }

// OrderBy takes the test of whether another node has published a name. It works nothing out until it is asked.
func (w Want) OrderBy(publishedElsewhere func(landb.Name) bool) Order {
	return Order{sync.OnceValue(func() map[landb.Name]turn { return w.state.turns(w.Node, publishedElsewhere) })}
}

// InTurn returns the entries in the order in which they get room on the server.
func (o Order) InTurn(entries []landb.Entry) []landb.Entry {
	if len(entries) < 2 {
		return entries
	}
	turns, order := o.turns(), make([][2]int, len(entries))
	for i, e := range entries {
		order[i] = [2]int{turns[e.Name].place, i}
	}
	slices.SortFunc(order, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	inTurn := make([]landb.Entry, len(entries))
	for i, pair := range order {
		inTurn[i] = entries[pair[1]]
	}
	return inTurn
}

// Origin returns the namespace in whose turn a name goes, and whether another node has published it.
func (o Order) Origin(name landb.Name) (namespace string, publishedElsewhere bool) {
	t := o.turns()[name]
	return t.namespace, t.elsewhere
}
