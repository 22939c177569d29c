package publication

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
)

// Reason is a reason.Reason, or one of those below. The values appear in JSON output.
type Reason string

// Unknown means that no report tells whether a server carries the name.
const Unknown Reason = "Unknown"

const (
	notRequested    Reason = "NotRequested"
	noIngressNode   Reason = "NoReadyIngressNode"
	noNodeInPool    Reason = "NoNodeInPool"
	noReadyEndpoint Reason = "NoReadyEndpoint"
	nodeNotReady    Reason = "NodeNotReady"
	serverNotFound  Reason = "ServerNotFound"
	refused         Reason = "Refused"
	overQuota       Reason = "OverQuota"
	syncFailed      Reason = "SyncFailed"
	pending         Reason = "Pending"
	stale           Reason = "Stale"
)

// Step is one link between Kubernetes and DNS. It is broken if it has a reason.
type Step struct {
	Step    string `json:"step"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Explanation is one host's way from Kubernetes to its servers.
type Explanation struct {
	Host     string      `json:"host"`
	Requests []Request   `json:"requests"`
	Servers  []Placement `json:"servers"`
	// Steps end with the first that is broken.
	Steps []Step `json:"steps"`
}

// Last returns the step that is broken, if any is.
func (e Explanation) Last() Step { return e.Steps[len(e.Steps)-1] }

// ExplainFor follows a host on behalf of some of those who ask for it, and names no other object that does.
func (f *Forecast) ExplainFor(host string, requests []Request) Explanation {
	name, invalid := source.ParseHost(host)
	e := Explanation{Host: host, Requests: requests, Servers: f.placements(name)}
	var objects, admitted, nodes []string
	for _, r := range requests {
		if objects = append(objects, r.Object()); r.Reason == "" {
			admitted = append(admitted, r.Object())
		}
	}
	for _, p := range e.Servers {
		if len(p.Wanted) > 0 {
			nodes = append(nodes, p.Node)
		}
	}
	e.Steps = []Step{
		{Step: "name", Message: "the alias is " + string(name)},
		{Step: "requested", Message: "by " + Abridge(slices.Compact(objects))},
		{Step: "admitted", Message: "for " + Abridge(slices.Compact(admitted))},
		{Step: "nodes", Message: "it belongs on " + Abridge(nodes)},
		f.serverStep(name, e.Servers),
	}
	breaks := func(i int, why Reason, message, remedy string) {
		e.Steps = append(e.Steps[:i], Step{e.Steps[i].Step, why, message, remedy})
	}
	switch {
	case invalid != "":
		breaks(0, Reason(invalid), invalid.Cause(), invalid.Remedy())
	case len(objects) == 0:
		breaks(1, notRequested, "no object asks for it", "add the host to an Ingress, to a Service's annotation landb.cern.ch/hosts, or to a Node's annotation "+
			desired.AliasesAnnotation+"; Services are read only under --publish-services, and Gateways and routes under --gateway-class")
	case len(admitted) == 0:
		r := requests[0]
		breaks(2, r.Reason, fmt.Sprintf("%s asks for %s, but %s", r.Object(), r.Value, r.Message), r.Remedy)
	case len(nodes) > 0:
	case len(f.State.Askers(name)) == 0:
		breaks(3, nodeNotReady, Abridge(admitted)+" is not Ready", "bring the node back, or give the name to another")
	default:
		e.Steps = append(e.Steps[:3], f.whyNoNode(name))
	}
	return e
}

// SeenFrom leaves out the cause of a removal if it names an object of another namespace.
func (e Explanation) SeenFrom(namespace string) Explanation {
	e.Servers = slices.Clone(e.Servers)
	for i, p := range e.Servers {
		if p.terms.Object != "" && !strings.Contains(p.terms.Object, " "+namespace+"/") {
			e.Servers[i].Message = strings.Replace(p.Message, p.terms.Cause, "no admitted object asks for it any more", 1)
		}
	}
	return e
}

// placements includes servers outside the cluster, which may share the name or stand in its way.
func (f *Forecast) placements(name landb.Name) []Placement {
	placements := []Placement{}
	for _, s := range f.Servers {
		// A pin off the ingress nodes, which nothing reports, casts no doubt on a name that objects ask for.
		if p, found := s.place(name); found && (p.Reason != Unknown || s.Node.Ingress || len(f.State.Askers(name)) == 0) {
			placements = append(placements, p)
		}
	}
	for _, h := range f.otherHolders(name) {
		p := Placement{ServerID: h.ServerID, ServerName: h.ServerName, Wanted: []string{}, Current: []string{h.Entry}}
		if len(h.Blocks) > 0 {
			p.State, p.Message = collides, fmt.Sprintf("it keeps %s from taking the name; %s", Abridge(h.Blocks), h.Remedy)
		}
		placements = append(placements, p)
	}
	return placements
}

// whyNoNode says why no node is to carry an admitted name.
func (f *Forecast) whyNoNode(name landb.Name) Step {
	switch {
	case slices.ContainsFunc(f.Servers, func(s Server) bool { return len(named(s.eligible, name)) > 0 }):
		return Step{"nodes", noReadyEndpoint, "the Service has no ready endpoint on any ingress node",
			"run a ready pod of the Service on an ingress node, or use a NodePort with externalTrafficPolicy: Cluster"}
	case slices.ContainsFunc(f.Servers, func(s Server) bool { return s.Numbered() }):
		return Step{"nodes", noNodeInPool, "no Ready ingress node is in the pool of its class",
			"add the class to " + source.PoolAnnotation + " on a Ready ingress node, or give the object a class that one serves"}
	}
	return Step{"nodes", noIngressNode, "there is no Ready ingress node",
		"give a Ready node a label from --ingress-node-labels, and no " + source.ExcludeAnnotation}
}

// serverFaults has what needs a person before what may pass by itself.
var serverFaults = []struct {
	reason          Reason
	refusals        suffix.Refusals
	message, remedy string
}{
	{serverNotFound, "", "cannot find the server of %s", "check the Node's spec.providerID, and the project and region of the credentials"},
	{refused, "", "LANDB refused it on %s", "free the name if another device has it, or choose another; the agent keeps retrying"},
	{refused, suffix.TakesNoWrite, "LANDB takes no write on %s, so the name need not be at fault", "check that Nova and LANDB work; the agent keeps retrying"},
	{refused, suffix.Inconclusive, "either LANDB takes no write on %s, or another device has the name", "check that Nova and LANDB work, then look the name up in LANDB; the agent keeps retrying"},
	{overQuota, "", "the metadata quota leaves it out on %s", "ask for a higher metadata_items quota, or publish fewer names"},
	{syncFailed, "", "the agent is failing on %s", "remove the cause of that error; the agent keeps retrying"},
	{Unknown, "", "nothing reports whether it is on %s", "run explain with OpenStack credentials, which reads the servers themselves"},
	{pending, "", "the agent has not written it yet on %s", "wait a moment; if it lasts, check that an agent runs there, and read its log and the Node's Events"},
	{stale, "", "it is still on %s, where it does not belong", "wait a moment; if it lasts, check that agents run, and read the Node's Events and the leader's log"},
}

func (f *Forecast) serverStep(name landb.Name, placements []Placement) Step {
	for _, fault := range serverFaults {
		var servers []string
		var cause string
		for _, p := range placements {
			if p.Reason == fault.reason && (p.Reason != refused || p.refusals == fault.refusals) {
				servers, cause = append(servers, p.title()), cmp.Or(cause, p.Message)
			}
		}
		if len(servers) == 0 {
			continue
		}
		step := Step{"servers", fault.reason, strings.TrimSuffix(fmt.Sprintf(fault.message, Abridge(servers))+": "+cause, ": "), fault.remedy}
		for _, h := range f.otherHolders(name) {
			if (fault.reason == refused || fault.reason == pending) && slices.ContainsFunc(h.Blocks, func(node string) bool { return slices.Contains(servers, node) }) {
				step.Message, step.Remedy = fmt.Sprintf("%s; it collides with %s on %s", step.Message, h.Entry, h.ServerName), h.Remedy
				break
			}
		}
		return step
	}
	return Step{Step: "servers", Message: "their servers carry it"}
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
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Until is when a Delayed name leaves the last of its servers.
	Until time.Time `json:"-"`
	// Incomplete is set if an admitted name is not on all the nodes that should carry it, or has none.
	// A Node's own name counts only where a report shows that it is missing.
	Incomplete bool `json:"-"`
}

// Summary sums the explanation up.
func (e Explanation) Summary() Summary {
	last := e.Last()
	s := Summary{Host: e.Host, Objects: []string{}, Nodes: []string{}, State: cmp.Or(State(last.Reason), Published), Reason: last.Reason}
	if last.Reason != "" {
		s.Message, s.Remedy = last.Message, last.Remedy
	}
	var waiting Placement
	carry, should, lacking := 0, 0, false
	for _, p := range e.Servers {
		if len(p.Current) > 0 {
			s.Nodes = append(s.Nodes, p.title())
		}
		if len(p.Wanted) > 0 {
			carry, should = carry+min(len(p.Current), 1), should+1
			lacking = lacking || len(p.Current) == 0 && p.Reason != Unknown
		}
		if waiting.State != Held && (p.State == Held || p.State == Delayed && !p.until.Before(waiting.until)) {
			waiting = p
		}
	}
	admitted := false
	for _, r := range e.Requests {
		s.Objects, admitted = append(s.Objects, r.Object()), admitted || r.Reason == ""
		s.Incomplete = s.Incomplete || r.Reason == "" && (lacking || r.Namespace != "" && carry < max(should, 1))
	}
	s.Objects, s.Carried = slices.Compact(s.Objects), fmt.Sprintf("%d/%d", carry, should)
	switch {
	case admitted && carry > 0:
		s.State = Published
	case !admitted && waiting.State != "":
		s.State, s.Message, s.Until = waiting.State, waiting.Message, waiting.until
	}
	return s
}

// Abridge lists as many items as a table has room for.
func Abridge(items []string) string {
	const shown = 6
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", Abridge(items[:shown]), len(items)-shown)
	}
	return cmp.Or(strings.Join(items, ","), "-")
}
