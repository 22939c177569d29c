package leader

import (
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// decision is what the leader may remove from a server. It does no I/O.
type decision struct {
	// users are the Ready and kept Nodes that refer to the server.
	users []desired.Want
	// replacements are the nodes on whose account the other referrers are not kept.
	replacements []desired.Witness
	// trim is set if the only user has abandoned a claim. It is that node's Want, past the gate.
	trim *desired.Want
}

// decide takes the Nodes that refer to a server, as the API server has them.
func decide(state *desired.State, referrers []desired.Node) decision {
	var d decision
	for _, node := range referrers {
		if want := state.Want(node); want.Standing == desired.Down {
			d.replacements = append(d.replacements, want.Witnesses()...)
		} else {
			d.users = append(d.users, want)
		}
	}
	return d
}

// offIngress returns the server's only user, if that is Ready and no ingress node.
func (d decision) offIngress() (desired.Want, bool) {
	if len(d.users) != 1 {
		return desired.Want{}, false
	}
	return d.users[0], offIngress(d.users[0].Node)
}

// leavesAlone reports whether the server needs no writing.
func (d decision) leavesAlone() bool { return len(d.users) > 0 && d.trim == nil }

// witnesses returns the nodes that the removal relies on.
func (d decision) witnesses() []desired.Witness {
	if d.trim != nil {
		return d.trim.Witnesses()
	}
	return d.replacements
}

// calls returns what is to be removed. The aliases and the set do not wait for each other.
func (d decision) calls(have landb.Metadata, owner landb.ClusterID) (aliases, set []landb.Call) {
	if d.leavesAlone() || have.Owner() != "" && have.Owner() != owner {
		return nil, nil
	}
	if d.trim == nil {
		return have.AliasCalls(nil, owner), have.SetCalls(nil, owner)
	}
	held := have.Entries()
	if due := landb.Without(held, d.trim.Entries(landb.NoSuffix)); len(due) > 0 {
		aliases = have.AliasCalls(landb.Without(held, due), owner)
	}
	if len(d.trim.Node.Sets) == 0 {
		set = have.SetCalls(nil, owner)
	}
	return aliases, set
}

// waits reports whether the gate keeps names on the server for now.
func (d decision) waits() bool {
	return d.trim != nil && slices.ContainsFunc(d.trim.Past().Inventory.Removals, func(r desired.Removal) bool { return !r.Due })
}

// revokes reports whether a claim on the server goes, once the aliases that are due have.
func (d decision) revokes(claim suffix.Claim) bool {
	return d.trim != nil && !d.waits() || !slices.ContainsFunc(d.users, func(w desired.Want) bool { return w.Node.Name == claim.Holder.Node })
}

// sameGrounds reports whether two decisions rest on the same readings of the same Nodes.
func (d decision) sameGrounds(other decision) bool {
	return slices.EqualFunc(d.users, other.users, func(a, b desired.Want) bool { return a.Node.Equal(b.Node) }) &&
		slices.EqualFunc(d.replacements, other.replacements, func(a, b desired.Witness) bool { return a.Node.Equal(b.Node) })
}
