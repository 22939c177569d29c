// Package landb reads and writes the server metadata that LANDB turns into DNS
// records and firewall sets. It does no I/O.
package landb

import (
	"slices"
	"strings"
)

const (
	aliasKey = "landb-alias"
	setKey   = "landb-set"
	ownerKey = "k8s-landb-owner"
)

// MaxValue is the length, in characters, of the longest value that Nova stores.
const MaxValue = 255

// ClusterID marks the servers that one cluster looks after.
type ClusterID string

// Metadata is a Nova server's whole metadata, other owners' keys included.
type Metadata map[string]string

func isAliasKey(key string) bool { return strings.HasPrefix(key, aliasKey) }

func isOwned(key string) bool { return isAliasKey(key) || key == setKey || key == ownerKey }

// aliasKeys returns the server's alias keys in order, so "landb-alias" is first.
func (m Metadata) aliasKeys() []string {
	var keys []string
	for key := range m {
		if isAliasKey(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Entries returns the server's aliases, sorted, whichever keys hold them.
func (m Metadata) Entries() []Entry {
	entries, _ := m.parse()
	return entries
}

// parse also reports whether every entry is in a form that may be left as it is.
// Letter case and spacing are; an interface prefix, the domain or an irregular suffix is not.
func (m Metadata) parse() (entries []Entry, regular bool) {
	regular = true
	for _, key := range m.aliasKeys() {
		for list := range strings.SplitSeq(m[key], ";") {
			list = list[strings.Index(list, ":")+1:]
			regular = regular && list == m[key]
			for text := range strings.SplitSeq(list, ",") {
				if entry := ParseEntry(text); entry.Name != "" {
					entries = append(entries, entry)
					regular = regular && strings.EqualFold(entry.String(), strings.TrimSpace(text))
				}
			}
		}
	}
	return Sorted(entries), regular
}

// Sets returns the LANDB sets that the server is in.
func (m Metadata) Sets() (sets []string) {
	for set := range strings.SplitSeq(m[setKey], ",") {
		if set = strings.TrimSpace(set); set != "" && !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

// Owner returns the cluster that marked the server, or "" if none did.
func (m Metadata) Owner() ClusterID { return ClusterID(m[ownerKey]) }
