package command

import (
	"context"
	"slices"
	"time"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/leader"
)

// survey is all that plan and explain read. Its methods do no I/O.
type survey struct {
	scope
	cluster.Snapshot
	policy  desired.Policy
	now     time.Time
	servers []nova.Server
	quota   int
	// misplaced has the error of each node whose providerID is not of this region.
	misplaced map[string]error
}

func gather(ctx context.Context, o Options) (survey, error) {
	session, err := open(ctx, o)
	if err != nil {
		return survey{}, err
	}
	s := survey{scope: session.scope, policy: o.Policy, now: time.Now(), servers: session.servers, misplaced: map[string]error{}}
	if s.Snapshot, err = session.kube.Cluster.Read(ctx); err != nil {
		return s, err
	}
	for _, node := range s.Nodes {
		if node.ProviderID != "" { // with one, Find makes no call
			_, s.misplaced[node.Name] = session.cloud.Find(ctx, node.Locator())
		}
	}
	s.quota, err = session.cloud.Quota(ctx)
	return s, err
}

// prospect is where one server is heading. A forgotten server's has no Want.
type prospect struct {
	desired.Want
	number landb.Suffix
	server nova.Server
	// err says why the node has no server.
	err error
	// foreign is set if a NotReady node's server is another cluster's or another node's.
	foreign bool
	outcome landb.Metadata
	over    []landb.Entry
	refused []landb.Name
}

// forecast returns a prospect for each Node, in order, and then for each forgotten server.
func (s survey) forecast() (*desired.State, []prospect) {
	state := s.Decide(s.policy, s.now)
	numbers := suffix.Forecast(state, s.Claims, s.servers)
	var prospects []prospect
	inUse := map[nova.ServerID]bool{}
	for _, node := range s.Nodes {
		p := prospect{Want: state.Want(node), number: landb.NoSuffix}
		if p.Numbered() {
			p.number = numbers[node.Name]
		}
		if p.err = s.misplaced[node.Name]; p.err == nil {
			p.server, p.err = node.Locator().Among(s.servers)
		}
		if p.err == nil {
			p.outcome, p.over = p.Outcome(p.server.Metadata, p.number, s.quota, s.ClusterID)
			inUse[p.server.ID] = inUse[p.server.ID] || p.Standing != desired.Down
		}
		for _, claim := range s.Claims {
			if claim.Holder == (suffix.Holder{Node: node.Name, Server: p.server.ID}) {
				p.refused = append(p.refused, claim.Report.Refused...)
			}
		}
		prospects = append(prospects, p)
	}
	for i, p := range prospects {
		if owner := p.server.Metadata.Owner(); p.Standing == desired.Down && (inUse[p.server.ID] || owner != "" && owner != s.ClusterID) {
			prospects[i].foreign, prospects[i].outcome = true, p.server.Metadata
		}
	}
	// A leftover claim makes the leader clear a server that bears no mark.
	claimed := slices.DeleteFunc(slices.Clone(s.servers), func(server nova.Server) bool {
		return !slices.ContainsFunc(s.Claims, func(c suffix.Claim) bool { return c.Holder.Server == server.ID })
	})
	for _, server := range append(leader.Forgotten(s.servers, s.Nodes, s.ClusterID), leader.Forgotten(claimed, s.Nodes, "")...) {
		prospects = append(prospects, prospect{number: landb.NoSuffix, server: server, outcome: server.Metadata.After(server.Metadata.ClearCalls()...)})
	}
	return state, prospects
}

// suppose returns the survey as it would be if each Node were edited.
func (s survey) suppose(edit func(*desired.Node)) survey {
	s.Nodes = slices.Clone(s.Nodes)
	for i := range s.Nodes {
		edit(&s.Nodes[i])
	}
	return s
}

// named returns the entries of one name.
func named(entries []landb.Entry, name landb.Name) []landb.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e landb.Entry) bool { return e.Name != name })
}

// request is an object asking for a value. It stands unless there is a reason.
type request struct {
	Value     string `json:"value"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    reason `json:"reason"`
	Message   string `json:"message"`
	Remedy    string `json:"remedy"`
}

func newRequest(value string, o desired.Object, why desired.Reason) request {
	return request{value, o.Kind, o.Namespace, o.Name, reason(why), why.Cause(), why.Remedy()}
}

func (r request) object() string {
	return desired.Object{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}
