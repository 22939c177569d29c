package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"landb-alias-agent/agent/landb"
)

// hold decides which removals need a person, and lets the delayed ones go whose time has come.
func (g *gate) hold() {
	if g.state.policy.Guard {
		g.holdMostNames()
		g.seekApproval()
	}
	for name, terms := range g.removals {
		if terms.Wait == Delayed {
			terms.Due = !g.now.Before(terms.Until)
			g.removals[name] = terms
		}
	}
}

// holdMostNames holds the delayed names while they are more than half of what the server had.
func (g *gate) holdMostNames() {
	waiting, names := 0, 0
	for _, name := range g.held {
		if terms := g.removals[name]; terms.Wait == Delayed && !terms.Approved {
			waiting++
		}
		if !g.isOwn(name) && g.removals[name].Cause != ownNameCause {
			names++
		}
	}
	if waiting > 0 {
		g.next.Baseline = cmp.Or(g.last.Inventory.Baseline, names)
	}
	for name, terms := range g.removals {
		if terms.Wait == Delayed && !terms.Approved && 2*waiting > g.next.Baseline {
			terms.Wait = Held
			g.removals[name] = terms
		}
	}
}

// seekApproval gives the hold its id, or ends it if the Node's annotation has that id.
// A hold of another kind gets a new id, so that an approval covers only what its author saw.
func (g *gate) seekApproval() {
	held := map[Wait]bool{}
	for _, terms := range g.removals {
		if terms.needsApproval() {
			held[terms.Wait] = true
		}
	}
	if len(held) == 0 {
		return
	}
	id := g.last.Inventory.Hold
	for kind := range held {
		if !slices.ContainsFunc(g.last.Inventory.Removals, func(r Removal) bool { return r.Wait == kind }) {
			id = ""
		}
	}
	if id == "" || !slices.Contains(g.Node.approvals, id) {
		g.next.Hold = cmp.Or(id, g.newHoldID())
		return
	}
	g.next.Baseline = 0
	for name, terms := range g.removals {
		if terms.needsApproval() {
			terms.Approved, terms.Due = true, terms.Wait == LastCopy
			if terms.Wait == Held {
				terms.Wait = Delayed
			}
			g.removals[name] = terms
		}
	}
}

func (t Terms) needsApproval() bool { return !t.Due && (t.Wait == Held || t.Wait == LastCopy) }

// newHoldID goes by the clock. Should that stand still or step back, it still avoids the ids in sight.
func (g *gate) newHoldID() string {
	for n := g.now.UnixMilli(); ; n++ {
		if id := "hold-" + strconv.FormatInt(n, 36); id != g.last.Inventory.Hold && !slices.Contains(g.Node.approvals, id) {
			return id
		}
	}
}

// HoldMessage says what the node's hold keeps, and how to approve it; "" if there is no hold.
func (i Inventory) HoldMessage(node string) string {
	first := slices.IndexFunc(i.Removals, func(r Removal) bool { return r.needsApproval() })
	if i.Hold == "" || first < 0 {
		return ""
	}
	rule := map[Wait]string{Held: "they are most of the server's names", LastCopy: "no other node has published them"}[i.Removals[first].Wait]
	return fmt.Sprintf("Holding the removal of %s (%s), as %s. If it is meant, run: kubectl annotate --overwrite node %s %s=%s",
		landb.Abridge(i.Waiting(Held, LastCopy)), cmp.Or(i.Removals[first].Cause, "several causes"), rule, node, ApproveAnnotation, i.Hold)
}
