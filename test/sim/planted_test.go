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
		fault   fault
		failure string
	}{
		"a claim is updated unchecked":          {uncheckedClaims, "is written without its claim"},
		"a better node is not confirmed":        {uncheckedBetter, takesLastCopy},
		"other nodes' reports are not followed": {unfollowedReports, notOnBest},
		"closed ports seem open":                {blindProbe, falselyGreen},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(tries) {
				sim := simulate(t, seed, func(w *world) { w.planted = test.fault })
				if strings.Contains(sim.failure, test.failure) && simulate(t, seed, nil).failure == "" {
					t.Logf("seed %d: %s", seed, sim.failure)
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
