package plan

import (
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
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

// refusals is what the writes of aliases have shown, and when the next may be sent.
type refusals struct {
	mode mode
	// inARow counts the refusals since LANDB last took a POST.
	inARow   int
	suspects suspects
	// names were each refused alone, and are in the order of their retries.
	names []landb.Name
	// unproven is set from such a refusal until LANDB takes a POST, which shows that the name was at fault.
	unproven bool
	// probed has the names that a server with no alias has probed with.
	probed []landb.Name

	// outage holds up every write, move the one to the number moveTo, and retry those of refused names.
	outage, move attempts
	moveTo       landb.Suffix
	retry        backoff.Timer
	nextPost     time.Time
}

// due returns when a write may be sent. On a server with no alias a refusal
// disturbs nothing, so a newcomer need not sit out the outage that others' names suggest.
func (r refusals) due(g *goal, a Action) time.Time {
	if len(a.Calls) == 0 {
		return time.Time{}
	}
	due := r.outage.Until()
	if a.purpose == probe && len(a.trying) > 0 && nova.KindOf(r.outage.err) == nova.Refused && r.isNewcomer(g, a.trying[0]) {
		due = time.Time{}
	}
	if a.Calls[0].Post != nil && r.nextPost.After(due) {
		return r.nextPost
	}
	return due
}

func (r refusals) after(now time.Time, g *goal, a Action, err error) refusals {
	posted := a.Calls[0].Post != nil
	if posted {
		r.nextPost = now.Add(pace)
	}
	switch {
	case err == nil:
		if r.outage = (attempts{}); posted { // a deletion says nothing of what LANDB would take
			return r.afterTaken(a)
		}
	case nova.KindOf(err) == nova.Refused && posted:
		return r.afterRefusal(now, g, a, err)
	default: // an outage, a locked server, or a quota below the keys in use
		r.outage = r.outage.failed(now, err)
	}
	return r
}

func (r refusals) afterTaken(a Action) refusals {
	recovered := r.mode == takesNoWrite
	if recovered {
		r.suspects, r.move = nil, attempts{}
	}
	if recovered || a.purpose == retry || a.purpose == move {
		r.retry = backoff.Timer{} // what held the others back may have gone too
	}
	r.mode, r.inARow, r.unproven, r.probed = together, 0, false, nil
	return r
}

func (r refusals) afterRefusal(now time.Time, g *goal, a Action, err error) refusals {
	r.inARow++
	switch {
	case a.purpose == probe, a.purpose == remove: // nothing new was in it, or it was the server's last resort
		if r.mode != takesNoWrite {
			r.outage = r.outage.failed(now, err) // the refusals so far have used up the first delay
		}
		r.mode, r.probed, r.suspects = takesNoWrite, slices.Concat(r.probed, a.trying), r.suspects.including(a.trying)
	case a.purpose == move && !a.mixed:
		r.move = r.move.refused(now, err)
	case a.purpose == move:
	case a.purpose == retry:
		scale := refusalScale()
		if len(g.kept) == 0 { // there a refusal disturbs nothing, and cannot be told from an outage
			scale.Longest = backoff.Outage().Longest
		}
		others := slices.DeleteFunc(slices.Clone(r.names), func(name landb.Name) bool { return name == a.trying[0] })
		r.names, r.retry = slices.Concat(others, a.trying[:1]), later(r.retry, scale, now, 0)
	case len(a.trying) == 1: // it is retried first and soon, since a passing fault may have hit it
		r.names, r.unproven = slices.Concat(a.trying, r.names), true
		r.suspects, r.retry = r.suspects.without(a.trying), later(backoff.Timer{}, refusalScale(), now, 0)
	default:
		r.suspects = r.suspects.halve(a.trying, g.Order).including(landb.Names(g.overQuota))
	}
	switch {
	case r.mode == takesNoWrite:
		r.outage = r.outage.failed(now, err)
	case r.inARow >= probeAfter:
		r.mode = probing
	case a.mixed:
		r.mode = separately
	}
	return r
}
