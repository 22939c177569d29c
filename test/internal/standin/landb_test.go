package standin_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/standin"
)

func TestListFollowsRequestsNotMetadata(t *testing.T) {
	s := newSession(t)
	s.post(s.a, keys{"landb-alias": "one", "landb-alias2": "two", "landb-aliasX": "three"})
	carries(t, s.a, "one", "three", "two")
	s.post(s.a, keys{"landb-set": "web", "LANDB-ALIAS": "foreign"})
	carries(t, s.a, "one", "three", "two")
	s.publish(s.a, "four")
	carries(t, s.a, "four")
	s.delete(s.a, "landb-set")
	carries(t, s.a, "four")
	s.delete(s.a, "landb-aliasX")
	carries(t, s.a, "four", "two")
	s.delete(s.a, "LANDB-ALIAS")
	carries(t, s.a)
	equal(t, s.a.Metadata(), keys{"landb-alias2": "two"})
}

func TestEntrySyntax(t *testing.T) {
	s := newSession(t)
	equal(t, s.post(s.a, keys{"landb-alias": "ETH0:App--LOAD-1-, b;eth1:c--load-2", "landb-alias2": "b"}), 200)
	carries(t, s.a, "app--load-1-", "b", "c--load-2-")
	s.publish(s.b, "app--load-0-")
	equal(t, s.Resolve("App.cern.ch."), []*standin.Server{s.a, s.b})
	s.a.Delete()
	equal(t, s.Resolve("app"), []*standin.Server{s.b})
}

func TestInvalidEntryFailsTheWholeRequest(t *testing.T) {
	s := newSession(t)
	s.publish(s.b, "kept")
	for _, aliases := range []string{"", "new,", "node-b", "NODE-B--load-0-", "a.b", "*", strings.Repeat("x", 64)} {
		if status := s.post(s.b, keys{"landb-alias": aliases, "landb-set": "web"}); status != 500 {
			t.Errorf("%q: got %d", aliases, status)
		}
	}
	equal(t, s.b.Metadata(), keys{"landb-alias": "kept"})
	carries(t, s.b, "kept")
	s.AcceptDottedNames()
	equal(t, s.publish(s.b, "a.b,"+strings.Repeat("x", 63)+"--load-0-"), 200)
}

func TestRefusedName(t *testing.T) {
	s := newSession(t)
	for _, status := range []int{400, 404, 500} {
		s.Refuse(status, "Taken.cern.ch")
		got := s.send(s.a, keys{"landb-alias": "good--load-0-,taken--load-0-"})
		if got.status != status || strings.Contains(got.body, "taken") || strings.Contains(got.body, s.a.ID) {
			t.Errorf("want a %d that names nothing, got %v", status, got)
		}
	}
	carries(t, s.a)
	equal(t, len(s.Calls().Where(func(c standin.Call) bool { return c.Refused })), 3)
	s.Accept("taken")
	equal(t, s.publish(s.a, "good--load-0-,taken--load-0-"), 200)
}

func TestDuplicates(t *testing.T) {
	for _, test := range []struct {
		held, sent string
		clash      bool
	}{
		{"app--load-0-", "APP--LOAD-0-", true},
		{"app", "app", true},
		{"app", "app--load-0-", true},
		{"app--load-0-", "app", true},
		{"app--load-0-", "app--load-1-", false},
		{"app--load-0-", "web--load-0-,other", false},
	} {
		t.Run(test.held+" and "+test.sent, func(t *testing.T) {
			s := newSession(t)
			s.SetRefusalStatus(404)
			s.publish(s.a, test.held)
			equal(t, s.publish(s.b, test.sent) == 404, test.clash)
			equal(t, len(s.Duplicates()), 0)

			s.SetDuplicateMode(standin.RecordDuplicates)
			equal(t, s.publish(s.b, test.sent), 200)
			equal(t, s.publish(s.b, test.sent), 200)
			got := s.Duplicates()
			equal(t, len(got) == 1 && got[0].Server == s.b && got[0].Holder == s.a, test.clash)
		})
	}
}

func TestHandSetDuplicatesAreNeitherRefusedNorRecorded(t *testing.T) {
	s := newSession(t)
	s.ResetCalls()
	s.a.SetMetadata(keys{"landb-alias": "app--load-0-"})
	s.b.SetMetadata(keys{"landb-alias": "app--load-0-"})
	equal(t, len(s.Resolve("app")), 2)
	equal(t, len(s.Calls()), 0)
	equal(t, s.publish(s.b, "app--load-0-,new--load-0-"), 200)
	equal(t, len(s.Duplicates()), 0)
	s.a.DeleteMetadata("landb-alias")
	equal(t, s.Resolve("app"), []*standin.Server{s.b})
}

func TestDeleteCanBringBackAStaleEntry(t *testing.T) {
	for mode, holders := range map[standin.DuplicateMode]int{standin.RefuseDuplicates: 1, standin.RecordDuplicates: 2} {
		s := newSession(t)
		s.SetDuplicateMode(mode)
		s.post(s.a, keys{"landb-alias": "one", "landb-alias2": "stale", "landb-alias3": "three"})
		s.publish(s.a, "one")
		s.publish(s.b, "stale")
		equal(t, s.delete(s.a, "landb-alias3"), 204)
		equal(t, len(s.Resolve("stale")), holders)
		equal(t, len(s.Duplicates()), holders-1)
	}
}

func TestDNS(t *testing.T) {
	s := newSession(t)
	dns, err := s.ListenDNS()
	must(t, err)
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", dns.Addr)
	}}
	resolves := func(name string, want ...string) {
		t.Helper()
		got, _ := resolver.LookupHost(t.Context(), name+".cern.ch.")
		slices.Sort(got)
		equal(t, got, want)
	}
	s.publish(s.a, "app--load-0-,bare")
	s.publish(s.b, "app--load-1-")
	resolves("App", "192.0.2.1", "192.0.2.2")
	resolves("bare", "192.0.2.1")
	resolves("node-b", s.b.Address.String())
	target, err := resolver.LookupCNAME(t.Context(), "bare.cern.ch.")
	must(t, err)
	equal(t, target, "node-a.cern.ch.")

	dns.Freeze()
	s.publish(s.b, "new--load-1-")
	resolves("app", "192.0.2.1", "192.0.2.2")
	resolves("new")
	dns.Thaw()
	resolves("app", "192.0.2.1")
	resolves("new", "192.0.2.2")
}
