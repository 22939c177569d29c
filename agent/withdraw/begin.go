package withdraw

import (
	"fmt"
	"slices"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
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
		if r := reports[node.Name]; node.Ingress || node.WithdrawAlways || r.HasShared() || r != nil && !r.LastShared.IsZero() {
			w.Nodes = append(w.Nodes, node.Name)
		}
	}
	slices.Sort(w.Nodes)
	return w
}

// Names returns the shared names that stopping a node would harm, wherever they are in the cluster.
// Where an ingress node's report cannot show which those are or were, every admitted name counts.
func Names(f Facts) (names []landb.Name) {
	state, reports := f.Policy.Decide(f.Inputs), claim.Reports(f.Nodes, f.Leases)
	for _, node := range f.Nodes {
		harmed, _ := sortOut(state, node, reports[node.Name])
		if names = append(names, harmed...); node.Ingress && node.Ready && reports[node.Name] == nil {
			names = append(names, state.Names()...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Check says whether the withdrawal may begin. Only one of all nodes looks elsewhere, and it needs the sources.
func (w Withdrawal) Check(f Facts, elsewhere Elsewhere) Refusal {
	reports := claim.Reports(f.Nodes, f.Leases)
	var outsideSets []string
	if w.All {
		var unserved []landb.Name
		if unserved, outsideSets = elsewhere.serve(f); len(unserved) > 0 {
			return Refusal{NotServedElsewhere, "nothing outside the cluster is seen to serve " + landb.Abridge(unserved)}
		}
	}
	for _, node := range f.Nodes {
		r := reports[node.Name]
		if !slices.Contains(w.Nodes, node.Name) || node.WithdrawAlways || !node.Ingress && !r.HasShared() {
			continue
		}
		sets := slices.Clone(node.Sets)
		if r != nil {
			sets = append(sets, r.AllSets()...)
		}
		sets = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(sets))), func(set string) bool {
			return slices.Contains(outsideSets, set) || slices.ContainsFunc(f.Nodes, func(other desired.Node) bool {
				return w.remains(other) && node.SharesPool(other) && reports[other.Name] != nil && slices.Contains(reports[other.Name].AllSets(), set)
			})
		})
		if len(sets) > 0 {
			remaining := "no remaining ingress node of its pool has"
			if w.All {
				remaining = "no outside server that carries the names is seen to have"
			}
			return Refusal{SetMissing, fmt.Sprintf("%s has the sets %s, which %s, so their firewall may be closed", node.Name, landb.Abridge(sets), remaining)}
		}
	}
	return Refusal{}
}

func (w Withdrawal) remains(node desired.Node) bool {
	return node.Ingress && node.Ready && node.Withdrawal(desired.IsStaying) == nil && !slices.Contains(w.Nodes, node.Name)
}

// serve returns the cluster's names that are served nowhere else, and the sets of the servers that carry the rest.
func (e Elsewhere) serve(f Facts) (unserved []landb.Name, sets []string) {
	names, served := Names(f), map[landb.Name]bool{}
	for _, name := range e.InDNS {
		served[name] = true
	}
	for _, server := range e.Servers {
		carries := false
		for _, entry := range server.Metadata.Entries() {
			_, ours := slices.BinarySearch(names, entry.Name)
			served[entry.Name], carries = true, carries || ours
		}
		if carries || len(names) == 0 {
			sets = append(sets, server.Metadata.Sets()...)
		}
	}
	return slices.DeleteFunc(names, func(name landb.Name) bool { return served[name] }), sets
}
