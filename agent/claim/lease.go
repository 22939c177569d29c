// Package claim keeps what agents store in Leases: the claims that give each ingress
// node a number that no other holds, and the reports. It also has the confirmation that precedes every write.
//
// LANDB lets one server at a time hold "app--load-1-", and no central writer
// orders the moves. So a number is claimed before it is written, and given back
// only once it has left the server.
package claim

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// The stored form of a Lease. Every later release must be able to read it.
const (
	claimPrefix         = "landb-suffix-"
	nodePrefix          = "landb-node-"
	nodeLabel           = "landb.cern.ch/node-report"
	serverAnnotation    = "landb.cern.ch/server-id"
	refusedAnnotation   = "landb.cern.ch/refused"
	overQuotaAnnotation = "landb.cern.ch/over-quota"
	reportAnnotation    = "landb.cern.ch/report"
	pingAnnotation      = "landb.cern.ch/challenged"
)

// These label selectors part the Leases, so that an agent's cost does not follow the number of workers.
const (
	ClaimsSelector     = "!" + nodeLabel
	NodeLeasesSelector = nodeLabel
)

// Holder is who a Lease belongs to. A Node that comes back on a new server is another holder.
type Holder struct {
	Node string
	// Server is empty if the agent could not find it.
	Server nova.ServerID
}

// Lease is the claim to one number, or the place for the report of a node that has no claim.
// It is not renewed and does not expire.
type Lease struct {
	// Number is landb.NoSuffix unless it is a claim.
	Number landb.Suffix
	Holder Holder
	Report Report
	// Pinged is set by the leader when it would act for the holder. A live agent unsets it.
	Pinged bool

	// Reported is when the report was stored, by its writer's clock. Written is when the Lease last changed, by the API server's.
	Reported, Written time.Time
	// UID and Version make an update or a deletion conditional.
	UID     types.UID
	Version string

	// sameReport has an update keep Reported.
	sameReport bool
}

// IsClaim reports whether the Lease stands for a number.
func (l Lease) IsClaim() bool { return l.Number != landb.NoSuffix }

// WithPing returns the Lease as the leader stores it to ask whether the holder's agent is there.
func (l Lease) WithPing() Lease {
	l.Pinged, l.sameReport = true, true
	return l
}

// SameHolder ignores what gives no agent work: a Lease matters when it changes
// hands or is pinged, not each time that its holder confirms it.
func (l Lease) SameHolder(other Lease) bool {
	return l.Number == other.Number && l.Holder == other.Holder && l.UID == other.UID && l.Pinged == other.Pinged
}

// Age returns at least how long ago a time in the report was, given the API server's time. It compares no two clocks.
func (l Lease) Age(t, apiNow time.Time) time.Duration {
	return l.Reported.Sub(t) + apiNow.Sub(l.Written)
}

// Name returns the name of the object.
func (l Lease) Name() string {
	if l.IsClaim() {
		return claimPrefix + strconv.Itoa(int(l.Number))
	}
	if name := nodePrefix + l.Holder.Node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return fmt.Sprintf("%s%x", nodePrefix, sha256.Sum256([]byte(l.Holder.Node)))
}

// object carries the UID because an update creates a missing Lease unless it names one.
func (l Lease) object(now time.Time) *coordinationv1.Lease {
	meta := metav1.ObjectMeta{Name: l.Name(), UID: l.UID, ResourceVersion: l.Version, Annotations: l.Report.annotations()}
	meta.Annotations[serverAnnotation] = string(l.Holder.Server)
	if l.Pinged {
		meta.Annotations[pingAnnotation] = "true"
	}
	if !l.IsClaim() {
		meta.Labels = map[string]string{nodeLabel: "true"}
	}
	if l.sameReport && !l.Reported.IsZero() {
		now = l.Reported
	}
	return &coordinationv1.Lease{ObjectMeta: meta, Spec: coordinationv1.LeaseSpec{HolderIdentity: &l.Holder.Node, RenewTime: &metav1.MicroTime{Time: now}}}
}

// Read returns what an object stands for, unless it is some other Lease.
func Read(object *coordinationv1.Lease) (Lease, bool) {
	l := Lease{
		Number:   landb.NoSuffix,
		Holder:   Holder{ptr.Deref(object.Spec.HolderIdentity, ""), nova.ServerID(object.Annotations[serverAnnotation])},
		Pinged:   metav1.HasAnnotation(object.ObjectMeta, pingAnnotation),
		Reported: ptr.Deref(object.Spec.RenewTime, metav1.MicroTime{}).Time,
		Written:  object.CreationTimestamp.Time,
		UID:      object.UID,
		Version:  object.ResourceVersion,
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(object.Name, claimPrefix)); err == nil && n >= 0 {
		l.Number = landb.Suffix(n)
	}
	if object.Name != l.Name() {
		return Lease{}, false
	}
	for _, fields := range object.ManagedFields {
		if fields.Time != nil && fields.Time.After(l.Written) {
			l.Written = fields.Time.Time
		}
	}
	l.Report = readReport(object.Annotations)
	return l, true
}

// Of returns a Node's Leases, claims first, less those of a server that it no longer has.
func Of(node desired.Node, leases []Lease) []Lease {
	id, given := node.Locator().ID()
	var own []Lease
	for _, l := range leases {
		if l.Holder.Node == node.Name && (!given || l.Holder.Server == id || l.Holder.Server == "" && !l.IsClaim()) {
			own = append(own, l)
		}
	}
	slices.SortFunc(own, func(a, b Lease) int { return int(b.Number - a.Number) })
	return own
}

// Reporting returns the first of one node's Leases that says what its server carries, or else the first.
func Reporting(own []Lease) (Lease, bool) {
	if len(own) == 0 {
		return Lease{Number: landb.NoSuffix}, false
	}
	return own[max(slices.IndexFunc(own, func(l Lease) bool { return l.Report.Placement != nil }), 0)], true
}

// ByNode returns each node's own Leases, for those that have any.
func ByNode(nodes []desired.Node, leases []Lease) map[string][]Lease {
	named, own := map[string][]Lease{}, map[string][]Lease{}
	for _, l := range leases {
		named[l.Holder.Node] = append(named[l.Holder.Node], l)
	}
	for _, node := range nodes {
		if leases := named[node.Name]; len(leases) > 0 {
			own[node.Name] = Of(node, leases)
		}
	}
	return own
}

// Reports returns what each node's Leases say that its server carries.
func Reports(nodes []desired.Node, leases []Lease) map[string]*placement.Report {
	reports := map[string]*placement.Report{}
	for node, own := range ByNode(nodes, leases) {
		if l, _ := Reporting(own); l.Report.Placement != nil {
			reports[node] = l.Report.Placement
		}
	}
	return reports
}

// Claiming returns the names of the nodes that hold a number.
func Claiming(leases []Lease) map[string]bool {
	claiming := map[string]bool{}
	for _, l := range leases {
		if l.IsClaim() {
			claiming[l.Holder.Node] = true
		}
	}
	return claiming
}
