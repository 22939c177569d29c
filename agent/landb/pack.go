package landb

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// maxKeys keeps a POST of all alias keys under Nova's limit of 112 KiB on a
// request, however large the quota is.
const maxKeys = 400

// pack fills "landb-alias", "landb-alias2" and so on with the sorted entries,
// never splitting one. Fewer entries never need more keys.
func pack(entries []Entry) Metadata {
	texts := Texts(entries)
	slices.Sort(texts)
	packed, key := Metadata{}, aliasKey
	for texts = slices.Compact(texts); len(texts) > 0; key = aliasKey + strconv.Itoa(len(packed)+1) {
		fitting := 1
		for size := len(texts[0]); fitting < len(texts) && size+1+len(texts[fitting]) <= MaxValue; fitting++ {
			size += 1 + len(texts[fitting])
		}
		packed[key], texts = strings.Join(texts[:fitting], ","), texts[fitting:]
	}
	return packed
}

// hasRoom reports whether the entries can be written within the quota, with
// room left for the set and the owner. Keys that the write makes surplus still
// count, since they are deleted only after it.
func (m Metadata) hasRoom(entries []Entry, quota int) bool {
	keys := pack(entries)
	if len(keys) > maxKeys {
		return false
	}
	maps.Copy(keys, m)
	keys[setKey], keys[ownerKey] = "", ""
	return len(keys) <= quota
}

// CanHold reports whether the entries fit the quota or the keys already in use.
func (m Metadata) CanHold(entries []Entry, quota int) bool {
	return m.hasRoom(entries, quota) || len(pack(entries)) <= len(m.aliasKeys())
}

// Fit divides additions into those that fit the quota beside kept, and the rest.
// It cuts the list at one point, so asking again after the write adds nothing.
func (m Metadata) Fit(kept, additions []Entry, quota int) (fitting, over []Entry) {
	// The names alone bound the search, however many are asked for.
	n := 0
	for space := min(quota, maxKeys) * MaxValue; n < len(additions) && space > 0; n++ {
		space -= len(additions[n].Name)
	}
	if n > 0 && !m.hasRoom(slices.Concat(kept, additions[:n]), quota) {
		n = sort.Search(n, func(i int) bool { return !m.hasRoom(slices.Concat(kept, additions[:i+1]), quota) })
	}
	return additions[:n], additions[n:]
}

// Published divides wanted into the entries whose name is among held, under
// whatever number, and the entries whose name is new.
func Published(wanted, held []Entry) (published, additions []Entry) {
	names := make(map[Name]bool, len(held))
	for _, e := range held {
		names[e.Name] = true
	}
	for _, e := range wanted {
		if names[e.Name] {
			published = append(published, e)
		} else {
			additions = append(additions, e)
		}
	}
	return published, additions
}
