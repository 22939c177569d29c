package withdraw

import (
	"fmt"
	"slices"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// Refusal is why a withdrawal must not begin. Its zero value is none.
type Refusal struct {
	Reason  RefusalReason
	Message string
}

// RefusalReason appears in JSON output.
type RefusalReason string

// The reasons.
const (
	SetMissing         RefusalReason = "SetMissing"
	NotServedElsewhere RefusalReason = "NotServedElsewhere"
)

// Elsewhere is what is known outside the cluster.
type Elsewhere struct {
	// Servers are the project's other servers.
	Servers []nova.Server
	// InDNS has the names for which DNS gives an outside address.
	InDNS []landb.Name
}

// Everything returns the withdrawal of every node that DNS may lead to for a shared name.
func Everything(f Facts) Withdrawal {
	w, reports := Withdrawal{All: true}, claim.Reports(f.Nodes, f.Leases)
	for _, node := range f.Nodes {
		if node.WithdrawAlways || mayBeInDNS(node, reports[node.Name]) {
			w.Nodes = append(w.Nodes, node.Name)
		}
	}
	slices.Sort(w.Nodes)
	return w
}

func mayBeInDNS(node desired.Node, r *placement.Report) bool {
	return node.Ingress || r != nil && (r.HasShared() || !r.LastShared.IsZero())
}

// Names returns the shared names that stopping a node would harm, wherever they are in the cluster.
func Names(f Facts) (names []landb.Name) {
	state, reports := f.Policy.Decide(f.Inputs), claim.Reports(f.Nodes, f.Leases)
	for _, node := range f.Nodes {
		names = append(names, namesOf(state, node, reports[node.Name])...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// namesOf goes by what the node could serve if no report says what it does, or it has handed that over already.
func namesOf(state *desired.State, node desired.Node, r *placement.Report) []landb.Name {
	names, _ := sortOut(state, node, r)
	if node.WithdrawAlways || node.Ready && r == nil {
		for _, name := range state.Names() {
			if state.InPool(node, name) && !lacksEndpoint(state, node, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Check says whether the withdrawal may begin. Only one of all nodes looks elsewhere, and it needs the sources.
func (w Withdrawal) Check(f Facts, elsewhere Elsewhere) Refusal {
	state, reports, outside := f.Policy.Decide(f.Inputs), claim.Reports(f.Nodes, f.Leases), elsewhere.setsByName()
	if w.All {
		if unserved := slices.DeleteFunc(Names(f), func(name landb.Name) bool { _, served := outside[name]; return served }); len(unserved) > 0 {
			return Refusal{NotServedElsewhere, "nothing outside the cluster is seen to serve " + landb.Abridge(unserved)}
		}
	}
	for _, node := range f.Nodes {
		r := reports[node.Name]
		if !slices.Contains(w.Nodes, node.Name) || node.WithdrawAlways && !w.All || !mayBeInDNS(node, r) {
			continue
		}
		sets := slices.Clone(node.Sets)
		if r != nil {
			sets = append(sets, r.AllSets()...)
		}
		lacking, stays := "no remaining ingress node that would take its names has", func(set string) bool { return w.staysInPool(node, set, f.Nodes, reports) }
		if w.All {
			names := namesOf(state, node, r)
			lacking, stays = "are not seen on the outside servers of each of its names", func(set string) bool {
				return !slices.ContainsFunc(names, func(name landb.Name) bool { return !slices.Contains(outside[name], set) })
			}
		}
		if sets = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(sets))), stays); len(sets) > 0 {
			return Refusal{SetMissing, fmt.Sprintf("%s has the sets %s, which %s, so their firewall may be closed", node.Name, landb.Abridge(sets), lacking)}
		}
	}
	return Refusal{}
}

// staysInPool reports whether some remaining node has the set, wherever the node's names may go:
// to each of its pools, and there to the nodes that serve, and then to those that want traffic.
func (w Withdrawal) staysInPool(node desired.Node, set string, nodes []desired.Node, reports map[string]*placement.Report) bool {
	serves := func(n desired.Node) bool { return reports[n.Name] != nil && reports[n.Name].Serves() }
	wants := func(n desired.Node) bool { return n.Withdrawal(desired.WantsTraffic) == nil }
	better := func(a, b desired.Node) bool {
		return serves(a) && !serves(b) || serves(a) == serves(b) && wants(a) && !wants(b)
	}
	remaining := slices.DeleteFunc(slices.Clone(nodes), func(n desired.Node) bool {
		return !n.Ingress || !n.Ready || n.Withdrawal(desired.IsStaying) != nil || slices.Contains(w.Nodes, n.Name) || !node.SharesPool(n)
	})
	for _, heir := range remaining {
		if !slices.ContainsFunc(remaining, func(n desired.Node) bool {
			return reports[n.Name].KeepsSet(set) && heir.SharesPool(n) && !better(heir, n)
		}) {
			return false
		}
	}
	return len(remaining) > 0
}

// setsByName has each name that is served outside the cluster, with the sets of the servers that are seen to carry it.
func (e Elsewhere) setsByName() map[landb.Name][]string {
	sets := map[landb.Name][]string{}
	for _, name := range e.InDNS {
		sets[name] = nil
	}
	for _, server := range e.Servers {
		for _, entry := range server.Metadata.Entries() {
			sets[entry.Name] = append(sets[entry.Name], server.Metadata.Sets()...)
		}
	}
	return sets
}
