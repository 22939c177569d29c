package desired

import (
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/source"
)

// The annotations that only a Node has.
const (
	SetAnnotation      = "landb.cern.ch/set"
	HostAnnotation     = "landb.cern.ch/host"
	AliasesAnnotation  = "landb.cern.ch/aliases"
	WithdrawAnnotation = "landb.cern.ch/withdraw"
	ApproveAnnotation  = "landb.cern.ch/approve-removal"
)

// Node is all that matters of a Kubernetes Node. A heartbeat changes none of it.
type Node struct {
	Name       string
	UID        types.UID
	ProviderID string

	Ready bool
	// Since is when the Ready condition last changed; zero without one.
	Since time.Time
	// Ingress is set if the node has an ingress label and has not opted out.
	Ingress bool
	Exclude source.Exclusion
	// Deleted is set by the leader, on its last reading of a Node that is gone.
	Deleted bool
	// OutOfService is set if the node has that taint.
	OutOfService bool

	Sets []string
	// DeclaresSets is set if they are from the Node itself, and not from the policy.
	DeclaresSets bool
	// Pool is the classes that the node is narrowed to; empty narrows nothing.
	Pool []source.Class
	// Host and Aliases are as the user wrote them, and may be invalid.
	Host    string
	Aliases []string

	// Withdrawals are the signs that an ingress node should give up its shared names.
	Withdrawals []*Withdrawal
	// WithdrawAlways has it do so even if no other node has them.
	WithdrawAlways bool
	// badWithdraw is a value of WithdrawAnnotation that is no boolean.
	badWithdraw string
	// Approvals are the ids in ApproveAnnotation.
	Approvals []string
}

// ReadNode trims a Node. The result shares no map with it.
func (p Policy) ReadNode(n *corev1.Node) Node {
	node := Node{
		Name:       n.Name,
		UID:        n.UID,
		ProviderID: n.Spec.ProviderID,
		Exclude:    source.ReadExclusion(n.Annotations),
		Sets:       landb.SplitList(declared(n, SetAnnotation)),
		Pool:       source.ParseClasses(declared(n, source.PoolAnnotation)),
		Host:       source.Unquote(n.Annotations[HostAnnotation]),
		Aliases:    landb.SplitList(n.Annotations[AliasesAnnotation]),
		Approvals:  landb.SplitList(strings.ToLower(n.Annotations[ApproveAnnotation])),
	}
	node.Ingress = !node.Exclude.Excludes() && slices.ContainsFunc(p.IngressNodes, func(s labels.Selector) bool {
		return s.Matches(labels.Set(n.Labels))
	})
	node.OutOfService = hasTaint(n, corev1.TaintNodeOutOfService)
	node.DeclaresSets = metav1.HasAnnotation(n.ObjectMeta, SetAnnotation) || metav1.HasLabel(n.ObjectMeta, SetAnnotation)
	node.WithdrawAlways = withdrawsAlways(n)
	if node.Ingress {
		node.Withdrawals = p.readWithdrawals(n)
		if _, valid := source.Switch(declared(n, WithdrawAnnotation)); !valid && !node.WithdrawAlways {
			node.badWithdraw = declared(n, WithdrawAnnotation)
		}
		if !node.DeclaresSets {
			node.Sets = p.IngressSets
		}
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			node.Ready, node.Since = c.Status == corev1.ConditionTrue, c.LastTransitionTime.UTC()
		}
	}
	return node
}

// declared returns an annotation's value or, without one, that of the label of the same name.
func declared(n *corev1.Node, key string) string {
	if value, annotated := n.Annotations[key]; annotated {
		return value
	}
	return n.Labels[key]
}

// Object returns the Node as the subject of an Event or a Skip.
func (n Node) Object() source.Object {
	return source.Object{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID}
}

// Locator returns how the Node names its server.
func (n Node) Locator() nova.Locator { return nova.Locator{NodeName: n.Name, ProviderID: n.ProviderID} }

// SharesPool reports whether some class is in the pools of both nodes.
func (n Node) SharesPool(other Node) bool {
	return len(n.Pool) == 0 || len(narrow(n.Pool, other.Pool)) > 0
}

// Equal reports whether two readings of a Node agree.
func (n Node) Equal(other Node) bool { return reflect.DeepEqual(n, other) }

// label is the node's own name in the domain, which LANDB refuses as an alias.
func (n Node) label() landb.Name {
	return landb.Name(strings.TrimSuffix(strings.ToLower(n.Name), landb.Domain))
}
