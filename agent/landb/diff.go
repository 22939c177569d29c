package landb

import (
	"fmt"
	"slices"
	"strings"
)

// Diff is a change to a server, in the terms that people care about.
type Diff struct {
	Added, Removed         []Entry
	SetsAdded, SetsRemoved []string
	// Previous has the old value of every owned key that changed or went.
	Previous Metadata
	// Renumbered has the names that have a number before and after, and are added or removed only under another.
	Renumbered []Name
}

// Compare returns what differs between two states of one server.
func Compare(before, after Metadata) Diff {
	had, has := before.Entries(), after.Entries()
	diff := Diff{
		Added:       Without(has, had),
		Removed:     Without(had, has),
		SetsAdded:   missing(after.Sets(), before.Sets()),
		SetsRemoved: missing(before.Sets(), after.Sets()),
		Previous:    Metadata{},
	}
	diff.Renumbered = renumbered(had, has, Sorted(diff.Added, diff.Removed))
	for key, old := range before {
		if value, exists := after[key]; isOwned(key) && (!exists || value != old) {
			diff.Previous[key] = old
		}
	}
	return diff
}

func renumbered(had, has, changed []Entry) []Name {
	numbered := func(entries []Entry) []Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Suffix == NoSuffix })
	}
	changed, _ = Published(numbered(changed), numbered(had))
	changed, _ = Published(changed, numbered(has))
	var names []Name
	for _, e := range changed {
		names = append(names, e.Name)
	}
	return slices.Compact(names)
}

// split returns as text the entries that are no part of a renumbering, and the numbers of the rest.
func (d Diff) split(entries []Entry) (texts []string, numbers []Suffix) {
	for _, e := range entries {
		if _, moves := slices.BinarySearch(d.Renumbered, e.Name); !moves || e.Suffix == NoSuffix {
			texts = append(texts, e.String())
		} else if !slices.Contains(numbers, e.Suffix) {
			numbers = append(numbers, e.Suffix)
		}
	}
	return texts, numbers
}

func missing(items, from []string) []string {
	return slices.DeleteFunc(items, func(item string) bool { return slices.Contains(from, item) })
}

// Loses reports whether the change takes an alias or a set away.
func (d Diff) Loses() bool { return len(d.Removed)+len(d.SetsRemoved) > 0 }

// LogValues returns the change as key-value pairs for a log line, with no empty list,
// and a renumbering as a count. Where a name or a set is lost they include the old
// values, so that it can be put back.
func (d Diff) LogValues() []any {
	var values []any
	added, to := d.split(d.Added)
	removed, from := d.split(d.Removed)
	for i, items := range [][]string{added, removed, d.SetsAdded, d.SetsRemoved} {
		if len(items) > 0 {
			values = append(values, []string{"added", "removed", "setsAdded", "setsRemoved"}[i], items)
		}
	}
	if len(d.Renumbered) > 0 {
		values = append(values, "renumbered", len(d.Renumbered), "from", from, "to", to)
	}
	if len(removed)+len(d.SetsRemoved) > 0 || d.Previous.Owner() != "" {
		values = append(values, "previous", d.Previous)
	}
	return values
}

// String returns the change in a few words, however large it is.
func (d Diff) String() string {
	var parts []string
	added, _ := d.split(d.Added)
	removed, _ := d.split(d.Removed)
	for i, items := range [][]string{added, removed, d.SetsAdded, d.SetsRemoved} {
		if len(items) > 0 {
			parts = append(parts, []string{"added ", "removed ", "joined ", "left "}[i]+Abridge(items))
		}
	}
	if len(d.Renumbered) > 0 {
		parts = append(parts, "renumbered "+Abridge(d.Renumbered))
	}
	return strings.Join(parts, "; ")
}

// Abridge lists the first few items and counts the rest.
func Abridge[T ~string](items []T) string {
	const shown = 5
	if len(items) > shown {
		return fmt.Sprintf("%.80q and %d more", items[:shown], len(items)-shown)
	}
	return fmt.Sprintf("%.80q", items)
}
