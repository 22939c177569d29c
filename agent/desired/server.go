package desired

import (
	"slices"

	"landb-alias-agent/agent/landb"
)

// Carried returns, in order, the numbers that a server carries through admitted
// names and {nodeId} hosts. Entries from the node's annotations never count.
func (w Want) Carried(have landb.Metadata) []landb.Suffix {
	return w.numbers(have, func(name landb.Name) bool { return len(w.state.admitted[name]) > 0 })
}

// Occupied is Carried with the names that are no longer wanted too. Such a number
// is not given back yet, since an agent whose cache lags may still want the name.
func (w Want) Occupied(have landb.Metadata) []landb.Suffix {
	return w.numbers(have, func(landb.Name) bool { return true })
}

func (w Want) numbers(have landb.Metadata, counts func(landb.Name) bool) []landb.Suffix {
	var numbers []landb.Suffix
	for _, e := range landb.Without(have.Entries(), w.fixed) {
		if e.Suffix == landb.NoSuffix {
			if n, found := w.state.policy.HostTemplate.number(w.Node, e.Name); found {
				numbers = append(numbers, n)
			}
		} else if counts(e.Name) {
			numbers = append(numbers, e.Suffix)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// SetCalls returns the calls that put the server's sets right.
func (w Want) SetCalls(have landb.Metadata, owner landb.ClusterID) []landb.Call {
	switch {
	case w.Standing == Down:
		return have.SetCalls(nil, owner)
	case w.Standing == Kept, w.setsTooLong():
		return nil
	}
	return have.SetCalls(w.Node.Sets, owner)
}

// Outcome returns the metadata that an agent arrives at under a number, if
// LANDB refuses nothing, and the entries that the quota leaves out.
func (w Want) Outcome(have landb.Metadata, number landb.Suffix, quota int, owner landb.ClusterID) (landb.Metadata, []landb.Entry) {
	if w.Standing == Kept {
		return have, nil
	}
	have = have.After(w.SetCalls(have, owner)...)
	published, additions := landb.Published(w.Entries(number), have.Entries())
	additions, over := have.Fit(published, additions, quota)
	have = have.After(have.AliasCalls(slices.Concat(published, additions), owner)...)
	return have.After(have.OwnerCalls(owner)...), over
}

// MetBy reports whether a server carries all that it should under a number, and no more.
func (w Want) MetBy(have landb.Metadata, number landb.Suffix, owner landb.ClusterID) bool {
	return w.Standing == Kept || (w.Standing == Down || !w.setsTooLong()) &&
		len(have.AliasCalls(w.Entries(number), owner))+len(w.SetCalls(have, owner))+len(have.OwnerCalls(owner)) == 0
}
