package landbalias

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/desired"
)

// The reasons of the condition InDNS.
const (
	resolves   = "InDNS"
	waiting    = "Waiting"
	differs    = "DNSDiffers"
	dnsUnknown = "Unknown"
)

const (
	pollPeriod = 30 * time.Second
	// queryTries keeps one lost packet from changing a condition.
	queryTries = 2
)

// comparison is how an answer of DNS stands to the nodes that carry the name.
type comparison struct {
	// given and missing count the carriers, stale the other nodes that DNS gives, and outside the addresses of no node.
	given, missing, stale, outside int
}

func compare(nodes []desired.Node, carriers, failing []string, answer []netip.Addr) (c comparison) {
	outside := slices.Clone(answer)
	for _, node := range nodes {
		inAnswer := slices.ContainsFunc(node.Addresses, func(a netip.Addr) bool { return slices.Contains(answer, a) })
		outside = slices.DeleteFunc(outside, func(a netip.Addr) bool { return inAnswer && slices.Contains(node.Addresses, a) })
		switch carries := slices.Contains(carriers, node.Name); {
		case slices.Contains(failing, node.Name): // else both conditions could be True while no address answers
		case carries && inAnswer:
			c.given++
		case carries && slices.ContainsFunc(node.Addresses, netip.Addr.Is4): // DNS is asked for no other
			c.missing++
		case inAnswer:
			c.stale++
		}
	}
	c.outside = len(outside)
	return c
}

func (c comparison) agrees() bool { return c.given > 0 && c.missing+c.stale == 0 }

// resolution is what is known of one name in DNS.
type resolution struct {
	carriers, failing []string
	// inherited is set for a name that had carriers before this term, until DNS has answered.
	inherited bool
	// changed is when the carriers changed. It is zero once DNS agrees, or if the change came before this term.
	changed time.Time
	// expected is when DNS should give a carrier. It is zero while it does, and until that is known.
	expected time.Time

	answer   []netip.Addr
	answered time.Time
	comparison
	// failures counts the queries that have failed since the answer.
	failures int
}

// compare takes in a new answer, or new carriers.
func (r *resolution) compare(nodes []desired.Node, now time.Time, lag time.Duration) {
	if r.comparison = compare(nodes, r.carriers, r.failing, r.answer); r.agrees() {
		r.changed = time.Time{}
	}
	if r.given > 0 || r.missing == 0 {
		r.expected = time.Time{}
	} else if r.expected.IsZero() {
		r.expected = now.Add(lag).Truncate(time.Second).Add(time.Second) // as it is stored
	}
}

// take returns how long DNS took to agree, if that was seen: the answer before came after
// the change and did not agree, and no outage lies between the two.
func (r *resolution) take(answer []netip.Addr, nodes []desired.Node, now time.Time, lag time.Duration) (took time.Duration, measured bool) {
	took, measured = now.Sub(r.changed), !r.changed.IsZero() && !r.answered.Before(r.changed) && r.failures < queryTries
	r.answer, r.answered, r.inherited, r.failures = answer, now, false, 0
	r.compare(nodes, now, lag)
	return took, measured && r.agrees()
}

// pause returns how long to wait after a query.
func (r *resolution) pause(now time.Time, lag, sweep time.Duration) time.Duration {
	switch untilDiffers := r.expected.Add(lag).Sub(now); {
	case r.failures > 0 && r.failures < queryTries:
		return 0
	case r.failures == 0 && r.agrees():
		return sweep
	case untilDiffers > 0:
		return min(pollPeriod, sweep, untilDiffers)
	}
	return min(pollPeriod, sweep)
}

// finding is the condition InDNS, less its type and time.
type finding struct {
	status          metav1.ConditionStatus
	reason, message string
	expected        time.Time
}

var (
	notChecked = finding{status: metav1.ConditionUnknown, reason: dnsUnknown, message: "DNS is not asked, since the agents run without --check-dns."}
	// notAsked leaves a stored condition as it is.
	notAsked   = finding{status: metav1.ConditionUnknown, reason: dnsUnknown, message: "DNS has not been asked yet."}
	notCarried = finding{status: metav1.ConditionFalse, reason: waiting, message: "No server is known to carry the name; see the condition Published."}
)

// finding says DNSDiffers only of an answer that came after twice the lag.
func (r *resolution) finding(lag time.Duration) finding {
	expected, others := r.expected.UTC().Format(time.RFC3339), fmt.Sprintf("Addresses outside the cluster: %d.", r.outside)
	if r.stale > 0 {
		others += fmt.Sprintf(" Nodes that DNS gives and that do not carry it: %d.", r.stale)
	}
	switch {
	case r.failures >= queryTries:
		return finding{metav1.ConditionUnknown, dnsUnknown, "DNS cannot be asked; the leader's log says why.", r.expected}
	case r.inherited:
		return notAsked
	case r.given+r.missing == 0:
		return finding{status: metav1.ConditionUnknown, reason: dnsUnknown, message: "No Node that carries the name has an IPv4 address in its status."}
	case r.given > 0:
		return finding{status: metav1.ConditionTrue, reason: resolves, message: fmt.Sprintf("DNS gives %d of the %d nodes that carry it. %s", r.given, r.given+r.missing, others)}
	case r.answered.Before(r.expected.Add(lag)):
		return finding{metav1.ConditionFalse, waiting, fmt.Sprintf("DNS should have it by %s. %s", expected, others), r.expected}
	}
	return finding{metav1.ConditionFalse, differs, fmt.Sprintf("DNS gives no node that carries it, though it should since %s. %s What to do: look the name up in LANDB.", expected, others), r.expected}
}
