package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/status"
)

func TestExplain(t *testing.T) {
	has := func(aliases string) landb.Metadata { return landb.Metadata{alias: aliases, owner: "us"} }
	refusal := claim.Report{Refused: []landb.Name{"shop"}}
	for name, c := range map[string]struct {
		site       facts
		host, want string
	}{
		"under its old number":      {site(edge("a", has("shop--load-3-"))), "shop", "serving "},
		"on a kept node":            {site(edge("a", has("shop--load-0-")).down()).with(func(s *facts) { s.Policy.KeepLast = true }), "shop", "serving NotServed"},
		"shared with a plain VM":    {site(edge("a", has("shop--load-0-")), worker("vm", landb.Metadata{alias: "shop--load-9-"}).gone()), "shop", "serving "},
		"left on a NotReady node":   {site(edge("a", has("shop--load-0-")), edge("b", has("shop--load-1-")).down()), "shop", "servers Stale"},
		"left on a forgotten one":   {site(edge("a", has("shop--load-0-")), edge("b", has("shop--load-1-")).gone()), "shop", "servers Stale"},
		"refused before pending":    {site(edge("a", nil), edge("b", nil)).with(claims("b", refusal)), "shop", "servers Refused"},
		"a former holder's refusal": {site(edge("a", nil)).with(claims("z", refusal)), "shop", "servers Pending"},
		"no server":                 {site(edge("a", nil)).with(func(s *facts) { s.Inputs.Project.Servers = nil }), "shop", "servers ServerNotFound"},
		"annotated":                 {site(worker("w", has("nats--load-2-")).aliases("NATS--load-2-")), "nats", "serving "},
		"annotated, NotReady":       {site(worker("w", nil).aliases("nats").down()), "nats", "nodes NodeNotReady"},
		"annotated, invalid":        {site(edge("a", nil), edge("b", nil).aliases("A--load-1-.cern.ch")), "a", "admitted NodeName"},
		"own host":                  {site(edge("a", nil).host("probe")), "probe", "servers Pending"},
		"own host, NotReady":        {site(edge("a", nil).host("probe").down()), "probe", "nodes NodeNotReady"},
		"own host, no ingress node": {site(worker("w", nil).host("probe.cern.ch")), "probe", "admitted NotIngressNode"},
		"template":                  {site(edge("a", nil)).with(template), "edge-0", "servers Pending"},
		"template, past the end":    {site(edge("a", nil)).with(template), "edge-1", "requested NotRequested"},
	} {
		e := c.site.explain(readHost(c.host), preview.New(c.site.Inputs))
		if got := fmt.Sprint(e.Last().Step, " ", e.Last().Reason); got != c.want {
			t.Errorf("%s: got %q, want %q: %+v", name, got, c.want, e)
		}
	}
}

func TestExplainNamesTheHolder(t *testing.T) {
	for want, f := range map[string]facts{
		"shop--load-0- on vm: set --suffix-offset=3": site(edge("a", nil), worker("vm", landb.Metadata{alias: "shop--load-0-"}).gone()),
		"shop on vm: remove shop from vm":            site(edge("a", nil), worker("vm", landb.Metadata{alias: "shop"}).gone()),
		"shop--load-0- on master: ":                  site(edge("a", nil), worker("master", landb.Metadata{alias: "shop--load-0-"}).aliases("shop--load-0-")),
	} {
		e := f.explain("shop.cern.ch", preview.New(f.Inputs))
		if got := e.Last().Message + ": " + e.Last().Remedy; !strings.Contains(got, "it collides with "+want) || len(e.Servers) != 2 || e.Servers[1].State != "Collides" {
			t.Errorf("got %q and %+v, want %q", got, e.Servers, want)
		}
	}
}

// The names are a promise to scripts.
func TestExplainJSONNames(t *testing.T) {
	f := site(edge("a", nil))
	e := f.explain("shop.cern.ch", preview.New(f.Inputs))
	e.Requests, e.Steps = []status.Request{{}}, []status.Step{{}}
	data, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	want := `{"clusterID":"us","apiServer":"","project":"","settings":null,"host":"shop.cern.ch",` +
		`"requests":[{"value":"","kind":"","namespace":"","name":"","reason":"","message":"","remedy":""}],` +
		`"servers":[{"node":"a","serverID":"a","serverName":"a","wanted":["shop--load-0-"],"current":[],"reason":"Pending"}],` +
		`"steps":[{"step":"","reason":"","message":"","remedy":""}]}`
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
