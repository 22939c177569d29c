package placement

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Untouched reports whether the server is to be left as it is: it is another cluster's, and its node is not Ready.
func (r Result) Untouched() bool { return r.Foreign && !r.Node.Ready }

// Remaining returns the server's entries that are not to go now, as they are written.
func (r Result) Remaining() []landb.Entry {
	return slices.DeleteFunc(slices.Clone(r.server.Entries), func(e landb.Entry) bool {
		d, _ := r.Report.Find(e.Name)
		return d.Fate == Remove
	})
}

// RemainingSets is Remaining for the sets.
func (r Result) RemainingSets() []string {
	return slices.DeleteFunc(slices.Clone(r.server.Sets), func(set string) bool {
		d, _ := r.Report.findSet(set)
		return d.Fate == Remove
	})
}

// Entries returns the server's aliases under a number, sorted. Only on a Ready
// ingress node do shared names move to that number, and a NotReady node gets nothing new.
func (r Result) Entries(number landb.Suffix) []landb.Entry {
	entries := r.Remaining()
	if !r.Node.Ready {
		return entries
	}
	entries = slices.DeleteFunc(entries, func(e landb.Entry) bool { return r.IsOwn(e.Name) })
	for i, e := range entries {
		if r.Numbered() && r.Report.Has(e.Name) {
			entries[i].Suffix = number
		}
	}
	for _, name := range r.Add {
		entries = append(entries, landb.Entry{Name: name, Suffix: number})
	}
	if host, why := r.TemplateHost(number); host != "" && why == "" {
		entries = append(entries, landb.Entry{Name: host, Suffix: landb.NoSuffix})
	}
	return landb.Sorted(entries, r.Declared())
}

// Pinned returns the entries that the node's annotations put on the server now.
func (r Result) Pinned() []landb.Entry {
	if !r.Node.Ready {
		return nil
	}
	return r.Declared()
}

// Sets returns the declared sets, and beside them those that are kept.
func (r Result) Sets() []string {
	remaining := r.RemainingSets()
	kept := slices.DeleteFunc(slices.Clone(remaining), func(set string) bool { return slices.Contains(r.Node.Sets, set) })
	if !r.Node.Ready || len(kept) > 0 && len(remaining) == len(kept)+len(r.Node.Sets) {
		return remaining
	}
	return slices.Concat(r.Node.Sets, kept)
}

func tooLong(sets []string) bool {
	return utf8.RuneCountInString(strings.Join(sets, ",")) > landb.MaxValue
}

// AliasCalls returns the calls that leave these entries on the server. That they are
// written oddly is no reason to touch one that is not taken over, or a NotReady node's.
func (r Result) AliasCalls(have landb.Metadata, entries []landb.Entry) []landb.Call {
	if (r.Mark == "" || !r.Node.Ready) && len(entries) > 0 && slices.Equal(have.Entries(), landb.Sorted(entries)) {
		return nil
	}
	return have.AliasCalls(entries, r.Mark)
}

// SetCalls returns the calls that put the server's sets right. A list that is too long leaves them as they are.
func (r Result) SetCalls(have landb.Metadata) []landb.Call {
	if r.Untouched() || tooLong(r.Sets()) {
		return nil
	}
	return have.SetCalls(r.Sets(), r.Mark)
}

// OwnerCalls returns the calls that put the mark right.
func (r Result) OwnerCalls(have landb.Metadata) []landb.Call {
	calls := have.OwnerCalls(r.Mark)
	if r.Untouched() || !r.Node.Ready && len(calls) > 0 && calls[0].Post != nil {
		return nil
	}
	return calls
}

// Skipped returns what the node asks for under a number, and does not get.
func (r Result) Skipped(number landb.Suffix) []source.Skip {
	skipped := r.Want.Skipped(number)
	if tooLong(r.Sets()) {
		return append(slices.Clip(skipped), source.Skip{Value: strings.Join(r.Sets(), ","), Object: r.Node.Object(), Reason: reason.SetsTooLong})
	}
	return skipped
}

// Carried returns, in order, the numbers that the server has through {nodeId} hosts, and
// through shared names other than those that nobody asks for and that go now.
func (r Result) Carried() []landb.Suffix {
	if r.Untouched() {
		return nil
	}
	return r.numbers(r.server.Entries, func(d Decision) bool { return d.Form == Shared && (d.Fate != Remove || !d.isDropped()) })
}

// Occupied is Carried with all names that could be shared ones. Such a number is not
// given back yet, since an agent whose cache lags may still want the name.
func (r Result) Occupied(have landb.Metadata) []landb.Suffix {
	return r.numbers(have.Entries(), func(d Decision) bool { return d.Form == Shared })
}

func (r Result) numbers(entries []landb.Entry, counts func(Decision) bool) (numbers []landb.Suffix) {
	for _, e := range landb.Without(entries, r.Declared()) {
		d, _ := r.Report.Find(e.Name)
		if n, found := r.HostNumber(e.Name); found && e.Suffix == landb.NoSuffix && d.Form != HandSet {
			numbers = append(numbers, n)
		} else if e.Suffix != landb.NoSuffix && counts(d) {
			numbers = append(numbers, e.Suffix)
		}
	}
	return union(numbers)
}

// CanMove reports whether the server has room for its published names under a
// number, which may be longer than the one they have.
func (r Result) CanMove(have landb.Metadata, number landb.Suffix, quota int) bool {
	published, _ := landb.Published(r.Entries(number), have.Entries())
	return len(landb.Without(published, have.Entries())) == 0 || have.CanHold(published, quota)
}

// Outcome returns the metadata that the result leads to under a number, if LANDB refuses
// nothing, and the entries that the quota leaves out. A server that cannot move stays on the number that it has.
func (r Result) Outcome(have landb.Metadata, number landb.Suffix, quota int) (landb.Metadata, []landb.Entry) {
	if r.Untouched() {
		return have, nil
	}
	have = have.After(r.SetCalls(have)...)
	for { // a write that frees keys may make room for another
		published, additions := landb.Published(r.Entries(number), have.Entries())
		if !r.CanMove(have, number, quota) {
			stay := r.Entries(append(r.Carried(), number)[0])
			published, _ = landb.Published(have.Entries(), stay)
			_, additions = landb.Published(stay, have.Entries())
		}
		fitting, over := have.Fit(published, r.InTurn(additions), quota)
		calls := r.AliasCalls(have, slices.Concat(published, fitting))
		if len(calls) == 0 || maps.Equal(have, have.After(calls...)) {
			return have.After(r.OwnerCalls(have)...), landb.Sorted(over)
		}
		have = have.After(calls...)
	}
}

// MetBy reports whether a server carries all that it should under a number, and no more.
func (r Result) MetBy(have landb.Metadata, number landb.Suffix) bool {
	return r.Untouched() || !tooLong(r.Sets()) && len(r.AliasCalls(have, r.Entries(number)))+len(r.SetCalls(have))+len(r.OwnerCalls(have)) == 0
}
