package placement

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// fewestHeld is the least number of waiting names that is taken for a slip.
const fewestHeld = 10

// hold keeps what needs a person, until the Node's annotation has the hold's id.
func (e *evaluation) hold() {
	if !e.policy.Guard {
		return
	}
	var handSet, others []*item
	mostNames := e.mostNamesWait()
	for _, it := range e.items {
		why := e.whyHeld(it, mostNames)
		switch {
		case why == "":
		case it.before.Approved && it.before.Reason == why:
			it.approve(why)
		case why == reason.SetByHand:
			it.keep(Hold, why)
			handSet = append(handSet, it)
		default:
			if it.keep(Hold, why); it.before.Reason == why {
				it.Hold = it.before.Hold
			}
			if !it.settled {
				others = append(others, it)
			}
		}
	}
	e.seekApproval(handSet, e.handSetID)
	e.seekApproval(others, e.holdID)
}

func (e *evaluation) whyHeld(it *item, mostNames bool) reason.Reason {
	unwanted := it.dropped || it.Form != Shared && it.Fate != Stay
	switch {
	case it.Form == HandSet:
		return reason.SetByHand
	case it.outsidePool && e.node.Ready:
		return reason.LastCopy
	case !unwanted, it.Reason == reason.DNSLag:
		return ""
	case it.wasHeld():
		return it.before.Reason
	case e.settingsChanged() && (it.before.Fate != Remove || it.before.Better != "") && it.before.Reason != reason.Delayed:
		return reason.SettingsChanged
	case it.dropped && mostNames:
		return reason.MostNames
	}
	return ""
}

// wasHeld reports whether the last result held the item as one that nobody asks for. Only approval ends that.
func (it *item) wasHeld() bool {
	return it.before.Reason == reason.MostNames || it.before.Reason == reason.SettingsChanged
}

func (e *evaluation) settingsChanged() bool {
	return e.last.Settings != "" && e.last.Settings != e.policy.Digest()
}

// mostNamesWait leaves the node's own and hand-set names out of the count, since no slip in an object takes those.
func (e *evaluation) mostNamesWait() bool {
	waiting, all := 0, 0
	for _, it := range e.items {
		if (it.Form == Shared || it.Form == Bare) && !it.before.Approved {
			all++
			if it.dropped && !it.excluded {
				waiting++
			}
		}
	}
	return waiting >= fewestHeld && 2*waiting > all
}

func (it *item) approve(why reason.Reason) {
	it.Fate, it.Reason, it.Hold, it.Approved, it.settled = Remove, why, "", true, true
}

func (e *evaluation) seekApproval(held []*item, idOf func([]*item) string) {
	if len(held) == 0 {
		return
	}
	id := idOf(held)
	for _, it := range held {
		if it.Hold = id; slices.Contains(e.node.Approvals, id) {
			it.approve(it.Reason)
		}
	}
}

// handSetID follows from the server and the values, so it can be given before any agent runs.
func (e *evaluation) handSetID(held []*item) string {
	var values []string
	for _, it := range held {
		values = append(values, string(it.name)+"/"+it.set)
	}
	slices.Sort(values)
	return fmt.Sprintf("hand-%.5x", sha256.Sum256(fmt.Appendf(nil, "%s %q", e.server.ID, values)))
}

// holdID keeps an id for as long as it covers only what was shown with it. A new one goes by
// the clock. Should that stand still or step back, it still avoids the ids in sight.
func (e *evaluation) holdID(held []*item) string {
	if id := held[0].Hold; id != "" && !slices.ContainsFunc(held, func(it *item) bool { return it.Hold != id }) {
		return id
	}
	for n := e.Now.UnixMilli(); ; n++ {
		id := "hold-" + strconv.FormatInt(n, 36)
		if !slices.Contains(e.node.Approvals, id) && !e.last.any(func(d Decision) bool { return d.Hold == id }) {
			return id
		}
	}
}

// Held is all that one id approves.
type Held struct {
	ID    string
	Names []landb.Name
	Sets  []string
	// Reasons and Causes have each once.
	Reasons []reason.Reason
	Causes  []string
}

// Holds returns the report's holds: at most one of what was set by hand, and one of all else.
func (r *Report) Holds() (holds []Held) {
	if r == nil {
		return nil
	}
	for _, removal := range r.Removals {
		if removal.Fate != Hold {
			continue
		}
		i := slices.IndexFunc(holds, func(h Held) bool { return h.ID == removal.Hold })
		if i < 0 {
			i, holds = len(holds), append(holds, Held{ID: removal.Hold})
		}
		h := &holds[i]
		h.Names, h.Sets = union(h.Names, removal.Names...), union(h.Sets, removal.Sets...)
		h.Reasons, h.Causes = union(h.Reasons, removal.Reason), union(h.Causes, cmp.Or(removal.Cause, "many causes"))
	}
	return holds
}

func union[T cmp.Ordered](list []T, more ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, more))))
}

// Message says what is held and why, and the ways to keep it and to approve.
func (h Held) Message(node string) string {
	var what, rules, remedies []string
	if len(h.Names) > 0 {
		what = append(what, landb.Abridge(h.Names))
	}
	if len(h.Sets) > 0 {
		what = append(what, "the sets "+landb.Abridge(h.Sets))
	}
	for _, why := range h.Reasons {
		rules, remedies = append(rules, why.Cause()), append(remedies, why.Remedy())
	}
	cause := h.Causes[0]
	if len(h.Causes) > 1 {
		cause += ", among others"
	}
	return fmt.Sprintf("Holding the removal of %.300s (%.200s), as %s; %s. If it is meant, run: kubectl annotate --overwrite node %s %s=%s",
		strings.Join(what, " and "), cause, strings.Join(rules, ", or "), strings.Join(remedies, ", or "), node, source.ApproveAnnotation, h.ID)
}
