package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

// Node is how one node stands by its report.
type Node struct {
	Node string `json:"node"`
	// Numbers has two while the node moves.
	Numbers []landb.Suffix `json:"numbers"`
	// Sets are those on the server.
	Sets    []string `json:"sets"`
	State   State    `json:"state"`
	Message string   `json:"message"`
	Error   string   `json:"error"`
	// Problems says what keeps the node from having its sets, serving, and carrying each published name of its pool.
	Problems []string `json:"problems"`
	// Holds are those that a stored report has, so their ids are valid.
	Holds []placement.Held `json:"-"`
	// Incomplete is set if the node lacks a set, or nothing tells for sure which shared names it has.
	Incomplete bool `json:"-"`
}

// Nodes returns each ingress node, each other that has or asks for anything, and the Leases that no Node has.
func (c *Cluster) Nodes() []Node {
	nodes := []Node{}
	for _, s := range c.servers {
		nodes = append(nodes, c.node(s))
	}
	return nodes
}

// Node returns one, whether Nodes lists it or not, unless there is no such Node.
// One for which nothing is asked has a problem, since whoever waits for it expects something to land.
func (c *Cluster) Node(name string) (Node, bool) {
	node, exists := c.snapshot.Node(name)
	s := &server{Want: c.State.Want(node), number: landb.NoSuffix}
	if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.Node.Name == name && !s.Node.Deleted }); i >= 0 {
		s = c.servers[i]
	}
	n := c.node(s)
	if !node.Ingress && len(s.declaredSets())+len(s.Declared()) == 0 {
		n.Problems = append(n.Problems, "it is no ingress node, and declares no set or name; check its labels against --ingress-node-labels")
	}
	return n, exists
}

func (c *Cluster) node(s *server) Node {
	report := cmp.Or(s.report, &placement.Report{})
	n := Node{Node: s.title(), Numbers: []landb.Suffix{}, Sets: append([]string{}, report.AllSets()...), Error: s.stored.Error, Problems: []string{}}
	for _, l := range s.leases {
		if l.IsClaim() {
			n.Numbers = append(n.Numbers, l.Number)
		}
	}
	slices.Sort(n.Numbers)
	if !s.Node.Deleted {
		n.Holds = s.stored.Placement.Holds()
	}
	unreported := s.unknown() || s.Numbered() && s.report == nil
	missing := slices.DeleteFunc(s.declaredSets(), func(set string) bool { return !s.Node.Ready || slices.Contains(n.Sets, set) })
	n.Incomplete = unreported || s.stored.Uncertain || len(missing) > 0

	state, message := s.rule(report)
	problem := func(why reason.Reason, text string) {
		if n.Problems = append(n.Problems, text); state == reason.Ready {
			state, message = why, text
		}
	}
	if unreported || !s.Node.Ready {
		problem(state, cmp.Or(message, state.Cause()))
	}
	if len(missing) > 0 {
		problem(reason.SetsMissing, fmt.Sprintf("its server lacks the sets %q; %s", missing, reason.SetsMissing.Remedy()))
	}
	if s.Numbered() && !unreported {
		cause, lacks := c.pool(s)
		if why := checkFault(cause); why == reason.NotListening {
			problem(why, cause+"; "+why.Remedy())
		} else if cause != "" && (why != reason.SetsMissing || len(missing) == 0) {
			problem(why, cause)
		}
		if len(lacks) > 0 {
			n.Problems = append(n.Problems, "it lacks "+Abridge(lacks)+", which another node has published")
		}
	}
	if s.stored.Uncertain {
		message = cmp.Or(message, "the outcome of its last write is unknown")
	}
	n.State, n.Message = StateOf(state), message
	return n
}

// declaredSets includes those that cannot be read, since the firewall stays closed without them. A comment asks for none.
func (s *server) declaredSets() []string {
	sets := slices.Clone(s.Node.Sets)
	for _, skip := range s.Skipped(s.number) {
		if skip.Reason == reason.BadSet && !strings.HasPrefix(skip.Value, "#") {
			sets = append(sets, skip.Value)
		}
	}
	return sets
}

// rule returns the one that matters most among those that act on the node, and its cause.
func (s *server) rule(r *placement.Report) (reason.Reason, string) {
	held := slices.IndexFunc(r.Removals, func(r placement.Removal) bool { return r.Fate == placement.Hold })
	waits := slices.IndexFunc(r.Removals, func(r placement.Removal) bool { return r.Fate == placement.Wait })
	leaving := s.Node.Withdrawal(desired.IsStaying)
	switch {
	case s.Node.Deleted:
		return reason.Forgotten, reason.Forgotten.Cause()
	case !s.Node.Ready && r.State == reason.Kept:
		return reason.Kept, r.Cause
	case !s.Node.Ready:
		return reason.NotReady, ""
	case s.unknown():
		return reason.Unknown, "its agent has not reported"
	case s.Node.Ingress && s.number == landb.NoSuffix:
		return reason.Pending, "its agent has not taken a number yet"
	case held >= 0:
		return r.Removals[held].Reason, Describe(r.Removals[held].Decision)
	case r.State != "" && r.State != reason.Kept && r.State != reason.NotReady:
		return r.State, r.Cause
	case leaving != nil && r.HasShared(): // its agent has yet to see that
		return reason.Withdrawing, leaving.Cause
	case leaving != nil:
		return reason.Withdrawn, leaving.Cause
	case waits >= 0:
		return r.Removals[waits].Reason, Describe(r.Removals[waits].Decision)
	case !s.Node.Ingress && s.number != landb.NoSuffix:
		return reason.Leaving, reason.Leaving.Cause()
	}
	return reason.Ready, ""
}

// pool returns why a Ready ingress node does not serve the names of its pool, and those that only others have.
// A name whose Service has no endpoint there is not the node's to serve. With no name left, every check counts.
func (c *Cluster) pool(s *server) (cause string, lacks []string) {
	names := slices.DeleteFunc(slices.Clone(c.State.Names()), func(name landb.Name) bool { return c.lacksEndpoint(s.Node, name) })
	for _, name := range names {
		cause = cmp.Or(cause, s.view(name).Cause)
		if !s.report.Has(name) && slices.ContainsFunc(c.servers, func(other *server) bool { return other.report.Has(name) }) {
			lacks = append(lacks, name.Host())
		}
	}
	for _, check := range []placement.Check{placement.Network, placement.Ports, placement.Controller} {
		if health, tried := s.report.Checks[check]; len(names) == 0 && tried && health.Verdict != placement.Passing {
			cause = cmp.Or(cause, check.Cause())
		}
	}
	return cause, lacks
}
