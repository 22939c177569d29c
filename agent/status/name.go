package status

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Step is one link between Kubernetes and DNS. It is broken if it has a reason.
type Step struct {
	Step    string `json:"step"`
	Reason  State  `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Broken returns a step that fails for a reason. The detail follows its cause.
func Broken(step string, why reason.Reason, detail string) Step {
	return Step{step, StateOf(why), why.Cause() + detail, why.Remedy()}
}

// Explanation is one host's way from Kubernetes to its servers.
type Explanation struct {
	Host     string      `json:"host"`
	Requests []Request   `json:"requests"`
	Servers  []Placement `json:"servers"`
	// Steps end with the first that is broken.
	Steps []Step `json:"steps"`

	serving Step
}

// Last returns the step that is broken, if any is.
func (e Explanation) Last() Step { return e.Steps[len(e.Steps)-1] }

// ExplainFor follows a host on behalf of some of those who ask for it, and names no other object that does.
func (c *Cluster) ExplainFor(host string, requests []Request) Explanation {
	name, invalid := source.ParseHost(host)
	e := Explanation{Host: host, Requests: requests, Servers: c.placements(name)}
	objects, admitted := e.objects()
	nodes := titles(e.Servers, Placement.belongs)
	e.serving = servingStep(e.Servers)
	e.Steps = []Step{
		{Step: "name", Message: "the alias is " + string(name)},
		{Step: "requested", Message: "by " + Abridge(objects)},
		{Step: "admitted", Message: "for " + Abridge(admitted)},
		{Step: "nodes", Message: "it belongs on " + Abridge(nodes)},
		serverStep(e.Servers),
		e.serving,
	}
	switch {
	case invalid != "":
		e.Steps[0] = Broken("name", invalid, "")
	case len(objects) == 0:
		e.Steps[1] = Broken("requested", reason.NotRequested, "")
	case len(admitted) == 0:
		r := requests[0]
		e.Steps[2] = Step{"admitted", StateOf(r.Reason), fmt.Sprintf("%s asks for %q, but %s", r.Object(), r.Value, r.Message), r.Remedy}
	case len(nodes) == 0:
		e.Steps[3] = Broken("nodes", c.whyNoNode(name), "")
	}
	if i := slices.IndexFunc(e.Steps, func(s Step) bool { return s.Reason != "" }); i >= 0 {
		e.Steps = e.Steps[:i+1]
	}
	return e
}

func (e Explanation) objects() (all, admitted []string) {
	for _, r := range e.Requests {
		if all = append(all, r.Object()); r.Reason == "" {
			admitted = append(admitted, r.Object())
		}
	}
	return slices.Compact(all), slices.Compact(admitted)
}

func titles(placements []Placement, test func(Placement) bool) []string {
	found := []string{}
	for _, p := range placements {
		if test(p) {
			found = append(found, p.server.title())
		}
	}
	return found
}

// whyNoNode says why no node is to carry an admitted name, by the node that comes closest.
func (c *Cluster) whyNoNode(name landb.Name) reason.Reason {
	ready := slices.DeleteFunc(slices.Clone(c.State.IngressNodes()), func(n desired.Node) bool { return !n.Ready })
	pool := slices.DeleteFunc(slices.Clone(ready), func(n desired.Node) bool { return !c.State.InPool(n, name) })
	running := slices.DeleteFunc(slices.Clone(pool), func(n desired.Node) bool { return c.lacksEndpoint(n, name) })
	switch {
	case !c.State.Admitted(name):
		return reason.NodeNotReady
	case len(ready) == 0:
		return reason.NoReadyIngressNode
	case len(pool) == 0:
		return reason.NoNodeInPool
	case slices.ContainsFunc(c.snapshot.Skipped, func(s source.Skip) bool {
		return s.Reason == reason.TooManyServices && slices.Contains(c.State.Askers(name), s.Object)
	}):
		return reason.TooManyServices
	case len(running) == 0:
		return reason.NoReadyEndpoint
	case slices.ContainsFunc(running, func(n desired.Node) bool { return !n.WithdrawAlways }):
		return reason.NotAccepted
	}
	return reason.HandedOver
}

// serverStep gives what needs a person before what may pass by itself.
func serverStep(placements []Placement) Step {
	for _, fault := range []reason.Reason{
		reason.ServerNotFound, reason.Refused, reason.TakesNoWrite, reason.Inconclusive, reason.OverQuota, reason.SyncFailed, reason.Unknown, reason.Pending, reason.Stale,
	} {
		has := func(p Placement) bool { return p.fault == fault }
		if i := slices.IndexFunc(placements, has); i >= 0 {
			step := Broken("servers", fault, strings.TrimSuffix(" on "+Abridge(titles(placements, has))+": "+placements[i].Message, ": "))
			if fault == reason.OverQuota && slices.ContainsFunc(placements[i].server.report.Removals, func(r placement.Removal) bool { return len(r.Names) > 0 }) {
				step.Remedy += "; a name that waits to go, or is held, uses quota until it has gone"
			}
			return step
		}
	}
	return Step{Step: "servers", Message: "their servers carry it"}
}

// servingStep tells a name that has stopped answering from one whose checks never passed, and so may be the wrong ones.
func servingStep(placements []Placement) Step {
	serving := titles(placements, func(p Placement) bool { return p.carries() && p.NotServing == "" })
	if len(serving) > 0 || !slices.ContainsFunc(placements, Placement.carries) {
		return Step{Step: "serving", Message: "no check fails on " + Abridge(serving)}
	}
	carriers := slices.DeleteFunc(slices.Clone(placements), func(p Placement) bool { return !p.carries() })
	var causes []string
	remedy, lapsed := reason.NotServed, true
	for _, p := range carriers {
		causes = append(causes, fmt.Sprintf("%s (%s)", Abridge(titles(carriers, func(other Placement) bool { return other.NotServing == p.NotServing })), p.NotServing))
		if lapsed = lapsed && p.lapsed; remedy != reason.NotListening && checkFault(p.NotServing) != reason.NotServed {
			remedy = checkFault(p.NotServing)
		}
	}
	slices.Sort(causes)
	step := Broken("serving", remedy, ": "+strings.Join(slices.Compact(causes), ", "))
	if lapsed {
		step.Reason = StateOf(reason.NotServed)
	}
	return step
}

// checkFault returns the reason whose remedy fits the cause for which a node does not serve.
func checkFault(cause string) reason.Reason {
	switch cause {
	case placement.Ports.Cause(), placement.Controller.Cause():
		return reason.NotListening
	case placement.Firewall.Cause():
		return reason.SetsMissing
	}
	return reason.NotServed
}

// Summary is an explanation in one row.
type Summary struct {
	Host    string   `json:"host"`
	Objects []string `json:"objects"`
	// Nodes has those that carry the name, and Carried says how many of those that should do, as "2/3".
	Nodes   []string `json:"nodes"`
	Carried string   `json:"carried"`
	State   State    `json:"state"`
	// Reason is that of the broken step. A name that some nodes lack has one, and is Published all the same.
	Reason  State  `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Until is when a Delayed name leaves the last of its servers.
	Until time.Time `json:"-"`
	// NotServed is set if it has stopped answering on every node that carries it, asked for or not.
	NotServed bool `json:"-"`
	// Failing has the nodes that carry it and do not serve it, while another does.
	Failing []string `json:"-"`
	// Incomplete is set if an admitted name is not served, is missing where it belongs, or is left where it neither belongs nor answers.
	Incomplete bool `json:"-"`
}

// Summary sums the explanation up.
func (e Explanation) Summary() Summary {
	objects, admitted := e.objects()
	should, carry := titles(e.Servers, Placement.belongs), titles(e.Servers, func(p Placement) bool { return p.belongs() && p.carries() })
	s := Summary{
		Host: e.Host, Objects: append([]string{}, objects...), Nodes: titles(e.Servers, Placement.carries),
		Carried: fmt.Sprintf("%d/%d", len(carry), len(should)), NotServed: e.serving.Reason.Is(reason.NotServed),
	}
	step, serving := e.Last(), e.serving
	if serving.Reason == "" {
		s.Failing = titles(e.Servers, func(p Placement) bool { return p.NotServing != "" && !p.server.Node.Deleted })
		// A pinned or hand-set copy may answer, but nothing checks its ports, so it does not excuse the shared ones.
		serving = servingStep(slices.DeleteFunc(slices.Clone(e.Servers), func(p Placement) bool { return p.decision.Form != placement.Shared }))
	}
	if len(admitted) > 0 && serving.Reason != "" {
		step = serving
	}
	if step.Reason != "" {
		s.State, s.Reason, s.Message, s.Remedy = step.Reason, step.Reason, step.Message, step.Remedy
	}
	if len(admitted) > 0 {
		s.Incomplete = len(carry) < max(len(should), 1) || serving.Reason != "" ||
			slices.ContainsFunc(e.Servers, func(p Placement) bool { return !p.belongs() && p.NotServing != "" })
		if s.Published() {
			s.State = StateOf(reason.Published)
		}
	} else if last := e.lastToGo(); last.State != "" {
		if s.State, s.Message, s.Until = last.State, last.Message, last.until; s.NotServed {
			s.Message += "; " + e.serving.Message
		}
	}
	return s
}

// lastToGo returns a placement that is held, or else the one whose delay ends last.
func (e Explanation) lastToGo() (last Placement) {
	for _, p := range e.Servers {
		if p.State != "" && p.decision.Fate == placement.Hold {
			return p
		} else if p.State.Is(reason.Delayed) && !p.until.Before(last.until) {
			last = p
		}
	}
	return last
}

// objectInCause finds the namespace in a cause such as "Ingress team/shop was deleted".
var objectInCause = regexp.MustCompile(`^[A-Z]\w* ([^ /]+)/`)

// SummaryIn leaves out the cause of a removal if it names an object of another namespace.
func (e Explanation) SummaryIn(namespace string) Summary {
	s := e.Summary()
	for _, p := range e.Servers {
		if m := objectInCause.FindStringSubmatch(p.decision.Cause); m != nil && m[1] != namespace {
			s.Message = strings.ReplaceAll(s.Message, p.decision.Cause, "the object that had it no longer asks for it")
		}
	}
	return s
}

// Published reports whether a server carries the name, and it has not stopped answering on all that do.
func (s Summary) Published() bool { return len(s.Nodes) > 0 && !s.NotServed }

// Abridge lists as many items as a table has room for.
func Abridge(items []string) string {
	const shown = 6
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", Abridge(items[:shown]), len(items)-shown)
	}
	return cmp.Or(strings.Join(items, ","), "-")
}
