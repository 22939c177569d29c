package placement

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
)

func read(t *testing.T, text string) *Report {
	t.Helper()
	var r Report
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	return &r
}

func stored(t *testing.T, r *Report) *Report {
	t.Helper()
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return read(t, string(text))
}

// Every later release must read these.
func TestStoredForms(t *testing.T) {
	const at = `"2026-01-02T03:04:05Z"`
	when, names := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), func(n landb.Name) []landb.Name { return []landb.Name{n} }
	for format, tc := range map[int]struct {
		text string
		want Report
	}{
		2: {`{"shared":["a"],"own":["mine"],"untried":1,"withdrawal":"cordon","graceEnd":` + at + `,"hold":"hold-1","baseline":2,"removals":[
			{"cause":"why","object":"Ingress a/b","form":"Bare","wait":"Held","until":` + at + `,"names":["b"]},
			{"wait":"LastCopy","names":["c"]},{"wait":"Delayed","approved":true,"names":["d"]},{"wait":"Withdrawing","due":true,"names":["e"]},
			{"wait":"EndpointGrace","names":["f"]},{"wait":"NoEndpoint","names":["g"]},{"form":"Own","due":true,"names":["h"]}]}`,
			Report{Shared: names("a"), Own: names("mine"), Untried: 1, Withdrawal: "cordon", Settings: format2Settings, Removals: []Removal{
				{Decision{Fate: Hold, Form: Bare, Reason: reason.MostNames, Cause: "why", Object: "Ingress a/b", Until: when, Hold: "hold-1"}, names("b"), nil},
				{Decision{Fate: Hold, Reason: reason.LastCopy, Hold: "hold-1"}, names("c"), nil},
				{Decision{Fate: Wait, Reason: reason.Delayed, Approved: true}, names("d"), nil},
				{Decision{Fate: Remove, Reason: reason.WithdrawalBlocked}, names("e"), nil},
				{Decision{Fate: Wait, Reason: reason.EndpointGrace}, names("f"), nil},
				{Decision{Fate: Wait, Reason: reason.NoEndpoint}, names("g"), nil},
				{Decision{Fate: Remove, Form: Own}, names("h"), nil},
			}}},
		3: {`{"shared":["a"],"own":["mine"],"sets":["WEB"],"untried":1,"state":"Kept","cause":"why","withdrawal":"cordon","settings":"0f","owner":"c",
			"checks":{"Ports":{"verdict":"Failed","passed":true}},"notReadySince":` + at + `,"lastShared":` + at + `,"removals":[
			{"fate":"Hold","form":"HandSet","reason":"SetByHand","cause":"c","object":"o","until":` + at + `,"better":"n","hold":"hand-1","approved":true,"names":["b"],"sets":["S"]}]}`,
			Report{
				Shared: names("a"), Own: names("mine"), Sets: []string{"WEB"}, Untried: 1, State: reason.Kept, Cause: "why", Withdrawal: "cordon", Settings: "0f", Owner: "c",
				Checks: map[Check]Health{Ports: {Failed, true}}, NotReadySince: when, LastShared: when,
				Removals: []Removal{{Decision{Hold, HandSet, reason.SetByHand, "c", "o", when, "n", "hand-1", true}, names("b"), []string{"S"}}},
			}},
	} {
		got := read(t, tc.text)
		for _, r := range []*Report{got, stored(t, got)} {
			if diff := cmp.Diff(&tc.want, r, cmpopts.IgnoreUnexported(Report{})); diff != "" {
				t.Errorf("format %d (-want +got):\n%s", format, diff)
			}
		}
	}
}

func TestWhatFormat2HeldStaysHeld(t *testing.T) {
	w := newWorld(t, "a", "x")
	w.ask("")
	w.node("a").last = read(t, `{"hold":"hold-1","baseline":1,"removals":[{"wait":"Held","names":["x"]}]}`)
	if w.run(long); w.String() != "a[x!]" || w.holdIDs("a") != "hold-1" {
		t.Errorf("got %s under the id %q", w, w.holdIDs("a"))
	}
}

// A digest that changes holds, at an upgrade, whatever was dropped during the restart.
func TestTheDigestOfTheSettingsIsStable(t *testing.T) {
	if got := newWorld(t, "a", "").node("a").last.Settings; got != "ef942a21d035dde4" {
		t.Errorf("got %s", got)
	}
}
