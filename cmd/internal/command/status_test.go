package command

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
)

func marked(aliases string) landb.Metadata { return landb.Metadata{alias: aliases, owner: "us"} }

func (m machine) cordoned() machine { m.Withdrawal = desired.Cordon; return m }

func guard(s *facts) { s.Policy.Guard = true }

func withoutNova(s *facts) { s.Facts.Project = nil }

func noRequests(s *facts) { s.Requests = nil }

func service(nodes ...string) func(*facts) {
	return func(s *facts) {
		s.Requests[0].Object.Kind, s.Requests[0].NeedsEndpoint = "Service", true
		s.Endpoints = map[types.NamespacedName][]string{{Namespace: "web", Name: "shop"}: nodes}
	}
}

// reporting gives each ingress node the claim of an agent that has passed its server through the gate.
func reporting(edit func(*suffix.Report)) func(*facts) {
	return func(s *facts) {
		for i, server := range s.Forecast().Servers[:len(s.Nodes)] {
			report := suffix.Report{Inventory: new(server.Past().Inventory)}
			if edit != nil {
				edit(&report)
			}
			s.Claims = append(s.Claims, suffix.Claim{Number: landb.Suffix(i), Holder: suffix.Holder{Node: server.Node.Name, Server: server.ID}, Report: report})
		}
	}
}

func manyNames(count int) (names []landb.Name) {
	for i := range count {
		names = append(names, landb.Name(fmt.Sprint("other-", i)))
	}
	return names
}

func TestReportsAndServersTellTheSame(t *testing.T) {
	zero, one := marked("shop--load-0-"), marked("shop--load-1-")
	missing := func(edit func(*suffix.Report)) facts { return site(edge("a", nil)).with(reporting(edit)) }
	for name, c := range map[string]struct {
		site facts
		// row is the name's count, state and reason, then each node's state.
		row, says, plan string
		status, planned Code
	}{
		"published":        {site(edge("a", zero), edge("b", one)).with(reporting(nil)), "2/2 Published  Ready Ready", "", "InSync InSync", Fine, Fine},
		"on one of two":    {site(edge("a", zero), edge("b", nil)).with(reporting(nil)), "1/2 Published Pending Ready Ready", "not written it yet on b", "InSync Changes", Differs, Differs},
		"withdrawn":        {site(edge("a", zero), edge("b", nil).cordoned()).with(reporting(nil)), "1/1 Published  Ready Withdrawn", "", "InSync Withdrawn", Fine, Fine},
		"withdrawing":      {site(edge("a", zero), edge("b", one).cordoned()).with(reporting(nil)), "1/1 Published Stale Ready Withdrawn", "node is cordoned", "InSync Changes", Fine, Differs},
		"blocked":          {site(edge("a", zero).cordoned()).with(reporting(nil)), "1/1 Published  WithdrawalBlocked", "", "WithdrawalBlocked", Fine, Fine},
		"delayed":          {site(edge("a", zero)).with(noRequests).with(func(s *facts) { s.Policy.RemovalDelay = new(time.Minute) }).with(reporting(nil)), "1/1 Delayed NotRequested Delayed", "it goes at 2001-09-09T01:47:40Z", "Delayed", Fine, Differs},
		"held":             {site(edge("a", zero)).with(otherClass).with(guard).with(reporting(nil)), "1/1 Held ClassNotAdmitted Held", "class not admitted; held", "Held", Differs, Differs},
		"last copy":        {site(worker("a", zero)).with(guard).with(claim("a", suffix.Report{Inventory: &desired.Inventory{Shared: []landb.Name{"shop"}}})), "1/1 Published  LastCopy", "", "Held", Differs, Differs},
		"kept":             {site(edge("a", zero)).with(reporting(nil)).with(keepLast).with(func(s *facts) { s.Nodes[0].Ready = false }), "1/1 Published  Kept", "", "Kept", Fine, Differs},
		"deleted Node":     {site(edge("a", zero), edge("b", one)).with(reporting(nil)).with(func(s *facts) { s.Nodes = s.Nodes[:1] }), "1/1 Published Stale Ready Forgotten", "still on b", "InSync Forgotten", Fine, Differs},
		"not admitted":     {site(edge("a", nil)).with(otherClass).with(reporting(nil)), "0/0 ClassNotAdmitted ClassNotAdmitted Ready", "its class", "InSync", Fine, Fine},
		"one endpoint":     {site(edge("a", zero), edge("b", nil)).with(service("a")).with(reporting(nil)), "1/1 Published  Ready Ready", "", "InSync InSync", Fine, Fine},
		"no endpoint":      {site(edge("a", nil)).with(service()).with(reporting(nil)), "0/0 NoReadyEndpoint NoReadyEndpoint Ready", "no ready endpoint on any", "InSync", Differs, Fine},
		"failing":          {missing(func(r *suffix.Report) { r.Error = "409 locked" }), "0/1 SyncFailed SyncFailed Ready", "409 locked", "Changes", Differs, Differs},
		"no write taken":   {missing(func(r *suffix.Report) { r.Refusals = suffix.TakesNoWrite }), "0/1 Refused Refused Ready", "LANDB takes no write on a", "Changes", Differs, Differs},
		"inconclusive":     {missing(func(r *suffix.Report) { r.Refused, r.Refusals = []landb.Name{"shop"}, suffix.Inconclusive }), "0/1 Refused Refused Ready", "either LANDB takes no write", "Changes", Differs, Differs},
		"past a full list": {missing(func(r *suffix.Report) { r.Refused = manyNames(200) }), "0/1 Refused Refused Ready", "LANDB refused it", "Changes", Differs, Differs},
		"still untried":    {missing(func(r *suffix.Report) { r.Refused, r.Inventory.Untried = manyNames(200), 1 }), "0/1 Pending Pending Ready", "", "Changes", Differs, Differs},
		"list has room":    {missing(func(r *suffix.Report) { r.Refused = manyNames(199) }), "0/1 Pending Pending Ready", "", "Changes", Differs, Differs},
		"over quota":       {missing(func(r *suffix.Report) { r.OverQuota = manyNames(200) }).with(func(s *facts) { s.Facts.Project.Quota = 0 }), "0/1 OverQuota OverQuota Ready", "quota", "Incomplete", Differs, Differs},
	} {
		status := c.site.with(withoutNova).status("a")
		got := status.Names[0]
		row := fmt.Sprint(got.Carried, " ", got.State, " ", got.Reason)
		for _, node := range status.Nodes {
			row += " " + string(node.State)
		}
		if code, _ := status.summary(); row != c.row || !strings.Contains(got.Message, c.says) || code != c.status {
			t.Errorf("%s: status has %q, %q and exit code %d, want %q, %q and %d", name, row, got.Message, code, c.row, c.says, c.status)
		}
		if fromNova := c.site.explain("shop.cern.ch").Summary(); fmt.Sprint(fromNova) != fmt.Sprint(got) {
			t.Errorf("%s: the servers say %+v, but the reports %+v", name, fromNova, got)
		}
		plan := c.site.plan()
		var rows []string
		for _, row := range plan.Servers {
			rows = append(rows, string(row.Status))
		}
		if code, _ := plan.summary(); strings.Join(rows, " ") != c.plan || code != c.planned {
			t.Errorf("%s: plan has %v and exit code %d, want %s and %d", name, rows, code, c.plan, c.planned)
		}
	}
}

func TestWhatNoReportTellsIsUnknown(t *testing.T) {
	old := site(edge("a", marked("shop--load-0-"))).with(claim("a", suffix.Report{})).with(withoutNova).status("")
	if code, _ := old.summary(); old.Names[0].State != "Unknown" || old.Nodes[0].State != "Unknown" || code != Differs {
		t.Errorf("an older agent: got %+v and exit code %d", old, code)
	}
	pinned := site(edge("a", marked("shop--load-0-"))).with(reporting(nil)).with(withoutNova).with(func(s *facts) {
		s.Nodes = append(s.Nodes, worker("w", nil).aliases("nats", "shop--load-9-").Node)
	}).status("")
	if code, _ := pinned.summary(); pinned.Names[0].State != "Unknown" || pinned.Names[1].Reason != "" || code != Fine {
		t.Errorf("pins on a worker: got %+v and exit code %d", pinned, code)
	}
}

func TestOnlyAStoredHoldHasAnApproval(t *testing.T) {
	predicted := site(edge("a", marked("shop--load-0-"))).with(otherClass).with(guard)
	if got := predicted.plan(); got.Servers[0].Status != held || len(got.Approvals) > 0 {
		t.Errorf("before the agent holds: got %+v", got)
	}
	stored := predicted.with(reporting(nil)).with(func(s *facts) { s.Now = s.Now.Add(time.Hour) })
	want := "kubectl annotate --overwrite node a landb.cern.ch/approve-removal=" + stored.Claims[0].Report.Inventory.Hold
	for command, got := range map[string][]approval{
		"plan": stored.plan().Approvals, "explain": stored.explain("shop.cern.ch").Approvals, "status": stored.with(withoutNova).status("").Approvals,
	} {
		if len(got) != 1 || got[0].Command != want {
			t.Errorf("%s: got %v, want %s", command, got, want)
		}
	}
	if got := stored.explain("other.cern.ch").Approvals; len(got) > 0 {
		t.Errorf("a name that is not held: got %v", got)
	}
}

func TestKeepOffersWhatOnlyWaits(t *testing.T) {
	deleted := func(r *suffix.Report) { r.Inventory.Removals[0].Cause = "Ingress web/old was deleted" }
	for name, c := range map[string]struct {
		site facts
		want string
	}{
		"before installing":   {site(edge("a", landb.Metadata{alias: "old,nats--load-2-"})).with(guard), "nats--load-2-,old"},
		"found by the agent":  {site(edge("a", marked("shop--load-0-,old"))).with(guard).with(reporting(nil)), "old"},
		"its Ingress is gone": {site(edge("a", marked("shop--load-0-,old--load-0-"))).with(guard).with(reporting(deleted)), ""},
	} {
		got := ""
		for _, k := range c.site.plan().Keep {
			got += k.Value
		}
		if got != c.want {
			t.Errorf("%s: keeps %q, want %q", name, got, c.want)
		}
	}
}

func TestPlanNamesTheQuotaThatStopsAMove(t *testing.T) {
	s := site(edge("a", nil)).with(noRequests)
	var entries []string
	for i := range 16 { // each has 15 characters, so they fill one key exactly
		entries = append(entries, fmt.Sprintf("app-%02d--load-9-", i))
		s.Requests = append(s.Requests, source.Request{Host: fmt.Sprintf("app-%02d.cern.ch", i)})
	}
	s.Facts.Project.Servers[0].Metadata, s.Facts.Project.Quota, s.Policy.Offset = marked(strings.Join(entries, ",")), 2, 10
	if row := s.plan().Servers[0]; row.Status != incomplete || !strings.Contains(row.Message, "quota of 2 keys has no room for the names under number 10") {
		t.Errorf("got %+v", row)
	}
}

func TestOtherHoldersAndHandovers(t *testing.T) {
	vm := func(name, aliases string) machine { return worker(name, landb.Metadata{alias: aliases}).gone() }
	for name, c := range map[string]struct {
		site              facts
		holders, handover string
	}{
		"another name":        {site: site(edge("a", nil), vm("x", "wiki--load-0-"))},
		"another number":      {site: site(edge("a", nil), vm("x", "shop--load-5-")), holders: "shop--load-5- x [] ;"},
		"the same number":     {site: site(edge("a", nil), vm("x", "shop--load-0-,wiki--load-9-"), vm("y", "shop--load-2-")), holders: "shop--load-0- x [a] set --suffix-offset=3,"},
		"a move that is due":  {site: site(edge("a", marked("shop--load-4-")), vm("x", "shop--load-0-")), holders: "shop--load-0- x [a] set --suffix-offset=1,"},
		"bare":                {site: site(edge("a", nil), edge("b", nil), vm("x", "shop")), holders: "shop x [a b] remove shop from x, or to share the name change it there to shop--load-102-"},
		"a pin":               {site: site(worker("w", nil).aliases("nats--load-1-"), vm("x", "nats--load-1-")), holders: "nats--load-1- x [w] remove nats--load-1- from x, or give the node another"},
		"bare on a worker":    {site: site(edge("a", nil), worker("w", landb.Metadata{alias: "shop"})), handover: "shop w [a] to keep the gap short, let it leave w first"},
		"a worker's number":   {site: site(edge("a", nil), worker("w", landb.Metadata{alias: "shop--load-0-"})), handover: "shop--load-0- w [a]"},
		"a free number there": {site: site(edge("a", nil), worker("w", landb.Metadata{alias: "shop--load-7-"}))},
		"a renumbering":       {site: site(edge("a", marked("shop--load-0-")).down(), edge("b", marked("shop--load-1-")))},
	} {
		plan := c.site.plan()
		var holders, handover string
		for _, h := range plan.OtherHolders {
			holders += fmt.Sprintln(h.Entry, h.ServerName, h.Blocks, h.Remedy+";")
		}
		for _, h := range plan.Handovers {
			handover += fmt.Sprintln(h.Entry, h.ServerName, h.Blocks, h.Remedy)
		}
		for _, pair := range [][2]string{{holders, c.holders}, {handover, c.handover}} {
			if got, want := pair[0], pair[1]; !strings.HasPrefix(got, want) || want == "" && got != "" {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

func TestStatusFailsWhileAnIngressNodeLacksItsOwnName(t *testing.T) {
	refused := reporting(func(r *suffix.Report) { r.Refused = []landb.Name{"nats", "edge-0"} })
	for name, s := range map[string]facts{
		"pinned":    site(edge("a", marked("shop--load-0-")).aliases("nats")),
		"templated": site(edge("a", marked("shop--load-0-"))).with(template),
	} {
		if code, text := s.with(refused).with(withoutNova).status("a").summary(); code != Differs {
			t.Errorf("%s: exit code %d: %s", name, code, text)
		}
	}
}
