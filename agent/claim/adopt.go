package claim

import (
	"maps"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

// Adoptions returns the claims that would describe what the servers of unclaimed nodes
// carry, with or without the NotReady ones. Where two carry one number, the first by name gets it, Ready nodes first.
func Adoptions(ranking *placement.Ranking, claims []Lease, servers []nova.Server, notReady bool) (adoptions []Lease) {
	b := NewBoard(ranking.State, claims)
	for _, ready := range []bool{true, false} {
		for _, node := range b.Unclaimed(notReady) {
			server, err := node.Locator().Among(servers)
			if err != nil || node.Ready != ready {
				continue // that node's own agent reports the error
			}
			result := placement.Evaluate(ranking, node, placement.ReadServer(server.ID, server.Metadata), placement.Report{})
			for _, n := range b.Free(result.Carried()) {
				b.holders[n] = Holder{node.Name, server.ID}
				adoptions = append(adoptions, Lease{Number: n, Holder: b.holders[n]})
			}
		}
	}
	return adoptions
}

// Numbers returns the number that each Ready ingress node ends on, by node name, once the leader has
// revoked what it would now. Under the sticky policy, new nodes that start together may swap theirs.
func Numbers(ranking *placement.Ranking, leases []Lease, servers []nova.Server) map[string]landb.Suffix {
	nodes := map[string]desired.Node{}
	for _, node := range ranking.State.IngressNodes() {
		nodes[node.Name] = node
	}
	claims := slices.DeleteFunc(slices.Concat(leases, Adoptions(ranking, leases, servers, true)), func(l Lease) bool {
		node, ingress := nodes[l.Holder.Node]
		return !l.IsClaim() || !ingress || !node.Ready && !isKept(ranking, node, l, servers)
	})
	board := NewBoard(ranking.State, claims)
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

func isKept(ranking *placement.Ranking, node desired.Node, l Lease, servers []nova.Server) bool {
	last := l.Report.Placement.Resumed()
	server := last.Server(l.Holder.Server)
	if found, err := node.Locator().Among(servers); err == nil {
		server = placement.ReadServer(found.ID, found.Metadata)
	}
	result := placement.Evaluate(ranking, node, server, last)
	return result.Report.State == reason.Kept
}
