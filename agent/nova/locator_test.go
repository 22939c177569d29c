package nova

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestAmong(t *testing.T) {
	servers := []Server{
		{ID: "a1", Name: "Node-1"}, {ID: "a10", Name: "node-10"}, {ID: "a2", Name: "node-2.CERN.ch"},
		{ID: "t1", Name: "twin"}, {ID: "t2", Name: "twin.cern.ch"}, {ID: "e1"},
	}
	for _, tc := range []struct {
		locator Locator
		id      ServerID
		kind    Kind
	}{
		{Locator{"node-1", ""}, "a1", 0},
		{Locator{"node-1.cern.ch", ""}, "a1", 0},
		{Locator{"node-2", ""}, "a2", 0},
		{Locator{"node-1", "openstack:///A10"}, "a10", 0},
		{Locator{"twin", "openstack://cern/t2"}, "t2", 0},
		{Locator{"twin", ""}, "", Ambiguous},
		{Locator{"node", ""}, "", NoServer},
		{Locator{"", ""}, "", NoServer},
		{Locator{"node-1", "openstack:///b1"}, "", NoServer},
		{Locator{"node-1", "aws:///a1"}, "", Foreign},
		{Locator{"node-1", "openstack://A10"}, "a10", 0},
		{Locator{"node-1", "k3s://node-1"}, "a1", 0},
		{Locator{"node-2", "rke2://a1"}, "a2", 0},
		{Locator{"twin", "rke2://twin"}, "", Ambiguous},
		{Locator{"node", "k3s://node"}, "", NoServer},
		{Locator{"node-1", "openstack://"}, "", Foreign},
		{Locator{"node-1", "openstack://cern/"}, "", Foreign},
		{Locator{"node-1", "openstack:///a2/../a1"}, "", Foreign},
		{Locator{"node-1", "openstack:///a1?x"}, "", Foreign},
	} {
		got, err := tc.locator.Among(servers)
		if got.ID != tc.id || (err == nil) != (tc.id != "") || KindOf(err) != tc.kind {
			t.Errorf("%+v: got %q, kind %d, %v; want %q, kind %d", tc.locator, got.ID, KindOf(err), err, tc.id, tc.kind)
		}
	}
}

func FuzzProviderID(f *testing.F) {
	for _, seed := range []string{"openstack:///A-1", "openstack://cern/a", "openstack://a", "openstack:///..", "openstack:///a%2Fb", "openstack:///a\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		id, ok := Locator{ProviderID: providerID}.ID()
		if !ok {
			return
		}
		if s := string(id); url.PathEscape(s) != s || path.Base(path.Clean("/servers/"+s)) != s || !strings.HasSuffix(strings.ToLower(providerID), "/"+s) {
			t.Errorf("%q gives the id %q", providerID, id)
		}
	})
}
