package command

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

func unguarded(s *facts) { s.Policy.Guard, s.Policy.KeepLast, s.Policy.Grace = false, false, 0 }

func (m machine) withdrawn() machine {
	m.Withdrawals = []*desired.Withdrawal{desired.Annotated}
	return m
}

func TestPlanStatuses(t *testing.T) {
	ours, theirs := landb.Metadata{alias: "shop--load-0-", owner: "us"}, landb.Metadata{alias: "shop--load-0-", owner: "them"}
	for name, c := range map[string]struct {
		site facts
		want string
		code Code
	}{
		"right":                         {site(edge("a", ours), worker("b", nil)), "InSync InSync", Fine},
		"another's, Ready":              {site(edge("a", theirs)), "Changes", Differs},
		"another's, NotReady":           {site(edge("a", theirs).down(), edge("b", ours)), "NotOurs InSync", Fine},
		"NotReady":                      {site(edge("a", ours).down()).with(unguarded), "Changes", Differs},
		"NotReady, beside a better one": {site(edge("a", ours), edge("b", landb.Metadata{alias: "shop--load-1-", owner: "us"}).down()), "InSync Changes", Differs},
		"set by hand":                   {site(edge("a", ours), worker("w", landb.Metadata{set: "SSH"})), "InSync Held", Differs},
		"set by hand, NotReady":         {site(edge("a", ours), worker("w", landb.Metadata{set: "SSH"}).down()), "InSync Held", Differs},
		"the last copy":                 {site(worker("a", ours)), "Held", Differs},
		"a name that waits":             {site(edge("a", landb.Metadata{alias: "old--load-0-,shop--load-0-", owner: "us"})), "Delayed", Differs},
		"withdrawn":                     {site(edge("a", ours), edge("b", nil).withdrawn()), "InSync Withdrawn", Fine},
		"unable to withdraw":            {site(edge("a", ours).withdrawn()), "WithdrawalBlocked", Fine},
		"kept":                          {site(edge("a", ours).down()), "Kept", Differs},
		"kept, beside a Ready one":      {site(edge("a", ours), edge("b", nil).down()).with(func(s *facts) { s.Policy.Grace, s.Nodes[1].Since = time.Hour, s.Now }), "InSync Kept", Fine},
		"every node mislabelled":        {site(worker("a", nil)), "InSync", Differs},
		"no node and no name":           {site(worker("a", nil)).with(func(s *facts) { s.Requests = nil }), "InSync", Fine},
		"marked, with no Node":          {site(edge("a", ours).gone(), edge("b", theirs).gone()), "Forgotten", Differs},
		"claimed, with no Node":         {site(edge("a", landb.Metadata{alias: "x"}).gone()).with(claims("a", claim.Report{})), "Forgotten", Differs},
		"claimed, but another's":        {site(edge("a", theirs).gone(), edge("b", ours)).with(claims("a", claim.Report{})), "InSync", Fine},
		"too many sets":                 {site(edge("a", ours).sets(strings.Repeat("S", 256))), "Incomplete", Differs},
		"an error beside changes":       {site(edge("a", nil), edge("b", nil)).with(func(s *facts) { s.Inputs.Project.Servers = s.Inputs.Project.Servers[1:] }), "Error Changes", Failed},
		"a server under two Nodes": {site(edge("a", ours)).with(func(s *facts) {
			s.Nodes = append(s.Nodes, desired.Node{Name: "old", ProviderID: "openstack:///a"})
		}), "InSync NotOurs", Fine},
	} {
		report := c.site.plan()
		var got []string
		for _, row := range report.Servers {
			got = append(got, string(row.Status))
		}
		if code, _ := report.summary(); strings.Join(got, " ") != c.want || code != c.code {
			t.Errorf("%s: got %v and exit code %d, want %s and %d", name, got, code, c.want, c.code)
		}
	}
}

func TestPlanNamesWhatNoNodeCarries(t *testing.T) {
	ours := landb.Metadata{alias: "shop--load-0-", owner: "us"}
	for name, c := range map[string]struct {
		site facts
		want reason.Reason
	}{
		"carried":         {site(edge("a", nil)), ""},
		"over quota":      {site(edge("a", nil)).with(func(s *facts) { s.Inputs.Project.Quota = 0 }), ""},
		"on a kept node":  {site(edge("a", ours).down()), ""},
		"no ingress node": {site(worker("w", nil)), "NoReadyIngressNode"},
		"none Ready":      {site(edge("a", ours).down()).with(unguarded), "NoReadyIngressNode"},
		"another pool":    {site(edge("a", nil)).with(func(s *facts) { s.Nodes[0].Pool = []source.Class{"other"} }), "NoNodeInPool"},
	} {
		var got reason.Reason
		for _, r := range c.site.plan().Skipped {
			got += r.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPlanWarnsBeforeKeepingWhatAgentsMayHaveWritten(t *testing.T) {
	for mark, want := range map[string]bool{"us": true, "them": false} {
		report := site(edge("a", landb.Metadata{alias: "edge-0", owner: mark})).plan()
		if len(report.Keep) != 1 || report.keepsMarked != want {
			t.Errorf("marked by %s: keeps %v, and warns: %t", mark, report.Keep, !want)
		}
	}
}

func TestKeep(t *testing.T) {
	has := func(aliases string) landb.Metadata { return landb.Metadata{alias: aliases} }
	for name, c := range map[string]struct {
		site       facts
		keep, lost string
	}{
		"another number":        {site: site(edge("a", has("shop--load-4-,x--load-1-")).aliases("x--load-2-"))},
		"beside the declared":   {site: site(edge("a", has("old")).aliases("Mine", "bad_name")), keep: "a=Mine,bad_name,old"},
		"only the valid":        {site: site(edge("a", has("old,under_score"))), keep: "a=old", lost: "under_score: it is not a valid DNS name"},
		"a node's name":         {site: site(edge("a", has("b")), edge("b", nil)), lost: "b: it is the name of a node"},
		"with the domain":       {site: site(edge("a", has("old.cern.ch"))), keep: "a=old"},
		"a semicolon in a set":  {site: site(worker("w", landb.Metadata{set: "A;B"})), lost: "A;B: the annotation cannot spell it"},
		"with no guard":         {site: site(edge("a", landb.Metadata{alias: "old,shop--load-4-"})).with(unguarded), keep: "a=old"},
		"a free number":         {site: site(edge("a", nil), worker("w", has("shop--load-9-"))), keep: "w=shop--load-9-"},
		"a number to be used":   {site: site(edge("a", nil), worker("w", has("shop--load-0-"))), lost: "shop--load-0-: it would clash with what a is"},
		"bare beside numbered":  {site: site(edge("a", nil), worker("w", has("shop"))), lost: "shop: it would clash"},
		"its host, renumbered":  {site: site(edge("a", nil), edge("b", has("edge-0"))).with(template)},
		"NotReady":              {site: site(worker("w", has("old")).down()), lost: "old: a node that is not Ready"},
		"ours, NotReady":        {site: site(edge("a", landb.Metadata{alias: "shop--load-0-", set: "S", owner: "us"}).down())},
		"ours, just unlabelled": {site: site(worker("w", landb.Metadata{alias: "shop--load-0-", owner: "us"}))},
		"ours, not admitted":    {site: site(edge("a", landb.Metadata{alias: "shop--load-0-", owner: "us"})).with(otherClass)},
		"not admitted":          {site: site(edge("a", has("shop--load-0-"))).with(otherClass), keep: "a=shop--load-0-"},
		"sets":                  {site: site(worker("w", landb.Metadata{set: "B,A"}).sets("A", "C")), keep: "w=A,C,B"},
		"too many sets":         {site: site(worker("w", landb.Metadata{set: "OLD"}).sets(strings.Repeat("S", 253))), lost: "OLD: with the sets"},
		"a control character":   {site: site(worker("w", landb.Metadata{set: "A\tB,C"})), keep: "w=C", lost: "A\tB: the annotation cannot spell it"},
	} {
		var keep, lost string
		report := c.site.plan()
		for _, k := range report.Keep {
			keep += k.Node + "=" + k.Value
		}
		for _, l := range report.CannotKeep {
			lost += l.Value + ": " + l.Message
		}
		if keep != c.keep || !strings.HasPrefix(lost, c.lost) || c.lost == "" && lost != "" {
			t.Errorf("%s: keeps %q and loses %q, want %q and %q", name, keep, lost, c.keep, c.lost)
		}
	}
}

func TestPlanOffersTheSettingWhereAllIngressNodesHaveTheSameSets(t *testing.T) {
	in := func(sets string) landb.Metadata { return landb.Metadata{set: sets} }
	for name, c := range map[string]struct {
		site facts
		want string
	}{
		"in any order":       {site(edge("a", in("WEB,SSH")), edge("b", in("SSH, WEB")), worker("w", in("DB"))), "SSH,WEB"},
		"one has more":       {site(edge("a", in("WEB,SSH")), edge("b", in("WEB"))), ""},
		"one has none":       {site(edge("a", in("WEB")), edge("b", nil)), ""},
		"one has a list":     {site(edge("a", in("WEB")), edge("b", in("WEB")).sets("SSH")), ""},
		"no ingress node":    {site(worker("w", in("DB"))), ""},
		"beside the setting": {site(edge("a", in("WEB,SSH"))).with(func(s *facts) { s.Policy.IngressSets, s.Nodes[0].Sets = []string{"WEB"}, []string{"WEB"} }), "WEB,SSH"},
	} {
		if got := c.site.plan().IngressSets; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPlanNamesWhoeverHoldsAWantedEntry(t *testing.T) {
	has := func(aliases string) landb.Metadata { return landb.Metadata{alias: aliases} }
	ours := func(aliases string) landb.Metadata { return landb.Metadata{alias: aliases, owner: "us"} }
	vm := func(name, aliases string) machine { return worker(name, has(aliases)).gone() }
	for name, c := range map[string]struct {
		site          facts
		holders, says string
	}{
		"others hold 0 to 2": {site(edge("a", nil), vm("x", "shop--load-0-"), vm("y", "shop--load-1-"), vm("z", "shop--load-2-,other--load-9-")), "x[a] y[] z[]", "--suffix-offset=5,"},
		"a master's pin, and a third node": {
			site(edge("a", ours("shop--load-0-")), edge("b", ours("shop--load-1-")), edge("c", nil), worker("master", ours("shop--load-2-")).aliases("shop--load-2-")),
			"master[c]", "--suffix-offset=5,",
		},
		"a pin in nobody's way":  {site(edge("a", nil), worker("master", ours("shop--load-2-")).aliases("shop--load-2-")), "", ""},
		"held on a worker":       {site(edge("a", nil), worker("w", has("shop"))), "w[a]", "change it there to shop--load-101-"},
		"leaving a worker":       {site(edge("a", nil), worker("w", has("shop"))).with(unguarded), "leaving w[a]", "let it leave w first"},
		"in the way of a pin":    {site(worker("w", nil).aliases("nats"), vm("x", "nats")), "x[w]", "give the node another entry"},
		"nodes swapping numbers": {site(edge("a", has("shop--load-1-")), edge("b", has("shop--load-0-"))), "", ""},
		"forgotten":              {site(edge("a", nil), edge("x", ours("shop--load-7-")).gone()), "", ""},
		"under a copied id":      {site(edge("a", nil), edge("x", ours("shop--load-0-")).gone()).with(func(s *facts) { s.Inputs.Project.SharedID = true }), "x[a]", "--suffix-offset=3,"},
	} {
		var got []string
		var says string
		for _, h := range preview.New(c.site.Inputs).Holders() {
			if says += h.Remedy; h.Leaving {
				got = append(got, "leaving")
			}
			got = append(got, fmt.Sprint(h.ServerName, h.Blocks))
		}
		if strings.ReplaceAll(strings.Join(got, " "), " [", "[") != c.holders || !strings.Contains(says, c.says) {
			t.Errorf("%s: got %v and %q, want %s and %q", name, got, says, c.holders, c.says)
		}
	}
}

func TestPlanGivesOnlyIDsThatWillWork(t *testing.T) {
	before := site(worker("a", landb.Metadata{alias: "shop--load-0-", owner: "us"}), worker("w", landb.Metadata{set: "SSH"}))
	approvals := before.plan().Approvals
	if len(approvals) != 1 || approvals[0].Node != "w" {
		t.Fatalf("before any agent has run, got %+v, want the hand-set hold's alone", approvals)
	}
	stored := preview.New(before.Inputs).Servers[0].Report
	after := before.with(claims("a", claim.Report{Placement: &stored}))
	after.Now, after.Nodes[1].Approvals = after.Now.Add(time.Hour), []string{approvals[0].Hold}
	report := after.plan()
	if len(report.Approvals) != 1 || report.Approvals[0].Hold != stored.Holds()[0].ID {
		t.Errorf("got %+v, want the id of %+v", report.Approvals, stored.Holds())
	}
	if got := report.Servers[1].Remove.Sets; len(got) != 1 || len(report.Keep) > 0 {
		t.Errorf("once approved, it removes %v and offers %+v", got, report.Keep)
	}
}

func TestPlanGivesNoIDThatCoversMoreThanItShows(t *testing.T) {
	s := site(worker("a", landb.Metadata{alias: "shop--load-0-,wiki--load-0-", owner: "us"}))
	hold := placement.Decision{Fate: placement.Hold, Reason: reason.SettingsChanged, Hold: "hold-1"}
	s = s.with(claims("a", claim.Report{Placement: &placement.Report{Removals: []placement.Removal{{Decision: hold, Names: []landb.Name{"shop", "wiki"}}}}}))
	s.Nodes[0].Ingress = true // so under plan's settings, which are not the agents', shop stays
	if report := s.plan(); len(report.Servers[0].Waiting) != 1 || len(report.Approvals) > 0 {
		t.Errorf("it shows %+v, and offers %+v", report.Servers[0].Waiting, report.Approvals)
	}
}

func TestAForgottenServerIsOutsideOnlyIfItMayBeAnotherClusters(t *testing.T) {
	s := site(edge("copied", landb.Metadata{alias: "shop--load-5-", owner: "us"}).gone(), edge("earlier", landb.Metadata{alias: "shop--load-0-", owner: "uid"}).gone())
	s.Inputs.Project.IDs, s.Inputs.Project.SharedID = []landb.ClusterID{"us", "uid"}, true
	if got := preview.New(s.Inputs).Outside(); len(got) != 1 || got[0].Name != "copied" {
		t.Errorf("got %v", got)
	}
}

func TestPlanSaysHowToClearWhatTheLeaderLeaves(t *testing.T) {
	marked := site(edge("x", landb.Metadata{alias: "shop--load-0-", owner: "us"}).gone())
	given := func(s *facts) { s.Inputs.Project.SharedID = true }
	for name, c := range map[string]struct {
		site    facts
		removed int
		command string
	}{
		"the UID":               {marked, 1, ""},
		"a given id":            {marked.with(given), 0, "openstack server unset --property k8s-landb-owner --property landb-alias x"},
		"a given id, a claim":   {marked.with(given).with(claims("x", claim.Report{})), 1, ""},
		"beside a hand-set set": {site(edge("x", landb.Metadata{alias: "shop--load-0-", set: "WEB"}).gone()).with(claims("x", claim.Report{Placement: &placement.Report{Shared: []landb.Name{"shop"}}})), 1, "openstack server unset --property landb-set x"},
	} {
		if row := c.site.plan().Servers[0]; row.Status != "Forgotten" || len(row.Remove.Aliases) != c.removed || row.Command != c.command {
			t.Errorf("%s: got %+v", name, row)
		}
	}
}

func TestPlanPutsTheHolderThenTheSettingThenKeepingThenApproving(t *testing.T) {
	report := site(edge("a", landb.Metadata{set: "WEB SERVERS"}), worker("master", nil).aliases("shop--load-0-")).plan()
	var text strings.Builder
	p := &page{tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)}
	report.draw(p)
	if err := p.out.Flush(); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`(?s)IN THE WAY.*shop--load-0- +master +a +set --suffix-offset=3,.*'--ingress-node-sets=WEB SERVERS'.*` +
		`To keep.*'landb.cern.ch/set=WEB SERVERS'.*If the held removals are meant.*approve-removal=hand-`)
	if !want.MatchString(text.String()) {
		t.Errorf("got:\n%s", &text)
	}
}

// The names are a promise to scripts. The end-to-end tests pin the rest.
func TestPlansJSONNames(t *testing.T) {
	plan := site(edge("a", landb.Metadata{alias: "old,a"}), worker("vm", landb.Metadata{alias: "shop--load-7-"}).gone()).plan()
	data, err := json.Marshal([]any{plan.Keep, plan.CannotKeep, plan.OtherHolders})
	if err != nil {
		t.Fatal(err)
	}
	want := `[[{"node":"a","annotation":"landb.cern.ch/aliases","value":"old","command":"kubectl annotate --overwrite node a landb.cern.ch/aliases=old"}],` +
		`[{"node":"a","annotation":"landb.cern.ch/aliases","value":"a","message":"it is the name of a node"}],` +
		`[{"entry":"shop--load-7-","serverID":"vm","serverName":"vm","blocks":[],"remedy":""}]]`
	if diff := cmp.Diff(want, string(data)); diff != "" {
		t.Error(diff)
	}
}
