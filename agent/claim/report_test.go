package claim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// Every later release must read this.
func TestStoredReport(t *testing.T) {
	const stored = `{"inventory":{"shared":["a"],"settings":"0f"},"refusals":"TakesNoWrite","error":"409","uncertain":true}`
	report := Report{Refusals: TakesNoWrite, Error: "409", Uncertain: true, Placement: &placement.Report{Shared: []landb.Name{"a"}, Settings: "0f"}}
	if diff := cmp.Diff(report, readReport(map[string]string{reportAnnotation: stored}), cmp.AllowUnexported(placement.Report{})); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}
	if got := report.annotations()[reportAnnotation]; got != stored {
		t.Errorf("written as %s", got)
	}
	if got := readReport(map[string]string{reportAnnotation: stored[:40], refusedAnnotation: "x"}); got.Placement != nil || len(got.Refused) != 1 {
		t.Errorf("a report that is cut short reads as %+v", got)
	}
}

func TestAClaimStaysUnder200KiB(t *testing.T) {
	names := func(count int, pattern string) (names []landb.Name) {
		for i := range count {
			names = append(names, landb.Name(fmt.Sprintf(pattern, i)))
		}
		return names
	}
	long, start := "%0246d", time.Now()
	var each []placement.Removal
	for i, name := range names(6000, "%06d") {
		each = append(each, placement.Removal{Names: []landb.Name{name}, Decision: placement.Decision{Cause: string(name), Fate: placement.Wait, Until: start.Add(time.Duration(i))}})
	}
	for name, tc := range map[string]struct {
		report placement.Report
		// whole is a name that must not be cut, since an agent can publish it.
		whole landb.Name
	}{
		"400 keys of long names": {placement.Report{Shared: names(400, long)}, names(400, long)[399]},
		"a wait for each name":   {placement.Report{Removals: each}, "005999"},
		"hand-set, and escaped":  {placement.Report{Removals: []placement.Removal{{Names: names(5000, "<<<<<<<<<<<<%04d")}}}, "<<<<<<<<<<<<0000"},
	} {
		report := Report{Placement: &tc.report, Refused: names(5000, long), OverQuota: names(5000, long), Error: strings.Repeat("x", 1<<20)}.Bounded()
		size := 0
		for key, value := range (Lease{Report: report}).object(start).Annotations {
			size += len(key) + len(value)
		}
		before, _ := tc.report.Find(tc.whole)
		after, found := report.Placement.Find(tc.whole)
		if size >= 200<<10 || !found || after.Until.Before(before.Until) || !report.Bounded().Equal(report) {
			t.Errorf("%s: %d bytes, found %t, waits until %s and not %s", name, size, found, after.Until, before.Until)
		}
	}
}

func TestBetterNodesAreConfirmed(t *testing.T) {
	node, names := desired.Node{Name: "a", Ready: true, Ingress: true}, []landb.Name{"x", "y"}
	claim := func(report *placement.Report) Lease {
		return Lease{Holder: holder("a"), Report: Report{Placement: report}}
	}
	agrees, dropped := claim(&placement.Report{Shared: names}), claim(&placement.Report{Shared: names[:1]})
	for name, tc := range map[string]struct {
		cordoned bool
		claims   []Lease
		server   string
		lacks    []landb.Name
	}{
		"all agree":                     {claims: []Lease{agrees}, server: "x--load-1-,y--load-1-"},
		"its report has gone":           {claims: []Lease{claim(nil)}, server: "x,y", lacks: names},
		"a check has begun to fail":     {claims: []Lease{claim(&placement.Report{Shared: names, Checks: map[placement.Check]placement.Health{placement.Ports: {Verdict: placement.Failing}}})}, server: "x,y", lacks: names},
		"the Node has changed":          {cordoned: true, claims: []Lease{agrees}, server: "x,y", lacks: names},
		"the claim has gone":            {server: "x,y", lacks: names},
		"either claim has dropped one":  {claims: []Lease{agrees, dropped}, server: "x,y", lacks: names[1:]},
		"the report is ahead of Nova":   {claims: []Lease{agrees}, server: "y", lacks: names[:1]},
		"its server cannot be read now": {claims: []Lease{agrees}, lacks: names},
	} {
		live := node
		if tc.cordoned {
			live.Withdrawals = []*desired.Withdrawal{desired.Annotated}
		}
		outside := &outside{node: live, claims: tc.claims, server: tc.server}
		confirmer := Confirmer{Nodes: outside, Leases: outside, Metadata: outside.metadata}
		err := confirmer.Confirm(t.Context(), Confirmation{Node: live, Lease: &Lease{}, Better: []placement.Better{{Node: node, Report: agrees.Report.Placement, Names: names}}}, &Confirmed{})
		var lacks []landb.Name
		if disagrees, ok := errors.AsType[*LacksError](err); ok {
			lacks = disagrees.Names
		}
		if !cmp.Equal(lacks, tc.lacks) || (err == nil) != (tc.lacks == nil) {
			t.Errorf("%s: got %v, lacking %q; want %q", name, err, lacks, tc.lacks)
		}
		if steps := "node mark claims node server "; !strings.HasPrefix(steps, outside.calls) {
			t.Errorf("%s: the steps were %s", name, outside.calls)
		}
	}
}

// outside is an API server and a Nova that note the order of the calls.
type outside struct {
	Store
	node          desired.Node
	claims        []Lease
	server, calls string
}

func (o *outside) Node(context.Context, string) (desired.Node, bool, error) {
	o.calls += "node "
	return o.node, true, nil
}

func (o *outside) Update(_ context.Context, l Lease) (Lease, error) {
	o.calls += "mark "
	return l, nil
}

func (o *outside) Claims(context.Context) ([]Lease, error) {
	o.calls += "claims "
	return o.claims, nil
}

func (o *outside) metadata(context.Context, nova.ServerID) (landb.Metadata, error) {
	if o.calls += "server "; o.server == "" {
		return nil, errors.New("503")
	}
	return landb.Metadata{"landb-alias": o.server}, nil
}
