package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"landb-alias-agent/agent/landb"
)

// hold decides which removals need a person, and lets the delayed ones go whose time has come.
func (g *gate) hold() {
	if g.state.policy.Guard {
		g.holdMostNames()
	}
	if g.next.Withdrawal != "" || !g.Node.Ingress {
		g.stepOut()
	}
	g.seekApproval()
	for name, terms := range g.removals {
		if terms.Wait == Delayed && !terms.Due {
			if g.before[name].Wait == Held && !terms.Approved { // the slip is being mended, and the rest may follow
				terms.Until = g.now.Add(g.state.policy.removalDelay())
			}
			terms.Due = !g.now.Before(terms.Until)
			g.removals[name] = terms
		}
	}
}

// stepOut lets waiting names leave with the shared ones, if another node is there to take over.
// That node must carry a name that is held, or rolling reboots would get round the hold.
func (g *gate) stepOut() {
	for name, terms := range g.removals {
		takesOver := func(n Node) bool {
			serves := n.Ready && n.Withdrawal == "" && (g.state.hasController(n) || !g.state.controllerRunsNear(n))
			return serves && (terms.Wait == Delayed || terms.Wait == Held && g.state.carries(n, name))
		}
		if terms.Form == "" && g.anyOther(takesOver) {
			terms.Due = true
			g.removals[name] = terms
		}
	}
}

// holdMostNames holds the delayed names while they are more than half of what the server had.
func (g *gate) holdMostNames() {
	waiting, names := 0, 0
	for _, name := range g.held {
		terms := g.removals[name]
		if terms.Wait == Delayed && !terms.Approved {
			waiting++
		}
		if !g.isOwn(name) && terms.Form != OwnName && !terms.Approved {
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
	id, held := cmp.Or(g.last.Inventory.Hold, g.last.hold), map[Wait]bool{}
	for _, terms := range g.removals {
		if terms.needsApproval() {
			held[terms.Wait] = true
		} else if terms.Wait == LastCopy && !terms.Approved {
			g.holdID = id
		}
	}
	if len(held) == 0 {
		return
	}
	for kind := range held {
		if !slices.ContainsFunc(g.last.Inventory.Removals, func(r Removal) bool { return r.Wait == kind }) {
			id = ""
		}
	}
	if id == "" || !slices.Contains(g.Node.approvals, id) {
		g.next.Hold = cmp.Or(id, g.newHoldID())
		return
	}
	g.next.Baseline, g.holdID = 0, ""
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
	var causes, rules []string
	for _, r := range i.Removals {
		if r.needsApproval() {
			causes = append(causes, cmp.Or(r.Cause, "many causes"))
			rules = append(rules, map[Wait]string{Held: "they are most of the server's names", LastCopy: "no other node has published them"}[r.Wait])
		}
	}
	if i.Hold == "" || len(causes) == 0 {
		return ""
	}
	if len(causes) > 1 {
		causes[0] += ", among others"
	}
	return fmt.Sprintf("Holding the removal of %s (%.200s), as %s. If it is meant, run: kubectl annotate --overwrite node %s %s=%s",
		landb.Abridge(i.Waiting(Held, LastCopy)), causes[0], strings.Join(slices.Compact(slices.Sorted(slices.Values(rules))), ", or "), node, ApproveAnnotation, i.Hold)
}
