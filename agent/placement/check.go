package placement

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// Check is one way to tell whether a node serves.
type Check string

// The checks that hold for a whole node.
const (
	Network    Check = "Network"
	Ports      Check = "Ports"
	Controller Check = "Controller"
	Firewall   Check = "Firewall"
)

// readiness is the Ready condition, as a key of History.
const readiness Check = "Ready"

func endpointOf(service types.NamespacedName) Check { return Check("Endpoint " + service.String()) }

// IsEndpoint reports whether the check is of one Service's endpoints.
func (c Check) IsEndpoint() bool { return strings.HasPrefix(string(c), "Endpoint ") }

// Cause says what it means that the check fails.
func (c Check) Cause() string {
	switch c {
	case Network:
		return "node's network is unavailable"
	case Ports:
		return "nothing listens on the node's --serving-ports"
	case Controller:
		return "ingress controller has no ready endpoint on the node"
	case Firewall:
		return "server lacks the node's sets"
	default:
		return "Service has no ready endpoint on the node"
	}
}

// Verdict is what a check's results so far amount to.
type Verdict string

// The verdicts. The zero value is no answer.
const (
	// Pending has failed from the start, and counts as soon as it passes.
	Pending Verdict = "Pending"
	Passing Verdict = "Passing"
	// Failing is in its grace.
	Failing Verdict = "Failing"
	// Failed has outlasted its grace, and must pass for as long before it counts again.
	Failed Verdict = "Failed"
)

func (v Verdict) fails() bool { return v == Pending || v == Failed }

// Health is how one check stands on one node.
type Health struct {
	Verdict Verdict `json:"verdict"`
	// Passed is set once the check has been seen to pass.
	Passed bool `json:"passed,omitempty"`
}

// contradictedBy reports whether a result changes the verdict, should it last.
func (h Health) contradictedBy(passes bool) bool {
	return h.Verdict != Pending && passes == (h.Verdict == Failed)
}

// after takes in a result, and whether that has contradicted the verdict for a whole grace.
func (h Health) after(passes, lasted bool) Health {
	switch {
	case passes && (h.Verdict != Failed || lasted):
		return Health{Passing, true}
	case h.Verdict == Pending, h.Verdict == Failed:
		return h
	case lasted:
		return Health{Failed, h.Passed}
	}
	return Health{Failing, h.Passed}
}

// History is since when each grace has run, by one observer's clock. A nil one starts every grace anew.
type History map[observation]time.Time

type observation struct {
	node   string
	check  Check
	passes bool
}

// Probe is the result of trying a node's ports.
type Probe int

// The results.
const (
	NotProbed Probe = iota
	PortsClosed
	PortOpen
)

// Local is what only a node's own agent sees. Others take the verdicts on it from the report.
type Local struct {
	Node   string
	Ports  Probe
	Server Server
}

// standing is a node's answers to the questions that do not depend on a name.
type standing struct {
	node   desired.Node
	report *Report
	checks map[Check]Health
	// notReadySince and up are the answer to the first question.
	notReadySince time.Time
	up            bool

	// graces and graceEnd are the node's part of the next History, and the first end of them.
	graces   History
	graceEnd time.Time
}

// stand judges a node, which may be a later reading than the state's own.
func (r *Ranking) stand(node desired.Node) *standing {
	s := &standing{node: node, report: r.Reports[node.Name], up: node.Ready, graces: History{}}
	r.checkReadiness(s)
	if node.Ingress || s.report.HasShared() {
		s.checks = map[Check]Health{}
		r.checkServing(s)
	}
	return s
}

// checkReadiness keeps one grace for a node that turns between False and Unknown.
// A report's time counts only if the observer has not seen the node Ready since.
func (r *Ranking) checkReadiness(s *standing) {
	ready, notReady := observation{s.node.Name, readiness, true}, observation{s.node.Name, readiness, false}
	if s.node.Ready {
		if s.report != nil {
			s.graces[ready] = time.Time{}
		}
		return
	}
	earlier, seen := r.History[notReady]
	if _, seenReady := r.History[ready]; !seen && !seenReady && s.report != nil {
		earlier = s.report.NotReadySince
	}
	if s.notReadySince = s.node.Since; !earlier.IsZero() && earlier.Before(s.notReadySince) {
		s.notReadySince = earlier
	}
	s.graces[notReady] = s.notReadySince
	// With no grace a node is down at once, even for a clock that runs behind its own.
	if grace := r.State.Policy().Grace; grace > 0 && !s.node.Deleted && !s.node.OutOfService && !s.node.Excluded {
		s.up, s.graceEnd = r.Now.Before(s.notReadySince.Add(grace)), backoff.Next(r.Now, s.notReadySince.Add(grace))
	}
}

func (r *Ranking) checkServing(s *standing) {
	policy, local := r.State.Policy(), r.Local.Node == s.node.Name
	names := s.report.SharedNames()
	if local {
		names = append(names, r.inPool(s.node, r.Local.Server.Entries)...)
	}
	inDNS := len(names) > 0

	r.observe(s, Network, s.node.Withdrawal(desired.HasNetwork) == nil, true, inDNS)
	if len(policy.IngressServices) > 0 {
		ready, known := r.State.Endpoint(s.node, policy.IngressServices...)
		r.observe(s, Controller, ready, known, inDNS)
	} else if len(policy.ServingPorts) > 0 && (!local || r.Local.Ports != NotProbed) {
		r.observe(s, Ports, r.Local.Ports == PortOpen, local, inDNS)
	}
	if policy.Guard {
		missing := func(set string) bool { return !slices.Contains(r.Local.Server.Sets, set) }
		r.observe(s, Firewall, !slices.ContainsFunc(s.node.Sets, missing), local, inDNS)
	}

	var leadHere map[types.NamespacedName]bool
	for service := range r.State.Services() {
		if leadHere == nil {
			leadHere = r.servicesOf(s.node, names)
		}
		ready, known := r.State.Endpoint(s.node, service)
		r.observe(s, endpointOf(service), ready, known, leadHere[service])
	}
}

func (r *Ranking) servicesOf(node desired.Node, names []landb.Name) map[types.NamespacedName]bool {
	services := map[types.NamespacedName]bool{}
	for _, name := range names {
		for backend := range r.State.Backends(node, name) {
			services[backend.Service] = true
		}
	}
	return services
}

// observe moves a check on from the node's report. If its result is not known here, the report stands.
// A check with no verdict yet gets a grace if DNS already leads to the node. One that is down and out of DNS starts anew.
func (r *Ranking) observe(s *standing, check Check, passes, known, inDNS bool) {
	var health Health
	if s.report != nil && (s.up || inDNS) {
		health = s.report.Checks[check]
	}
	if known && health.Verdict == "" {
		if health.Verdict = Pending; inDNS {
			health.Verdict = Failing
		}
	}
	if known {
		end := r.Now
		if seen := (observation{s.node.Name, check, passes}); health.contradictedBy(passes) {
			since, running := r.History[seen]
			if !running {
				since = r.Now
			}
			s.graces[seen], end = since, since.Add(r.State.Policy().NotServingGrace)
		}
		health, s.graceEnd = health.after(passes, !r.Now.Before(end)), backoff.Next(r.Now, s.graceEnd, end)
	}
	// Most Services have no endpoint on most nodes, which would only fill the report.
	if health.Verdict != "" && (health.Verdict != Pending || !check.IsEndpoint()) {
		s.checks[check] = health
	}
}
