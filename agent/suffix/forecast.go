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
	var adoptions []Claim
	board := NewBoard(state, claims)
	for _, node := range board.unclaimed {
		server, err := node.Locator().Among(servers)
		if err != nil {
			continue // that node's own agent reports it
		}
		for _, n := range board.Free(state.Want(node).Carried(server.Metadata)) {
			board.holders[n] = Holder{node.Name, server.ID}
			adoptions = append(adoptions, Claim{Number: n, Holder: board.holders[n]})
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
