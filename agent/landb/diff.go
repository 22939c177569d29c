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
	for key, old := range before {
		if value, exists := after[key]; isOwned(key) && (!exists || value != old) {
			diff.Previous[key] = old
		}
	}
	return diff
}

func missing(items, from []string) []string {
	return slices.DeleteFunc(items, func(item string) bool { return slices.Contains(from, item) })
}

// Loses reports whether the change takes an alias or a set away.
func (d Diff) Loses() bool { return len(d.Removed)+len(d.SetsRemoved) > 0 }

// LogValues returns the change as key-value pairs for a log line. Where
// something is lost they include the old values, so that it can be put back.
func (d Diff) LogValues() []any {
	values := []any{"added", Texts(d.Added), "removed", Texts(d.Removed)}
	if len(d.SetsAdded)+len(d.SetsRemoved) > 0 {
		values = append(values, "setsAdded", d.SetsAdded, "setsRemoved", d.SetsRemoved)
	}
	if d.Loses() || d.Previous.Owner() != "" {
		values = append(values, "previous", d.Previous)
	}
	return values
}

// String returns the change in a few words, however large it is.
func (d Diff) String() string {
	var parts []string
	for i, items := range [][]string{Texts(d.Added), Texts(d.Removed), d.SetsAdded, d.SetsRemoved} {
		if len(items) > 0 {
			parts = append(parts, []string{"added ", "removed ", "joined ", "left "}[i]+Abridge(items))
		}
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
