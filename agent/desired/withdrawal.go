package desired

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// Withdrawal is a reason for an ingress node to give up its shared names. The zero value is none.
type Withdrawal string

// The reasons to withdraw. All but the first and the last are values of --withdraw-on.
const (
	Annotated          Withdrawal = "annotation"
	Cordon             Withdrawal = "cordon"
	ExcludeLabel       Withdrawal = "exclude-label"
	Deletion           Withdrawal = "deletion"
	NetworkUnavailable Withdrawal = "network-unavailable"
	NotServing         Withdrawal = "not-serving"
)

// Cause returns the reason in words.
func (w Withdrawal) Cause() string {
	return map[Withdrawal]string{
		Annotated:          "node has the annotation " + WithdrawAnnotation,
		Cordon:             "node is cordoned",
		ExcludeLabel:       "node has the label " + corev1.LabelNodeExcludeBalancers,
		Deletion:           "node is being deleted",
		NetworkUnavailable: "node's network is unavailable",
		NotServing:         "ingress controller has no ready endpoint on the node",
	}[w]
}

// ParseWithdrawals reads the list of --withdraw-on.
func ParseWithdrawals(list string) ([]Withdrawal, error) {
	var reasons []Withdrawal
	for _, item := range landb.SplitList(strings.ToLower(list)) {
		if !slices.Contains([]Withdrawal{Cordon, ExcludeLabel, Deletion, NetworkUnavailable}, Withdrawal(item)) {
			return nil, fmt.Errorf("%q is not %s, %s, %s or %s", item, Cordon, ExcludeLabel, Deletion, NetworkUnavailable)
		}
		reasons = append(reasons, Withdrawal(item))
	}
	return reasons, nil
}

// readWithdrawal returns the first reason that the Node itself shows.
func (p Policy) readWithdrawal(n *corev1.Node) Withdrawal {
	if asked, _ := source.Switch(n.Annotations[WithdrawAnnotation]); asked {
		return Annotated
	}
	for _, reason := range p.WithdrawOn {
		if reason.holds(n) {
			return reason
		}
	}
	return ""
}

func (w Withdrawal) holds(n *corev1.Node) bool {
	switch w {
	case Cordon:
		return n.Spec.Unschedulable
	case ExcludeLabel:
		value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
		return labelled && !strings.EqualFold(value, "false")
	case Deletion:
		return n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
		})
	case NetworkUnavailable:
		return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue
		})
	default:
		return false
	}
}
