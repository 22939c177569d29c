package claim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/source"
)

const none = landb.NoSuffix

func holder(node string) Holder { return Holder{node, nova.ServerID("id-" + node)} }

// world has a Ready ingress node for each lower-case letter and a kept one for each
// capital. The Nth letter of claimed holds number N, and a dot leaves it free.
func world(policy desired.Policy, nodes, claimed string) (*desired.State, []Lease) {
	now := time.Unix(1000, 0)
	policy.Grace = time.Minute
	in := desired.Inputs{Requests: []source.Request{{Host: "app.cern.ch", Source: &source.Source{Object: source.Object{Kind: "Ingress"}}}}}
	for letter := range strings.SplitSeq(nodes, "") {
		name := strings.ToLower(letter)
		in.Nodes = append(in.Nodes, desired.Node{Name: name, Ingress: true, Ready: name == letter, Since: now})
	}
	var claims []Lease
	for n, letter := range strings.Split(claimed, "") {
		if letter != "." {
			claims = append(claims, Lease{Number: landb.Suffix(n), Holder: holder(letter)})
		}
	}
	return policy.Decide(in), claims
}

func TestChoose(t *testing.T) {
	type numbers = []landb.Suffix
	sticky := desired.Policy{Sticky: true}
	for name, tc := range map[string]struct {
		policy             desired.Policy
		nodes, claimed, me string
		carried            numbers
		want               Choice
	}{
		"its position, if free":                   {nodes: "abc", claimed: "a..b", me: "b", carried: numbers{3}, want: Choice{3, 1, true}},
		"its own number, while it waits":          {nodes: "bc", claimed: ".bc", me: "c", carried: numbers{2}, want: Choice{2, 2, false}},
		"the claimed one, on an empty server":     {nodes: "bc", claimed: ".bc", me: "c", want: Choice{2, 2, false}},
		"a spare, with no number":                 {nodes: "abc", claimed: "bc.x", me: "a", want: Choice{none, 4, false}},
		"a spare, if its number is another's":     {nodes: "ab", claimed: "b", me: "a", carried: numbers{0}, want: Choice{none, 2, false}},
		"the first of a cycle takes a spare":      {nodes: "abc", claimed: "cab", me: "a", carried: numbers{1}, want: Choice{1, 3, false}},
		"and keeps to it":                         {nodes: "abc", claimed: "cab.a", me: "a", carried: numbers{1}, want: Choice{1, 4, false}},
		"the rest of a cycle wait":                {nodes: "abc", claimed: "cab", me: "b", carried: numbers{2}, want: Choice{2, 2, false}},
		"a node that waits on a cycle is not one": {nodes: "abc", claimed: "bcba", me: "a", carried: numbers{3}, want: Choice{3, 3, false}},
		"a mixed server leaves its position":      {nodes: "ab", claimed: "ab", me: "a", carried: numbers{0, 1}, want: Choice{0, 2, false}},
		"a mixed server leaves its spare":         {nodes: "ab", claimed: "..ab", me: "a", carried: numbers{2, 3}, want: Choice{2, 4, false}},
		"a kept node keeps its place":             {nodes: "Ab", claimed: "ab", me: "b", carried: numbers{1}, want: Choice{1, 1, true}},
		"a kept node with no claim has no place":  {nodes: "Ab", me: "b", want: Choice{none, 0, true}},
		"a kept node closes no cycle":             {nodes: "aB", claimed: "ba", me: "a", carried: numbers{1}, want: Choice{1, 1, false}},
		"an offset":                               {policy: desired.Policy{Offset: 10}, nodes: "ab", claimed: "ab", me: "b", carried: numbers{1}, want: Choice{1, 11, true}},
		"sticky keeps its number":                 {policy: sticky, nodes: "ab", claimed: "..a", me: "a", carried: numbers{2}, want: Choice{2, 2, true}},
		"sticky takes the lowest free":            {policy: sticky, nodes: "abc", claimed: "b.a", me: "c", want: Choice{none, 1, true}},
	} {
		if got := NewBoard(world(tc.policy, tc.nodes, tc.claimed)).Choose(holder(tc.me), tc.carried); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestAClaimOnAnotherServerIsNotMine(t *testing.T) {
	got := NewBoard(world(desired.Policy{}, "a", "a")).Choose(Holder{"a", "new"}, nil)
	if want := (Choice{none, 1, false}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNumbers(t *testing.T) {
	servers := []nova.Server{
		{ID: "id-a", Name: "a", Metadata: landb.Metadata{"landb-alias": "app--load-4-"}},
		{ID: "id-b", Name: "b", Metadata: landb.Metadata{"landb-alias": "app--load-4-"}},
		{ID: "id-c", Name: "c", Metadata: landb.Metadata{"landb-alias": "old--load-7-"}},
	}
	for sticky, want := range map[bool]string{false: "map[a:0 b:1 c:2 d:3]", true: "map[a:4 b:0 c:2 d:1]"} {
		state, claims := world(desired.Policy{Sticky: sticky}, "abcd", "xd")
		if got := fmt.Sprint(Numbers(placement.Rank(placement.Cluster{State: state}), claims, servers)); got != want {
			t.Errorf("sticky %v: got %s, want %s", sticky, got, want)
		}
	}
}

// Clusters keep their claims across upgrades, so this form must always be read.
func TestStoredForm(t *testing.T) {
	var stored coordinationv1.Lease
	if err := yaml.UnmarshalStrict([]byte(`
metadata:
  name: landb-suffix-12
  uid: u
  resourceVersion: "7"
  annotations:
    landb.cern.ch/server-id: id-a
    landb.cern.ch/refused: x,y
    landb.cern.ch/over-quota: z
spec:
  holderIdentity: a
`), &stored); err != nil {
		t.Fatal(err)
	}
	claim := Lease{Number: 12, Holder: holder("a"), Report: Report{Refused: []landb.Name{"x", "y"}, OverQuota: []landb.Name{"z"}}, UID: "u", Version: "7"}
	read, _ := Read(&stored)
	if diff := cmp.Diff(claim, read, cmp.AllowUnexported(Lease{})); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}
	written := claim.object(time.Now())
	written.Spec.RenewTime = nil
	if diff := cmp.Diff(&stored, written); diff != "" {
		t.Errorf("written (-want +got):\n%s", diff)
	}
	for _, stored.Name = range []string{"landb-leader", "12", "landb-suffix-012", "landb-suffix--1", "landb-node-b"} {
		if read, ours := Read(&stored); ours {
			t.Errorf("%s was read as %v", stored.Name, read)
		}
	}
}

func TestANodeLeaseIsNamedAfterItsNode(t *testing.T) {
	for _, node := range []string{"a", strings.Repeat("a.", 126) + "a"} {
		object := Lease{Number: none, Holder: holder(node)}.object(time.Now())
		read, ours := Read(object)
		if !ours || read.IsClaim() || read.Holder.Node != node || len(object.Name) > 253 || node == "a" && object.Name != "landb-node-a" || object.Labels[NodeLeasesSelector] == "" {
			t.Errorf("%s with the labels %v reads as %+v", object.Name, object.Labels, read)
		}
	}
}

func TestAnAgeComparesNoTwoClocks(t *testing.T) {
	node, api := time.Unix(5e8, 0), time.Unix(1e9, 0)
	lease := Lease{Reported: node.Add(time.Minute), Written: api}
	if got := lease.Age(node, api.Add(time.Hour)); got != time.Hour+time.Minute {
		t.Errorf("got %s", got)
	}
	if got := lease.WithPing().object(api).Spec.RenewTime.Time; !got.Equal(lease.Reported) {
		t.Errorf("a ping stamps the agent's report with the leader's time, %s", got)
	}
}
