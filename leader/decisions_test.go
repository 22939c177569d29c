package leader

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

var epoch = time.Unix(1000, 0)

func node(name string, ready, ingress bool) desired.Node {
	return desired.Node{Name: name, UID: types.UID(name), ProviderID: "openstack:///s-" + name, Ready: ready, Ingress: ingress}
}

func claim(name string, server nova.ServerID) suffix.Claim {
	return suffix.Claim{Holder: suffix.Holder{Node: name, Server: server}, UID: types.UID(name)}
}

func TestDetectorReportsEachFindingOnce(t *testing.T) {
	var d detector
	snapshot := cluster.Snapshot{
		Inputs: desired.Inputs{Nodes: []desired.Node{
			node("well", true, true), node("dead", false, false), node("moved", true, true), node("plain", true, false),
			{Name: "unnamed", UID: "unnamed"}, {Name: "k3s", UID: "k3s", ProviderID: "k3s://k3s"}, {Name: "foreign", UID: "foreign", ProviderID: "aws:///x"},
		}},
		Claims: []suffix.Claim{claim("well", "s-well"), claim("gone", "s-gone"), claim("moved", "s-old"), claim("plain", "s-plain")},
	}
	look := func(after time.Duration, want string) {
		t.Helper()
		now := epoch.Add(after)
		findings, _ := d.detect(desired.Policy{}.Decide(snapshot.Inputs, now), snapshot, now)
		var got string
		for _, f := range findings {
			got += fmt.Sprintf("%s%s:%s ", f.target.server, f.target.nodeName, f.trigger)
		}
		if got != want {
			t.Errorf("after %s: got %q, want %q", after, got, want)
		}
	}
	look(0, "s-gone:deleted s-old:replaced s-dead:not_ready unnamed:not_ready k3s:not_ready ")
	look(challengeAfter-1, "")
	look(challengeAfter, "s-plain:abandoned ")
	snapshot.Nodes, snapshot.Claims = snapshot.Nodes[1:], snapshot.Claims[1:]
	look(11*time.Second, "s-well:deleted ")
	look(time.Hour, "")
}

func TestDecision(t *testing.T) {
	plain := node("a", true, false)
	plain.Aliases, plain.Sets = []string{"own", "unwritten"}, []string{"S"}
	kept := node("a", false, true)
	kept.Since = epoch
	state := desired.Policy{Grace: time.Minute}.Decide(desired.Inputs{}, epoch)
	const whole, nothing = "[app--load-0- own] [S]", "[] []"
	for name, tc := range map[string]struct {
		referrers []desired.Node
		trigger   trigger
		owner     string
		left      string
		revoked   bool
	}{
		"no Node":                       {nil, deleted, "c", nothing, true},
		"a dead Node, unmarked":         {[]desired.Node{node("a", false, true)}, notReady, "", nothing, true},
		"marked by another cluster":     {nil, deleted, "other", whole, true},
		"back to Ready":                 {[]desired.Node{node("a", true, true)}, notReady, "c", whole, false},
		"within its grace":              {[]desired.Node{kept}, notReady, "c", whole, false},
		"Ready under another name":      {[]desired.Node{node("a", false, true), node("b", true, true)}, notReady, "c", whole, true},
		"abandoned":                     {[]desired.Node{plain}, abandoned, "c", "[own] [S]", true},
		"not abandoned yet":             {[]desired.Node{plain}, replaced, "c", whole, false},
		"abandoned, then labelled anew": {[]desired.Node{node("a", true, true)}, abandoned, "c", whole, false},
	} {
		have := landb.Metadata{"landb-alias": "app--load-0-,own", "landb-set": "S", "k8s-landb-owner": tc.owner}
		v := decide(state, tc.referrers)
		if want, off := v.offIngress(); off && tc.trigger == abandoned {
			v.trim = new(want.Gate(have.Entries(), desired.Past{Claimed: true}, epoch))
		}
		aliases, set := v.calls(have, "c")
		have = have.After(aliases...).After(set...)
		if left := fmt.Sprint(have.Entries(), have.Sets()); left != tc.left || v.revokes(claim("a", "s-a")) != tc.revoked {
			t.Errorf("%s: left %s, revoked %v", name, left, v.revokes(claim("a", "s-a")))
		}
	}
}

func TestForgotten(t *testing.T) {
	ours := landb.Metadata{"k8s-landb-owner": "c"}
	servers := []nova.Server{
		{ID: "s-a", Metadata: ours}, {ID: "1", Name: "B.cern.ch", Metadata: ours}, {ID: "2", Name: "a", Metadata: ours},
		{ID: "3", Metadata: landb.Metadata{"k8s-landb-owner": "other"}}, {ID: "4", Metadata: landb.Metadata{"landb-alias": "vm"}},
	}
	if got := Forgotten(servers, []desired.Node{node("a", true, true), {Name: "b"}}, "c"); len(got) != 1 || got[0].ID != "2" {
		t.Errorf("got %v, want server 2 alone", got)
	}
}
