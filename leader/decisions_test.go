package leader

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

var epoch = time.Unix(1000, 0)

func node(name string, ready, ingress bool) desired.Node {
	return desired.Node{Name: name, UID: types.UID(name), ProviderID: "openstack:///s-" + name, Ready: ready, Ingress: ingress}
}

// claimOf reports that the server has the name "shop".
func claimOf(name string, server nova.ServerID) claim.Lease {
	report := &placement.Report{Shared: []landb.Name{"shop"}, Settings: desired.Policy{}.Digest()}
	return claim.Lease{Holder: claim.Holder{Node: name, Server: server}, Report: claim.Report{Placement: report}, UID: types.UID(name), Version: "1"}
}

func TestDetectorReportsEachFindingOnce(t *testing.T) {
	var d detector
	snapshot := cluster.Snapshot{
		Inputs: desired.Inputs{SourcesUnknown: true, Nodes: []desired.Node{
			node("well", true, true), node("dead", false, false), node("moved", true, true), node("plain", true, false),
			{Name: "unnamed", UID: "unnamed"}, {Name: "k3s", UID: "k3s", ProviderID: "k3s://k3s"}, {Name: "foreign", UID: "foreign", ProviderID: "aws:///x"},
		}},
		Leases: []claim.Lease{claimOf("well", "s-well"), claimOf("gone", "s-gone"), claimOf("moved", "s-old"), claimOf("plain", "s-plain")},
	}
	look := func(after time.Duration, want string) {
		t.Helper()
		now := epoch.Add(after)
		findings, _ := d.detect(placement.Rank(snapshot.Placement(desired.Policy{}, now)), snapshot.Leases)
		var got string
		for _, f := range findings {
			got += fmt.Sprintf("%s%s:%s ", f.target.server, f.target.nodeName, f.trigger)
		}
		if got != want {
			t.Errorf("after %s: got %q, want %q", after, got, want)
		}
	}
	look(0, "s-gone:deleted s-old:replaced s-dead:not_ready unnamed:not_ready k3s:not_ready ")
	look(pingAfter-1, "")
	look(pingAfter, "s-plain:abandoned ")
	snapshot.Nodes, snapshot.Leases = snapshot.Nodes[1:], snapshot.Leases[1:]
	look(11*time.Second, "s-well:deleted ")
	look(pingPeriod, "")
	look(pingAfter+pingPeriod, "s-plain:abandoned ")
}

func TestWhatIsLeftOnAServer(t *testing.T) {
	plain := node("a", true, false)
	plain.Aliases, plain.Sets = []string{"own", "unwritten"}, []string{"S"}
	renamed := node("b", true, true)
	renamed.ProviderID = "openstack:///s-a"
	const whole, nothing = "[own shop--load-0-] [S]", "[] []"
	for name, tc := range map[string]struct {
		nodes   []desired.Node
		owner   string
		limit   time.Duration
		left    string
		revoked bool
	}{
		"no Node":                   {nil, "c", time.Second, nothing, true},
		"a dead Node, unmarked":     {[]desired.Node{node("a", false, true)}, "", time.Hour, nothing, true},
		"marked by another cluster": {nil, "other", time.Hour, whole, true},
		"Ready":                     {[]desired.Node{node("a", true, true)}, "c", time.Hour, whole, false},
		"within its grace":          {[]desired.Node{node("a", false, true)}, "c", 59 * time.Second, whole, false},
		"Ready under another name":  {[]desired.Node{node("a", false, true), renamed}, "c", time.Hour, whole, true},
		"abandoned":                 {[]desired.Node{plain}, "c", 13 * time.Second, "[own] [S]", true},
		"not abandoned yet":         {[]desired.Node{plain}, "c", 11 * time.Second, whole, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStill(tc.nodes...)
			for i := range s.snapshot.Nodes {
				s.snapshot.Nodes[i].Since = time.Now()
			}
			s.snapshot.Leases = []claim.Lease{claimOf("a", "s-a")}
			s.metadata = landb.Metadata{"landb-alias": "shop--load-0-,own", "landb-set": "S", "k8s-landb-owner": tc.owner}
			leadFor(t, s.leader(desired.Policy{Grace: time.Minute}, s), tc.limit)
			claims, _ := s.Claims(t.Context())
			if left := fmt.Sprint(s.metadata.Entries(), s.metadata.Sets()); left != tc.left || (len(claims) == 0) != tc.revoked {
				t.Errorf("%s: left %s and %d claims", name, left, len(claims))
			}
		})
	}
}

func TestForgotten(t *testing.T) {
	ours := landb.Metadata{"k8s-landb-owner": "c"}
	servers := []nova.Server{
		{ID: "s-a", Metadata: ours}, {ID: "1", Name: "B.cern.ch", Metadata: ours}, {ID: "2", Name: "a", Metadata: ours},
		{ID: "3", Metadata: landb.Metadata{"k8s-landb-owner": "other"}}, {ID: "4", Metadata: landb.Metadata{"landb-alias": "vm"}},
	}
	if got := forgottenAmong(servers, []desired.Node{node("a", true, true), {Name: "b"}}, "c"); len(got) != 1 || got[0].ID != "2" {
		t.Errorf("got %v, want server 2 alone", got)
	}
}
