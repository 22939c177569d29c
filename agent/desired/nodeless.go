package desired

import (
	"slices"

	"landb-alias-agent/agent/nova"
)

// Nodeless returns the servers that none of the nodes could mean.
func Nodeless(servers []nova.Server, nodes []Node) []nova.Server {
	byID := map[nova.ServerID]bool{}
	var byName []nova.Locator
	for _, node := range nodes {
		if id, given := node.Locator().ID(); given {
			byID[id] = true
		} else {
			byName = append(byName, node.Locator())
		}
	}
	return slices.DeleteFunc(slices.Clone(servers), func(s nova.Server) bool {
		return byID[s.ID] || slices.ContainsFunc(byName, func(l nova.Locator) bool { return l.Matches(s) })
	})
}
