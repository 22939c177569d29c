package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// Cluster is what one observer knows at one moment.
type Cluster struct {
	Now   time.Time
	State *desired.State
	// IDs are the marks that count as this cluster's. The first is the one that it writes.
	IDs []landb.ClusterID
	// Reports has each node's last. A node with none counts as having no name.
	Reports map[string]*Report
	// Lacks has, by node, the names that it turned out not to have when it was relied on.
	Lacks map[string][]landb.Name
	// Local is empty but for an agent.
	Local   Local
	History History
}

// Assuming returns the cluster as it would be if each ingress node with no report had reported its server.
func (c Cluster) Assuming(servers []nova.Server) Cluster {
	if len(servers) == 0 {
		return c
	}
	reports := map[string]*Report{}
	maps.Copy(reports, c.Reports)
	for _, node := range c.State.IngressNodes() {
		if server, err := node.Locator().Among(servers); err == nil && reports[node.Name] == nil {
			reports[node.Name] = &Report{Shared: c.inPool(node, server.Metadata.Entries())}
		}
	}
	c.Reports = reports
	return c
}

func (c Cluster) inPool(node desired.Node, entries []landb.Entry) []landb.Name {
	return slices.DeleteFunc(landb.Names(entries), func(name landb.Name) bool { return !c.State.InPool(node, name) })
}

// Ranking compares a cluster's nodes. It is never changed.
type Ranking struct {
	Cluster
	// Expires is when the next grace ends, or the zero time.
	Expires time.Time
	// rivals are the nodes that a shared name can be on, in byte order of name.
	rivals []*standing
}

// Rank judges every node. The ranking's History is for the observer's next.
func Rank(c Cluster) *Ranking {
	r, history := &Ranking{Cluster: c}, History{}
	for _, node := range c.State.Nodes() {
		if node.Ready && !node.Ingress && c.Reports[node.Name] == nil {
			continue
		}
		s := r.stand(node)
		maps.Copy(history, s.graces)
		r.Expires = backoff.Next(c.Now, r.Expires, s.graceEnd)
		// Only a claim can be confirmed, and a node that has lost its label may never get one.
		if s.checks != nil && !node.Excluded && !node.WithdrawAlways && (node.Ingress || c.State.Claims(node)) {
			r.rivals = append(r.rivals, s)
		}
	}
	slices.SortFunc(r.rivals, func(a, b *standing) int { return cmp.Compare(a.node.Name, b.node.Name) })
	r.History = history
	return r
}

type answer int8

const (
	no answer = iota - 1
	unknown
	yes
)

func answerTo(holds bool) answer {
	if holds {
		return yes
	}
	return no
}

// rank is one node's answers for one name.
type rank struct {
	answers [desired.WantsTraffic + 1]answer
	// inGrace is set while an old answer stands. No name is given up on such a node's account.
	inGrace bool
	// losingEndpoint is set if that is the Service's endpoint.
	losingEndpoint bool
	// takes is set if the node may add the name.
	takes bool
}

// compare returns 1 if a is the better, -1 if b is, and the question that tells. An unknown answer tells nothing.
func (a rank) compare(b rank) (int, desired.Question) {
	for q := range a.answers {
		if a.answers[q]*b.answers[q] < 0 {
			return int(a.answers[q]), desired.Question(q)
		}
	}
	return 0, 0
}

// mayBeat is compare for a node that has yet to report, as all have just after installation.
func (a rank) mayBeat(b rank) bool {
	for q := range a.answers {
		a.answers[q] = cmp.Or(a.answers[q], yes)
	}
	order, _ := a.compare(b)
	return order > 0
}

// unbeatable reports whether no node can be better.
func (a rank) unbeatable() bool { return !slices.Contains(a.answers[:], no) }

// rankFor goes by the best of the requests for the name.
func (r *Ranking) rankFor(s *standing, name landb.Name) rank {
	if !r.State.Admitted(name) {
		best := r.rankAs(s, desired.Backend{InPool: s.node.Ingress, Controller: true})
		best.takes = false
		return best
	}
	var best rank
	first, takes := true, false
	for backend := range r.State.Backends(s.node, name) {
		next := r.rankAs(s, backend)
		if order, _ := next.compare(best); first || order > 0 || order == 0 && best.inGrace {
			best, first = next, false
		}
		takes = takes || next.takes && (!backend.Unaccepted || r.publishedBeyond("")(name))
	}
	best.takes = takes
	return best
}

// rankAs asks the four questions.
func (r *Ranking) rankAs(s *standing, backend desired.Backend) rank {
	node, policy := s.node, r.State.Policy()
	k := rank{inGrace: !node.Ready, takes: node.Ready && backend.InPool && !node.WithdrawAlways}
	ask := func(check Check, applies bool) answer {
		verdict := s.checks[check].Verdict
		k.inGrace = k.inGrace || applies && verdict == Failing
		if applies && verdict == "" {
			return unknown
		}
		return answerTo(!applies || !verdict.fails())
	}
	k.answers[desired.IsUp] = answerTo(s.up)
	k.answers[desired.HasNetwork] = ask(Network, true)
	k.answers[desired.HasEndpoint] = yes
	if backend.Service.Name != "" {
		ready, known := r.State.Endpoint(node, backend.Service)
		k.answers[desired.HasEndpoint] = cmp.Or(ask(endpointOf(backend.Service), true), no)
		k.losingEndpoint = known && !ready
		if k.takes = k.takes && ready; !known {
			k.answers[desired.HasEndpoint], k.inGrace = unknown, true
		}
	}
	k.answers[desired.HasController] = ask(r.controllerCheck(), backend.Controller && len(policy.IngressServices)+len(policy.ServingPorts) > 0)
	k.answers[desired.HasFirewallSets] = ask(Firewall, policy.Guard)
	k.answers[desired.IsStaying] = answerTo(backend.InPool && node.Withdrawal(desired.IsStaying) == nil)
	k.answers[desired.WantsTraffic] = answerTo(node.Withdrawal(desired.WantsTraffic) == nil)
	return k
}

func (r *Ranking) controllerCheck() Check {
	if len(r.State.Policy().IngressServices) > 0 {
		return Controller
	}
	return Ports
}

// cause says why a node answers a question with no.
func (r *Ranking) cause(node desired.Node, q desired.Question) string {
	switch w := node.Withdrawal(q); {
	case w != nil:
		return w.Cause
	case q == desired.IsUp:
		return "node is not Ready"
	case q == desired.HasEndpoint:
		return Check("").Cause()
	case q == desired.HasController:
		return r.controllerCheck().Cause()
	case q == desired.HasFirewallSets:
		return Firewall.Cause()
	case q == desired.HasNetwork:
		return Network.Cause()
	case node.Ingress:
		return "node is not in the pool of its class"
	}
	return "node lost its ingress label"
}

// has is the one answer to whether another node has a name on its server.
func (r *Ranking) has(other *standing, name landb.Name) bool {
	return other.report.Has(name) && !contains(r.Lacks[other.node.Name], name)
}

// contest is how the other nodes compare with one, for one name.
type contest struct {
	rank
	// better are the better nodes that have the name and are in no grace. Question tells the first from this node.
	better   []*standing
	question desired.Question
	// taken is set if the name is to be left to a node that has it, and awaited if one that may be better should add it.
	taken, awaited bool
}

func (r *Ranking) contest(s *standing, name landb.Name) contest {
	c := contest{rank: r.rankFor(s, name)}
	if c.unbeatable() {
		return c
	}
	for _, other := range r.rivals {
		if other.node.Name == s.node.Name {
			continue
		}
		theirs, has := r.rankFor(other, name), r.has(other, name)
		order, question := theirs.compare(c.rank)
		if has && len(c.better) == 0 && order > 0 {
			c.question = question
		}
		if has && order > 0 && !theirs.inGrace {
			c.better = append(c.better, other)
		}
		c.taken = c.taken || has && (order > 0 || order == 0 && c.answers[desired.IsStaying] == no)
		c.awaited = c.awaited || theirs.takes && theirs.mayBeat(c.rank)
	}
	return c
}

// View is how one node stands with one name, for those who only read reports.
type View struct {
	// Belongs is set if the two rules leave the name on the node, or give it to the node.
	Belongs bool
	// Cause says why the name does not answer on the node, and is empty if nothing shows that.
	// Lapsed is set unless all that fails are checks which have never passed there.
	Cause  string
	Lapsed bool
}

// Viewer returns how a node stands with each admitted name.
func (r *Ranking) Viewer(node desired.Node) func(landb.Name) View {
	s := r.stand(node)
	return func(name landb.Name) View {
		c := r.contest(s, name)
		v := View{Belongs: c.takes && !c.taken || s.report.Has(name) && len(c.better) == 0 && !node.WithdrawAlways, Lapsed: true}
		if !node.Ready {
			v.Cause = r.cause(node, desired.IsUp)
			return v
		}
		for backend := range r.State.Backends(node, name) {
			cause, lapsed := r.fault(s, backend)
			if v.Lapsed = v.Lapsed && lapsed; cause == "" {
				return View{Belongs: v.Belongs}
			}
			v.Cause = cause
		}
		v.Lapsed = v.Lapsed && v.Cause != ""
		return v
	}
}

// fault does not wait for a grace to end: it says whether requests fail now.
func (r *Ranking) fault(s *standing, backend desired.Backend) (cause string, lapsed bool) {
	if ready, known := r.State.Endpoint(s.node, backend.Service); backend.Service.Name != "" && known && !ready {
		return endpointOf(backend.Service).Cause(), true
	}
	for _, check := range []Check{Network, r.controllerCheck(), Firewall} {
		if h, tried := s.checks[check]; tried && h.Verdict != Passing && !lapsed && (backend.Controller || check != r.controllerCheck()) {
			cause, lapsed = check.Cause(), h.Passed
		}
	}
	return cause, lapsed
}
