// Package placement decides where each name and set belongs. The agent, the leader,
// --dry-run and plan all call [Evaluate], and nothing else decides that a name comes
// or goes. It does no I/O, reads no clock, and changes none of its arguments.
package placement

import (
	"cmp"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/reason"
)

// headStart is how long a node leaves a name to a better one that should have it.
const headStart = 30 * time.Second

// Server is what a server carries.
type Server struct {
	ID nova.ServerID
	// Entries is sorted.
	Entries []landb.Entry
	Sets    []string
	Mark    landb.ClusterID
	// TakenOver is set if the running agent has had a result that said so.
	TakenOver bool
}

// ReadServer parses a server's metadata.
func ReadServer(id nova.ServerID, have landb.Metadata) Server {
	return Server{ID: id, Entries: have.Entries(), Sets: have.Sets(), Mark: have.Owner()}
}

// Evaluate gives the fate of each name and set on a node's server, and the names to add.
// Last is the report of the node's last result. With an empty one waits start anew, and none is cut short.
func Evaluate(ranking *Ranking, node desired.Node, server Server, last Report) Result {
	e := newEvaluation(ranking, node, server, last) // each name and set is to stay if Kubernetes asks for it here, and else to go
	e.removeAtOnce()
	e.giveUp()
	e.delay()
	e.hold()
	e.keepOrClear()
	return e.result(e.take())
}

// removeAtOnce settles what goes whoever else has it, and whatever grace, delay or hold runs.
func (e *evaluation) removeAtOnce() {
	node, down := e.node, !e.up
	for _, it := range e.items {
		switch {
		case it.Form == HandSet:
		case node.Deleted:
			it.remove("Node was deleted")
		case node.Excluded && (down || it.Fate == Remove && it.Form != Set):
			it.remove("node is excluded")
		case node.OutOfService && down:
			it.remove("node is out of service")
		case it.excluded:
			it.remove(it.Cause)
		case it.Form != Shared:
		case node.WithdrawAlways:
			it.remove(desired.Annotated.Cause)
		case down && !e.policy.KeepLast:
			it.remove(e.cause(node, desired.IsUp))
		case !e.policy.Guard && (it.outsidePool || !node.Ingress):
			it.remove(it.Cause)
		}
	}
}

// giveUp is the first rule: a node gives a name up once a better node has it on its server, and not before.
func (e *evaluation) giveUp() {
	for _, it := range e.items {
		if it.Form != Shared || it.settled || e.inNotReadyGrace() {
			continue
		}
		c := e.contest(e.standing, it.name)
		// A held name does not go to a node on which it is about to run out.
		i := slices.IndexFunc(c.better, func(other *standing) bool {
			theirs, _ := other.report.Find(it.name)
			return !it.wasHeld() || theirs.Reason != reason.Delayed
		})
		switch {
		case i >= 0:
			it.remove(cmp.Or(it.Cause, e.cause(e.node, c.question)))
			it.Better = c.better[i].node.Name
		case it.dropped, it.outsidePool && e.node.Ready: // the delay or a hold decides
		case !e.node.Ready:
			it.wait(reason.Kept, e.cause(e.node, desired.IsUp))
		case c.answers[desired.IsStaying] == no:
			it.wait(reason.WithdrawalBlocked, e.cause(e.node, desired.IsStaying))
		case c.answers[desired.HasEndpoint] == no:
			it.wait(reason.NoEndpoint, e.cause(e.node, desired.HasEndpoint))
		case c.losingEndpoint:
			it.wait(reason.EndpointGrace, e.cause(e.node, desired.HasEndpoint))
		}
	}
}

// take is the second rule: a Ready ingress node of a name's pool adds it, unless a better node has it.
func (e *evaluation) take() (add []landb.Name) {
	if !e.want.Numbered() {
		return nil
	}
	for _, name := range e.State.Names() {
		if contains(e.names, name) {
			continue
		}
		switch c := e.contest(e.standing, name); {
		case !c.takes:
		case c.taken:
			e.leave(c)
		case c.awaited && e.Now.Before(e.deferUntil(name)):
			e.leave(c)
		default:
			add = append(add, name)
		}
	}
	return add
}

// delay keeps a name that nobody asks for until the removal delay ends, and the sets of a
// former ingress node for as long as DNS may lead to it.
func (e *evaluation) delay() {
	for _, it := range e.items {
		switch {
		case it.dropped && !it.excluded:
			it.Until = e.Now.Add(e.policy.Delay())
			if begun := it.before.Until; !begun.IsZero() && begun.Before(it.Until) {
				it.Until = begun
			}
			if it.Reason = reason.Delayed; e.Now.Before(it.Until) || it.Form == Shared && e.State.SourcesUnknown() {
				it.keep(Wait, reason.Delayed)
			}
		case it.Form == Set && it.Fate == Remove && e.wasIngressSet(it.set) && (e.hasShared || e.Now.Before(e.lastShared().Add(e.policy.DNSLag))):
			it.keep(Wait, reason.DNSLag)
		}
	}
}

// keepOrClear leaves a NotReady node's server as it is during its grace, and after it for
// as long as the server keeps a shared name. Otherwise all goes that no hold keeps.
func (e *evaluation) keepOrClear() {
	if e.node.Ready {
		return
	}
	e.kept = e.up || slices.ContainsFunc(e.items, func(it *item) bool { return it.Form == Shared && it.Fate != Remove })
	for _, it := range e.items {
		switch {
		case it.settled, it.Fate == Hold:
		case !e.kept:
			it.remove(e.cause(e.node, desired.IsUp))
		case it.Fate == Remove && (e.up || !it.dropped):
			it.keep(Wait, cmp.Or(it.Reason, reason.Kept))
		}
	}
}
