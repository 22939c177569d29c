// Package status says how each name and node stands, by the agents' reports. The commands and the
// LandbAlias objects all ask here, so they cannot disagree. It does no I/O, and nothing is decided from it.
package status

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
)

// State is the word that users are shown for a reason. The values appear in JSON output.
type State string

// StateOf returns a reason's word.
func StateOf(why reason.Reason) State { return State(why.Word()) }

// Is reports whether the state is the word for a reason.
func (s State) Is(why reason.Reason) bool { return s == StateOf(why) }

// Cluster is the view of one snapshot. It is never changed.
type Cluster struct {
	State *desired.State

	snapshot cluster.Snapshot
	// servers has one for each Node that has or asks for anything, by name, and then those with no Node.
	servers  []*server
	requests func() map[string][]Request
}

// server is all that is known of one. If it has no Node, that is marked as deleted.
type server struct {
	desired.Want
	id     nova.ServerID
	name   string
	leases []claim.Lease
	// stored is the holder's report. Report is its placement, or the reading's.
	stored  claim.Report
	report  *placement.Report
	reading *preview.Server
	number  landb.Suffix
	view    func(landb.Name) placement.View
}

// New returns the view. The snapshot should have every Node and every Lease.
// Readings are what Nova says of the cluster's servers. If given, they take the place of the stored reports.
func New(snapshot cluster.Snapshot, policy desired.Policy, now time.Time, readings ...preview.Server) *Cluster {
	facts := snapshot.Placement(policy, now)
	c := &Cluster{State: facts.State, snapshot: snapshot}
	c.requests = sync.OnceValue(c.requestsByHost)
	read, leases := map[string]*preview.Server{}, claim.ByNode(snapshot.Nodes, snapshot.Leases)
	for _, r := range readings {
		if !r.NotOurs && !r.Forgotten {
			read[r.Node.Name], facts.Reports[r.Node.Name] = &r, &r.Report
		}
	}
	ranking := placement.Rank(facts)
	for _, node := range snapshot.Nodes {
		report := facts.Reports[node.Name]
		if node.Ingress || node.DeclaresSets || node.Host != "" || len(node.Aliases)+len(leases[node.Name]) > 0 || report != nil && !report.Empty() {
			c.add(ranking, node, leases[node.Name], read[node.Name])
		}
	}
	slices.SortFunc(c.servers, func(a, b *server) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	for _, r := range readings {
		if r.Forgotten && !r.Unclaimed {
			c.add(ranking, r.Node, nil, &r)
		}
	}
	for _, l := range snapshot.Leases {
		if name := l.Holder.Node; len(readings) == 0 && !slices.ContainsFunc(leases[name], l.SameHolder) {
			left := slices.DeleteFunc(slices.Clone(snapshot.Leases), func(other claim.Lease) bool { return other.Holder != l.Holder })
			leases[name] = append(leases[name], left...)
			c.add(ranking, desired.Node{Name: name, Deleted: true}, left, nil)
		}
	}
	return c
}

func (c *Cluster) add(ranking *placement.Ranking, node desired.Node, leases []claim.Lease, reading *preview.Server) {
	lease, _ := claim.Reporting(leases)
	s := &server{
		Want: c.State.Want(node), view: ranking.Viewer(node), leases: leases, reading: reading,
		id: lease.Holder.Server, number: lease.Number, stored: lease.Report, report: lease.Report.Placement,
	}
	if reading != nil {
		if s.id, s.name, s.report = reading.ID, reading.Name, &reading.Report; s.Numbered() {
			s.number = reading.Number
		}
	}
	c.servers = append(c.servers, s)
}

func (s *server) title() string { return cmp.Or(s.Node.Name, s.name) }

// unknown reports whether nothing tells what the server carries. A node with no claim has published no shared name.
func (s *server) unknown() bool { return s.report == nil && s.number != landb.NoSuffix }

// Healthy reports whether every admitted name is served and on all the nodes that should carry it,
// every node has its sets, and nothing is held. With a live leader, that is when status exits 0.
func (c *Cluster) Healthy() bool {
	return !slices.ContainsFunc(c.Names(), func(s Summary) bool { return s.Incomplete }) &&
		!slices.ContainsFunc(c.Nodes(), func(n Node) bool { return n.Incomplete || len(n.Holds) > 0 })
}
