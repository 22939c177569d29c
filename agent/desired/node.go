package desired

import (
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Node is all that matters of a Kubernetes Node. A heartbeat changes none of it.
type Node struct {
	Name       string
	UID        types.UID
	ProviderID string
	// Addresses are its internal and external IPs.
	Addresses []netip.Addr

	Ready bool
	// Since is when the Ready condition last changed; zero without one.
	Since time.Time
	// Ingress is set if the node has an ingress label and has not opted out.
	Ingress  bool
	Excluded bool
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

	// Withdrawals are the signs that the node should give up its shared names.
	Withdrawals []*Withdrawal
	// WithdrawAlways has it do so even if no other node has them.
	WithdrawAlways bool
	// Approvals are the ids in ApproveAnnotation.
	Approvals []string

	// unread has the keys and items that could not be read, but for its host and aliases.
	unread []source.Skip
}

// These match what can be an item of a Node's lists.
var (
	className = regexp.MustCompile(`^[a-z0-9][a-z0-9._/-]*$`)
	holdID    = regexp.MustCompile(`^(hand|hold)-[0-9a-z]+$`)
)

// ReadNode trims a Node. The result shares no map with it.
func (p Policy) ReadNode(n *corev1.Node) Node {
	node := Node{
		Name: n.Name, UID: n.UID, ProviderID: n.Spec.ProviderID,
		OutOfService: hasTaint(n, corev1.TaintNodeOutOfService), WithdrawAlways: withdrawsAlways(n),
	}
	node.unread = p.Reader().Misplaced(n, node.Object())
	node.readDeclarations(n)
	node.Ingress = !node.Excluded && slices.ContainsFunc(p.IngressNodes, func(s labels.Selector) bool { return s.Matches(labels.Set(n.Labels)) })
	if node.Withdrawals = p.readWithdrawals(n, node.Ingress); node.Ingress && !node.DeclaresSets {
		node.Sets = p.IngressSets
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			node.Ready, node.Since = c.Status == corev1.ConditionTrue, c.LastTransitionTime.UTC()
		}
	}
	for _, a := range n.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil && !slices.Contains(node.Addresses, ip.Unmap()) {
			node.Addresses = append(node.Addresses, ip.Unmap())
		}
	}
	return node
}

func (n *Node) readDeclarations(o *corev1.Node) {
	check := func(value string, valid bool, why reason.Reason) bool {
		if !valid {
			n.unread = append(n.unread, source.Skip{Value: value, Object: n.Object(), Reason: why})
		}
		return valid
	}
	text, excluded, valid := source.ReadSwitch(o, source.ExcludeAnnotation)
	n.Excluded = check(text, valid, reason.BadExclusion) && excluded
	text, _, valid = source.ReadSwitch(o, source.WithdrawAnnotation)
	check(text, valid || n.WithdrawAlways, reason.BadWithdrawal)

	text, n.DeclaresSets = source.Declared(o, source.SetAnnotation)
	n.Sets = slices.DeleteFunc(source.Sets(text), func(set string) bool { return !check(set, source.IsSet(set), reason.BadSet) })
	text, _ = source.Declared(o, source.PoolAnnotation)
	n.Pool = source.ParseClasses(text)
	for _, class := range n.Pool { // one that cannot be read matches nothing, but still narrows
		check(string(class), className.MatchString(string(class)), reason.BadClass)
	}
	n.Approvals = source.List(strings.ToLower(o.Annotations[source.ApproveAnnotation]))
	for _, id := range n.Approvals {
		check(id, holdID.MatchString(id), reason.BadApproval)
	}
	n.Host, n.Aliases = source.Unquote(o.Annotations[source.HostAnnotation]), source.List(o.Annotations[source.AliasesAnnotation])
}

func (n Node) hasUnread(why reason.Reason) bool {
	return slices.ContainsFunc(n.unread, func(s source.Skip) bool { return s.Reason == why })
}

func (n Node) hasAnyOf(addresses []netip.Addr) bool {
	return slices.ContainsFunc(n.Addresses, func(a netip.Addr) bool { return slices.Contains(addresses, a) })
}

// Object returns the Node as the subject of an Event or a Skip.
func (n Node) Object() source.Object {
	return source.Object{APIVersion: "v1", Kind: source.NodeKind, Name: n.Name, UID: n.UID}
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
