package leader

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// readReferrers asks the API server about every Node that may refer to the server, and decides anew.
func (c *cleanup) readReferrers(ctx context.Context) (decision, error) {
	c.referrers = nil
	for _, name := range c.candidates {
		node, exists, err := c.config.Nodes.Node(ctx, name)
		if err == nil && exists {
			exists, err = c.refers(ctx, node)
		}
		if err != nil {
			return decision{}, err
		}
		if exists {
			c.referrers = append(c.referrers, node)
		}
	}
	return decide(c.state, c.referrers), nil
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
		c.lookedUp[locator] = slices.ContainsFunc(c.claims, func(claim suffix.Claim) bool { return claim.Holder.Node == node.Name })
	default:
		return false, err
	}
	return c.lookedUp[locator], nil
}

// findCandidates adds every other Node that may refer to the server. It may have to list
// the Nodes and the servers, so it runs only ahead of a write, and is repeated
// only for a server with no known Node, which a new one could take at any time.
func (c *cleanup) findCandidates(ctx context.Context) error {
	if !c.searched.IsZero() && (len(c.referrers) > 0 || time.Since(c.searched) < confirmationLife) {
		return nil
	}
	nodes := c.snapshot.Nodes
	if len(c.referrers) == 0 { // the cache may not know yet whose server it is
		var err error
		if nodes, err = c.nodes.get(ctx, c.config.Nodes.Nodes); err != nil {
			return err
		}
	}
	byName := func(n desired.Node) bool { return n.Locator().ByName() && c.state.Standing(n) != desired.Down }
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

func (c *cleanup) addCandidate(name string) {
	if name != "" && !slices.Contains(c.candidates, name) {
		c.candidates = append(c.candidates, name)
	}
}
