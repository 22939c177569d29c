package leader

import (
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// verdict is what the leader may do to a server. It does no I/O.
type verdict struct {
	// users are the Ready and kept Nodes that refer to the server.
	users []desired.Want
	// trim is set if the only user has abandoned a claim.
	trim bool
}

// judge takes the Nodes that refer to a server, as the API server has them.
func judge(state *desired.State, referrers []desired.Node, findings []finding) verdict {
	var v verdict
	for _, node := range referrers {
		if state.Standing(node) != desired.Down {
			v.users = append(v.users, state.Want(node))
		}
	}
	if len(v.users) == 1 {
		user := v.users[0].Node
		v.trim = user.Ready && !user.Ingress &&
			slices.ContainsFunc(findings, func(f finding) bool { return f.reason == abandoned && f.node == user.Name })
	}
	return v
}

// leavesAlone reports whether the server needs no reading, let alone writing.
func (v verdict) leavesAlone() bool { return len(v.users) > 0 && !v.trim }

// calls returns what is to be removed. The aliases and the set do not wait for each other.
func (v verdict) calls(have landb.Metadata, owner landb.ClusterID) (aliases, set []landb.Call) {
	if v.leavesAlone() || have.Owner() != "" && have.Owner() != owner {
		return nil, nil
	}
	if !v.trim {
		return have.AliasCalls(nil, owner), have.SetCalls(nil, owner)
	}
	want, held := v.users[0], have.Entries()
	if unwanted := landb.Without(held, want.Entries(landb.NoSuffix)); len(unwanted) > 0 {
		aliases = have.AliasCalls(landb.Without(held, unwanted), owner)
	}
	if len(want.Node.Sets) == 0 {
		set = have.SetCalls(nil, owner)
	}
	return aliases, set
}

// revokes reports whether a claim on the server goes, once the aliases have.
func (v verdict) revokes(claim suffix.Claim) bool {
	return v.trim || !slices.ContainsFunc(v.users, func(w desired.Want) bool { return w.Node.Name == claim.Holder.Node })
}

func (v verdict) equal(other verdict) bool {
	return v.trim == other.trim &&
		slices.EqualFunc(v.users, other.users, func(a, b desired.Want) bool { return a.Node.Equal(b.Node) })
}
