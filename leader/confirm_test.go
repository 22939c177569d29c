package leader

import (
	"context"
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// bareOthers is a cloud in which only the server of node "a" carries anything.
type bareOthers struct{ *still }

func (b bareOthers) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	if id != "s-a" {
		return landb.Metadata{}, nil
	}
	return b.still.Metadata(ctx, id)
}

func TestABetterNodeThatFailsForTheAliasesDoesNotServeForTheSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStill(node("a", false, true), node("b", true, true))
		s.metadata["landb-set"] = "WEB"
		want := maps.Clone(s.metadata)
		l := s.leader(desired.Policy{KeepLast: true}, s)
		l.config.Cloud = bareOthers{s}
		if leadFor(t, l, 10*time.Minute); !maps.Equal(s.metadata, want) {
			t.Errorf("the kept node's server has %v, want %v", s.metadata, want)
		}
	})
}

// vanishing is an API server whose Nodes are all deleted at one moment, ahead of the caches.
type vanishing struct {
	*still
	gone atomic.Bool
}

func (v *vanishing) Node(ctx context.Context, name string) (desired.Node, bool, error) {
	if v.gone.Load() {
		return desired.Node{}, false, nil
	}
	return v.still.Node(ctx, name)
}

func TestANodeMayGoWhileItsAbandonedServerIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStill(node("a", true, false))
		nodes := &vanishing{still: s}
		s.beforeRead = func(context.Context) error {
			nodes.gone.Store(true)
			return nil
		}
		l := s.leader(desired.Policy{}, s)
		l.config.Nodes = nodes
		if leadFor(t, l, time.Minute); !s.cleared() {
			t.Errorf("the server has %v", s.metadata)
		}
	})
}
