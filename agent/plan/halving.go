package plan

import (
	"cmp"
	"hash/crc32"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// suspects is the batches of names that a refusal has cast doubt on, in the order in which they are tried.
type suspects [][]landb.Name

// each returns the batches that are not empty after an edit.
func (s suspects) each(edit func([]landb.Name) []landb.Name) suspects {
	var edited suspects
	for _, batch := range s {
		if batch = edit(batch); len(batch) > 0 {
			edited = append(edited, batch)
		}
	}
	return edited
}

// within forgets the names that are no longer to be added. Halving ends when no suspect has room.
func (s suspects) within(additions, fitting []landb.Entry) suspects {
	s = s.each(func(batch []landb.Name) []landb.Name { return among(batch, additions) })
	if len(s) == 0 || len(only(fitting, slices.Concat(s...))) == 0 {
		return nil
	}
	return s
}

func (s suspects) without(names []landb.Name) suspects {
	gone := sets.New(names...)
	return s.each(func(batch []landb.Name) []landb.Name { return slices.DeleteFunc(slices.Clone(batch), gone.Has) })
}

// including puts last those of the names that are not suspected yet. Names that the quota
// kept out of a refused write count too, or each would go ahead of the halving once it had room.
func (s suspects) including(names []landb.Name) suspects {
	return slices.Concat(s, suspects{names}.without(slices.Concat(s...)))
}

// next returns the additions to try. Those under no suspicion go first, so that a
// healthy change does not wait for the halving to end.
func (s suspects) next(fitting []landb.Entry) []landb.Entry {
	batch := except(fitting, slices.Concat(s...))
	for i := 0; len(batch) == 0; i++ {
		batch = only(fitting, s[i])
	}
	return batch
}

// halve splits names that were refused together. It parts first those that another node
// has published from the rest, then namespaces, which take turns, and only then one namespace's names.
func (s suspects) halve(names []landb.Name, order desired.Order) suspects {
	s = s.without(names)
	namespace := func(name landb.Name) string { namespace, _ := order.Origin(name); return namespace }
	elsewhere := func(name landb.Name) bool { _, published := order.Origin(name); return published }
	if first, rest := partition(names, elsewhere); len(first) > 0 && len(rest) > 0 {
		return slices.Concat(suspects{first, rest}, s)
	}
	namespaces := sets.New[string]()
	for _, name := range names {
		namespaces.Insert(namespace(name))
	}
	if sorted := sets.List(namespaces); len(sorted) > 1 {
		first, rest := partition(names, func(name landb.Name) bool { return namespace(name) < sorted[len(sorted)/2] })
		if len(rest) < len(first) {
			first, rest = rest, first
		}
		return slices.Concat(suspects{first, rest}, s)
	}
	s = slices.Concat(suspects{names[:len(names)/2], names[len(names)/2:]}, s)
	ahead, behind := partition(s, func(batch []landb.Name) bool { return elsewhere(batch[0]) || !namespaces.Has(namespace(batch[0])) })
	return append(ahead, behind...)
}

func partition[S ~[]T, T any](items S, test func(T) bool) (passing, rest S) {
	for _, item := range items {
		if test(item) {
			passing = append(passing, item)
		} else {
			rest = append(rest, item)
		}
	}
	return passing, rest
}

// nextProbe returns a name for a server with no alias to probe with, another each time.
// Within a namespace it goes by checksum, since names that are bad for one reason tend to sort together.
func (r refusals) nextProbe(g *goal) landb.Name {
	probes, probesOf := map[landb.Name]int{}, map[string]int{}
	for _, name := range r.probed {
		namespace, _ := g.Origin(name)
		probes[name]++
		probesOf[namespace]++
	}
	rank := func(name landb.Name) []int {
		namespace, elsewhere := g.Origin(name)
		risk := 1
		if elsewhere { // LANDB has taken it from another node
			risk = 0
		}
		return []int{probes[name], risk, probesOf[namespace], int(crc32.ChecksumIEEE([]byte(name)) >> 1)}
	}
	return slices.MinFunc(landb.Names(g.fitting), func(a, b landb.Name) int { return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

// isNewcomer reports whether no name of this one's namespace is under suspicion.
func (r refusals) isNewcomer(g *goal, name landb.Name) bool {
	own, _ := g.Origin(name)
	return !slices.ContainsFunc(slices.Concat(r.suspects...), func(suspect landb.Name) bool {
		namespace, _ := g.Origin(suspect)
		return namespace == own
	})
}
