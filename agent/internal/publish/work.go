package publish

import (
	"slices"

	"landb-alias-agent/agent/landb"
)

// work is the wanted entries under one number, divided by whether they are in DNS.
type work struct {
	number landb.Suffix
	// kept goes into every write, so no failure can take a published name away.
	kept      []landb.Entry
	additions []landb.Entry
	// standIns are the kept entries that an addition of the same name replaces. An
	// edited annotation is handled so, and not as a move, lest a refusal hold up renumbering.
	standIns []landb.Entry
	// moving is set if kept gives a published name another number.
	moving bool
}

// divide returns the work under the target number.
func divide(g Goal) work {
	w := work{number: g.Choice.Target}
	held := g.Have.Entries()
	published := held
	// A {nodeId} host moves with the number, although its name changes.
	if host, _ := g.Want.TemplateHost(w.number); host != "" {
		for _, carried := range g.Want.Carried(g.Have) {
			if old, _ := g.Want.TemplateHost(carried); slices.Contains(held, landb.Entry{Name: old, Suffix: landb.NoSuffix}) {
				published = append(slices.Clip(held), landb.Entry{Name: host})
			}
		}
	}
	declared := landb.Without(g.Want.Declared(), held)
	w.standIns = landb.Without(only(held, namesOf(declared)), g.Want.Declared())
	kept, additions := landb.Published(landb.Without(g.Want.Entries(w.number), declared), published)
	w.kept, w.additions = landb.Sorted(kept, w.standIns), landb.Sorted(additions, declared)
	w.moving = len(landb.Without(kept, held)) > 0
	return w
}

// with returns the whole list that a write of some additions leaves on the server.
func (w work) with(additions []landb.Entry) []landb.Entry {
	return append(landb.Without(w.kept, only(w.standIns, namesOf(additions))), additions...)
}

// stay returns the work for a node that cannot move: published names remain as
// they are, and new ones join the number that it has, if it has one.
func (w work) stay(g Goal) work {
	stay := work{number: w.number, standIns: w.standIns}
	if g.Choice.Current != landb.NoSuffix {
		stay.number = g.Choice.Current
	}
	held, wanted := g.Have.Entries(), g.Want.Entries(stay.number)
	stay.kept, _ = landb.Published(held, wanted)
	_, additions := landb.Published(wanted, held)
	stay.additions = landb.Sorted(additions, landb.Without(g.Want.Declared(), held))
	return stay
}

// namesOf returns the distinct names of sorted entries.
func namesOf(entries []landb.Entry) []landb.Name {
	var names []landb.Name
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return slices.Compact(names)
}

func setOf(names []landb.Name) map[landb.Name]bool {
	set := make(map[landb.Name]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func only(entries []landb.Entry, names []landb.Name) []landb.Entry {
	set := setOf(names)
	return slices.DeleteFunc(slices.Clone(entries), func(e landb.Entry) bool { return !set[e.Name] })
}

func except(entries []landb.Entry, names []landb.Name) []landb.Entry {
	set := setOf(names)
	return slices.DeleteFunc(slices.Clone(entries), func(e landb.Entry) bool { return set[e.Name] })
}
