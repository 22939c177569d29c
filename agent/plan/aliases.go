package plan

import (
	"fmt"
	"strings"
	"time"

	"landb-alias-agent/agent/landb"
)

// nextAliasWrite returns a write with no calls if there is none to make, pace and outages aside.
func (g *goal) nextAliasWrite(now time.Time, r refusals) Action {
	halving, inDoubt := len(r.suspects) > 0, r.mode == probing || r.mode == takesNoWrite
	switch {
	case !g.writable:
		return Action{}

	// Keys that the last POST emptied go, unless names in them are wanted again.
	case len(g.server.surplus) > 0 && len(among(landb.Names(g.fitting), g.server.have.Entries())) == 0:
		return g.firstOf(remove, g.server.surplus, g.server.surplusCause)

	// A move replaces all published names at once, and is never halved.
	case g.moving && (r.mode != together || halving || r.move.Failing()):
		return g.post(move, nil)
	case g.moving:
		return g.post(move, g.fitting)

	// Removals do not wait for additions that may be refused.
	case len(g.tidy) > 0 && (r.mode != together || len(g.fitting) == 0):
		return g.firstOf(remove, g.tidy, g.removalCause())

	case !g.Node.Ready:
		return Action{}

	// A probe resends what the server holds or, if that is nothing, tries one name.
	case len(g.kept) > 0 && (inDoubt || r.unproven && len(r.names) > 0 && len(g.fitting) == 0):
		return g.post(probe, nil)
	case inDoubt && halving:
		return g.post(probe, only(g.fitting, []landb.Name{r.nextProbe(g)}))

	case len(g.fitting) > 0:
		return g.post(add, r.suspects.next(g.fitting))

	// Refused names are retried in turn, one a POST, when nothing else is to be done and there is room.
	case len(r.names) > 0 && r.retry.Open(now):
		wanted := among(r.names, g.additions)
		if fitting, _ := g.server.have.Fit(g.kept, only(g.additions, wanted[:min(1, len(wanted))]), g.server.quota); len(fitting) > 0 {
			return g.post(retry, fitting)
		}
	}
	return Action{}
}

// post returns the write of the kept entries and some additions.
func (g *goal) post(purpose purpose, additions []landb.Entry) Action {
	trying := landb.Names(additions)
	var causes []string
	switch purpose {
	case move:
		causes = append(causes, fmt.Sprintf("node takes number %d", g.number))
	case probe:
		causes = append(causes, "checking whether LANDB takes any write")
	case retry:
		causes = append(causes, "retrying a name that was refused")
	default:
		causes = append(causes, g.additionCause(trying))
	}
	if len(g.tidy) > 0 && len(g.Causes()) > 0 {
		causes = append(causes, g.removalCause())
	}
	action := g.firstOf(purpose, g.aliasCalls(g.with(additions)), strings.Join(causes, "; "))
	action.trying, action.mixed = trying, len(g.tidy) > 0 && len(trying) > 0
	return action
}

// firstOf returns a write of the first call alone, so that the next is planned from a newer snapshot.
func (g *goal) firstOf(purpose purpose, calls []landb.Call, cause string) Action {
	n := 1
	for n < len(calls) && calls[n].Post != nil { // it puts back another owner's key, which the deletion takes too
		n++
	}
	action := g.write(purpose, calls[:n], cause)
	if len(g.kept) > 0 || calls[0].Post != nil {
		action.surplus = calls[n:]
	}
	return action
}

func (g *goal) additionCause(names []landb.Name) string {
	switch askers := g.ranking.State.Askers(names[0]); {
	case len(askers) == 0 || !g.Numbered():
		return "node asks for it"
	case len(names) == 1:
		return askers[0].String() + " asks for it"
	default:
		return fmt.Sprintf("%d names are asked for, the first by %s", len(names), askers[0])
	}
}

// removalCause gives the result's causes. With none, names stay and only their entries change.
func (g *goal) removalCause() string {
	const shown = 3
	switch causes := g.Causes(); {
	case len(causes) == 0:
		return "entries were not in the wanted form"
	case len(causes) > shown:
		return fmt.Sprintf("%s, and %d more", strings.Join(causes[:shown], ", "), len(causes)-shown)
	default:
		return strings.Join(causes, ", ")
	}
}

func (g *goal) write(purpose purpose, calls []landb.Call, cause string) Action {
	if !g.Node.Ready && purpose != remove {
		cause = "node is not Ready"
	}
	return Action{Verb: Write, From: g.server.have, Calls: calls, Cause: cause, purpose: purpose}
}
