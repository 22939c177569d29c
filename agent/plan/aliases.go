package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

const (
	// pace is the least time between two alias POSTs.
	pace = time.Second
	// probeAfter refusals in a row, the fault may not be in the names.
	probeAfter = 4
)

// mode says how much one alias write may try. LANDB refuses a whole request for
// one name without saying which, and a passing fault looks the same.
type mode int

const (
	// together puts a move, removals and additions into one POST.
	together mode = iota
	// separately follows the refusal of such a POST: the move or the removals go first, alone.
	separately
	// probing follows several refusals: the next POST is one that no new name can spoil.
	probing
	// takesNoWrite follows a refused probe. It is an outage, and only probes are sent until one is taken.
	takesNoWrite
)

// aliases is what LANDB's refusals have shown.
type aliases struct {
	mode mode
	// refusals counts those since LANDB last took a POST.
	refusals int
	suspects suspects
	// refused has the names that were each refused alone, in the order of their retries.
	refused []landb.Name
	// unproven is set from such a refusal until LANDB takes a POST, which shows that the name was at fault.
	unproven bool
	// probed has the names that a server with no alias has probed with.
	probed []landb.Name
	// moveTo is the number that the move timer is about.
	moveTo landb.Suffix
}

func (m Memory) writeAliases(now time.Time) (Action, bool) {
	action := m.nextAliasWrite(now)
	if len(action.Calls) == 0 || now.Before(m.aliasesDue(action)) {
		return Action{}, false
	}
	want, own := m.goal.want, m.ownClaims()
	action.Confirm.Witnesses = want.Witnesses()
	handsOver := want.Standing == desired.Ready && len(want.Witnesses()) > 0
	if i := slices.IndexFunc(own, func(c suffix.Claim) bool { return c.Number == m.goal.number || !want.Numbered() }); i >= 0 && (m.holdsRightly() || handsOver) {
		action.Confirm.Claim = new(m.reporting(own[i]))
	}
	return action, true
}

// nextAliasWrite returns a write with no calls if there is none to make, pace and outages aside.
func (m Memory) nextAliasWrite(now time.Time) Action {
	g, a := m.goal, m.aliases
	halving, inDoubt := len(a.suspects) > 0, a.mode == probing || a.mode == takesNoWrite
	switch {
	case !g.writable:
		return Action{}

	// Keys that the last POST emptied go, unless names in them are wanted again.
	case len(m.server.surplus) > 0 && len(among(landb.Names(g.fitting), m.server.have.Entries())) == 0:
		return m.firstOf(remove, m.server.surplus, m.server.surplusCause)

	// A move replaces all published names at once, and is never halved.
	case g.moving && (a.mode != together || halving || m.timers.move.Failing()):
		return m.post(move, nil)
	case g.moving:
		return m.post(move, g.fitting)

	// Removals do not wait for additions that may be refused.
	case len(g.tidy) > 0 && (a.mode != together || len(g.fitting) == 0):
		return m.firstOf(remove, g.tidy, m.removalCause())

	// A probe resends what the server holds or, if that is nothing, tries one name.
	case len(g.kept) > 0 && (inDoubt || a.unproven && len(a.refused) > 0 && len(g.fitting) == 0):
		return m.post(probe, nil)
	case inDoubt && halving:
		return m.post(probe, only(g.fitting, []landb.Name{m.nextProbe()}))

	case len(g.fitting) > 0:
		return m.post(add, a.suspects.next(g.fitting))

	// Refused names are retried in turn, one a POST, when nothing else is to be done and there is room.
	case len(a.refused) > 0 && m.timers.refused.Open(now):
		wanted := among(a.refused, g.additions)
		if fitting, _ := m.server.have.Fit(g.kept, only(g.additions, wanted[:min(1, len(wanted))]), m.server.quota); len(fitting) > 0 {
			return m.post(retry, fitting)
		}
	}
	return Action{}
}

// aliasesDue returns when a write may be sent. On a server with no alias a refusal
// disturbs nothing, so a newcomer need not sit out the outage that others' names suggest.
func (m Memory) aliasesDue(a Action) time.Time {
	if len(a.Calls) == 0 {
		return time.Time{}
	}
	due := m.timers.aliases.Until()
	if a.purpose == probe && len(a.trying) > 0 && nova.KindOf(m.timers.aliases.err) == nova.Refused && m.isNewcomer(a.trying[0]) {
		due = time.Time{}
	}
	if a.Calls[0].Post != nil && m.timers.nextPost.After(due) {
		return m.timers.nextPost
	}
	return due
}

// post returns the write of the kept entries and some additions.
func (m Memory) post(purpose purpose, additions []landb.Entry) Action {
	g, trying := m.goal, landb.Names(additions)
	var causes []string
	switch purpose {
	case move:
		causes = append(causes, fmt.Sprintf("node takes number %d", g.number))
	case probe:
		causes = append(causes, "checking whether LANDB takes any write")
	case retry:
		causes = append(causes, "retrying a name that was refused")
	default:
		causes = append(causes, m.additionCause(trying))
	}
	if len(g.tidy) > 0 && len(m.past.Inventory.DueCauses()) > 0 {
		causes = append(causes, m.removalCause())
	}
	action := m.firstOf(purpose, m.aliasCalls(g.with(additions)), strings.Join(causes, "; "))
	action.trying, action.mixed = trying, len(g.tidy) > 0 && len(trying) > 0
	return action
}

// firstOf returns a write of the first call alone, so that the next is planned from a newer snapshot.
func (m Memory) firstOf(purpose purpose, calls []landb.Call, cause string) Action {
	n := 1
	for n < len(calls) && calls[n].Post != nil { // it puts back another owner's key, which the deletion takes too
		n++
	}
	action := m.write(purpose, calls[:n], cause)
	if len(m.goal.kept) > 0 || calls[0].Post != nil {
		action.surplus = calls[n:]
	}
	return action
}

func (m Memory) additionCause(names []landb.Name) string {
	switch askers := m.observed.State.Askers(names[0]); {
	case len(askers) == 0 || !m.goal.want.Numbered():
		return "node asks for it"
	case len(names) == 1:
		return askers[0].String() + " asks for it"
	default:
		return fmt.Sprintf("%d names are asked for, the first by %s", len(names), askers[0])
	}
}

// removalCause gives the gate's causes. With none, names stay and only their entries change.
func (m Memory) removalCause() string {
	const shown = 3
	switch causes := m.past.Inventory.DueCauses(); {
	case len(causes) == 0:
		return "entries were not in the wanted form"
	case len(causes) > shown:
		return fmt.Sprintf("%s, and %d more", strings.Join(causes[:shown], ", "), len(causes)-shown)
	default:
		return strings.Join(causes, ", ")
	}
}

func (m Memory) afterAliasWrite(now time.Time, a Action, err error) Memory {
	posted := a.Calls[0].Post != nil
	if posted {
		m.timers.nextPost = now.Add(pace)
	}
	switch {
	case err == nil:
		m.server.surplus, m.server.surplusCause, m.timers.aliases = a.surplus, a.Cause, attempts{}
		if posted { // a deletion says nothing of what LANDB would take
			return m.afterTaken(a)
		}
	case nova.KindOf(err) == nova.Refused && posted:
		return m.afterRefusal(now, a, err)
	default: // an outage, a locked server, or a quota below the keys in use
		m.timers.aliases = m.timers.aliases.failed(now, err)
	}
	return m
}

func (m Memory) afterTaken(a Action) Memory {
	recovered := m.aliases.mode == takesNoWrite
	if recovered {
		m.aliases.suspects, m.timers.move = nil, attempts{}
	}
	if recovered || a.purpose == retry || a.purpose == move {
		m.timers.refused = backoff.Timer{} // what held the others back may have gone too
	}
	m.aliases.mode, m.aliases.refusals, m.aliases.unproven, m.aliases.probed = together, 0, false, nil
	return m
}

func (m Memory) afterRefusal(now time.Time, a Action, err error) Memory {
	s, t := &m.aliases, &m.timers
	s.refusals++
	switch {
	case a.purpose == probe, a.purpose == remove: // nothing new was in it, or it was the server's last resort
		if s.mode != takesNoWrite {
			t.aliases = t.aliases.failed(now, err) // the refusals so far have used up the first delay
		}
		s.mode, s.probed, s.suspects = takesNoWrite, slices.Concat(s.probed, a.trying), s.suspects.including(a.trying)
	case a.purpose == move && !a.mixed:
		t.move = attempts{later(t.move.Timer, refusalScale(), now, 0), err}
	case a.purpose == move:
	case a.purpose == retry:
		scale := refusalScale()
		if len(m.goal.kept) == 0 { // there a refusal disturbs nothing, and cannot be told from an outage
			scale.Longest = backoff.Outage().Longest
		}
		others := slices.DeleteFunc(slices.Clone(s.refused), func(name landb.Name) bool { return name == a.trying[0] })
		s.refused, t.refused = slices.Concat(others, a.trying[:1]), later(t.refused, scale, now, 0)
	case len(a.trying) == 1: // it is retried first and soon, since a passing fault may have hit it
		s.refused, s.unproven = slices.Concat(a.trying, s.refused), true
		s.suspects, t.refused = s.suspects.without(a.trying), later(backoff.Timer{}, refusalScale(), now, 0)
	default:
		s.suspects = s.suspects.halve(a.trying, m.goal.want).including(landb.Names(m.goal.overQuota))
	}
	switch {
	case s.mode == takesNoWrite:
		t.aliases = t.aliases.failed(now, err)
	case s.refusals >= probeAfter:
		s.mode = probing
	case a.mixed:
		s.mode = separately
	}
	return m
}
