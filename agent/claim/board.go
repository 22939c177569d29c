package claim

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
	// positions has the Ready ingress nodes. A NotReady one with a claim takes up a position, but never moves to it.
	positions map[string]landb.Suffix
	// unclaimed has the ingress nodes with no claim.
	unclaimed []desired.Node
}

// NewBoard lines up the Ready ingress nodes, and the others that hold a claim.
func NewBoard(state *desired.State, leases []Lease) Board {
	policy, claiming := state.Policy(), Claiming(leases)
	b := Board{
		sticky: policy.Sticky, offset: policy.Offset, end: policy.Offset,
		holders: map[landb.Suffix]Holder{}, positions: map[string]landb.Suffix{},
	}
	for _, lease := range leases {
		if lease.IsClaim() {
			b.holders[lease.Number] = lease.Holder
		}
	}
	for _, node := range state.IngressNodes() {
		if node.Ready {
			b.positions[node.Name] = b.end
		}
		if node.Ready || claiming[node.Name] {
			b.end++
		}
		if !claiming[node.Name] {
			b.unclaimed = append(b.unclaimed, node)
		}
	}
	return b
}

// Unclaimed returns the ingress nodes that may carry a number which no claim shows: the Ready
// ones, whose agents may not have started, and with notReady the others, whose claims may have been lost.
func (b Board) Unclaimed(notReady bool) []desired.Node {
	return slices.DeleteFunc(slices.Clone(b.unclaimed), func(n desired.Node) bool { return !n.Ready && !notReady })
}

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
