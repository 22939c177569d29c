package landb

import (
	"maps"
	"slices"
	"strings"
)

// Call is one request to Nova: a merging POST, or the deletion of one key.
//
// The functions that return calls guarantee that, sent in order and cut short
// anywhere, they lose no entry that is both held and wanted, blank no key, and
// leave nothing that they wrote without the owner's mark. With no owner they write no mark.
type Call struct {
	Post   Metadata
	Delete string
}

// After returns the metadata as the calls leave it.
func (m Metadata) After(calls ...Call) Metadata {
	after := Metadata{}
	maps.Copy(after, m)
	for _, call := range calls {
		maps.Copy(after, call.Post)
		if call.Delete != "" {
			maps.DeleteFunc(after, func(key, _ string) bool { return twins(key, call.Delete) })
		}
	}
	return after
}

// twins reports whether Nova's database, asked to delete one key, deletes the other.
func twins(a, b string) bool {
	return strings.EqualFold(strings.TrimRight(a, " "), strings.TrimRight(b, " "))
}

// AliasCalls returns the calls that leave exactly these entries on the server:
// none if it holds them already, however they are spread over its keys.
func (m Metadata) AliasCalls(entries []Entry, owner ClusterID) []Call {
	if len(entries) == 0 {
		return m.remove(m.aliasKeys())
	}
	if held, regular := m.parse(); regular && slices.Equal(held, Sorted(entries)) {
		return nil
	}
	return m.Resend(entries, owner)
}

// Resend is AliasCalls for at least one entry, even if the server holds just
// those. The POST goes first and carries every key, changed or not, since LANDB
// takes the server's new list from the request alone.
func (m Metadata) Resend(entries []Entry, owner ClusterID) []Call {
	post := pack(entries)
	var surplus []string
	for _, key := range m.aliasKeys() {
		if value, needed := post[strings.TrimRight(key, " ")]; needed {
			post[key] = value // deleting a twin would take the needed key too
		} else {
			surplus = append(surplus, key)
		}
	}
	return append([]Call{post.markedBy(owner)}, m.remove(surplus)...)
}

func (m Metadata) markedBy(owner ClusterID) Call {
	if owner != "" {
		m[ownerKey] = string(owner)
	}
	return Call{Post: m}
}

// SetCalls returns the calls that put the server in exactly these sets.
func (m Metadata) SetCalls(sets []string, owner ClusterID) []Call {
	switch {
	case len(sets) == 0:
		return m.remove([]string{setKey})
	case slices.Equal(m.Sets(), sets):
		return nil
	}
	return []Call{Metadata{setKey: strings.Join(sets, ",")}.markedBy(owner)}
}

// OwnerCalls returns the calls that mark a server that has an alias or a set,
// and unmark one that has neither.
func (m Metadata) OwnerCalls(owner ClusterID) []Call {
	_, hasSet := m[setKey]
	switch {
	case !hasSet && len(m.aliasKeys()) == 0:
		return m.remove([]string{ownerKey})
	case m.Owner() == owner, owner == "":
		return nil
	}
	return []Call{{Post: Metadata{ownerKey: string(owner)}}}
}

// ClearCalls returns the calls that remove every owned key, the owner's mark last.
func (m Metadata) ClearCalls() []Call {
	return m.remove(slices.Concat([]string{ownerKey}, m.aliasKeys(), []string{setKey}))
}

// Keys returns the owned keys that the server has, sorted.
func (m Metadata) Keys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(key string) bool { return !isOwned(key) })
}

// remove deletes those of the keys that exist, last to first, because deleting
// "landb-alias" ends every alias. It puts back others' keys that Nova deletes as twins.
func (m Metadata) remove(keys []string) []Call {
	var calls []Call
	for _, key := range slices.Backward(keys) {
		if _, exists := m[key]; !exists {
			continue
		}
		calls = append(calls, Call{Delete: key})
		for _, other := range slices.Sorted(maps.Keys(m)) {
			if !isOwned(other) && twins(other, key) {
				calls = append(calls, Call{Post: Metadata{other: m[other]}})
			}
		}
	}
	return calls
}
