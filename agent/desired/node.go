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

	Sets []string
	// Pool is the classes that the node is narrowed to; empty narrows nothing.
	Pool []source.Class
	// Host and Aliases are as the user wrote them, and may be invalid.
	Host    string
	Aliases []string

	// Withdrawal is the reason to step out that an ingress node's own object shows.
	Withdrawal Withdrawal
	// badWithdraw is a value of WithdrawAnnotation that is no boolean.
	badWithdraw string
	// approvals are the ids in ApproveAnnotation.
	approvals []string
}

// ReadNode trims a Node. The result shares no map with it.
func (p Policy) ReadNode(n *corev1.Node) Node {
	declared := func(key string) string {
		if value, annotated := n.Annotations[key]; annotated {
			return value
		}
		return n.Labels[key]
	}
	node := Node{
		Name:       n.Name,
		UID:        n.UID,
		ProviderID: n.Spec.ProviderID,
		Exclude:    source.ReadExclusion(n.Annotations),
		Sets:       landb.SplitList(declared(SetAnnotation)),
		Pool:       source.ParseClasses(declared(source.PoolAnnotation)),
		Host:       source.Unquote(n.Annotations[HostAnnotation]),
		Aliases:    landb.SplitList(n.Annotations[AliasesAnnotation]),
		approvals:  landb.SplitList(strings.ToLower(n.Annotations[ApproveAnnotation])),
	}
	node.Ingress = !node.Exclude.Excludes() && slices.ContainsFunc(p.IngressNodes, func(s labels.Selector) bool {
		return s.Matches(labels.Set(n.Labels))
	})
	if node.Ingress {
		node.Withdrawal = p.readWithdrawal(n)
		if _, valid := source.Switch(n.Annotations[WithdrawAnnotation]); !valid {
			node.badWithdraw = n.Annotations[WithdrawAnnotation]
		}
		if !metav1.HasAnnotation(n.ObjectMeta, SetAnnotation) && !metav1.HasLabel(n.ObjectMeta, SetAnnotation) {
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

// Object returns the Node as the subject of an Event or a Skip.
func (n Node) Object() source.Object {
	return source.Object{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID}
}

// Locator returns how the Node names its server.
func (n Node) Locator() nova.Locator { return nova.Locator{NodeName: n.Name, ProviderID: n.ProviderID} }

// Equal reports whether two readings of a Node agree.
func (n Node) Equal(other Node) bool { return reflect.DeepEqual(n, other) }

// label is the node's own name in the domain, which LANDB refuses as an alias.
func (n Node) label() landb.Name {
	return landb.Name(strings.TrimSuffix(strings.ToLower(n.Name), landb.Domain))
}
