package desired

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/source"
)

// Always is the value of WithdrawAnnotation that gives up names which no other node has.
const Always = "always"

// Question is one of those by which nodes are ranked for a name, in order.
type Question int

// The four questions. Whether a node serves is asked once for each check.
const (
	IsUp Question = iota
	HasNetwork
	HasEndpoint
	HasController
	HasFirewallSets
	IsStaying
	WantsTraffic
)

// Withdrawal is a sign on a Node that it should give up its shared names.
type Withdrawal struct {
	// Name is its value of --withdraw-on.
	Name string
	// Question is the one that the sign answers with no.
	Question Question
	Cause    string
	shows    func(*corev1.Node) bool
}

// Annotated is the sign that counts whatever the settings.
var Annotated = &Withdrawal{"annotation", IsStaying, "node has the annotation " + source.WithdrawAnnotation, func(n *corev1.Node) bool {
	_, on, _ := source.ReadSwitch(n, source.WithdrawAnnotation)
	return on || withdrawsAlways(n)
}}

// withdrawals are the signs that --withdraw-on chooses from.
var withdrawals = []*Withdrawal{
	{"cordon", IsStaying, "node is cordoned", func(n *corev1.Node) bool { return n.Spec.Unschedulable }},
	{"exclude-label", WantsTraffic, "node has the label " + corev1.LabelNodeExcludeBalancers, excludedFromBalancers},
	{"deletion", IsStaying, "node is being deleted", beingDeleted},
	{"network-unavailable", HasNetwork, "node's network is unavailable", networkUnavailable},
}

func withdrawsAlways(n *corev1.Node) bool {
	text, _ := source.Declared(n, source.WithdrawAnnotation)
	return strings.EqualFold(source.Unquote(text), Always)
}

func excludedFromBalancers(n *corev1.Node) bool {
	value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
	return labelled && !strings.EqualFold(value, "false")
}

func beingDeleted(n *corev1.Node) bool {
	return n.DeletionTimestamp != nil || hasTaint(n, "ToBeDeletedByClusterAutoscaler") || hasTaint(n, "karpenter.sh/disrupted")
}

func networkUnavailable(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue
	})
}

func hasTaint(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// ParseWithdrawals reads the list of --withdraw-on.
func ParseWithdrawals(list string) ([]*Withdrawal, error) {
	var names []string
	for _, w := range withdrawals {
		names = append(names, w.Name)
	}
	var chosen []*Withdrawal
	for _, item := range source.List(strings.ToLower(list)) {
		i := slices.Index(names, item)
		if i < 0 {
			return nil, fmt.Errorf("%q is not %s or %s", item, strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
		}
		chosen = append(chosen, withdrawals[i])
	}
	return chosen, nil
}

// readWithdrawals asks of a node without the label, which is not staying as it is, only whether it can serve.
func (p Policy) readWithdrawals(n *corev1.Node, ingress bool) (shown []*Withdrawal) {
	for _, w := range append([]*Withdrawal{Annotated}, p.WithdrawOn...) {
		if (ingress || w.Question < IsStaying) && w.shows(n) {
			shown = append(shown, w)
		}
	}
	return shown
}

// Withdrawal returns the first of the node's signs that answers a question with no, or nil.
func (n Node) Withdrawal(q Question) *Withdrawal {
	if i := slices.IndexFunc(n.Withdrawals, func(w *Withdrawal) bool { return w.Question == q }); i >= 0 {
		return n.Withdrawals[i]
	}
	return nil
}
