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
)

// Every later release must read this.
func TestStoredReport(t *testing.T) {
	const stored = `{"inventory":{"shared":["a"],"own":["mine"],"removals":[{"cause":"why","object":"Ingress a/b","form":"Bare","wait":"Held","until":"2026-01-02T03:04:05Z",` +
		`"approved":true,"due":true,"names":["b"]}],"untried":1,"withdrawal":"cordon","graceEnd":"2026-01-02T03:04:05Z","hold":"hold-1",` +
		`"baseline":2},"refusals":"TakesNoWrite","error":"409"}`
	end := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	report := Report{Refusals: TakesNoWrite, Error: "409", Inventory: &desired.Inventory{
		Shared: []landb.Name{"a"}, Own: []landb.Name{"mine"}, Untried: 1, Withdrawal: desired.Cordon, GraceEnd: end, Hold: "hold-1", Baseline: 2,
		Removals: []desired.Removal{{Terms: desired.Terms{Cause: "why", Object: "Ingress a/b", Form: desired.BareName, Wait: desired.Held, Until: end, Approved: true, Due: true}, Names: []landb.Name{"b"}}},
	}}
	if diff := cmp.Diff(report, readReport(map[string]string{reportAnnotation: stored})); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}
	if got := report.annotations()[reportAnnotation]; got != stored {
		t.Errorf("written as %s", got)
	}
	if got := readReport(map[string]string{reportAnnotation: stored[:40], refusedAnnotation: "x"}); got.Inventory != nil || len(got.Refused) != 1 {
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
	var each []desired.Removal
	for i, name := range names(6000, "%06d") {
		each = append(each, desired.Removal{Names: []landb.Name{name}, Terms: desired.Terms{Cause: string(name), Wait: desired.Delayed, Until: start.Add(time.Duration(i))}})
	}
	for name, tc := range map[string]struct {
		inventory desired.Inventory
		// whole is a name that must not be cut, since an agent can publish it.
		whole landb.Name
	}{
		"400 keys of long names": {desired.Inventory{Shared: names(400, long)}, names(400, long)[399]},
		"a wait for each name":   {desired.Inventory{Removals: each}, "005999"},
		"hand-set, and escaped":  {desired.Inventory{Removals: []desired.Removal{{Names: names(5000, "<<<<<<<<<<<<%04d")}}}, "<<<<<<<<<<<<0000"},
	} {
		report := Report{Inventory: &tc.inventory, Refused: names(5000, long), OverQuota: names(5000, long), Error: strings.Repeat("x", 1<<20)}.Bounded()
		size := 0
		for key, value := range (Claim{Report: report}).lease().Annotations {
			size += len(key) + len(value)
		}
		before, _ := tc.inventory.Find(tc.whole)
		after, found := report.Inventory.Find(tc.whole)
		if size >= 200<<10 || !found || after.Until.Before(before.Until) || !report.Bounded().Equal(report) {
			t.Errorf("%s: %d bytes, found %t, waits until %s and not %s", name, size, found, after.Until, before.Until)
		}
	}
}

func TestWitnessesAreConfirmed(t *testing.T) {
	node, names := desired.Node{Name: "a", Ready: true, Ingress: true}, []landb.Name{"x", "y"}
	claim := func(inventory *desired.Inventory) Claim {
		return Claim{Holder: holder("a"), Report: Report{Inventory: inventory}}
	}
	agrees, dropped := claim(&desired.Inventory{Shared: names}), claim(&desired.Inventory{Shared: names[:1]})
	for name, tc := range map[string]struct {
		cordoned bool
		claims   []Claim
		server   string
		lacks    []landb.Name
	}{
		"all agree":                     {claims: []Claim{agrees}, server: "x--load-1-,y--load-1-"},
		"an older agent's server":       {claims: []Claim{claim(nil)}, server: "x--load-1-,y--load-1-"},
		"the Node has changed":          {cordoned: true, claims: []Claim{agrees}, server: "x,y", lacks: names},
		"the claim has gone":            {server: "x,y", lacks: names},
		"either claim has dropped one":  {claims: []Claim{agrees, dropped}, server: "x,y", lacks: names[1:]},
		"the report is ahead of Nova":   {claims: []Claim{agrees}, server: "y", lacks: names[:1]},
		"its server cannot be read now": {claims: []Claim{agrees}, lacks: names},
	} {
		live := node
		if tc.cordoned {
			live.Withdrawal = desired.Cordon
		}
		err := Witnesses{
			Node:   func(context.Context, string) (desired.Node, bool, error) { return live, true, nil },
			Claims: func(context.Context) ([]Claim, error) { return tc.claims, nil },
			Metadata: func(context.Context, nova.ServerID) (landb.Metadata, error) {
				if tc.server == "" {
					return nil, errors.New("503")
				}
				return landb.Metadata{"landb-alias": tc.server}, nil
			},
		}.Confirm(t.Context(), []desired.Witness{{Node: node, Names: names}})
		var lacks []landb.Name
		if disagrees, ok := errors.AsType[*WitnessError](err); ok {
			lacks = disagrees.Names
		}
		if !cmp.Equal(lacks, tc.lacks) || (err == nil) != (tc.lacks == nil) {
			t.Errorf("%s: got %v, lacking %q; want %q", name, err, lacks, tc.lacks)
		}
	}
}
