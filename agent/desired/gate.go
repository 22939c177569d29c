package desired

import (
	"cmp"
	"slices"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// Past is what the gate cannot tell from the cluster as it is now. The zero
// value is a node's first day. Forgetting lengthens waits, and shortens none.
type Past struct {
	// Inventory is the gate's last, or the one that the node's claim stores.
	Inventory Inventory
	// Claimed is set if the node holds a number.
	Claimed bool
	// Lacks has, by node, the names that a witness was found not to vouch for after all.
	Lacks map[string][]landb.Name

	// askers has the object that last asked for each name.
	askers map[landb.Name]source.Object
	// hold is the id of the last hold. It outlasts a try with a witness that then disagrees.
	hold string
}

// Gate gives each name that is to leave a server its cause and its moment. Every
// removal passes here, whether an agent or the leader makes it or plan predicts it.
//
// It returns the Want as it stands now: with the held names that must wait, and
// without those that a node which steps out is not to add.
func (w Want) Gate(held []landb.Entry, past Past, now time.Time) Want {
	if w.Standing == Kept {
		w.past = past
		w.past.Inventory = past.Inventory.Resumed()
		return w
	}
	g := newGate(w, held, past, now)
	for _, name := range g.held {
		if terms, goes := g.judge(name); goes {
			g.removals[name] = terms
		}
	}
	g.hold()
	return g.result(held)
}

// Past returns what the next call of Gate needs. Its inventory is of the entries that this Want was gated with.
func (w Want) Past() Past { return w.past }

// Witnesses returns the nodes to confirm before anything is removed from the server.
func (w Want) Witnesses() []Witness {
	if w.Standing != Down {
		return w.witnesses
	}
	var witnesses []Witness
	for _, node := range w.state.Replacements(w.Node) {
		witnesses = append(witnesses, Witness{Node: node})
	}
	return witnesses
}

// gate is one call of Gate.
type gate struct {
	Want
	now  time.Time
	last Past
	// before has the terms of the last inventory's removals.
	before map[landb.Name]Terms
	causes *causes

	// held is the names on the server, sorted, and numbered those with a suffix.
	held     []landb.Name
	numbered map[landb.Name]bool
	// guarded is set on an ingress node, and on one that guards last copies after losing its label.
	guarded bool
	// notServing is set once the ingress controller's absence has no grace left.
	notServing bool

	next     Inventory
	holdID   string
	removals map[landb.Name]Terms
}

func newGate(w Want, held []landb.Entry, past Past, now time.Time) *gate {
	policy := w.state.policy
	g := &gate{
		Want: w, now: now, last: past, before: map[landb.Name]Terms{}, causes: &causes{state: w.state, askers: past.askers},
		numbered: map[landb.Name]bool{}, removals: map[landb.Name]Terms{},
		guarded: w.Node.Ingress || policy.Guard && past.Claimed && !w.Node.Exclude.Excludes(),
	}
	for _, removal := range past.Inventory.Removals {
		for _, name := range removal.Names {
			g.before[name] = removal.Terms
		}
	}
	for _, e := range held {
		g.held = append(g.held, e.Name)
		g.numbered[e.Name] = g.numbered[e.Name] || e.Suffix != landb.NoSuffix
	}
	g.held = slices.Compact(g.held)
	if !w.Numbered() {
		return g
	}
	g.next.Withdrawal = w.Node.Withdrawal
	if !w.state.hasController(w.Node) {
		g.next.GraceEnd = g.deadline(past.Inventory.GraceEnd, policy.NotServingGrace)
		hasShared := slices.ContainsFunc(g.held, func(n landb.Name) bool { return contains(w.shared, n) || g.numbered[n] && !g.isOwn(n) })
		g.notServing = !hasShared || !now.Before(g.next.GraceEnd)
		if g.notServing && !w.IgnoresIngressService() {
			g.next.Withdrawal = cmp.Or(g.next.Withdrawal, NotServing)
		}
	}
	return g
}

// deadline keeps the end of a wait that has begun, or begins one.
func (g *gate) deadline(begun time.Time, wait time.Duration) time.Time {
	if end := g.now.Add(wait); begun.IsZero() || end.Before(begun) {
		return end
	}
	return begun
}

func atOnce(cause string) (Terms, bool) { return Terms{Cause: cause, Due: true}, true }

// judge returns the terms on which a name leaves the server, unless it stays.
func (g *gate) judge(name landb.Name) (_ Terms, goes bool) {
	serving := g.state.serving(g.Node, name)
	switch {
	case g.Standing == Down:
		return atOnce("node is not Ready")
	case g.isOwn(name):
		return Terms{}, false
	case serving == outsidePool && g.wasOwn(name):
		return Terms{Cause: "node no longer has that host or pinned name", Form: OwnName, Due: true}, true
	case !g.guarded:
		return atOnce(g.offIngressCause(name))
	case len(g.state.admitted[name]) == 0:
		return g.unwanted(name)
	case serving == outsidePool && !g.state.policy.Guard:
		return atOnce(g.misplacedCause())
	case serving == outsidePool:
		terms := Terms{Cause: g.misplacedCause(), Wait: LastCopy}
		terms.Approved = g.before[name].Wait == LastCopy && g.before[name].Approved
		terms.Due = terms.Approved || g.findWitness(name)
		return terms, true
	case g.Node.Withdrawal != "", serving == noController && g.notServing:
		return Terms{Cause: cmp.Or(g.Node.Withdrawal, NotServing).Cause(), Wait: Withdrawing, Due: g.findWitness(name)}, true
	case serving == noEndpoint:
		return g.endpointGone(name), true
	}
	return Terms{}, false
}

// unwanted judges a name that no admitted object asks for. Whether its delay is over is left to [gate.hold].
func (g *gate) unwanted(name landb.Name) (Terms, bool) {
	before := g.before[name]
	if before.Wait != Delayed && before.Wait != Held {
		before = Terms{}
	}
	terms := g.causes.of(name, before)
	if !g.numbered[name] {
		terms.Form = BareName
	}
	if policy := g.state.policy; policy.waits() && !terms.Due {
		terms.Wait, terms.Until, terms.Approved = Delayed, g.deadline(before.Until, policy.removalDelay()), before.Approved
	} else {
		terms.Due = true
	}
	return terms, true
}

func (g *gate) endpointGone(name landb.Name) Terms {
	var begun time.Time
	if before := g.before[name]; before.Wait == EndpointGrace || before.Wait == NoEndpoint {
		begun = before.Until
	}
	terms := Terms{Cause: "Service has no ready endpoint on the node", Wait: EndpointGrace, Until: g.deadline(begun, g.state.policy.NotServingGrace)}
	if !g.now.Before(terms.Until) {
		terms.Wait, terms.Due = NoEndpoint, g.findWitness(name)
	}
	return terms
}

// findWitness notes the first witness that has published a name, and reports whether there is one.
func (g *gate) findWitness(name landb.Name) bool {
	return g.anyOther(func(node Node) bool {
		if !g.state.mayWitness(node, name) || !g.state.vouches(node, name) || contains(g.last.Lacks[node.Name], name) {
			return false
		}
		i := slices.IndexFunc(g.witnesses, func(w Witness) bool { return w.Node.Name == node.Name })
		if i < 0 {
			i, g.witnesses = len(g.witnesses), append(g.witnesses, Witness{Node: node})
		}
		g.witnesses[i].Names = append(g.witnesses[i].Names, name)
		return true
	})
}

// adds reports whether the node is to take a shared name that its server lacks.
func (g *gate) adds(name landb.Name) bool {
	switch serving := g.state.serving(g.Node, name); {
	case serving == noEndpoint, serving == unknownEndpoints, serving == noController && g.notServing:
		return false
	case g.Node.Withdrawal == "":
		return true
	}
	return !g.anyOther(func(n Node) bool { return g.state.mayWitness(n, name) || n.Ready && g.state.carries(n, name) })
}

// result returns the Want that keeps what stays or waits, and the inventory that says so.
func (g *gate) result(held []landb.Entry) Want {
	w, askers, groups := g.Want, map[landb.Name]source.Object{}, map[Terms]int{}
	w.shared = slices.DeleteFunc(slices.Clone(w.shared), func(name landb.Name) bool { return contains(g.held, name) || !g.adds(name) })
	for _, e := range w.fixed {
		askers[e.Name] = w.Node.Object()
	}
	for _, name := range g.held {
		if requests := g.state.admitted[name]; g.isOwn(name) {
			askers[name] = w.Node.Object()
		} else if len(requests) > 0 {
			askers[name] = requests[0].Object
		} else if asker, known := g.last.askers[name]; known {
			askers[name] = asker
		}
		switch terms, goes := g.removals[name]; {
		case goes:
			if _, seen := groups[terms]; !seen {
				groups[terms], g.next.Removals = len(groups), append(g.next.Removals, Removal{Terms: terms})
			}
			g.next.Removals[groups[terms]].Names = append(g.next.Removals[groups[terms]].Names, name)
		case g.isOwn(name):
			g.next.Own = append(g.next.Own, name)
		default:
			g.next.Shared = append(g.next.Shared, name)
		}
	}
	w.shared = append(w.shared, g.next.Shared...)
	for _, e := range held {
		switch terms, goes := g.removals[e.Name]; {
		case !goes, terms.Due:
		case w.Numbered() && (g.numbered[e.Name] || contains(g.shared, e.Name)):
			w.shared = append(w.shared, e.Name)
		default:
			w.unmoved = append(w.unmoved, e)
		}
	}
	slices.Sort(w.shared)
	w.shared = slices.Compact(w.shared)
	w.past = Past{Inventory: g.next, Claimed: g.last.Claimed, Lacks: g.last.Lacks, askers: askers, hold: g.holdID}
	return w
}

// isOwn reports whether the name is the node's host, under whichever number, or pinned to it.
func (g *gate) isOwn(name landb.Name) bool {
	number, _ := g.state.policy.HostTemplate.number(g.Node, name)
	host, why := g.TemplateHost(max(number, 0))
	return host == name && why == "" || slices.ContainsFunc(g.fixed, func(e landb.Entry) bool { return e.Name == name })
}

func (g *gate) wasOwn(name landb.Name) bool {
	template := g.state.policy.HostTemplate
	number, _ := template.number(g.Node, name)
	return contains(g.last.Inventory.Own, name) || g.last.askers[name] == g.Node.Object() || g.before[name].Form == OwnName ||
		!g.numbered[name] && template.render(g.Node, max(number, 0)) == name
}
