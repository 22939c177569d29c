package leader

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

var errDown = errors.New("it is down")

// still is a cluster in which only the leader changes anything, and a cloud in which only the server of node "a" does.
// Stories with agents in them belong in the simulation.
type still struct {
	Cloud
	snapshot cluster.Snapshot
	unsynced error
	// beforeNode, beforeRead and beforeWrite may delay or fail a call.
	beforeNode, beforeRead, beforeWrite func(context.Context) error

	mu       sync.Mutex
	metadata landb.Metadata
	changed  func()
}

func newStill(nodes ...desired.Node) *still {
	pass := func(context.Context) error { return nil }
	s := &still{metadata: landb.Metadata{"landb-alias": "shop--load-0-"}, beforeNode: pass, beforeRead: pass, beforeWrite: pass}
	for _, n := range nodes {
		s.snapshot.Nodes, s.snapshot.Leases = append(s.snapshot.Nodes, n), append(s.snapshot.Leases, claimOf(n.Name, nova.ServerID("s-"+n.Name)))
	}
	s.ask("shop.cern.ch", "")
	return s
}

func (s *still) ask(host, class string) {
	s.snapshot.Requests = append(s.snapshot.Requests, source.Request{Host: host, Source: &source.Source{Classes: source.ParseClasses(class), Object: source.Object{Kind: "Ingress"}}})
}

func (s *still) Watch(ctx context.Context, changed func()) {
	s.mu.Lock()
	s.changed = changed
	s.mu.Unlock()
	changed()
	<-ctx.Done()
}

func (s *still) Snapshot() (cluster.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot, s.unsynced
}

func (s *still) Nodes(context.Context) ([]desired.Node, error) {
	return s.snapshot.Nodes, nil
}

func (s *still) Node(ctx context.Context, name string) (desired.Node, bool, error) {
	snapshot, _ := s.Snapshot()
	n, exists := snapshot.Node(name)
	return n, exists, s.beforeNode(ctx)
}

func (*still) List(context.Context, func(int)) ([]nova.Server, error) { return nil, nil }

func (s *still) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	if err := s.beforeRead(ctx); err != nil || id != "s-a" {
		return landb.Metadata{"landb-alias": "shop--load-1-"}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.metadata), nil
}

func (s *still) Delete(ctx context.Context, _ nova.ServerID, key string) error {
	err := s.beforeWrite(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.metadata, key)
	}
	return err
}

func (s *still) cleared() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.metadata) == 0
}

func (s *still) Update(ctx context.Context, _ nova.ServerID, post landb.Metadata) (landb.Metadata, error) {
	err := s.beforeWrite(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		maps.Copy(s.metadata, post)
	}
	return nil, err
}

func (s *still) Claims(context.Context) ([]claim.Lease, error) {
	snapshot, _ := s.Snapshot()
	return slices.DeleteFunc(slices.Clone(snapshot.Leases), func(l claim.Lease) bool { return !l.IsClaim() }), nil
}

// leases stores claims in the snapshot, and drops the nodes' own Leases.
type leases struct{ *still }

func (leases) NodeLease(context.Context, string) (*claim.Lease, error) { return nil, nil }

func (leases) Create(_ context.Context, lease claim.Lease) (claim.Lease, error) { return lease, nil }

func (l leases) Update(_ context.Context, lease claim.Lease) (claim.Lease, error) {
	next := lease
	next.Version += "1"
	return next, l.replace(lease, next)
}

func (l leases) Delete(_ context.Context, lease claim.Lease) error { return l.replace(lease) }

func (l leases) replace(old claim.Lease, with ...claim.Lease) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.snapshot.Leases, func(l claim.Lease) bool { return l.UID == old.UID && l.Version == old.Version })
	if i < 0 {
		return claim.ErrConflict
	}
	l.snapshot.Leases = slices.Replace(slices.Clone(l.snapshot.Leases), i, i+1, with...)
	l.changed()
	return nil
}

func (s *still) leader(policy desired.Policy, sources View) *Leader {
	return New(Config{
		ClusterIDs: []landb.ClusterID{"c"}, Policy: policy, SweepPeriod: time.Hour, NodesAndClaims: s, NodesAndSources: sources,
		Nodes: s, Leases: leases{s}, Cloud: s, CanRead: s.beforeRead, Events: &record.FakeRecorder{},
	})
}

// leadFor returns how long the term lasted.
func leadFor(t *testing.T, l *Leader, limit time.Duration) time.Duration {
	t.Helper()
	ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), logr.Discard()), limit)
	defer cancel()
	began := time.Now()
	l.Lead(ctx)
	return time.Since(began)
}

func taking(d time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		backoff.Sleep(ctx, d)
		return errors.Join(err, ctx.Err())
	}
}

func TestOnlyALeaderThatHasLostNovaStepsDown(t *testing.T) {
	for name, tc := range map[string]struct {
		read, write func(context.Context) error
		stepsDown   bool
	}{
		"connections are refused": {taking(0, errDown), taking(0, errDown), true},
		"requests time out":       {taking(time.Minute, errDown), taking(time.Minute, errDown), true},
		"Nova is slow":            {taking(20*time.Second, nil), taking(20*time.Second, nil), false},
		"Nova asks for a pause":   {taking(0, &nova.Error{RetryAfter: time.Minute, Err: errDown}), taking(0, nil), false},
		"the server is locked":    {taking(0, nil), taking(0, errDown), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStill(node("a", false, true))
			s.beforeRead, s.beforeWrite = tc.read, tc.write
			if lasted := leadFor(t, s.leader(desired.Policy{}, s), time.Hour); tc.stepsDown && lasted > time.Minute || !tc.stepsDown && lasted < time.Hour {
				t.Errorf("%s: the term lasted %s", name, lasted)
			}
		})
	}
}

func TestNoWriteBeginsOnAnOldConfirmation(t *testing.T) {
	for name, tc := range map[string]struct {
		api, nova time.Duration
		cleared   bool
	}{
		"the better node's server is slow to read": {time.Millisecond, 5 * time.Second, true},
		"the API server is slow":                   {2 * time.Second, 0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStill(node("a", false, true), node("b", true, true))
			var asked []time.Time
			s.beforeRead = taking(tc.nova, nil)
			s.beforeNode = func(ctx context.Context) error {
				asked = append(asked, time.Now())
				return taking(tc.api, nil)(ctx)
			}
			s.beforeWrite = func(context.Context) error {
				if age := time.Since(asked[len(asked)-2]); age > time.Second { // the node's, which is read before the better one's
					t.Errorf("%s: a write began on a confirmation %s old", name, age)
				}
				return nil
			}
			if leadFor(t, s.leader(desired.Policy{KeepLast: true}, s), 10*time.Minute); s.cleared() != tc.cleared {
				t.Errorf("%s: the server has %v", name, s.metadata)
			}
		})
	}
}

func TestOnlyTheGuardWaitsForSources(t *testing.T) {
	for _, guard := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			// With no source in sight every name looks unwanted, and b looks fit to take over.
			s, sources := newStill(node("a", true, false), node("b", true, true)), newStill()
			s.snapshot.SourcesUnknown, sources.unsynced = true, errDown
			if leadFor(t, s.leader(desired.Policy{Guard: guard}, sources), time.Hour); s.cleared() == guard {
				t.Errorf("guard=%t: the server has %v", guard, s.metadata)
			}
		})
	}
}

func TestAStoredWaitIsTimedByTheLeadersClock(t *testing.T) {
	for limit, cleared := range map[time.Duration]bool{10 * time.Minute: false, 11 * time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			s := newStill(node("a", true, false))
			waits, report := placement.Decision{Fate: placement.Wait, Reason: reason.Delayed, Until: time.Now().Add(-time.Hour)}, s.snapshot.Leases[0].Report.Placement
			s.snapshot.Requests, report.Shared, report.Removals = nil, nil, []placement.Removal{{Decision: waits, Names: report.Shared}}
			if leadFor(t, s.leader(desired.Policy{Guard: true}, s), limit); s.cleared() != cleared {
				t.Errorf("after %s the server has %v", limit, s.metadata)
			}
		})
	}
}

func TestSkippedHostsAreCountedByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStill()
		s.snapshot.Requests = nil
		for _, text := range []string{"*.a.cern.ch nginx", "*.b.cern.ch nginx", "c.cern.ch other", "d.example.org nginx", "e.cern.ch nginx"} {
			host, class, _ := strings.Cut(text, " ")
			s.ask(host, class)
		}
		l := s.leader(desired.Policy{IngressClasses: source.ParseClasses("nginx")}, s)
		var wg sync.WaitGroup
		wg.Go(func() { leadFor(t, l, time.Minute) })
		synctest.Wait()
		series := testutil.CollectAndCount(l.metrics.skipped)
		var got []float64
		for _, why := range []string{"Wildcard", "ClassNotAdmitted", "TooLong", "OtherDomain"} {
			got = append(got, testutil.ToFloat64(l.metrics.skipped.WithLabelValues(why)))
		}
		if !slices.Equal(got, []float64{2, 1, 0, 0}) || testutil.CollectAndCount(l.metrics.skipped) != series+1 {
			t.Errorf("got %v, or a series for other domains, or none for a reason that no host has", got)
		}
		if wg.Wait(); testutil.CollectAndCount(l.metrics.skipped) > 0 {
			t.Error("the series outlast the term")
		}
	})
}
