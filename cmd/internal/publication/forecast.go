// Package publication says where each name is, where it is heading, and what stands
// in its way. The commands and the LandbAlias objects all ask here, so they cannot
// disagree. It does no I/O, and nothing is decided from it.
package publication

import (
	"slices"
	"sort"
	"time"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/leader"
)

// Facts is all that a forecast is made from.
type Facts struct {
	cluster.Snapshot
	Policy desired.Policy
	Now    time.Time
	// Project is nil where Nova is not read. Then the claims' reports say what servers carry.
	Project *Project
}

// Project is what Nova says.
type Project struct {
	ClusterID landb.ClusterID
	Servers   []nova.Server
	Quota     int
	// Misplaced has the error of each node whose providerID is not of this region.
	Misplaced map[string]error
}

// Forecast is what the agents and the leader make of the facts.
type Forecast struct {
	Facts
	State *desired.State
	// Servers has one for each Node, in order, and then those that the cluster has forgotten.
	// Without a Project, it leaves out the Nodes that have nothing to do with any name.
	Servers []Server

	// others has the entries on the rest of the project's servers, and shared those of their names that are wanted here.
	others map[landb.Name][]outsideEntry
	shared []landb.Name
	// freeOffset is past every number that others use for a shared name.
	// A gap below them would not do, since the cluster may grow.
	freeOffset landb.Suffix
}

// Server is what one server carries, and where it is heading. A forgotten one has no Want.
type Server struct {
	// Want has passed the gate.
	desired.Want
	nova.Server
	// Number is the one that the node ends on.
	Number landb.Suffix
	// Claims has the node's own, and Report is what they say.
	Claims []suffix.Claim
	Report suffix.Report
	// Err says why the node has no server.
	Err error
	// NotOurs is set if a NotReady node's server is another cluster's or another node's.
	NotOurs bool
	// After is the metadata once the agent has acted, and OverQuota what it leaves out. Both need a Project.
	After     landb.Metadata
	OverQuota []landb.Entry

	// has is what the server carries, wanted what it should now, and eligible what it would if it did not step out.
	has, wanted, eligible []landb.Entry
	// unknown is set if nothing tells what the server carries.
	unknown bool
}

// Suppose returns the facts as they would be if each Node were edited.
func (f Facts) Suppose(edit func(*desired.Node)) Facts {
	f.Nodes = slices.Clone(f.Nodes)
	for i := range f.Nodes {
		edit(&f.Nodes[i])
	}
	return f
}

// Forecast passes every server through the gate, as its agent or the leader would.
func (f Facts) Forecast() *Forecast {
	f.Inventories = suffix.Inventories(f.Nodes, f.Claims)
	servers, project := f.locate(), []nova.Server(nil)
	if f.Project != nil {
		project = f.Project.Servers
		for _, s := range servers {
			if s.Node.Ingress && s.Err == nil && f.Inventories[s.Node.Name] == nil { // only its server tells what it can vouch for
				f.Inventories[s.Node.Name] = &desired.Inventory{Shared: landb.Names(s.Metadata.Entries())}
			}
		}
	}
	state := f.Policy.Decide(f.Inputs, f.Now)
	numbers := suffix.Forecast(state, f.Claims, project)
	for i := range servers {
		s := &servers[i]
		if s.Want, s.Number = state.Want(s.Node), landb.NoSuffix; s.Numbered() {
			s.Number = numbers[s.Node.Name]
		}
		if s.has = s.Metadata.Entries(); f.Project == nil {
			s.has = s.reportedEntries()
		}
		s.eligible = s.Entries(s.Number)
		s.Want = s.Gate(s.has, desired.Past{Inventory: s.reported(), Claimed: len(s.Claims) > 0}, f.Now)
		s.wanted = s.Entries(s.Number)
	}
	forecast := &Forecast{Facts: f, State: state, Servers: servers}
	if f.Project == nil {
		forecast.addLeftoverClaims()
	} else {
		forecast.predictWrites()
		forecast.addForgotten()
		forecast.addOtherHolders()
	}
	return forecast
}

// locate pairs each Node with its claims and its server.
func (f Facts) locate() []Server {
	var servers []Server
	for _, node := range f.Nodes {
		s := Server{Want: desired.Want{Node: node}, Claims: suffix.Of(node, f.Claims)}
		switch {
		case f.Project != nil:
			if s.Err = f.Project.Misplaced[node.Name]; s.Err == nil {
				s.Server, s.Err = node.Locator().Among(f.Project.Servers)
			}
			s.Claims = slices.DeleteFunc(s.Claims, func(c suffix.Claim) bool { return s.Err == nil && c.Holder.Server != s.ID })
		case len(s.Claims) > 0:
			s.ID = s.Claims[0].Holder.Server
		case !node.Ingress && node.Host == "" && len(node.Aliases) == 0:
			continue
		}
		for _, c := range s.Claims {
			if s.Report.Inventory == nil {
				s.Report = c.Report
			}
		}
		// An ingress node with no claim has published nothing. Any other node needs none to publish.
		s.unknown = f.Project == nil && s.Report.Inventory == nil && (len(s.Claims) > 0 || !node.Ingress)
		servers = append(servers, s)
	}
	return servers
}

func (s Server) reported() desired.Inventory {
	if s.Report.Inventory == nil {
		return desired.Inventory{}
	}
	return *s.Report.Inventory
}

// reportedEntries rebuilds the server's entries from its report, which has only their names.
func (s Server) reportedEntries() []landb.Entry {
	var entries []landb.Entry
	inventory := s.reported()
	numbered := slices.Clone(inventory.Shared)
	for _, removal := range inventory.Removals {
		numbered = append(numbered, removal.Names...)
	}
	for _, name := range numbered {
		entries = append(entries, landb.Entry{Name: name, Suffix: s.Claims[0].Number})
	}
	for _, name := range inventory.Own {
		entries = append(entries, append(named(s.Declared(), name), landb.Entry{Name: name, Suffix: landb.NoSuffix})[0])
	}
	return landb.Sorted(entries)
}

// addLeftoverClaims adds the servers that no Node has any more, and that the leader has yet to clear.
func (f *Forecast) addLeftoverClaims() {
	for _, c := range f.Claims {
		if !slices.ContainsFunc(f.Servers, func(s Server) bool { return s.ID == c.Holder.Server }) {
			s := Server{Server: nova.Server{ID: c.Holder.Server, Name: c.Holder.Node}, Number: landb.NoSuffix, Claims: []suffix.Claim{c}, Report: c.Report}
			s.has = s.reportedEntries()
			f.Servers = append(f.Servers, s)
		}
	}
}

func (f *Forecast) predictWrites() {
	inUse := map[nova.ServerID]bool{}
	for _, s := range f.Servers {
		inUse[s.ID] = inUse[s.ID] || s.Err == nil && s.Standing != desired.Down
	}
	for i := range f.Servers {
		s := &f.Servers[i]
		if s.NotOurs = s.Standing == desired.Down && (inUse[s.ID] || s.Frozen(s.Metadata, f.Project.ClusterID)); s.NotOurs {
			s.After = s.Metadata
		} else if s.Err == nil {
			s.After, s.OverQuota = s.Outcome(s.Metadata, s.Number, f.Project.Quota, f.Project.ClusterID)
		}
	}
}

// addForgotten adds the servers that no Node has, and that the leader will clear.
func (f *Forecast) addForgotten() {
	all := f.Project.Servers
	// A leftover claim makes the leader clear a server that bears no mark.
	claimed := slices.DeleteFunc(slices.Clone(all), func(server nova.Server) bool {
		return !slices.ContainsFunc(f.Claims, func(c suffix.Claim) bool { return c.Holder.Server == server.ID })
	})
	for _, server := range append(leader.Forgotten(all, f.Nodes, f.Project.ClusterID), leader.Forgotten(claimed, f.Nodes, "")...) {
		have := server.Metadata
		f.Servers = append(f.Servers, Server{Server: server, Number: landb.NoSuffix, After: have.After(have.ClearCalls()...), has: have.Entries()})
	}
}

// named returns the entries of one name in a sorted list.
func named(entries []landb.Entry, name landb.Name) []landb.Entry {
	first := sort.Search(len(entries), func(i int) bool { return entries[i].Name >= name })
	end := sort.Search(len(entries), func(i int) bool { return entries[i].Name > name })
	return entries[first:end:end]
}
