package publication

import (
	"fmt"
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

type outsideEntry struct {
	landb.Entry
	server nova.Server
}

func (f *Forecast) addOtherHolders() {
	ours, wanted := map[nova.ServerID]bool{}, map[landb.Name]bool{}
	for _, s := range f.Servers {
		ours[s.ID] = ours[s.ID] || !s.NotOurs
		for _, e := range s.wanted {
			wanted[e.Name] = true
		}
	}
	f.others = map[landb.Name][]outsideEntry{}
	for _, server := range f.Project.Servers {
		for _, e := range server.Metadata.Entries() {
			if ours[server.ID] {
				break
			}
			f.others[e.Name] = append(f.others[e.Name], outsideEntry{e, server})
			if wanted[e.Name] || len(f.State.Askers(e.Name)) > 0 {
				f.shared, f.freeOffset = append(f.shared, e.Name), max(f.freeOffset, e.Suffix+1)
			}
		}
	}
}

// OtherHolders returns the entries of wanted names on the project's servers outside the cluster.
func (f *Forecast) OtherHolders() (holders []Holder) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.shared))) {
		holders = append(holders, f.otherHolders(name)...)
	}
	return holders
}

func (f *Forecast) otherHolders(name landb.Name) (holders []Holder) {
	for _, e := range f.others[name] {
		h, own := f.holder(e.server, e.Entry)
		switch {
		case len(h.Blocks) == 0:
		case own:
			h.Remedy = fmt.Sprintf("remove %s from %s, or give the node another entry; servers share a name only under different numbers", h.Entry, h.ServerName)
		case e.Suffix == landb.NoSuffix:
			h.Remedy = fmt.Sprintf("remove %s from %s, or to share the name change it there to %s", h.Entry, h.ServerName, f.unused(name))
		default:
			h.Remedy = fmt.Sprintf("set --suffix-offset=%d, which is past the numbers that %s and other servers outside the cluster use", f.freeOffset, h.ServerName)
			if e.server.Metadata.Owner() != "" {
				h.Remedy += "; higher is better, since another cluster may grow or borrow the next number"
			}
		}
		holders = append(holders, h)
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

// unused returns an entry far enough from the nodes' numbers for the cluster to grow.
func (f *Forecast) unused(name landb.Name) landb.Entry {
	const headroom = 100
	return landb.Entry{Name: name, Suffix: max(f.freeOffset, f.Policy.Offset+landb.Suffix(len(f.State.IngressNodes()))) + headroom}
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
