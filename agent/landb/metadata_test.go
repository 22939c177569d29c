package landb

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const owner ClusterID = "ours"

func entries(texts ...string) []Entry {
	var list []Entry
	for _, text := range texts {
		list = append(list, ParseEntry(text))
	}
	return Sorted(list)
}

func TestParseEntry(t *testing.T) {
	for text, want := range map[string]Entry{
		"app":                    {"app", NoSuffix},
		"  App--LOAD-12-\r":      {"app", 12},
		"app--load-1":            {"app", 1},
		"a.b--load-0-":           {"a.b", 0},
		"Shop.CERN.ch--load-0-":  {"shop", 0},
		"shop--load-0-.cern.ch":  {"shop", 0},
		"shop.cern.ch.":          {"shop", NoSuffix},
		"shop.cern.ch.cern.ch":   {"shop", NoSuffix},
		"shop.example.org":       {"shop.example.org", NoSuffix},
		"app--load--load-3-":     {"app--load", 3},
		"--load-1-":              {"--load-1-", NoSuffix},
		"app--load-x-":           {"app--load-x-", NoSuffix},
		"app--load--1-":          {"app--load--1-", NoSuffix},
		"app--load-+1-":          {"app--load-+1-", NoSuffix},
		"app--load-99999999999-": {"app--load-99999999999-", NoSuffix},
	} {
		if got := ParseEntry(text); got != want {
			t.Errorf("ParseEntry(%q) = %#v, want %#v", text, got, want)
		}
	}
}

func TestAliasCalls(t *testing.T) {
	twin := "landb-alias "
	both := entries("a--load-1-", "b--load-1-")
	rewrite := Call{Post: Metadata{"landb-alias": "a--load-1-,b--load-1-", "k8s-landb-owner": "ours"}}
	for name, tc := range map[string]struct {
		have Metadata
		want []Entry
		then []Call
	}{
		"order, case, spacing and spread are left": {
			have: Metadata{"landb-alias": " B--LOAD-1- ,", "landb-alias-more": "a--load-1-"}, want: both,
		},
		"a missing last dash is rewritten": {
			have: Metadata{"landb-alias": "a--load-1,b--load-1-"}, want: both, then: []Call{rewrite},
		},
		"a name with its domain is rewritten": {
			have: Metadata{"landb-alias": "a.cern.ch--load-1-,b--load-1-"}, want: both, then: []Call{rewrite},
		},
		"interfaces are rewritten": {
			have: Metadata{"landb-alias": "eth0:a--load-1-;eth1:b--load-1-"}, want: both, then: []Call{rewrite},
		},
		"surplus keys go after the POST": {
			have: Metadata{"landb-alias": "a--load-1-", "landb-alias2": "b--load-1-,c"}, want: both,
			then: []Call{rewrite, {Delete: "landb-alias2"}},
		},
		"the POST goes first even if only the last key is surplus": {
			have: Metadata{"landb-alias2": "c"}.After(rewrite), want: both, then: []Call{rewrite, {Delete: "landb-alias2"}},
		},
		"the first key goes last": {
			have: Metadata{"landb-alias": "", "landb-alias2": "b", "landb-description": "x"},
			then: []Call{{Delete: "landb-alias2"}, {Delete: "landb-alias"}},
		},
		"a key that Nova would delete with ours is put back": {
			have: Metadata{"landb-alias": "a", "LANDB-ALIAS": "theirs"},
			then: []Call{{Delete: "landb-alias"}, {Post: Metadata{"LANDB-ALIAS": "theirs"}}},
		},
		"a twin of a needed key is overwritten, not deleted": {
			have: Metadata{twin: "c"}, want: entries("a"),
			then: []Call{{Post: Metadata{"landb-alias": "a", twin: "a", "k8s-landb-owner": "ours"}}},
		},
	} {
		if diff := cmp.Diff(tc.then, tc.have.AliasCalls(tc.want, owner)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestSetAndOwnerCalls(t *testing.T) {
	mark := []Call{{Post: Metadata{"k8s-landb-owner": "ours"}}}
	for name, tc := range map[string]struct{ got, want []Call }{
		"spacing in a set is left": {Metadata{"landb-set": "A B, c"}.SetCalls([]string{"A B", "c"}, owner), nil},
		"order in a set is kept": {
			Metadata{"landb-set": "c,A B"}.SetCalls([]string{"A B", "c"}, owner),
			[]Call{{Post: Metadata{"landb-set": "A B,c", "k8s-landb-owner": "ours"}}},
		},
		"a list that was written as it was typed is rewritten": {
			Metadata{"landb-set": `"A";"B"`}.SetCalls([]string{"A", "B"}, owner), []Call{{Post: Metadata{"landb-set": "A,B", "k8s-landb-owner": "ours"}}},
		},
		"a blank set goes":        {Metadata{"landb-set": ""}.SetCalls(nil, owner), []Call{{Delete: "landb-set"}}},
		"unmarked":                {Metadata{"landb-set": "c"}.OwnerCalls(owner), mark},
		"marked by another":       {Metadata{"landb-alias": "a", "k8s-landb-owner": "theirs"}.OwnerCalls(owner), mark},
		"nothing to mark":         {Metadata{"landb-mainuser": "x"}.OwnerCalls(owner), nil},
		"the mark alone is taken": {Metadata{"k8s-landb-owner": "ours"}.OwnerCalls(owner), []Call{{Delete: "k8s-landb-owner"}}},
		"clearing ends with the mark": {
			Metadata{"landb-alias": "a", "landb-alias2": "b", "landb-set": "c", "k8s-landb-owner": "ours", "x": "y"}.ClearCalls(),
			[]Call{{Delete: "landb-set"}, {Delete: "landb-alias2"}, {Delete: "landb-alias"}, {Delete: "k8s-landb-owner"}},
		},
	} {
		if diff := cmp.Diff(tc.want, tc.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPackFillsAValueExactly(t *testing.T) {
	a, b := strings.Repeat("a", 127), strings.Repeat("b", 127)
	if diff := cmp.Diff(Metadata{"landb-alias": a + "," + b, "landb-alias2": "c"}, pack(entries("c", b, a))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCompareKeepsOldValuesForTheLog(t *testing.T) {
	before := Metadata{"landb-alias": "eth0:Old,kept", "landb-set": "A", "other": "x"}
	diff := Compare(before, Metadata{"landb-alias": "kept,new", "landb-set": "A", "other": "y"})
	want := []any{"added", []string{"new"}, "removed", []string{"old"}, "previous", Metadata{"landb-alias": "eth0:Old,kept"}}
	if d := cmp.Diff(want, diff.LogValues()); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add("a--load-1-, B", "eth0:c--LOAD-2;eth1:d")
	f.Add("a.cern.ch.cern.ch--load-1-", ".cern.ch--load-1-")
	f.Add(",;:", "--load-")
	f.Fuzz(func(t *testing.T, first, second string) {
		have := Metadata{"landb-alias": first, "landb-alias2": second}
		want := entries("app--load-0-")
		after := have.After(have.AliasCalls(want, owner)...)
		if !slices.Equal(after.Entries(), want) || after.AliasCalls(want, owner) != nil {
			t.Errorf("%q became %q", have, after)
		}
		for _, e := range have.Entries() {
			if e.Suffix != NoSuffix && ParseEntry(e.String()) != e {
				t.Errorf("%#v does not survive being written", e)
			}
		}
	})
}
