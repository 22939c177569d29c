package preview

import (
	"cmp"
	"fmt"
	"slices"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

const (
	// gap is how many numbers an offset leaves free, for other holders to grow into or to borrow.
	gap = 2
	// headroom puts a suggested entry far enough from the nodes' numbers for the cluster to grow.
	headroom = 100
)

// Holder is an entry of a wanted name that no claim accounts for.
type Holder struct {
	Name       landb.Name    `json:"-"`
	Entry      string        `json:"entry"`
	ServerID   nova.ServerID `json:"serverID"`
	ServerName string        `json:"serverName"`
	// Node is empty outside the cluster.
	Node string `json:"node,omitempty"`
	// Blocks has the nodes that LANDB refuses while the entry is there. If there are any, Remedy is set.
	Blocks []string `json:"blocks"`
	Remedy string   `json:"remedy"`
	// Leaving is set if the agents remove the entry, which they must before others can take the name.
	Leaving bool `json:"-"`

	number landb.Suffix
	// blocksOwn is set if it blocks a node's own entry, which no offset moves.
	blocksOwn bool
}

// Holders returns, by name, each entry of a wanted name outside the cluster, and each inside it that is in a node's way.
func (p *Preview) Holders() []Holder {
	holders := p.unclaimedEntries()
	var next landb.Suffix
	for _, h := range holders {
		if !h.Leaving {
			next = max(next, h.number+1)
		}
	}
	holders = slices.DeleteFunc(holders, func(h Holder) bool { return len(h.Blocks) == 0 && (h.Node != "" || h.Leaving) })
	for i, h := range holders {
		if len(h.Blocks) > 0 {
			holders[i].Remedy = p.remedy(h, next)
		}
	}
	slices.SortStableFunc(holders, func(a, b Holder) int { return cmp.Compare(a.Name, b.Name) })
	return holders
}

func (p *Preview) unclaimedEntries() (holders []Holder) {
	ours, wanted := map[nova.ServerID]Server{}, map[landb.Name][]*Server{}
	for i, s := range p.Servers {
		if !s.NotOurs && !s.Unclaimed {
			ours[s.ID] = s
			for _, name := range landb.Names(s.Wanted) {
				wanted[name] = append(wanted[name], &p.Servers[i])
			}
		}
	}
	for _, server := range p.Project.Servers {
		s, inside := ours[server.ID]
		after := s.After.Entries()
		for _, e := range landb.Sorted(server.Metadata.Entries(), s.Pinned()) {
			if inside && s.hasByClaim(e) || !p.Ranking.State.Admitted(e.Name) && !slices.ContainsFunc(wanted[e.Name], func(w *Server) bool { return w.ID != server.ID && w.IsOwn(e.Name) }) {
				continue
			}
			h := Holder{
				Name: e.Name, Entry: e.String(), ServerID: server.ID, ServerName: server.Name, Node: s.Node.Name, Blocks: []string{},
				Leaving: inside && !slices.Contains(Named(after, e.Name), e), number: e.Suffix,
			}
			for _, other := range wanted[e.Name] {
				for _, addition := range landb.Without(Named(other.Wanted, e.Name), other.Has) {
					if other.ID != server.ID && collide(addition, e) {
						h.Blocks, h.blocksOwn = append(h.Blocks, other.Node.Name), h.blocksOwn || other.IsOwn(e.Name)
					}
				}
			}
			holders = append(holders, h)
		}
	}
	return holders
}

// hasByClaim reports whether an entry moves with its node's number, so that the claims keep it out of others' way.
func (s Server) hasByClaim(e landb.Entry) bool {
	if _, templated := s.HostNumber(e.Name); templated && s.Node.Ingress {
		return true
	}
	d, found := s.Report.Find(e.Name)
	return found && d.Form == placement.Shared && e.Suffix != landb.NoSuffix && (s.Node.Ingress || s.Lease.IsClaim())
}

// collide reports whether LANDB refuses two entries of one name on different servers.
func collide(a, b landb.Entry) bool {
	return a.Suffix == b.Suffix || a.Suffix == landb.NoSuffix || b.Suffix == landb.NoSuffix
}

// remedy takes the first number past those of all holders.
func (p *Preview) remedy(h Holder, next landb.Suffix) string {
	unused := landb.Entry{Name: h.Name, Suffix: max(next, p.Policy.Offset+landb.Suffix(len(p.Ranking.State.IngressNodes()))) + headroom}
	switch {
	case h.Leaving:
		remedy := fmt.Sprintf("to keep the gap short, let it leave %s first and start the other agents right after, since a refused name is retried ever more slowly", h.ServerName)
		if !h.blocksOwn {
			remedy += fmt.Sprintf("; to have none, first change it there to %s", unused)
		}
		return remedy
	case h.blocksOwn:
		return fmt.Sprintf("remove %s from %s, or give the node another entry; servers share a name only under different numbers", h.Entry, h.ServerName)
	case h.number == landb.NoSuffix:
		return fmt.Sprintf("remove %s from %s, or to share the name change it there to %s", h.Entry, h.ServerName, unused)
	}
	return fmt.Sprintf("set --suffix-offset=%d, which leaves two numbers free after those that %s and the other holders use", next+gap, h.ServerName)
}
