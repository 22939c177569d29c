package placement

import (
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/reason"
)

// Fate is what becomes of a name or a set that is on a server.
type Fate string

// The fates.
const (
	Stay Fate = ""
	// Wait keeps it until a time, or until a better node has it.
	Wait Fate = "Wait"
	// Hold keeps it until a person approves, or the cause ends.
	Hold Fate = "Hold"
	// Remove is the mark: from then on it counts for no other node.
	Remove Fate = "Remove"
)

// Form tells shared names from what else a server carries.
type Form string

// The forms.
const (
	// Shared names take the node's number.
	Shared Form = ""
	// Own names are the node's host and its pinned names, or were.
	Own Form = "Own"
	// Bare names have no number, and come from a hand edit.
	Bare Form = "Bare"
	// Set is a LANDB set.
	Set Form = "Set"
	// HandSet names and sets were on the server before it was taken over.
	HandSet Form = "HandSet"
)

// Decision is the fate of one name or set, and why.
type Decision struct {
	Fate Fate `json:"fate,omitempty"`
	Form Form `json:"form,omitempty"`
	// Reason is the rule that keeps it, or would if no better node had it.
	Reason reason.Reason `json:"reason,omitempty"`
	// Cause is why it is to go, such as "Ingress team/shop was deleted".
	Cause string `json:"cause,omitempty"`
	// Object is the one that last asked for the name, if that is known.
	Object string `json:"object,omitempty"`
	// Until is when a delay ends, by the clock of whoever decided.
	Until time.Time `json:"until,omitzero"`
	// Better is the node on whose account the name goes.
	Better string `json:"better,omitempty"`
	// Hold is the id that approves the removal.
	Hold     string `json:"hold,omitempty"`
	Approved bool   `json:"approved,omitempty"`
}

// Removal is the names and sets that are to go, now or later, by the same decision.
type Removal struct {
	Decision
	Names []landb.Name `json:"names,omitempty"`
	Sets  []string     `json:"sets,omitempty"`
}

// Report is a result as a Lease stores it: every name and set on the server, each in
// one list, and how the node stands. Lists of names are sorted. Every later release must read this form.
type Report struct {
	// Shared, Own and Sets are to stay.
	Shared   []landb.Name `json:"shared,omitempty"`
	Own      []landb.Name `json:"own,omitempty"`
	Sets     []string     `json:"sets,omitempty"`
	Removals []Removal    `json:"removals,omitempty"`
	// Untried counts the names to add that are neither refused nor over quota. The agent fills it in.
	Untried int `json:"untried,omitempty"`

	// State is Withdrawing, Withdrawn, WithdrawalBlocked, Kept, NotReady or none, and Cause says why.
	State reason.Reason `json:"state,omitempty"`
	Cause string        `json:"cause,omitempty"`
	// Withdrawal names the first sign on the Node that the result took into account.
	Withdrawal string `json:"withdrawal,omitempty"`
	// Checks lacks those that do not apply, or that nobody could try.
	Checks map[Check]Health `json:"checks,omitempty"`
	// NotReadySince is the earliest lastTransitionTime seen since the node was last Ready.
	NotReadySince time.Time `json:"notReadySince,omitzero"`
	// LastShared is when the last shared name left the server, by the clock of whoever decided.
	LastShared time.Time `json:"lastShared,omitzero"`

	// Settings is the policy's digest. It is empty only where there is no report.
	Settings string `json:"settings,omitempty"`
	// Owner is the id by which this cluster marks the server. It is empty until that is taken over.
	Owner landb.ClusterID `json:"owner,omitempty"`

	// asked and deferred last as long as the process. They have the last state that told which
	// objects ask for the names, and until when each missing name is left to a better node.
	asked    *desired.State
	deferred map[landb.Name]time.Time
	// So does adding. It has the names that may yet land on a server which is not taken over, and are not set by hand if they do.
	adding []landb.Name
}

func contains(sorted []landb.Name, name landb.Name) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// Find returns the decision about a name, and whether it is on the server. A nil report has nothing.
func (r *Report) Find(name landb.Name) (Decision, bool) {
	switch {
	case r == nil:
		return Decision{}, false
	case contains(r.Shared, name):
		return Decision{}, true
	case contains(r.Own, name):
		return Decision{Form: Own}, true
	}
	for _, removal := range r.Removals {
		if contains(removal.Names, name) {
			return removal.Decision, true
		}
	}
	return Decision{}, false
}

func (r *Report) findSet(set string) (Decision, bool) {
	for _, removal := range r.Removals {
		if slices.Contains(removal.Sets, set) {
			return removal.Decision, true
		}
	}
	return Decision{Form: Set}, slices.Contains(r.Sets, set)
}

// KeepsSet reports whether a set is on the server, and is to stay for now. A nil report has none.
func (r *Report) KeepsSet(set string) bool {
	if r == nil {
		return false
	}
	d, found := r.findSet(set)
	return found && d.Fate != Remove
}

// Has reports whether another node may rely on this one for a shared name.
func (r *Report) Has(name landb.Name) bool {
	d, found := r.Find(name)
	return found && d.Form == Shared && d.Fate != Remove
}

// Names returns the names on the server whose decision passes a test, sorted.
func (r *Report) Names(test func(Decision) bool) (names []landb.Name) {
	if r == nil {
		return nil
	}
	for _, group := range append([]Removal{{Names: r.Shared}, {Decision: Decision{Form: Own}, Names: r.Own}}, r.Removals...) {
		if test(group.Decision) {
			names = append(names, group.Names...)
		}
	}
	slices.Sort(names)
	return names
}

// SharedNames returns the shared names on the server, those that are being removed included.
func (r *Report) SharedNames() []landb.Name {
	return r.Names(func(d Decision) bool { return d.Form == Shared })
}

// HasShared reports whether there are any.
func (r *Report) HasShared() bool {
	return r != nil && (len(r.Shared) > 0 || r.any(func(d Decision) bool { return d.Form == Shared }))
}

// NeedsClaim reports whether the server has a shared name, or holds one of the node's own, which may have its number in it.
func (r *Report) NeedsClaim() bool {
	return r.HasShared() || r.any(func(d Decision) bool { return d.Form == Own && d.Fate == Hold })
}

// KeepsShared reports whether any shared name is to stay for now.
func (r *Report) KeepsShared() bool {
	return len(r.Shared) > 0 || r.any(func(d Decision) bool { return d.Form == Shared && d.Fate != Remove })
}

// Removes reports whether anything is to go now.
func (r *Report) Removes() bool { return r.any(func(d Decision) bool { return d.Fate == Remove }) }

func (r *Report) any(test func(Decision) bool) bool {
	return slices.ContainsFunc(r.Removals, func(removal Removal) bool { return test(removal.Decision) })
}

// AllSets returns the sets on the server.
func (r *Report) AllSets() []string {
	sets := slices.Clone(r.Sets)
	for _, removal := range r.Removals {
		sets = append(sets, removal.Sets...)
	}
	return sets
}

// Empty reports whether the server carries nothing, and DNS no longer leads to it.
func (r *Report) Empty() bool {
	return len(r.Shared)+len(r.Own)+len(r.Sets)+len(r.Removals) == 0 && r.LastShared.IsZero()
}

// Resumed returns the report for one who takes it up after a gap, or by another clock.
// Its delays start anew, since a name may have been asked for again while nobody looked.
// With no shared name to keep, a check gets no grace for having passed before the gap.
func (r *Report) Resumed() Report {
	if r == nil {
		return Report{}
	}
	resumed := *r
	resumed.Removals = slices.Clone(r.Removals)
	for i := range resumed.Removals {
		resumed.Removals[i].Until = time.Time{}
	}
	if !r.HasShared() {
		resumed.Checks = maps.Clone(r.Checks)
		maps.DeleteFunc(resumed.Checks, func(_ Check, h Health) bool { return !h.Verdict.fails() })
	}
	return resumed
}

// Server returns what the report says of its server. It does not tell numbers, so 0 stands for any.
func (r *Report) Server(id nova.ServerID) Server {
	names := r.Names(func(Decision) bool { return true })
	entries := make([]landb.Entry, 0, len(names))
	for _, name := range names {
		e := landb.Entry{Name: name, Suffix: landb.NoSuffix}
		if d, _ := r.Find(name); d.Form == Shared {
			e.Suffix = 0
		}
		entries = append(entries, e)
	}
	return Server{ID: id, Entries: entries, Sets: r.AllSets(), Mark: r.Owner}
}

// Serves reports whether every check of the whole node passes.
func (r *Report) Serves() bool {
	for check, health := range r.Checks {
		if !check.IsEndpoint() && health.Verdict != Passing {
			return false
		}
	}
	return true
}

// RanksAs reports whether the report gives the verdicts of an earlier one.
func (r *Report) RanksAs(earlier *Report) bool { return maps.Equal(r.Checks, earlier.Checks) }
