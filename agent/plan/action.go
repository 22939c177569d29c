package plan

import (
	"errors"
	"fmt"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// Verb is the kind of an action.
type Verb string

// The verbs.
const (
	Wait        Verb = "waiting"
	ReadServer  Verb = "reading the server"
	ReadQuota   Verb = "reading the quota"
	ListServers Verb = "listing servers"
	ListClaims  Verb = "listing claims"
	ReadLease   Verb = "reading the node's Lease"
	CreateLease Verb = "creating a Lease"
	UpdateLease Verb = "updating a Lease"
	DeleteLease Verb = "deleting a Lease"
	Write       Verb = "writing"
)

// purpose is what an action is for, which decides what its outcome means.
type purpose int

const (
	updateSets purpose = iota + 1
	updateOwner
	add
	remove
	move
	retry
	probe
	// takeTarget tells the claim of a new number from an adoption.
	takeTarget
)

// Action is one thing to do.
type Action struct {
	Verb Verb
	// Until ends a Wait, unless it is zero. So does a change in the caches.
	Until time.Time
	// Server is empty for a read that must first find it by the Locator.
	Server  nova.ServerID
	Locator nova.Locator
	Lease   claim.Lease

	// Calls is one POST or DELETE, and any that put back what Nova deletes along with it.
	Calls []landb.Call
	From  landb.Metadata
	Cause string

	// Confirm, unless nil, must hold when the action starts. Confirmed is how far it is known to.
	Confirm   *claim.Confirmation
	Confirmed claim.Confirmed

	purpose purpose
	// answers is set if the action answers the leader's ping.
	answers bool
	// trying is the names that an alias write adds, and mixed is set if it does more than that.
	trying []landb.Name
	mixed  bool
	// surplus deletes the keys that the POST empties.
	surplus []landb.Call
}

// OnNodeLease reports whether the action is about the node's own Lease, as opposed to a claim.
func (a Action) OnNodeLease() bool {
	return a.Verb == ReadLease || a.Lease.Holder.Node != "" && !a.Lease.IsClaim()
}

// ErrLate means that a write was confirmed, but so late that the caches have moved on.
var ErrLate = fmt.Errorf("the cluster changed while the write waited: %w", claim.ErrConflict)

// Outcome is what came of an action.
type Outcome struct {
	// Err is a failure of Nova. Unconfirmed is a failure to get the API server's word, and
	// is claim.ErrConflict where it is enough to plan again.
	Err, Unconfirmed error

	// Server is set once it is found. Metadata is as read, or after the calls that succeeded.
	Server   nova.ServerID
	Metadata landb.Metadata
	Quota    int
	Servers  []nova.Server

	// Claims is all the claims if Listed is set. Stored is a Lease that was read, created or updated after that.
	Claims []claim.Lease
	Listed bool
	claim.Confirmed
	// Answered is set if a ping of the leader's was answered while the action ran.
	Answered bool
}

// Overtaken reports whether the API server disagreed, as opposed to failing.
func (o Outcome) Overtaken() bool {
	return errors.Is(o.Unconfirmed, claim.ErrConflict) || errors.Is(o.Unconfirmed, claim.ErrStale) || errors.As(o.Unconfirmed, new(*claim.LacksError))
}

// Failure puts a failure of Nova in the action's terms.
func (a Action) Failure(err error) error {
	switch {
	case err == nil, a.Verb != Write:
		return err
	case a.purpose == probe && nova.KindOf(err) == nova.Refused:
		return fmt.Errorf("LANDB takes no write: %w", err)
	}
	return fmt.Errorf("%s: %w", a.Cause, err)
}

// Searches reports whether a failure is only a step in telling which name LANDB refuses.
func (a Action) Searches(err error) bool {
	return nova.KindOf(err) == nova.Refused && (a.purpose == add || a.purpose == retry || a.mixed)
}
