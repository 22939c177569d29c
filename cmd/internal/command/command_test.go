package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/cmd/internal/publication"
)

const (
	alias = "landb-alias"
	set   = "landb-set"
	owner = "k8s-landb-owner"
)

// machine is a server and its Node, unless it is alone.
type machine struct {
	desired.Node
	has   landb.Metadata
	alone bool
}

func edge(name string, has landb.Metadata) machine {
	return machine{Node: desired.Node{Name: name, Ready: true, Ingress: true}, has: has}
}

func worker(name string, has landb.Metadata) machine {
	return machine{Node: desired.Node{Name: name, Ready: true}, has: has}
}

func (m machine) down() machine                   { m.Ready = false; return m }
func (m machine) gone() machine                   { m.alone = true; return m }
func (m machine) aliases(items ...string) machine { m.Aliases = items; return m }
func (m machine) sets(items ...string) machine    { m.Sets = items; return m }
func (m machine) host(host string) machine        { m.Host = host; return m }

// site is the cluster "us", in which one Ingress asks for shop.
func site(machines ...machine) facts {
	s := facts{scope{ClusterID: "us"}, publication.Facts{Now: time.Unix(1e9, 0), Project: &publication.Project{ClusterID: "us", Quota: 128}}}
	s.Requests = []source.Request{{Host: "shop.cern.ch", Object: source.Object{Kind: "Ingress", Namespace: "web", Name: "shop"}}}
	for _, m := range machines {
		s.Facts.Project.Servers = append(s.Facts.Project.Servers, nova.Server{ID: nova.ServerID(m.Name), Name: m.Name, Metadata: m.has})
		if !m.alone {
			s.Nodes = append(s.Nodes, m.Node)
		}
	}
	return s
}

func (s facts) with(edit func(*facts)) facts { edit(&s); return s }

func keepLast(s *facts) { s.Policy.KeepLast = true }

func otherClass(s *facts) { s.Policy.IngressClasses = []source.Class{"other"} }

func template(s *facts) { s.Policy.HostTemplate, _ = desired.ParseTemplate("edge-{nodeId}.cern.ch") }

func claim(node string, report suffix.Report) func(*facts) {
	return func(s *facts) {
		s.Claims = append(s.Claims, suffix.Claim{Holder: suffix.Holder{Node: node, Server: nova.ServerID(node)}, Report: report})
	}
}

func TestPlanStatuses(t *testing.T) {
	ours, theirs := landb.Metadata{alias: "shop--load-0-", owner: "us"}, landb.Metadata{alias: "shop--load-0-", owner: "them"}
	for name, c := range map[string]struct {
		site facts
		want string
		code Code
	}{
		"right":                    {site(edge("a", ours), worker("b", nil)), "InSync InSync", Fine},
		"another's, Ready":         {site(edge("a", theirs)), "Changes", Differs},
		"another's, NotReady":      {site(edge("a", theirs).down(), edge("b", ours)), "NotOurs InSync", Fine},
		"NotReady":                 {site(edge("a", ours).down()), "Changes", Differs},
		"kept":                     {site(edge("a", ours).down()).with(keepLast), "Kept", Differs},
		"kept, beside a Ready one": {site(edge("a", ours), edge("b", nil).down()).with(func(s *facts) { s.Policy.Grace, s.Nodes[1].Since = time.Hour, s.Now }), "InSync Kept", Fine},
		"every node mislabelled":   {site(worker("a", nil)), "InSync", Differs},
		"no node and no name":      {site(worker("a", nil)).with(func(s *facts) { s.Requests = nil }), "InSync", Fine},
		"marked, with no Node":     {site(edge("a", ours).gone(), edge("b", theirs).gone()), "Forgotten", Differs},
		"claimed, with no Node":    {site(edge("a", landb.Metadata{alias: "x"}).gone()).with(claim("a", suffix.Report{})), "Forgotten", Differs},
		"claimed, but another's":   {site(edge("a", theirs).gone(), edge("b", ours)).with(claim("a", suffix.Report{})), "InSync", Fine},
		"too many sets":            {site(edge("a", ours).sets(strings.Repeat("S", 256))), "Incomplete", Differs},
		"an error beside changes":  {site(edge("a", nil), edge("b", nil)).with(func(s *facts) { s.Facts.Project.Servers = s.Facts.Project.Servers[1:] }), "Error Changes", Failed},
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
		want publication.Reason
	}{
		"carried":         {site(edge("a", nil)), ""},
		"over quota":      {site(edge("a", nil)).with(func(s *facts) { s.Facts.Project.Quota = 0 }), ""},
		"on a kept node":  {site(edge("a", ours).down()).with(keepLast), ""},
		"no ingress node": {site(worker("w", nil)), "NoReadyIngressNode"},
		"none Ready":      {site(edge("a", ours).down()), "NoReadyIngressNode"},
		"another pool":    {site(edge("a", nil)).with(func(s *facts) { s.Nodes[0].Pool = []source.Class{"other"} }), "NoNodeInPool"},
	} {
		var got publication.Reason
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
		if len(report.Keep) != 1 || report.keepsMarked() != want {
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
		"with the domain":       {site: site(edge("a", has("old.cern.ch"))), lost: "old.cern.ch: the annotation cannot spell it"},
		"a free number":         {site: site(edge("a", nil), worker("w", has("shop--load-9-"))), keep: "w=shop--load-9-"},
		"a number to be used":   {site: site(edge("a", nil), worker("w", has("shop--load-0-"))), lost: "shop--load-0-: it would clash with what a is"},
		"bare beside numbered":  {site: site(edge("a", nil), worker("w", has("shop"))), lost: "shop: it would clash"},
		"another node's host":   {site: site(edge("a", nil), edge("b", has("edge-0"))).with(template), lost: "edge-0: it would clash"},
		"NotReady":              {site: site(worker("w", has("old")).down()), lost: "old: a node that is not Ready"},
		"ours, NotReady":        {site: site(edge("a", landb.Metadata{alias: "shop--load-0-", set: "S", owner: "us"}).down())},
		"ours, just unlabelled": {site: site(worker("w", landb.Metadata{alias: "shop--load-0-", owner: "us"}))},
		"ours, not admitted":    {site: site(edge("a", landb.Metadata{alias: "shop--load-0-", owner: "us"})).with(otherClass)},
		"not admitted":          {site: site(edge("a", has("shop--load-0-"))).with(otherClass), keep: "a=shop--load-0-"},
		"sets":                  {site: site(worker("w", landb.Metadata{set: "B,A"}).sets("A", "C")), keep: "w=A,C,B"},
		"too many sets":         {site: site(worker("w", landb.Metadata{set: "OLD"}).sets(strings.Repeat("S", 253))), lost: "OLD: with the sets"},
		"a control character":   {site: site(worker("w", landb.Metadata{set: "A\tB,C"})), keep: "w=C", lost: "A\tB: it, or"},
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

func TestExplain(t *testing.T) {
	has := func(aliases string) landb.Metadata { return landb.Metadata{alias: aliases, owner: "us"} }
	refusal := suffix.Report{Refused: []landb.Name{"shop"}}
	for name, c := range map[string]struct {
		site       facts
		host, want string
	}{
		"under its old number":      {site(edge("a", has("shop--load-3-"))), "shop", "servers "},
		"on a kept node":            {site(edge("a", has("shop--load-0-")).down()).with(keepLast), "shop", "servers "},
		"shared with a plain VM":    {site(edge("a", has("shop--load-0-")), worker("vm", landb.Metadata{alias: "shop--load-9-"}).gone()), "shop", "servers "},
		"left on a NotReady node":   {site(edge("a", has("shop--load-0-")), edge("b", has("shop--load-1-")).down()), "shop", "servers Stale"},
		"left on a forgotten one":   {site(edge("a", has("shop--load-0-")), edge("b", has("shop--load-1-")).gone()), "shop", "servers Stale"},
		"refused before pending":    {site(edge("a", nil), edge("b", nil)).with(claim("b", refusal)), "shop", "servers Refused"},
		"a former holder's refusal": {site(edge("a", nil)).with(claim("z", refusal)), "shop", "servers Pending"},
		"no server":                 {site(edge("a", nil)).with(func(s *facts) { s.Facts.Project.Servers = nil }), "shop", "servers ServerNotFound"},
		"annotated":                 {site(worker("w", has("nats--load-2-")).aliases("NATS--load-2-")), "nats", "servers "},
		"annotated, NotReady":       {site(worker("w", nil).aliases("nats").down()), "nats", "nodes NodeNotReady"},
		"annotated, invalid":        {site(edge("a", nil), edge("b", nil).aliases("A--load-1-.cern.ch")), "a", "admitted NodeName"},
		"own host":                  {site(edge("a", nil).host("probe")), "probe", "servers Pending"},
		"own host, NotReady":        {site(edge("a", nil).host("probe").down()), "probe", "nodes NodeNotReady"},
		"own host, no ingress node": {site(worker("w", nil).host("probe.cern.ch")), "probe", "admitted NotIngressNode"},
		"template":                  {site(edge("a", nil)).with(template), "edge-0", "servers Pending"},
		"template, past the end":    {site(edge("a", nil)).with(template), "edge-1", "requested NotRequested"},
	} {
		e := c.site.explain(readHost(c.host))
		if got := fmt.Sprint(e.Last().Step, " ", e.Last().Reason); got != c.want {
			t.Errorf("%s: got %q, want %q: %+v", name, got, c.want, e)
		}
	}
}

func TestExplainAdmitsWhereItCannotSeeARefusal(t *testing.T) {
	for host, want := range map[string]bool{"shop.cern.ch": false, "nats.cern.ch": true} {
		last := site(edge("a", nil), worker("w", nil).aliases("nats")).explain(host).Last()
		if last.Reason != "Pending" || strings.Contains(last.Message, "AliasRefused") != want {
			t.Errorf("%s: got %+v, want Pending, and a word on refusals to be %t", host, last, want)
		}
	}
}

// The names are a promise to scripts. The end-to-end tests pin the rest of plan's.
func TestJSONNames(t *testing.T) {
	s := site(edge("a", landb.Metadata{alias: "old,a"}))
	e, plan := s.explain("shop.cern.ch"), s.plan()
	e.Requests, e.Servers, e.Steps = []publication.Request{{}}, e.Servers[:1], []publication.Step{{}}
	data, err := json.Marshal([]any{e, plan.Keep, plan.CannotKeep})
	if err != nil {
		t.Fatal(err)
	}
	want := `[{"clusterID":"us","apiServer":"","project":"","settings":null,"host":"shop.cern.ch",` +
		`"requests":[{"value":"","kind":"","namespace":"","name":"","reason":"","message":"","remedy":""}],` +
		`"servers":[{"node":"a","serverID":"a","serverName":"a","wanted":["shop--load-0-"],"current":[],"reason":"Pending"}],` +
		`"steps":[{"step":"","reason":"","message":"","remedy":""}]},` +
		`[{"node":"a","annotation":"landb.cern.ch/aliases","value":"old","command":"kubectl annotate --overwrite node a landb.cern.ch/aliases=old"}],` +
		`[{"node":"a","annotation":"landb.cern.ch/aliases","value":"a","message":"it is the name of a node"}]]`
	if diff := cmp.Diff(want, string(data)); diff != "" {
		t.Error(diff)
	}
}

func TestReadHost(t *testing.T) {
	for text, want := range map[string]string{
		"myapp": "myapp.cern.ch", " 'MyApp.CERN.ch.'\r\n": "myapp.cern.ch", "myapp.": "myapp.cern.ch",
		"https://me@myapp.cern.ch:443/a?b=c#d": "myapp.cern.ch", "myapp.cern.ch/100%?next=https://x.org": "myapp.cern.ch",
		"<http://myapp>": "myapp.cern.ch", "*.cern.ch": "*.cern.ch", "a.example.org": "a.example.org",
		"shop--load-0-": "shop.cern.ch", "a.b--LOAD-12-,": "a.b.cern.ch", "shop--load-0-.cern.ch": "shop--load-0-.cern.ch",
		"(shop.cern.ch),": "shop.cern.ch", "`shop`": "shop.cern.ch", "“shop.cern.ch”": "shop.cern.ch",
		"": "", ".": "", "https://": "", "my app": "",
	} {
		if got := readHost(text); got != want {
			t.Errorf("readHost(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestDNSStep(t *testing.T) {
	for want, answers := range map[string]map[string][]string{
		"DNS gives their addresses, 1,2":                   {"shop": {"2", "1"}, "a": {"1"}, "b": {"2"}},
		"DNS does not have it yet":                         {},
		"DNS gives 1, but the servers are at 1,2":          {"shop": {"1"}, "a": {"1"}, "b": {"2"}},
		"DNS gives 1, but has no address for the server b": {"shop": {"1"}, "a": {"1"}},
		"DNS gives 1,2,3, but the servers are at 1,2":      {"shop": {"1", "2", "3"}, "a": {"1"}, "b": {"2"}},
	} {
		if got := dnsStep("shop", []string{"a", "b"}, answers); got.Message != want || (got.Reason == "") != strings.Contains(want, "their") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("é \x1b\t\n\x7f\u009b\u202e\U000e0001\xff"), `é \u001b\u0009\u000a\u007f\u009b\u202e\udb40\udc01`+"\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
