package plan

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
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
	CreateClaim Verb = "claiming a number"
	UpdateClaim Verb = "updating a claim"
	DeleteClaim Verb = "releasing a number"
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
	Claim   suffix.Claim

	// Calls is one POST or DELETE, and any that put back what Nova deletes along with it.
	Calls []landb.Call
	From  landb.Metadata
	Cause string

	// Confirm, unless nil, must hold when the action starts. ConfirmedAt is when it last did.
	Confirm     *Confirmation
	ConfirmedAt time.Time

	purpose purpose
	// trying is the names that an alias write adds, and mixed is set if it does more than that.
	trying []landb.Name
	mixed  bool
	// surplus deletes the keys that the POST empties.
	surplus []landb.Call
}

// Confirmation is what the API server must agree with. An agent that is cut off
// so writes nothing, and neither does one whose claim the leader has revoked.
type Confirmation struct {
	Node desired.Node
	// Claim, unless nil, is updated by compare-and-swap, before the witnesses are read.
	Claim     *suffix.Claim
	Witnesses []desired.Witness
}

func (c Confirmation) covers(other Confirmation) bool {
	sameClaim := other.Claim == nil || c.Claim != nil && c.Claim.UID == other.Claim.UID && c.Claim.Report.Equal(other.Claim.Report)
	return c.Node.Equal(other.Node) && sameClaim && (len(other.Witnesses) == 0 || reflect.DeepEqual(c.Witnesses, other.Witnesses))
}

var (
	// ErrStale means that the API server has a newer Node than the cache.
	ErrStale = errors.New("the cache is behind")
	// ErrLate means that a write was confirmed, but so late that the caches have moved on.
	ErrLate = fmt.Errorf("the cluster changed while the write waited: %w", suffix.ErrConflict)
)

// Outcome is what came of an action.
type Outcome struct {
	// Err is a failure of Nova. Unconfirmed is a failure to get the API server's word, and
	// is suffix.ErrConflict where it is enough to plan again.
	Err, Unconfirmed error

	// Server is set once it is found. Metadata is as read, or after the calls that succeeded.
	Server   nova.ServerID
	Metadata landb.Metadata
	Quota    int
	Servers  []nova.Server

	// Claims is all the claims if Listed is set. Stored is one that was created or updated after that.
	Claims      []suffix.Claim
	Listed      bool
	Stored      *suffix.Claim
	ConfirmedAt time.Time
}

// Overtaken reports whether the API server disagreed, as opposed to failing.
func (o Outcome) Overtaken() bool {
	return errors.Is(o.Unconfirmed, suffix.ErrConflict) || errors.Is(o.Unconfirmed, ErrStale) || errors.As(o.Unconfirmed, new(*suffix.WitnessError))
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
