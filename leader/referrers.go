package leader

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
)

// referrers is what a clean-up knows of the Nodes that refer to its server.
type referrers struct {
	// candidates are the names of the Nodes that may, and referring those that do, as the API server has them.
	candidates []string
	referring  []desired.Node
	lookedUp   map[nova.Locator]bool
	// name is the server's, once it has been needed.
	name *string
	// searched is when all Nodes were last searched for candidates.
	searched time.Time
}

// readReferrers asks the API server about every candidate.
func (c *cleanup) readReferrers(ctx context.Context) error {
	c.referring = nil
	for _, name := range c.candidates {
		node, exists, err := c.config.Nodes.Node(ctx, name)
		if err == nil && exists {
			exists, err = c.refers(ctx, node)
		}
		if err != nil {
			return err
		}
		if exists {
			c.referring = append(c.referring, node)
		}
	}
	return nil
}

// subject returns the Node to evaluate the server for: a Ready one, or else the one that was Ready last.
// With none it is the deleted Node, of which only a Lease may still tell.
func (c *cleanup) subject() desired.Node {
	if i := slices.IndexFunc(c.referring, isReady); i >= 0 {
		return c.referring[i]
	}
	if len(c.referring) > 0 {
		return slices.MaxFunc(c.referring, func(a, b desired.Node) int { return a.Since.Compare(b.Since) })
	}
	gone := desired.Node{Name: c.findings[0].node, Ingress: slices.ContainsFunc(c.leases, claim.Lease.IsClaim)}
	if i := slices.IndexFunc(c.findings, func(f finding) bool { return f.gone != nil }); i >= 0 {
		gone = *c.findings[i].gone
	}
	gone.Ready, gone.Deleted = false, true
	return gone
}

func isReady(node desired.Node) bool { return node.Ready }

// isUser reports whether a node's Leases are none of the clean-up's to revoke on another node's account.
func (c *cleanup) isUser(name string) bool {
	return name == c.node.Name || slices.ContainsFunc(c.referring, func(n desired.Node) bool { return n.Ready && n.Name == name })
}

func (c *cleanup) sharedByReadyNodes() bool {
	return slices.ContainsFunc(c.referring, func(n desired.Node) bool { return n.Ready && n.Name != c.node.Name })
}

// confirmSubject fails unless the same reading of the same Node is still the one to act for.
// Having searched, it leaves what it found for the next attempt, which would otherwise miss it again.
func (c *cleanup) confirmSubject(ctx context.Context) (time.Time, error) {
	if err := c.findCandidates(ctx); err != nil {
		return time.Time{}, err
	}
	began := time.Now()
	if len(c.referring) == 0 { // the search is what shows that no Node has the server
		began = c.searched
	}
	if err := c.readReferrers(ctx); err != nil {
		return began, err
	}
	if !c.subject().Equal(c.node) || c.sharedByReadyNodes() {
		for _, node := range c.referring {
			c.queue.add(finding{target: target{server: c.server}, trigger: c.findings[0].trigger, node: node.Name})
		}
		return began, errOvertaken
	}
	return began, nil
}

// refers reports whether the server is the Node's. In doubt, it is.
func (c *cleanup) refers(ctx context.Context, node desired.Node) (bool, error) {
	locator := node.Locator()
	if id, given := locator.ID(); given {
		return id == c.server, nil
	}
	if known, asked := c.lookedUp[locator]; asked {
		return known, nil
	}
	id, err := c.config.Cloud.Find(ctx, locator)
	switch kind := nova.KindOf(err); {
	case err == nil:
		c.lookedUp[locator] = id == c.server
	case kind == nova.Ambiguous:
		c.lookedUp[locator] = true
	case kind == nova.NoServer, kind == nova.Foreign: // nothing shows that it has another
		c.lookedUp[locator] = slices.ContainsFunc(c.leases, func(l claim.Lease) bool { return l.Holder.Node == node.Name })
	default:
		return false, err
	}
	return c.lookedUp[locator], nil
}

// findCandidates adds every other Node that may refer to the server. It may have to list
// the Nodes and the servers, so it runs only ahead of a write, and is repeated
// only for a server with no known Node, which a new one could take at any time.
func (c *cleanup) findCandidates(ctx context.Context) error {
	if !c.searched.IsZero() && (len(c.referring) > 0 || time.Since(c.searched) < claim.ConfirmedFor) {
		return nil
	}
	nodes := c.ranking.State.Nodes()
	if len(c.referring) == 0 { // the cache may not know yet whose server it is
		var err error
		if nodes, err = c.nodes.get(ctx, c.config.Nodes.Nodes); err != nil {
			return err
		}
	}
	byName := func(n desired.Node) bool {
		return n.Locator().ByName() && (n.Ready || n.Name != c.node.Name && n.Since.After(c.node.Since))
	}
	if c.name == nil && slices.ContainsFunc(nodes, byName) {
		names, err := c.names.get(ctx, c.serverNames)
		if err != nil {
			return err
		}
		name, listed := names[c.server]
		if !listed {
			return fmt.Errorf("server %s is not in Nova's list, so a Node may refer to it by name", c.server)
		}
		c.name = &name
		return c.findCandidates(ctx) // the list may have been slow, so the Nodes are read last
	}
	server := nova.Server{ID: c.server, Name: ptr.Deref(c.name, "")}
	for _, node := range nodes {
		if node.Locator().Matches(server) {
			c.addCandidate(node.Name)
		}
	}
	c.searched = time.Now()
	return nil
}

func (l *Leader) serverNames(ctx context.Context) (map[nova.ServerID]string, error) {
	servers, err := l.config.Cloud.List(ctx, nil)
	names := make(map[nova.ServerID]string, len(servers))
	for _, server := range servers {
		names[server.ID] = server.Name
	}
	return names, err
}

func (r *referrers) addCandidate(name string) {
	if name != "" && !slices.Contains(r.candidates, name) {
		r.candidates = append(r.candidates, name)
	}
}
