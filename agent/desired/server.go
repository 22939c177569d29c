package desired

import (
	"maps"
	"slices"

	"landb-alias-agent/agent/landb"
)

// Carried returns, in order, the numbers that a server carries through admitted
// names, names that wait and {nodeId} hosts. Entries from the node's annotations never count.
func (w Want) Carried(have landb.Metadata) []landb.Suffix {
	return w.numbers(have, func(name landb.Name) bool { return len(w.state.admitted[name]) > 0 || w.mayWait(name) })
}

// mayWait holds for a Want that has not passed the gate too, such as another node's.
func (w Want) mayWait(name landb.Name) bool {
	if !w.state.policy.waits() {
		return false
	}
	terms, _ := w.past.Inventory.Find(name)
	return !terms.Due && !slices.ContainsFunc(w.Node.Aliases, func(text string) bool {
		entry, _ := parseAlias(text)
		return entry.Name == name
	})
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

// Frozen reports whether the server is to be left as it is: its node is kept, or is
// NotReady while another cluster has marked the server.
func (w Want) Frozen(have landb.Metadata, owner landb.ClusterID) bool {
	return w.Standing == Kept || w.Standing == Down && have.Owner() != "" && have.Owner() != owner
}

// SetCalls returns the calls that put the server's sets right.
func (w Want) SetCalls(have landb.Metadata, owner landb.ClusterID) []landb.Call {
	switch {
	case w.Frozen(have, owner):
		return nil
	case w.Standing == Down:
		return have.SetCalls(nil, owner)
	case w.setsTooLong():
		return nil
	}
	return have.SetCalls(w.Node.Sets, owner)
}

// CanMove reports whether the server has room for its published names under a
// number, which may be longer than the one they have.
func (w Want) CanMove(have landb.Metadata, number landb.Suffix, quota int) bool {
	published, _ := landb.Published(w.Entries(number), have.Entries())
	return len(landb.Without(published, have.Entries())) == 0 || have.CanHold(published, quota)
}

// Outcome returns the metadata that an agent arrives at under a number, if
// LANDB refuses nothing, and the entries that the quota leaves out. A server
// that cannot move stays on the number that it has.
func (w Want) Outcome(have landb.Metadata, number landb.Suffix, quota int, owner landb.ClusterID) (landb.Metadata, []landb.Entry) {
	if w.Frozen(have, owner) {
		return have, nil
	}
	have = have.After(w.SetCalls(have, owner)...)
	for { // a write that frees keys may make room for another
		published, additions := landb.Published(w.Entries(number), have.Entries())
		if !w.CanMove(have, number, quota) {
			stay := w.Entries(append(w.Carried(have), number)[0])
			published, _ = landb.Published(have.Entries(), stay)
			_, additions = landb.Published(stay, have.Entries())
		}
		fitting, over := have.Fit(published, w.InTurn(additions), quota)
		calls := have.AliasCalls(slices.Concat(published, fitting), owner)
		if len(calls) == 0 || maps.Equal(have, have.After(calls...)) {
			return have.After(have.OwnerCalls(owner)...), landb.Sorted(over)
		}
		have = have.After(calls...)
	}
}

// MetBy reports whether a server carries all that it should under a number, and no more.
func (w Want) MetBy(have landb.Metadata, number landb.Suffix, owner landb.ClusterID) bool {
	return w.Frozen(have, owner) || (w.Standing == Down || !w.setsTooLong()) &&
		len(have.AliasCalls(w.Entries(number), owner))+len(w.SetCalls(have, owner))+len(have.OwnerCalls(owner)) == 0
}
