package suffix

import (
	"maps"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// Adoptions returns the claims that would describe what the servers of unclaimed
// nodes carry. Where two carry one number, the first by name gets it.
func Adoptions(state *desired.State, claims []Claim, servers []nova.Server) []Claim {
	board := NewBoard(state, claims)
	return board.adopt(state, board.unclaimed, servers)
}

// NotReadyAdoptions is Adoptions for the nodes that are to be cleared, unless another cluster has marked their servers.
func NotReadyAdoptions(state *desired.State, claims []Claim, servers []nova.Server, cluster landb.ClusterID) []Claim {
	board := NewBoard(state, claims)
	return board.adopt(state, board.down, slices.DeleteFunc(slices.Clone(servers), func(s nova.Server) bool {
		return s.Metadata.Owner() != "" && s.Metadata.Owner() != cluster
	}))
}

// adopt enters the claims that it returns on the board.
func (b Board) adopt(state *desired.State, nodes []desired.Node, servers []nova.Server) []Claim {
	var adoptions []Claim
	for _, node := range nodes {
		server, err := node.Locator().Among(servers)
		if err != nil {
			continue // that node's own agent reports it
		}
		for _, n := range b.Free(state.Want(node).Carried(server.Metadata)) {
			b.holders[n] = Holder{node.Name, server.ID}
			adoptions = append(adoptions, Claim{Number: n, Holder: b.holders[n]})
		}
	}
	return adoptions
}

// Forecast returns the number that each Ready ingress node ends on, by node name.
// Under the sticky policy, new nodes that start together may swap theirs.
func Forecast(state *desired.State, claims []Claim, servers []nova.Server) map[string]landb.Suffix {
	staying := map[string]bool{}
	for _, node := range state.IngressNodes() {
		staying[node.Name] = state.Standing(node) != desired.Down
	}
	claims = slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return !staying[c.Holder.Node] })
	claims = append(claims, Adoptions(state, claims, servers)...)
	board := NewBoard(state, claims)
	if !board.sticky {
		return board.positions
	}
	numbers := map[string]landb.Suffix{}
	for _, c := range claims {
		n, seen := numbers[c.Holder.Node]
		if _, ready := board.positions[c.Holder.Node]; ready && (!seen || c.Number < n) {
			numbers[c.Holder.Node] = c.Number
		}
	}
	for _, name := range slices.Sorted(maps.Keys(board.positions)) {
		if _, numbered := numbers[name]; !numbered {
			numbers[name] = board.spare(nil, nil)
			board.holders[numbers[name]] = Holder{Node: name}
		}
	}
	return numbers
}
