package publication

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// State is how a name, or a name on one server, stands where nothing need be wrong. The values appear in JSON output.
type State string

// The states. A name that is on no server has its Reason for a state.
const (
	Published State = "Published"
	Delayed   State = "Delayed"
	Held      State = "Held"
	LastCopy  State = "LastCopy"
	Blocked   State = "WithdrawalBlocked"
	Withdrawn State = "Withdrawn"
	Kept      State = "Kept"

	noEndpoint State = "NoEndpoint"
	collides   State = "Collides"
)

// KeptCause explains the state Kept.
const KeptCause = "the node is not Ready, and the settings leave its server as it is"

// Placement is one name on a server that carries it, should, or would if its node did not step out.
type Placement struct {
	Node       string        `json:"node"`
	ServerID   nova.ServerID `json:"serverID"`
	ServerName string        `json:"serverName"`
	Wanted     []string      `json:"wanted"`
	Current    []string      `json:"current"`
	// Reason is set if something is wrong, and State if a rule applies. Message has the cause of either.
	Reason  Reason `json:"reason"`
	State   State  `json:"state,omitempty"`
	Message string `json:"message,omitempty"`

	until    time.Time
	terms    desired.Terms
	refusals suffix.Refusals
}

func (p Placement) title() string { return cmp.Or(p.Node, p.ServerName) }

// place returns how a name stands on the server, if the two have anything to do with each other.
func (s Server) place(name landb.Name) (Placement, bool) {
	has, wanted := named(s.has, name), named(s.wanted, name)
	p := Placement{Node: s.Node.Name, ServerID: s.ID, ServerName: s.Name, Wanted: landb.Texts(wanted), Current: landb.Texts(has)}
	inventory := s.Past().Inventory
	terms, _ := inventory.Find(name)
	p.terms = terms
	switch {
	case s.NotOurs, len(has)+len(wanted)+len(named(s.eligible, name)) == 0:
		return p, false
	case len(has)+len(wanted) == 0 && inventory.Withdrawal != "":
		p.State, p.Message = Withdrawn, inventory.Withdrawal.Cause()
	case len(has)+len(wanted) == 0:
		p.State, p.Message = noEndpoint, "the Service has no ready endpoint on the node"
	case s.Err != nil:
		p.Reason, p.Message = serverNotFound, s.Err.Error()
	case s.Standing == desired.Kept:
		p.Wanted, p.State, p.Message = p.Current, Kept, KeptCause
	case len(wanted) == 0:
		p.Reason, p.Message = stale, cmp.Or(s.Report.Error, terms.Cause)
	case len(has) == 0:
		p.Reason, p.Message = s.whyMissing(name)
		p.refusals = s.Report.Refusals
	case terms.Wait != "" && !terms.Due:
		p.State, p.Message, p.until = s.describe(name, terms)
	}
	return p, true // under whatever number it has the name, that is in DNS
}

func (s Server) whyMissing(name landb.Name) (Reason, string) {
	r := s.Report
	// A report lists only the first names. With none left untried, the others belong to the list that is full.
	overflows := func(list []landb.Name) bool {
		longer := suffix.Report{Refused: append(slices.Clip(list), landb.Name(strings.Repeat("x", landb.MaxValue)))}
		return r.Inventory != nil && r.Inventory.Untried == 0 && len(longer.Bounded().Refused) == len(list)
	}
	switch {
	case slices.Contains(r.Refused, name):
		return refused, ""
	case len(named(s.OverQuota, name)) > 0, s.After == nil && (slices.Contains(r.OverQuota, name) || overflows(r.OverQuota)):
		return overQuota, ""
	case r.Refusals == suffix.TakesNoWrite, overflows(r.Refused):
		return refused, ""
	case r.Error != "":
		return syncFailed, r.Error
	case s.unknown && s.Node.Ingress:
		return Unknown, "the agent is too old to report, or has not started"
	case s.unknown:
		return Unknown, "only ingress nodes report"
	case !s.Node.Ingress:
		return pending, "LANDB may have refused it, which off the ingress nodes only an AliasRefused Event on the Node shows"
	}
	return pending, ""
}

// describe puts the terms on which a name waits into words. It gives only an end that
// the agent has stored, since one that is merely predicted moves with the clock.
func (s Server) describe(name landb.Name, terms desired.Terms) (state State, message string, until time.Time) {
	switch terms.Wait {
	case desired.Held:
		return Held, terms.Cause + "; held for approval, since most of the server's names would go", until
	case desired.LastCopy:
		return LastCopy, terms.Cause + "; held until another node has published it, or it is approved", until
	case desired.Withdrawing, desired.NoEndpoint:
		return Blocked, terms.Cause + "; it stays until another node has published it", until
	default:
	}
	if stored, _ := s.reported().Find(name); !stored.Until.IsZero() {
		return Delayed, fmt.Sprintf("%s; it goes at %s", terms.Cause, stored.Until.UTC().Format(time.RFC3339)), stored.Until
	}
	return Delayed, terms.Cause + "; it goes after a delay", until
}

// Waiting is names that stay on a server for now, on the same terms.
type Waiting struct {
	Names   []landb.Name `json:"names"`
	State   State        `json:"state"`
	Message string       `json:"message"`
}

// Waiting returns the removals that the gate keeps back.
func (s Server) Waiting() (waiting []Waiting) {
	for _, removal := range s.Past().Inventory.Removals {
		if !removal.Due && s.Standing == desired.Ready {
			state, message, _ := s.describe(removal.Names[0], removal.Terms)
			waiting = append(waiting, Waiting{removal.Names, state, message})
		}
	}
	return waiting
}

// Rule returns the rule that matters most among those that act on the server, if any does, and its cause.
func (s Server) Rule() (State, string) {
	waiting := s.Waiting()
	for _, state := range []State{Held, LastCopy, Delayed, Blocked} {
		if i := slices.IndexFunc(waiting, func(w Waiting) bool { return w.State == state }); i >= 0 {
			return state, waiting[i].Message
		}
	}
	if withdrawal := s.Past().Inventory.Withdrawal; withdrawal != "" && s.Standing == desired.Ready {
		return Withdrawn, withdrawal.Cause()
	}
	return "", ""
}

// HoldID returns the id that approves the server's hold. A hold that is only predicted has none yet.
func (s Server) HoldID() string {
	if id := s.reported().Hold; id == s.Past().Inventory.Hold && s.Standing == desired.Ready {
		return id
	}
	return ""
}
