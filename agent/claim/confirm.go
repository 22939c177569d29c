package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

const (
	// ConfirmedFor is how long the API server's word is good for a write, from when it was asked for.
	ConfirmedFor = time.Second
	// serversGoodFor is how long a read of a better node's server is. Its report is
	// read all the while, and it must mark a name there before it removes it.
	serversGoodFor = 30 * time.Second
	confirmTries   = 3
)

var (
	// ErrSlow means that no confirmation came in time for a write.
	ErrSlow = fmt.Errorf("the API server takes over %s to confirm a write", ConfirmedFor)
	// ErrStale means that the API server has a newer Node than the cache.
	ErrStale = errors.New("the cache is behind")
)

// Confirmation is what must hold when a write begins. Whoever is cut off from the
// API server so writes nothing, and neither does an agent whose claim has been revoked.
type Confirmation struct {
	Node desired.Node
	// Lease, unless nil, is updated by compare-and-swap before the better nodes are read. It marks
	// the names as leaving, so of two nodes that rely on each other, at least one sees the other's mark.
	Lease  *Lease
	Better []placement.Better
}

// Confirmed is how far a Confirmation has been found to hold.
type Confirmed struct {
	// At is when the API server was asked, and ServersAt when the better nodes' servers were.
	At, ServersAt time.Time
	// Stored is the Lease as it was last updated.
	Stored *Lease
}

// For returns what still counts of an earlier confirmation for a later one.
func (c Confirmed) For(earlier, later Confirmation) (still Confirmed) {
	for _, b := range later.Better {
		if !slices.ContainsFunc(earlier.Better, func(was placement.Better) bool {
			return was.Node.Equal(b.Node) && len(missing(b.Names, was.Names)) == 0
		}) {
			return still
		}
	}
	still.ServersAt = c.ServersAt
	if earlier.Node.Equal(later.Node) && (later.Lease == nil || earlier.Lease != nil && earlier.Lease.UID == later.Lease.UID && earlier.Lease.Report.Equal(later.Lease.Report)) {
		still.At = c.At
	}
	return still
}

// Nodes reads from the API server itself.
type Nodes interface {
	Node(ctx context.Context, name string) (node desired.Node, exists bool, err error)
}

// Confirmer reads past every cache.
type Confirmer struct {
	Nodes    Nodes
	Leases   Store
	Metadata func(context.Context, nova.ServerID) (landb.Metadata, error)
	// Subject, if set, takes the place of reading the confirmation's Node. It returns from when its answer counts.
	Subject func(context.Context) (time.Time, error)
}

// LacksError says that a node cannot be relied on for some names after all.
type LacksError struct {
	Node  string
	Names []landb.Name
	Cause string
}

func (e *LacksError) Error() string {
	return fmt.Sprintf("cannot rely on node %s: %s", e.Node, e.Cause)
}

// AddTo returns the names that each node lacks, with these among them.
func (e *LacksError) AddTo(lacks map[string][]landb.Name) map[string][]landb.Name {
	more := map[string][]landb.Name{}
	maps.Copy(more, lacks)
	more[e.Node] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(more[e.Node], e.Names))))
	return more
}

// Confirm returns nil only while done is under a second old, and notes there what it has done.
// Reading the better nodes' servers may take longer, so the API server is then asked once more.
func (f Confirmer) Confirm(ctx context.Context, c Confirmation, done *Confirmed) error {
	for tries := 0; time.Since(done.At) >= ConfirmedFor; tries++ {
		if tries == confirmTries {
			return ErrSlow
		}
		began, err := f.confirmNode(ctx, c.Node)
		if err == nil && c.Lease != nil {
			var stored Lease
			if stored, err = f.Leases.Update(ctx, *cmp.Or(done.Stored, c.Lease)); err == nil {
				done.Stored = &stored
			}
		}
		if err == nil && len(c.Better) > 0 {
			err = f.confirmBetter(ctx, c.Better, done)
		}
		if err != nil {
			return err
		}
		done.At = began
	}
	return nil
}

func (f Confirmer) confirmNode(ctx context.Context, node desired.Node) (time.Time, error) {
	if f.Subject != nil {
		return f.Subject(ctx)
	}
	began := time.Now()
	live, _, err := f.Nodes.Node(ctx, node.Name)
	if err == nil && !live.Equal(node) {
		err = fmt.Errorf("reading Node %q: %w", node.Name, ErrStale)
	}
	return began, err
}

// confirmBetter reads servers after claims: a claim that was released meanwhile has left its server bare.
func (f Confirmer) confirmBetter(ctx context.Context, better []placement.Better, done *Confirmed) error {
	claims, err := f.Leases.Claims(ctx)
	if err != nil {
		return err
	}
	readServers := time.Since(done.ServersAt) >= serversGoodFor
	for _, b := range better {
		live, _, err := f.Nodes.Node(ctx, b.Node.Name)
		if err != nil {
			return err
		}
		own := Of(live, claims)
		if err = agrees(b, live, own); err == nil && readServers {
			err = f.confirmServer(ctx, b, own[0].Holder.Server)
		}
		if err != nil {
			return err
		}
	}
	if readServers {
		done.ServersAt = time.Now()
	}
	return nil
}

// agrees asks every claim of the node, since one that moves marks a name in only one of two.
func agrees(b placement.Better, live desired.Node, own []Lease) error {
	reporting, _ := Reporting(own)
	if !live.Equal(b.Node) || reporting.Report.Placement == nil || !reporting.Report.Placement.RanksAs(b.Report) {
		return &LacksError{b.Node.Name, b.Names, "its Node, its claim or its checks have changed"}
	}
	for _, l := range own {
		if report := l.Report.Placement; report != nil {
			if lacking := slices.DeleteFunc(slices.Clone(b.Names), report.Has); len(lacking) > 0 {
				return &LacksError{b.Node.Name, lacking, "its report has changed"}
			}
		}
	}
	return nil
}

func (f Confirmer) confirmServer(ctx context.Context, b placement.Better, server nova.ServerID) error {
	have, err := f.Metadata(ctx, server)
	if err != nil {
		return &LacksError{b.Node.Name, b.Names, err.Error()}
	}
	if lacking := missing(b.Names, landb.Names(have.Entries())); len(lacking) > 0 {
		return &LacksError{b.Node.Name, lacking, "its server lacks the names"}
	}
	return nil
}

func missing(names, sorted []landb.Name) []landb.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name landb.Name) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
