package landb

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Domain is what LANDB appends to an alias to make a host name.
const Domain = ".cern.ch"

// SuffixMark stands between a name and its number.
const SuffixMark = "--load-"

// Name is an alias in lower case, without domain or suffix.
type Name string

// Host returns the DNS name that the alias stands for.
func (n Name) Host() string { return string(n) + Domain }

// Suffix is the N of "name--load-N-". Servers share a name by using different ones.
type Suffix int

// NoSuffix marks a bare entry, or a node that has no number.
const NoSuffix Suffix = -1

// Entry is one item of an alias list. LANDB lets one server at a time hold it.
type Entry struct {
	Name   Name
	Suffix Suffix
}

// String returns the entry as it is written to a server.
func (e Entry) String() string {
	if e.Suffix == NoSuffix {
		return string(e.Name)
	}
	return string(e.Name) + SuffixMark + strconv.Itoa(int(e.Suffix)) + "-"
}

// maxSuffix is the largest number that is read as one.
const maxSuffix Suffix = 999_999_999

// ParseEntry reads an entry in any letter case, with or without the last dash and the domain.
// It accepts any text, since a server may hold any: what has no suffix is a bare name.
func ParseEntry(text string) Entry {
	text = withoutDomain(strings.ToLower(strings.TrimSpace(text)))
	if i := strings.LastIndex(text, SuffixMark); i > 0 {
		n, err := strconv.ParseUint(strings.TrimSuffix(text[i+len(SuffixMark):], "-"), 10, 30)
		if err == nil && Suffix(n) <= maxSuffix {
			return Entry{Name(withoutDomain(text[:i])), Suffix(n)}
		}
	}
	return Entry{Name(text), NoSuffix}
}

// withoutDomain cuts it as often as it stands, so that an entry which is written back reads the same.
func withoutDomain(text string) string {
	if name, found := strings.CutSuffix(strings.TrimSuffix(text, "."), Domain); found && name != "" {
		return withoutDomain(name)
	}
	return text
}

// Sorted returns the entries of all the lists, each once, by name and then number.
func Sorted(lists ...[]Entry) []Entry {
	entries := slices.Concat(lists...)
	slices.SortFunc(entries, compareEntries)
	return slices.Compact(entries)
}

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Suffix, b.Suffix))
}

// Without returns the entries that are not in the sorted list others.
func Without(entries, others []Entry) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		_, found := slices.BinarySearchFunc(others, e, compareEntries)
		return found
	})
}

// Names returns the names of entries, once each if those of one name stand together.
func Names(entries []Entry) []Name {
	names := make([]Name, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return slices.Compact(names)
}

// Texts returns the entries as they are written to a server.
func Texts(entries []Entry) []string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = e.String()
	}
	return texts
}
