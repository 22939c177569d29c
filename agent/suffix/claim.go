// Package suffix gives each ingress node a number that no other holds.
//
// LANDB lets one server at a time hold "app--load-1-", and no central writer
// orders the moves. So a number is claimed, with a Lease, before it is written,
// and given back only once it has left the server.
package suffix

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// ErrConflict means that a claim was taken, changed or deleted since it was read.
var ErrConflict = errors.New("the claim has changed")

// Holder is who a claim belongs to. A Node that comes back on a new server is another holder.
type Holder struct {
	Node   string
	Server nova.ServerID
}

// Claim is the right to write one number. It is not renewed and does not expire.
type Claim struct {
	Number landb.Suffix
	Holder Holder
	Report Report
	// Challenged is the leader's mark on a claim that it takes for abandoned. A live holder removes it.
	Challenged bool

	// UID and Version make an update or a deletion conditional.
	UID     types.UID
	Version string
}
