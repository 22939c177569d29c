package command

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

func TestALeaderLivesByTheAPIServersTimes(t *testing.T) {
	now := time.Unix(1e9, 0)
	wrote := func(field string, ago time.Duration) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: now.Add(-ago)}, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:` + field + `":{}}}`)}
	}
	for name, c := range map[string]struct {
		fields []metav1.ManagedFieldsEntry
		skew   time.Duration
		alive  bool
	}{
		"renewed by a slow clock":    {[]metav1.ManagedFieldsEntry{wrote("renewTime", 19*time.Second)}, -time.Hour, true},
		"left by a fast clock":       {[]metav1.ManagedFieldsEntry{wrote("renewTime", 20*time.Second)}, time.Hour, false},
		"edited since by some other": {[]metav1.ManagedFieldsEntry{wrote("renewTime", time.Hour), wrote("strategy", 0)}, 0, false},
	} {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{ManagedFields: c.fields},
			Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(20)), RenewTime: &metav1.MicroTime{Time: now.Add(c.skew)}},
		}
		if got := isRenewed(lease, now); got != c.alive {
			t.Errorf("%s: alive is %t, want %t", name, got, c.alive)
		}
	}
}

// holding is a site whose node a carries shop, and holds a name and a set.
func holding() facts {
	return site(edge("a", nil)).with(claims("a", claim.Report{Placement: &placement.Report{
		Shared: []landb.Name{"shop"},
		Removals: []placement.Removal{{
			Decision: placement.Decision{Fate: placement.Hold, Form: placement.HandSet, Reason: reason.SetByHand, Cause: "nothing asks", Hold: "hand-1"},
			Names:    []landb.Name{"old"}, Sets: []string{"A\x1b[2J\nB"},
		}},
	}}))
}

func TestStatusShowsAHoldAndItsApproval(t *testing.T) {
	r, err := holding().status(nil)
	if err != nil || r.healthy {
		t.Fatalf("got %+v and %v", r, err)
	}
	got := render(r.draw)
	const line = "kubectl annotate --overwrite node a landb.cern.ch/approve-removal=hand-1"
	if !strings.HasPrefix(got, "No leader is alive") || strings.Count(got, "kubectl") != 1 || !strings.Contains(got, line) ||
		!strings.Contains(got, "run the plan command") || !strings.Contains(got, `A\u001b[2J\u000aB`) || strings.Contains(got, "\x1b") {
		t.Errorf("got:\n%s", got)
	}
	for host, want := range map[string]int{"old.cern.ch": 1, "shop.cern.ch": 0} {
		if got := holding().explain(host, nil).Approvals; len(got) != want {
			t.Errorf("explain %s: got %v, want %d", host, got, want)
		}
	}
}

func TestStatusOfGivenNodes(t *testing.T) {
	if r, err := holding().status([]string{" Node/A\r"}); err != nil || !r.healthy || len(r.Nodes) != 1 || len(r.Names) > 0 {
		t.Errorf("got %+v and %v", r, err)
	}
	if r, err := site(edge("a", nil), worker("b", nil)).status([]string{"node/a\r\nnode/b\r\n", "a,"}); err != nil || r.healthy || len(r.Nodes) != 2 {
		t.Errorf("got %+v and %v", r, err)
	}
	for typed, want := range map[string]string{"a,b\x1bc": `there is no Node "b\x1bc"`, "": `"" names no Node`, ",;": `",;" names no Node`} {
		if _, err := holding().status([]string{typed}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestARowWithAnEmptyLastCellKeepsTheTableAligned(t *testing.T) {
	got := render(func(p *page) {
		table(p, []string{"Published\t", "Stale\twhy"}, "STATE\tDETAIL", func(row string) []string { return strings.Split(row, "\t") })
	})
	if diff := cmp.Diff("\nSTATE      DETAIL\nPublished\nStale      why\n", got); diff != "" {
		t.Error(diff)
	}
}

// The names are a promise to scripts.
func TestStatusJSONNames(t *testing.T) {
	r, _ := site(edge("a", nil)).with(claims("a", claim.Report{Placement: &placement.Report{Shared: []landb.Name{"shop"}}})).status(nil)
	data, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	want := `{"clusterID":"us","apiServer":"","project":"","settings":null,` +
		`"names":[{"host":"shop.cern.ch","objects":["Ingress web/shop"],"nodes":["a"],"carried":"1/1","state":"Published","reason":"","message":"","remedy":""}],` +
		`"nodes":[{"node":"a","numbers":[0],"sets":[],"state":"Ready","message":"","error":"","problems":[]}],"leader":"","leaderAlive":false,"approvals":[]}`
	if diff := cmp.Diff(want, string(data)); diff != "" {
		t.Error(diff)
	}
}
