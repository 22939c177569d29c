package landbalias

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"landb-alias-agent/agent/reason"
	"landb-alias-agent/leader/dns"
)

// fakeDNS gives one answer for every name. While it is silent, a query times out.
type fakeDNS struct {
	mu                      sync.Mutex
	answer                  []netip.Addr
	lost                    int
	queries, open, mostOpen int
}

const allLost = 1 << 30

func (d *fakeDNS) set(lost int, answer ...netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lost, d.answer = lost, answer
}

func (d *fakeDNS) lookup(ctx context.Context, _ string) (dns.Answer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.queries++; d.lost == 0 {
		return dns.Answer{Addresses: d.answer}, nil
	}
	d.lost, d.open, d.mostOpen = d.lost-1, d.open+1, max(d.mostOpen, d.open+1)
	d.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
	d.mu.Lock()
	d.open--
	return dns.Answer{}, errors.New("timeout")
}

func (d *fakeDNS) wantQueries(t *testing.T, want int) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.queries != want {
		t.Errorf("got %d queries, want %d", d.queries, want)
	}
	d.queries = 0
}

// withDNS starts a term in which nothing carries shop yet. The clock starts at midnight.
func withDNS(t *testing.T, test func(*testing.T, *rig, *fakeDNS)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, d := newRig(), &fakeDNS{}
		r.Lookup = d.lookup
		r.newTerm(t)
		r.give(site(nil, "web/shop"))
		test(t, r, d)
		r.stop()
		pass(time.Second)
		r.wantMetrics(t, "")
	})
}

func (r *rig) wantInDNS(t *testing.T, want string) {
	t.Helper()
	c := r.get(t, "web", "shop").condition(inDNS)
	if got := string(c.Status) + " " + c.Reason + ": " + c.Message; !strings.HasPrefix(got, want) {
		t.Errorf("at %s InDNS is %q, want %q", time.Now().UTC().Format(time.TimeOnly), got, want)
	}
}

func TestDNSIsAskedUntilItAgreesAndThenOnceASweep(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		r.wantInDNS(t, "False Waiting: No server")
		d.wantQueries(t, 0)
		r.give(site(shop, "web/shop"))
		pass(590 * time.Second)
		r.wantInDNS(t, "False Waiting: DNS should have it by 2000-01-01T00:15:01Z")
		d.wantQueries(t, 20)
		d.set(0, addressA, outside)
		pass(10 * time.Second)
		r.wantInDNS(t, "True InDNS: DNS gives 1 of the 1 nodes that carry it. Addresses outside the cluster: 1.")
		d.wantQueries(t, 1)
		r.api.ClearActions()
		pass(time.Hour)
		if d.wantQueries(t, 6); len(r.api.Actions()) > 0 {
			t.Errorf("while quiet: %v", r.api.Actions())
		}
		r.wantMetrics(t, "dns_lag_seconds=1/600 names_dns_differs=0 names_not_served=0")

		r.give(withNode(site(shop, "web/shop"), "b", addressB, shop))
		r.wantInDNS(t, "True InDNS: DNS gives 1 of the 2")
		d.set(0, addressA, addressB)
		pass(time.Minute)
		r.give(withNode(site(shop, "web/shop"), "b", addressB, nil))
		r.wantInDNS(t, "True InDNS: DNS gives 1 of the 1 nodes that carry it. Addresses outside the cluster: 0. Nodes that DNS gives and that do not carry it: 1.")
		r.wantMetrics(t, "dns_lag_seconds=2/630 names_dns_differs=0 names_not_served=0")
	})
}

func TestDNSDiffersAfterTwiceTheLagWhoeverLeads(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		d.set(0, outside)
		r.give(site(shop, "web/shop"))
		pass(20 * time.Minute)
		<-r.events.Events
		r.api.ClearActions()
		r.newTerm(t)
		r.expect(t, site(shop, "web/shop"))
		pass(10 * time.Minute)
		r.wantInDNS(t, "False Waiting")
		pass(time.Second)
		r.wantInDNS(t, "False DNSDiffers")
		r.wantMetrics(t, "dns_lag_seconds=0/0 names_dns_differs=1 names_not_served=0")
		d.set(0, addressA)
		pass(pollPeriod)
		r.wantInDNS(t, "True")
		r.wantMetrics(t, "dns_lag_seconds=0/0 names_dns_differs=0 names_not_served=0")
	})
}

func TestANewLeaderKeepsTheConditionsUntilDNSAnswers(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		d.set(0, addressA)
		r.give(withNode(site(shop, "web/shop"), "b", addressB, shop))
		before := r.get(t, "web", "shop")
		pass(time.Hour)
		d.set(1, addressA)
		r.newTerm(t)
		r.give(withNode(site(shop, "web/shop"), "b", addressB, shop))
		r.give(site(shop, "web/shop"))
		pass(time.Minute)
		for _, kind := range []string{published, inDNS} {
			if was, is := before.condition(kind), r.get(t, "web", "shop").condition(kind); is.Status != "True" || !is.LastTransitionTime.Equal(&was.LastTransitionTime) {
				t.Errorf("was %+v, is %+v", was, is)
			}
		}
		r.wantMetrics(t, "dns_lag_seconds=0/0 names_dns_differs=0 names_not_served=0")
	})
}

func TestANewLeaderKeepsNoConditionAboutOtherNodes(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		d.set(0, addressA)
		r.give(site(shop, "web/shop"))
		d.set(1, addressA)
		r.newTerm(t)
		r.give(withNode(site(nil, "web/shop"), "b", addressB, shop))
		r.wantInDNS(t, "Unknown Unknown: DNS has not been asked yet")
	})
}

func TestTheConditionsAreNotTrueOfTwoDifferentNodes(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		d.set(0, addressA)
		r.give(withNode(site(shop, "web/shop"), "b", addressB, shop))
		r.wantInDNS(t, "True")
		dead := withNode(site(shop, "web/shop"), "b", addressB, shop)
		dead.Nodes[0].Ready = false
		r.give(dead)
		r.wantInDNS(t, "False Waiting")
		d.set(0, addressA, addressB)
		pass(pollPeriod)
		r.wantInDNS(t, "True")
	})
}

func TestOnlyALagThatWasSeenIsCounted(t *testing.T) {
	for name, story := range map[string]func(*rig, *fakeDNS){
		"DNS had the name already": func(r *rig, d *fakeDNS) {
			d.set(0, addressA)
			r.give(site(shop, "web/shop"))
		},
		"DNS came to agree during an outage": func(r *rig, d *fakeDNS) {
			r.give(site(shop, "web/shop"))
			d.set(50, addressA)
			pass(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
				story(r, d)
				r.wantInDNS(t, "True")
				r.wantMetrics(t, "dns_lag_seconds=0/0 names_dns_differs=0 names_not_served=0")
			})
		})
	}
}

func TestInDNSIsUnknownWhereNothingTells(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		r.give(withNode(site(nil, "web/shop"), "b", netip.MustParseAddr("2001:db8::1"), shop))
		pass(time.Hour)
		r.wantInDNS(t, "Unknown Unknown: No Node that carries the name has an IPv4 address")
		r.wantMetrics(t, "dns_lag_seconds=0/0 names_dns_differs=0 names_not_served=0")
		r.give(site(shop, "web/shop"))
		r.wantInDNS(t, "False Waiting: DNS should have it by 2000-01-01T01:15:01Z")
		d.set(allLost)
		pass(time.Hour)
		if r.wantInDNS(t, "Unknown Unknown: DNS cannot be asked"); r.complaints.Load() != 1 {
			t.Errorf("got %d complaints, want 1", r.complaints.Load())
		}
		r.stop()
		pass(time.Second)
		r.Lookup = nil
		r.newTerm(t)
		r.give(site(shop, "web/shop"))
		r.wantInDNS(t, "Unknown Unknown: DNS is not asked")
	})
}

func TestSilentDNSHoldsUpNoWriteOfAThousandNames(t *testing.T) {
	withDNS(t, func(t *testing.T, r *rig, d *fakeDNS) {
		names, asked := many(1000)
		d.set(allLost)
		r.give(site(names, append(asked, "web/shop")...))
		pass(20*time.Second - 150*time.Millisecond)
		d.wantQueries(t, 201)
		for _, name := range names {
			if got := r.get(t, "big", string(name)).State; !got.Is(reason.Published) {
				t.Fatalf("%s is %s", name, got)
			}
		}
		r.give(site(append(names, "shop"), append(asked, "web/shop")...))
		if got := r.get(t, "web", "shop").State; !got.Is(reason.Published) {
			t.Errorf("shop is %s", got)
		}
		pass(4 * time.Minute)
		r.wantInDNS(t, "Unknown Unknown: DNS cannot be asked")
		if d.set(0); d.mostOpen > 51 {
			t.Errorf("%d queries were open at once", d.mostOpen)
		}
	})
}
