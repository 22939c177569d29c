package desired

import (
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/landb"
)

// Inventory is every name on a server, each in one list, and which of them wait.
// A claim stores it as JSON, so every later release must read this form.
type Inventory struct {
	// Shared has the names that take the node's number and are to stay, sorted.
	Shared []landb.Name `json:"shared,omitempty"`
	// Own has the node's host and pinned names, sorted.
	Own []landb.Name `json:"own,omitempty"`
	// Removals has the names that are to go, now or later.
	Removals []Removal `json:"removals,omitempty"`
	// Untried counts the wanted names that are neither on the server, nor refused, nor over quota.
	Untried int `json:"untried,omitempty"`

	// Withdrawal is why the node gives up its shared names, if it does.
	Withdrawal Withdrawal `json:"withdrawal,omitempty"`
	// GraceEnd is set while the ingress controller has no ready endpoint on the node.
	GraceEnd time.Time `json:"graceEnd,omitzero"`
	// Hold is the id that approves the removals which are held, if any are.
	Hold string `json:"hold,omitempty"`
	// Baseline counts the shared and hand-set names that the server had when the first of them began to wait.
	Baseline int `json:"baseline,omitempty"`
}

// Wait is the rule that sets the moment of a removal. With none, that is at once.
type Wait string

const (
	// Delayed names are asked for no longer, and go when the removal delay ends.
	Delayed Wait = "Delayed"
	// Held names are delayed ones, and more than half of the server's. They need approval.
	Held Wait = "Held"
	// LastCopy names are on a node that lost its label or left their pool. They need a witness or approval.
	LastCopy Wait = "LastCopy"
	// Withdrawing names are on a node that steps out. They need a witness.
	Withdrawing Wait = "Withdrawing"
	// EndpointGrace names are of a Service whose endpoint has just left the node.
	EndpointGrace Wait = "EndpointGrace"
	// NoEndpoint names have outlasted that grace. They need a witness.
	NoEndpoint Wait = "NoEndpoint"
)

// Form tells other names from shared ones, which have none.
type Form string

const (
	// OwnName was the node's host or a pinned name.
	OwnName Form = "Own"
	// BareName has no number, and so was set by hand.
	BareName Form = "Bare"
)

// Removal is names that are to leave a server on the same terms.
type Removal struct {
	Terms
	// Names is sorted.
	Names []landb.Name `json:"names"`
}

// Terms is the cause of a removal, and its moment.
type Terms struct {
	// Cause is in words, such as "Ingress team/shop was deleted".
	Cause string `json:"cause,omitempty"`
	// Object is the one that last asked for the names, if that is known.
	Object string `json:"object,omitempty"`
	Form   Form   `json:"form,omitempty"`
	Wait   Wait   `json:"wait,omitempty"`
	// Until is when a delay or a grace ends, by the node's clock.
	Until    time.Time `json:"until,omitzero"`
	Approved bool      `json:"approved,omitempty"`
	// Due is set once nothing keeps the names. From then on no other node may rely on them.
	Due bool `json:"due,omitempty"`
}

func contains(sorted []landb.Name, name landb.Name) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// Find reports whether a name is on the server, and the terms of its removal if it is to go.
func (i Inventory) Find(name landb.Name) (terms Terms, found bool) {
	for _, removal := range i.Removals {
		if contains(removal.Names, name) {
			return removal.Terms, true
		}
	}
	return Terms{}, contains(i.Shared, name) || contains(i.Own, name)
}

// Waiting returns the names that any of the rules keeps on the server.
func (i Inventory) Waiting(rules ...Wait) []landb.Name {
	var names []landb.Name
	for _, removal := range i.Removals {
		if !removal.Due && slices.Contains(rules, removal.Wait) {
			names = append(names, removal.Names...)
		}
	}
	return names
}

// DueCauses returns, once each, the causes of the removals that nothing keeps back.
func (i Inventory) DueCauses() []string {
	var causes []string
	for _, removal := range i.Removals {
		if removal.Due && !slices.Contains(causes, removal.Cause) {
			causes = append(causes, removal.Cause)
		}
	}
	return causes
}

// Withdrawn reports whether the node steps out, and its server has let go of its shared names.
func (i Inventory) Withdrawn() bool {
	return i.Withdrawal != "" && !slices.ContainsFunc(i.Removals, func(r Removal) bool { return r.Form == "" && (r.Due || r.blocks()) })
}

// Blocking returns the names that keep a node which steps out from doing so: no other node carries them.
func (i Inventory) Blocking() []landb.Name {
	var names []landb.Name
	for _, removal := range i.Removals {
		if i.Withdrawal != "" && removal.blocks() {
			names = append(names, removal.Names...)
		}
	}
	return names
}

func (t Terms) blocks() bool {
	return !t.Due && t.Form == "" && (t.Wait == Withdrawing || t.Wait == Held)
}

// Resumed returns the inventory for one who takes it up after a gap, and so starts
// the removal delays anew: a name may have been asked for again while nobody looked.
func (i Inventory) Resumed() Inventory {
	i.Removals = slices.Clone(i.Removals)
	for j, removal := range i.Removals {
		if removal.Wait == Delayed || removal.Wait == Held {
			i.Removals[j].Until = time.Time{}
		}
	}
	return i
}

// Vouches reports whether another node may rely on this one for all the names.
// With no names it asks whether the node has published, and so can replace a dead one.
func (i Inventory) Vouches(names ...landb.Name) bool {
	if len(names) > 0 {
		return !slices.ContainsFunc(names, func(name landb.Name) bool { return !contains(i.Shared, name) })
	}
	return len(i.Shared)+len(i.Waiting(Withdrawing)) > 0 && i.Untried == 0 &&
		!slices.ContainsFunc(i.Removals, func(r Removal) bool { return r.Due && r.Wait == Withdrawing })
}

// Expires returns when time alone next changes what waits, or the zero time.
func (i Inventory) Expires(now time.Time) time.Time {
	ends := []time.Time{i.GraceEnd}
	for _, removal := range i.Removals {
		ends = append(ends, removal.Until)
	}
	return backoff.Next(now, ends...)
}
