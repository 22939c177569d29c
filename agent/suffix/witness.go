package suffix

import (
	"context"
	"fmt"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// Witnesses confirms, past every cache, the nodes that a removal relies on.
//
// The remover first marks the names as due in its own report, by compare-and-swap.
// So of two nodes that rely on each other, at least one sees the other's mark.
type Witnesses struct {
	Node   func(ctx context.Context, name string) (node desired.Node, exists bool, err error)
	Claims func(context.Context) ([]Claim, error)
	// Metadata may be nil, to repeat only the reads of the API server.
	Metadata func(context.Context, nova.ServerID) (landb.Metadata, error)
}

// WitnessError says that a witness cannot be relied on for some names.
type WitnessError struct {
	// Witness has the names that it lacks.
	desired.Witness
	Cause string
}

func (e *WitnessError) Error() string {
	return fmt.Sprintf("cannot rely on node %s: %s", e.Node.Name, e.Cause)
}

// Confirm fails with a WitnessError if a witness disagrees or its server cannot be read.
// Servers are read after claims: a claim that was released meanwhile has left its server bare.
func (r Witnesses) Confirm(ctx context.Context, witnesses []desired.Witness) error {
	if len(witnesses) == 0 {
		return nil
	}
	claims, err := r.Claims(ctx)
	if err != nil {
		return err
	}
	for _, w := range witnesses {
		live, _, err := r.Node(ctx, w.Node.Name)
		if err != nil {
			return err
		}
		own := Of(live, claims)
		if !live.Equal(w.Node) || len(own) == 0 {
			return &WitnessError{w, "its Node or its claim has changed"}
		}
		for _, c := range own {
			if i := c.Report.Inventory; i != nil && !i.Vouches(w.Names...) {
				return &WitnessError{lacking(w, *i), "its report has changed"}
			}
		}
		if err := r.confirmServer(ctx, w, own[0].Holder.Server); err != nil {
			return err
		}
	}
	return nil
}

func (r Witnesses) confirmServer(ctx context.Context, w desired.Witness, server nova.ServerID) error {
	if r.Metadata == nil {
		return nil
	}
	have, err := r.Metadata(ctx, server)
	if err != nil {
		return &WitnessError{w, err.Error()}
	}
	found := desired.Inventory{Shared: landb.Names(have.Entries())}
	if !found.Vouches(w.Names...) {
		return &WitnessError{lacking(w, found), "its server lacks the names"}
	}
	return nil
}

func lacking(w desired.Witness, i desired.Inventory) desired.Witness {
	w.Names = slices.DeleteFunc(slices.Clone(w.Names), func(name landb.Name) bool { return i.Vouches(name) })
	return w
}
