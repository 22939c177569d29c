// Package publish chooses an agent's next alias write.
//
// LANDB refuses a whole request for one name without saying which, and a passing
// fault looks the same. A Publisher finds such names by halving, publishes the
// rest, and tells a refusal from an outage. It does no I/O: the caller sends each
// Step and reports how it went.
package publish

import (
	"slices"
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
	// doubtAfter refusals in a row, the fault may not be in the names.
	doubtAfter = 4
)

// Purpose is why a step is taken, as the log gives it.
type Purpose string

// The purposes of a step.
const (
	Add   Purpose = "the wanted aliases changed"
	Drop  Purpose = "aliases are no longer wanted in that form"
	Move  Purpose = "the node's number changed"
	Retry Purpose = "retrying a name that was refused"
	Probe Purpose = "checking whether LANDB takes any write"
)

// Goal is all that a step depends on, besides the steps before it.
type Goal struct {
	Want   desired.Want
	Choice suffix.Choice
	Have   landb.Metadata
	Quota  int
	Owner  landb.ClusterID
}

// Step is one change to the server, with at most one alias POST.
type Step struct {
	Purpose Purpose
	// Calls is empty if there is nothing to do before Wake.
	Calls []landb.Call
	// Number is the one that the calls write under, and whose claim must be confirmed.
	Number landb.Suffix
	// OverQuota is what the quota leaves out.
	OverQuota []landb.Name
	// Wake is when there will be something to do; zero if only a change will bring that.
	Wake time.Time

	// trying is the names that the step adds.
	trying []landb.Name
	// compound is set if the step does something else as well.
	compound bool
	empty    bool
}

// Publisher remembers what LANDB has refused on one server. Make one with New.
type Publisher struct {
	suspects suspects
	aside    aside

	// move holds a node on its old number after a move to moveTo was refused.
	move   backoff.Timer
	moveTo landb.Suffix

	refusals int
	// separate makes the next step do one thing only, after a compound one was refused.
	separate bool
	// doubting is set from a refused probe until a write is taken. Only probes are sent meanwhile.
	doubting bool
	probed   map[landb.Name]bool

	outage   backoff.Timer
	nextPost time.Time
}

// New returns a Publisher that knows of no refusal.
func New() *Publisher {
	return &Publisher{aside: aside{timer: refusalTimer()}, move: refusalTimer(), outage: backoff.Outage()}
}

// refusalTimer is slow, since LANDB removes and re-adds all of a server's aliases at each refusal.
func refusalTimer() backoff.Timer {
	return backoff.Timer{First: 5 * time.Second, Longest: 15 * time.Minute}
}

// Refused returns the names that are set aside, sorted.
func (p *Publisher) Refused() []landb.Name { return slices.Sorted(slices.Values(p.aside.names)) }

// Failing reports whether writes fail for a reason other than a name.
func (p *Publisher) Failing() bool { return p.outage.Failing() || p.move.Failing() }

// Next returns the step to take now. Asking again gives the same answer.
func (p *Publisher) Next(now time.Time, g Goal) Step {
	if p.moveTo != g.Choice.Target {
		p.moveTo = g.Choice.Target
		p.move.Reset()
	}
	w := divide(g)
	switch {
	case !w.moving:
		p.move.Reset()
	case !p.move.Open(now) || !g.Have.CanHold(w.kept, g.Quota):
		w = w.stay(g)
	}
	p.aside.keepOnly(w.additions)
	fresh, over := g.Have.Fit(w.kept, except(w.additions, p.aside.names), g.Quota)
	p.suspects.keepOnly(fresh)

	step := p.choose(now, g, w, fresh)
	step.Number, step.OverQuota = w.number, namesOf(over)
	if len(step.Calls) == 0 {
		p.outage.Reset()
		step.Wake = backoff.Next(now, p.move.Until(), p.aside.due())
		return step
	}
	step.Wake = p.outage.Until()
	if step.Calls[0].Post != nil && p.nextPost.After(step.Wake) {
		step.Wake = p.nextPost
	}
	if now.Before(step.Wake) {
		step.Calls = nil
	}
	return step
}

func (p *Publisher) choose(now time.Time, g Goal, w work, fresh []landb.Entry) Step {
	tidy := g.Have.AliasCalls(w.kept, g.Owner)
	adding := func(purpose Purpose, entries []landb.Entry) Step {
		return Step{
			Purpose: purpose, Calls: g.Have.Resend(w.with(entries), g.Owner),
			trying: namesOf(entries), compound: len(tidy) > 0 && len(entries) > 0, empty: len(w.kept) == 0,
		}
	}
	if len(w.additions) == 0 && !p.move.Failing() {
		p.refusals, p.doubting = 0, false // nothing is left to be in doubt about
	}
	halving := len(p.suspects) > 0
	waiting, _ := g.Have.Fit(w.kept, only(w.additions, p.aside.first()), g.Quota)
	switch {
	case w.moving && (p.separate || halving || p.doubting || p.move.Failing()):
		return adding(Move, nil)
	case w.moving:
		return adding(Move, fresh)
	case len(tidy) > 0 && (p.separate || p.doubting || len(fresh) == 0):
		return Step{Purpose: Drop, Calls: tidy}
	case p.refusals >= doubtAfter && len(w.kept) > 0:
		return adding(Probe, nil)
	case p.refusals >= doubtAfter && (halving || p.doubting) && len(fresh) > 0:
		return adding(Probe, only(fresh, p.unprobed(fresh)))
	case len(fresh) > 0:
		return adding(Add, only(fresh, p.suspects.next(fresh)))
	case len(waiting) > 0 && p.aside.timer.Open(now):
		return adding(Retry, waiting)
	}
	return Step{}
}

// Done takes the outcome of a step. It returns the name that this sets aside, if any.
func (p *Publisher) Done(now time.Time, step Step, err error) (refused landb.Name) {
	if step.Calls[0].Post != nil {
		p.nextPost = now.Add(pace)
	}
	switch {
	case err == nil:
		p.taken(step)
	case nova.KindOf(err) != nova.Refused || step.Purpose == Drop:
		p.outage.Fail(now, nova.RetryAfter(err))
	default:
		return p.refused(step, now)
	}
	return ""
}

func (p *Publisher) taken(step Step) {
	p.separate = false
	p.outage.Reset()
	if step.Calls[0].Post == nil {
		return // a deletion says nothing of what LANDB would take
	}
	if p.doubting {
		p.move.Reset()
	}
	if p.doubting || step.Purpose == Retry || step.Purpose == Move {
		p.aside.timer.Reset() // what held the others back may have gone too
	}
	p.suspects.cleared(step.trying)
	p.refusals, p.doubting, p.probed = 0, false, nil
}

func (p *Publisher) refused(step Step, now time.Time) (refused landb.Name) {
	p.refusals++
	p.separate = step.compound
	switch {
	case step.Purpose == Probe:
		if !p.doubting {
			p.outage.Fail(now, 0) // the refusals so far have used up the first delay
		}
		p.doubting, p.suspects = true, nil
		p.markProbed(step.trying)
	case step.Purpose == Retry:
		p.aside.rotate(now, step.empty)
	case step.Purpose == Move:
		if !step.compound {
			p.move.Fail(now, 0)
		}
	case len(step.trying) == 1:
		refused = step.trying[0]
		p.aside.add(now, refused)
	default:
		p.suspects.split(step.trying)
	}
	if p.doubting {
		p.outage.Fail(now, 0)
	}
	return refused
}
