// Package preview runs [placement.Evaluate] over every Node and its server, to say what the
// agents and the leader will do and what stands in their way. It does no I/O.
package preview

import (
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// Project is what Nova says, and which of it is the cluster's.
type Project struct {
	// IDs are the marks that count as the cluster's. SharedID is set if the first was given, so that another cluster may have it too.
	IDs      []landb.ClusterID
	SharedID bool
	Servers  []nova.Server
	Quota    int
	// Misplaced has the error of each node whose providerID is not of this region.
	Misplaced map[string]error
}

// Inputs is all that a preview is made from.
type Inputs struct {
	cluster.Snapshot
	Policy  desired.Policy
	Now     time.Time
	Project Project
}

// Preview is what the agents and the leader make of the inputs.
type Preview struct {
	Inputs
	Ranking *placement.Ranking
	// Servers has one for each Node, in order, and then the forgotten ones.
	Servers []Server
}

// Server is what one server carries, and where it is heading.
type Server struct {
	nova.Server
	placement.Result
	// Lease has the stored report, if there is one.
	Lease claim.Lease
	// Number is the one that the node ends on.
	Number landb.Suffix
	// Has is what the server carries, and Wanted what it should now. Both are sorted.
	Has, Wanted []landb.Entry
	// After is the metadata once the agent has acted, and OverQuota what that leaves out.
	After     landb.Metadata
	OverQuota []landb.Entry

	// Err says why the node has no server.
	Err error
	// NotOurs is set if a NotReady node's server is another cluster's or another node's.
	NotOurs bool
	// Forgotten is set if no Node has the server. Unclaimed is set if the leader leaves it, since only a shared id speaks for it.
	Forgotten, Unclaimed bool
}

// New evaluates every server of the cluster.
func New(in Inputs) *Preview {
	c := in.Placement(in.Policy, in.Now)
	c.IDs = in.Project.IDs
	p := &Preview{Inputs: in, Ranking: placement.Rank(c.Assuming(in.Project.Servers))}
	numbers, leases := claim.Numbers(p.Ranking, in.Leases, in.Project.Servers), claim.ByNode(in.Nodes, in.Leases)
	ofReadyNode := map[nova.ServerID]bool{}
	for _, node := range in.Nodes {
		s := Server{Number: landb.NoSuffix, Err: in.Project.Misplaced[node.Name]}
		if s.Err == nil {
			s.Server, s.Err = node.Locator().Among(in.Project.Servers)
		}
		if number, numbered := numbers[node.Name]; numbered {
			s.Number = number
		}
		s.Lease, _ = claim.Reporting(slices.DeleteFunc(leases[node.Name], func(l claim.Lease) bool {
			return s.Err == nil && l.Holder.Server != "" && l.Holder.Server != s.ID
		}))
		ofReadyNode[s.ID] = ofReadyNode[s.ID] || node.Ready
		p.Servers = append(p.Servers, p.evaluate(s, node))
	}
	for i := range p.Servers {
		if s := &p.Servers[i]; s.Err == nil && !s.Node.Ready && (s.Untouched() || ofReadyNode[s.ID]) {
			s.NotOurs, s.After = true, s.Metadata
		}
	}
	for _, server := range desired.Nodeless(in.Project.Servers, in.Nodes) {
		p.addIfForgotten(server)
	}
	return p
}

func (p *Preview) evaluate(s Server, node desired.Node) Server {
	var last placement.Report
	if stored := s.Lease.Report.Placement; stored != nil {
		last = *stored
	}
	server := placement.ReadServer(s.ID, s.Metadata)
	server.TakenOver = last.Owner != ""
	s.Result = placement.Evaluate(p.Ranking, node, server, last)
	if s.Has, s.Wanted = server.Entries, s.Entries(s.Number); s.Err == nil {
		s.After, s.OverQuota = s.Outcome(s.Metadata, s.Number, p.Project.Quota)
	}
	return s
}

// addIfForgotten takes a server of no Node, if it has the cluster's mark or is in one of its Leases.
func (p *Preview) addIfForgotten(server nova.Server) {
	lease, claimed := claim.Reporting(slices.DeleteFunc(slices.Clone(p.Leases), func(l claim.Lease) bool { return l.Holder.Server != server.ID }))
	if !claimed && !p.IsMarked(server) {
		return
	}
	s := p.evaluate(Server{Server: server, Lease: lease, Number: landb.NoSuffix, Forgotten: true}, desired.Node{Ingress: lease.IsClaim(), Deleted: true})
	if s.Unclaimed = !claimed && p.Project.SharedID; s.Unclaimed {
		s.After = s.Metadata
	}
	if !s.Foreign {
		p.Servers = append(p.Servers, s)
	}
}

// IsMarked reports whether a server has the cluster's mark.
func (p *Preview) IsMarked(server nova.Server) bool {
	return slices.Contains(p.Project.IDs, server.Metadata.Owner())
}

// Outside returns the project's servers that nothing shows to be this cluster's. A given id does not, and the UID does.
func (p *Preview) Outside() []nova.Server {
	return slices.DeleteFunc(slices.Clone(p.Project.Servers), func(server nova.Server) bool {
		return slices.ContainsFunc(p.Servers, func(s Server) bool {
			return s.ID == server.ID && (!s.Unclaimed || s.Metadata.Owner() != p.Project.IDs[0])
		})
	})
}

// Holds returns the server's holds. But for what was set by hand, one has an id only if the agent
// holds just the same: under other settings it may hold more, and the id would approve that too.
func (s Server) Holds() []placement.Held {
	if s.Forgotten || s.NotOurs {
		return nil
	}
	holds, stored := s.Report.Holds(), s.Lease.Report.Placement.Holds()
	for i, hold := range holds {
		if !strings.HasPrefix(hold.ID, "hand-") && !slices.ContainsFunc(stored, func(h placement.Held) bool {
			return h.ID == hold.ID && slices.Equal(h.Names, hold.Names) && slices.Equal(h.Sets, hold.Sets)
		}) {
			holds[i].ID = ""
		}
	}
	return holds
}

// Named returns the entries of one name in a sorted list.
func Named(entries []landb.Entry, name landb.Name) []landb.Entry {
	first, _ := slices.BinarySearchFunc(entries, name, func(e landb.Entry, name landb.Name) int { return strings.Compare(string(e.Name), string(name)) })
	end := first
	for end < len(entries) && entries[end].Name == name {
		end++
	}
	return entries[first:end:end]
}
