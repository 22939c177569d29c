package publication

import (
	"fmt"
	"maps"
	"slices"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// Holder is an entry of a wanted name on a server that is not to get that name from this cluster.
type Holder struct {
	Entry      string        `json:"entry"`
	ServerID   nova.ServerID `json:"serverID"`
	ServerName string        `json:"serverName"`
	// Blocks has the nodes that LANDB refuses while the entry is there. If there are any, Remedy is set.
	Blocks []string `json:"blocks"`
	Remedy string   `json:"remedy"`
}

// OtherHolders returns the entries of wanted names on the project's servers outside the cluster.
func (f *Forecast) OtherHolders() (holders []Holder) {
	for _, name := range slices.Sorted(maps.Keys(f.others)) {
		if f.wants(name) {
			holders = append(holders, f.otherHolders(name)...)
		}
	}
	return holders
}

func (f *Forecast) wants(name landb.Name) bool {
	return len(f.State.Askers(name)) > 0 || slices.ContainsFunc(f.Servers, func(s Server) bool { return len(named(s.wanted, name)) > 0 })
}

func (f *Forecast) otherHolders(name landb.Name) (holders []Holder) {
	for _, server := range f.others[name] {
		for _, e := range named(server.Metadata.Entries(), name) {
			h, own := f.holder(server, e)
			switch {
			case len(h.Blocks) == 0:
			case own:
				h.Remedy = fmt.Sprintf("remove %s from %s, or give the node another entry; servers share a name only under different numbers", e, server.Name)
			case e.Suffix == landb.NoSuffix:
				h.Remedy = fmt.Sprintf("remove %s from %s, or to share the name change it there to %s", e, server.Name, f.unused(name))
			default:
				h.Remedy = fmt.Sprintf("set --suffix-offset=%d, which is past the numbers that %s and other servers outside the cluster use", f.freeOffset(), server.Name)
			}
			holders = append(holders, h)
		}
	}
	return holders
}

// holder also reports whether it blocks a node's own entry, which no offset moves.
func (f *Forecast) holder(server nova.Server, e landb.Entry) (h Holder, own bool) {
	h = Holder{Entry: e.String(), ServerID: server.ID, ServerName: server.Name, Blocks: []string{}}
	for _, s := range f.Servers {
		for _, wanted := range landb.Without(named(s.wanted, e.Name), s.has) {
			if s.ID != server.ID && (wanted.Suffix == e.Suffix || wanted.Suffix == landb.NoSuffix || e.Suffix == landb.NoSuffix) {
				h.Blocks, own = append(h.Blocks, s.Node.Name), own || wanted.Suffix == landb.NoSuffix || slices.Contains(s.Declared(), wanted)
			}
		}
	}
	return h, own
}

// freeOffset is past every number that others use for a wanted name. A gap below them would not do, since the cluster may grow.
func (f *Forecast) freeOffset() (offset landb.Suffix) {
	for name, servers := range f.others {
		if !f.wants(name) {
			continue
		}
		for _, server := range servers {
			for _, e := range named(server.Metadata.Entries(), name) {
				offset = max(offset, e.Suffix+1)
			}
		}
	}
	return offset
}

// unused returns an entry far enough from the nodes' numbers for the cluster to grow.
func (f *Forecast) unused(name landb.Name) landb.Entry {
	const headroom = 100
	return landb.Entry{Name: name, Suffix: max(f.freeOffset(), f.Policy.Offset+landb.Suffix(len(f.State.IngressNodes()))) + headroom}
}

// Handovers returns the entries that must leave one of the cluster's own servers before others can take their names.
// Numbers on the ingress nodes are none of them, since claims order those moves.
func (f *Forecast) Handovers() (holders []Holder) {
	for _, s := range f.Servers {
		_, leaving := landb.Published(s.has, s.After.Entries())
		for _, e := range leaving {
			if h, own := f.holder(s.Server, e); len(h.Blocks) > 0 && (e.Suffix == landb.NoSuffix || !s.Node.Ingress && len(s.Claims) == 0) {
				h.Remedy = fmt.Sprintf("to keep the gap short, let it leave %s first and start the other agents right after, since a refused name is retried ever more slowly", s.Name)
				if !own {
					h.Remedy += fmt.Sprintf("; to have none, first change it there to %s", f.unused(e.Name))
				}
				holders = append(holders, h)
			}
		}
	}
	return holders
}
