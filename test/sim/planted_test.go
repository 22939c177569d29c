package sim

import (
	"context"
	"slices"
	"strings"
	"testing"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// TestNoticesPlantedFaults looks, for each safeguard, for a seed that passes with it and fails in the given words without it.
func TestNoticesPlantedFaults(t *testing.T) {
	const tries = 2000
	for name, test := range map[string]struct {
		fault    fault
		favoured tally
		failure  string
	}{
		"a claim is updated unchecked":          {uncheckedClaims, "a node registers again", "is written without its claim"},
		"a better node is not confirmed":        {uncheckedBetter, "every node shows a sign at once", takesLastCopy},
		"closed ports seem open, to the agents": {blindProbe, "the controller stops or starts on a node", notOnBest},
		"closed ports seem open, to status":     {blindProbe, "the controller stops everywhere", falselyGreen},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failure := func(seed uint64, planted fault) string {
				return simulate(t, seed, func(sim *simulation) { sim.planted, sim.favoured = planted, test.favoured }).failure
			}
			for seed := range uint64(tries) {
				if noticed := failure(seed, test.fault); strings.Contains(noticed, test.failure) && failure(seed, 0) == "" {
					t.Logf("seed %d: %s", seed, noticed)
					return
				}
			}
			t.Errorf("none of %d seeds noticed", tries)
		})
	}
}

// credulous answers an agent's questions about other nodes from its own caches, which takes the confirmation out.
type credulous struct{ view *view }

func (c credulous) cached(k kind) (s *state) {
	v := c.view
	v.do(func() {
		s = v.now()
		if i := slices.IndexFunc(v.joined, func(f *feed) bool { return f.kind == k && f.shown != nil }); i >= 0 {
			s = v.joined[i].shown
		}
	})
	return s
}

func (c credulous) Node(ctx context.Context, name string) (n desired.Node, exists bool, err error) {
	if name == c.view.node {
		return c.view.Node(ctx, name)
	}
	cached := c.cached(ingressNodes).nodes[name]
	c.view.do(func() { n = c.view.read(cached) })
	return n, n.Name != "", nil
}

type credulousLeases struct {
	claim.Store
	credulous
}

func (c credulousLeases) Claims(ctx context.Context) ([]claim.Lease, error) {
	list, err := c.Store.Claims(ctx)
	for i, l := range list {
		if cached := c.cached(claims).leases[l.Name()]; l.Holder.Node != c.view.node && cached.UID == l.UID {
			list[i].Report = cached.Report
		}
	}
	return list, err
}

type credulousCloud struct {
	agent.Cloud
	credulous
}

func (c credulousCloud) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	for _, l := range c.cached(claims).list(claims) {
		if l.Holder.Server == id && l.Holder.Node != c.view.node {
			var names []string
			for _, name := range l.Report.Placement.SharedNames() {
				names = append(names, string(name))
			}
			return landb.Metadata{aliasKey: strings.Join(names, ",")}, nil
		}
	}
	return c.Cloud.Metadata(ctx, id)
}
