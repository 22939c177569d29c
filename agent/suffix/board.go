package suffix

import (
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// Board is the claims and the order of the nodes, as one agent sees them.
// Its methods do no I/O.
type Board struct {
	sticky bool
	// offset is the first number, and end the first one past the list of nodes.
	offset, end landb.Suffix
	holders     map[landb.Suffix]Holder
	// positions has the Ready ingress nodes. A kept one takes up a position, but never moves to it.
	positions map[string]landb.Suffix
	// unclaimed has the ingress nodes with no claim that are Ready or kept, and down the others.
	unclaimed, down []desired.Node
}

// NewBoard lines up the Ready ingress nodes, and the kept ones that hold a claim.
func NewBoard(state *desired.State, claims []Claim) Board {
	policy := state.Policy()
	b := Board{
		sticky: policy.Sticky, offset: policy.Offset, end: policy.Offset,
		holders: map[landb.Suffix]Holder{}, positions: map[string]landb.Suffix{},
	}
	claiming := map[string]bool{}
	for _, claim := range claims {
		b.holders[claim.Number] = claim.Holder
		claiming[claim.Holder.Node] = true
	}
	for _, node := range state.IngressNodes() {
		standing := state.Standing(node)
		if standing == desired.Ready {
			b.positions[node.Name] = b.end
		}
		if standing == desired.Ready || standing == desired.Kept && claiming[node.Name] {
			b.end++
		}
		if standing != desired.Down && !claiming[node.Name] {
			b.unclaimed = append(b.unclaimed, node)
		} else if !claiming[node.Name] {
			b.down = append(b.down, node)
		}
	}
	return b
}

// Unclaimed returns the ingress nodes that may carry a hand-set number which
// no claim shows yet, because their agents have not started.
func (b Board) Unclaimed() []desired.Node { return b.unclaimed }

// UnclaimedNotReady returns the ingress nodes with no claim whose servers are to be
// cleared. One that cannot be may still carry a number, if the claims were lost.
func (b Board) UnclaimedNotReady() []desired.Node { return b.down }

// Free returns those of the numbers that nobody claims.
func (b Board) Free(numbers []landb.Suffix) []landb.Suffix {
	return slices.DeleteFunc(slices.Clone(numbers), b.claimed)
}

func (b Board) claimed(n landb.Suffix) bool {
	_, claimed := b.holders[n]
	return claimed
}

// Held returns the numbers that a holder claims, in order.
func (b Board) Held(holder Holder) []landb.Suffix {
	var held []landb.Suffix
	for n, h := range b.holders {
		if h == holder {
			held = append(held, n)
		}
	}
	slices.Sort(held)
	return held
}

// Choice is where a node stands and where it should go next. Either may be landb.NoSuffix.
type Choice struct {
	Current, Target landb.Suffix
	// Final is set if the target is the node's place, and not somewhere to wait for it.
	Final bool
}

// Choose picks the target for a Ready ingress node whose server carries the
// given numbers. The target is free or the node's own, so no node ever waits
// outside DNS for another.
func (b Board) Choose(me Holder, carried []landb.Suffix) Choice {
	held := b.Held(me)
	own := held
	if len(carried) > 0 {
		own = slices.DeleteFunc(slices.Clone(carried), func(n landb.Suffix) bool { return b.holders[n] != me })
	}
	c := Choice{Current: landb.NoSuffix}
	if len(own) > 0 {
		c.Current = own[0]
	}
	// Two servers that each carry both their numbers block each other's every
	// write, even to a number that is theirs. Only a third number gets them out.
	mixed := len(own) > 0 && len(own) < len(carried)
	position := b.positions[me.Node]
	switch {
	case mixed:
		c.Target = b.spare(held, carried)
	case !b.sticky && (!b.claimed(position) || b.holders[position] == me):
		c.Target = position
	case len(own) > 0 && (b.sticky || !b.breaksCycle(me)):
		c.Target = c.Current
	default:
		c.Target = b.spare(held, carried)
	}
	c.Final = b.sticky || c.Target == position
	return c
}

// spare returns a number that no node waits for and that the server does not
// carry: one already claimed for the purpose, or else the lowest free one.
func (b Board) spare(held, carried []landb.Suffix) landb.Suffix {
	first := b.end
	if b.sticky {
		first = b.offset
	}
	for _, n := range held {
		if n >= first && !slices.Contains(carried, n) {
			return n
		}
	}
	for b.claimed(first) {
		first++
	}
	return first
}

// breaksCycle reports whether the node waits for a number whose holder, through
// others, waits for one of its own, and is the first of them by name.
func (b Board) breaksCycle(me Holder) bool {
	waiter := me
	for range b.positions {
		position, moves := b.positions[waiter.Node]
		holder, claimed := b.holders[position]
		switch {
		case !moves || !claimed || holder.Node < me.Node:
			return false
		case holder == me:
			return true
		}
		waiter = holder
	}
	return false
}
