package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func TestBadHostsAreSkippedWithTheirReasons(t *testing.T) {
	c := start(t)
	longest := strings.Repeat("x", 63)
	reasons := map[string]string{
		"*.apps.cern.ch":      "wildcard",
		longest + "x.cern.ch": "over 63 characters",
		"app--load-1.cern.ch": `contains "--load-"`,
		"node-1.cern.ch":      "name of a node",
		"agentless-9.cern.ch": "name of a node",
	}
	c.Cloud.AcceptDottedNames()
	c.AddIngressNodes("node-1")
	c.AddNode(testbed.Node{Name: "agentless-9", Ingress: true, NotReady: true})
	quiet := []string{"app.example.org", "notcern.ch", "app.cern.ch.example.org"}
	c.SetIngress("elsewhere", quiet...)
	c.SetIngress("mixed", append(slices.Collect(maps.Keys(reasons)), "shop.cern.ch", "a.b.cern.ch", longest+".cern.ch")...)
	c.StartAgents("node-1")

	c.waitForNumbering([]string{"a.b", "shop", longest}, "node-1")
	for host, reason := range reasons {
		c.WaitForEvent("Ingress/mixed HostSkipped", host, reason)
	}
	said := c.Agent("node-1").Log() + strings.Join(c.Events(), "\n")
	for _, host := range quiet {
		if strings.Contains(said, host) {
			t.Errorf("%s was not passed over quietly:\n%s", host, said)
		}
	}
	if posts := c.Cloud.Calls().AliasPosts(); len(posts) != 1 {
		t.Errorf("a skipped host reached LANDB:\n%s", posts)
	}
}

func TestANameThatLANDBRefusesBlocksNoOther(t *testing.T) {
	c := start(t)
	c.AddIngressNodes("node-1")
	c.SetIngress("mixed", "a.b.cern.ch", "shop.cern.ch")
	c.StartAgents("node-1")
	c.WaitFor(testbed.Numbered(shop, "node-1"))
	c.WaitForEvent("Ingress/mixed AliasRefused", "a.b.cern.ch")
	c.WaitForMetrics("node-1", testbed.Metrics{"landb_node_aliases_refused": 1, "landb_node_in_sync": 0})
}

// packed returns the alias keys for some of longNames.
func packed(names []string) keys {
	want := keys{}
	for entries := range slices.Chunk(testbed.Aliases(0, names...).Aliases, 3) {
		key := testbed.AliasKey
		if len(want) > 0 {
			key += fmt.Sprint(len(want) + 1)
		}
		want[key] = strings.Join(entries, ",")
	}
	return want
}

func TestEntriesArePackedInOrder(t *testing.T) {
	c := start(t)
	names, hosts := longNames(32)
	c.AddIngressNodes("node-1")
	c.StartAgents("node-1")

	for _, step := range []struct{ names, deletes int }{{31, 0}, {32, 0}, {5, 9}} {
		c.Cloud.ResetCalls()
		reversed := slices.Clone(hosts[:step.names])
		slices.Reverse(reversed)
		c.SetIngress("many", reversed...)
		if step.deletes > 0 {
			c.Approve("node-1", "most of the server's names")
		}
		c.waitForNumbering(names[:step.names], "node-1")

		writes := c.Cloud.Calls().Writes()
		posted := maps.Clone(writes[0].Metadata)
		delete(posted, testbed.OwnerKey)
		if !maps.Equal(posted, packed(names[:step.names])) || len(writes.Op(standin.OpDeleteMetadatum)) != step.deletes || len(writes) != 1+step.deletes {
			t.Fatalf("for %d names, want one POST of every key and then %d DELETEs:\n%s", step.names, step.deletes, writes)
		}
	}

	c.Cloud.ResetCalls()
	c.DeleteIngress("many")
	c.WaitFor(testbed.State{})
	var deleted []string
	for _, call := range c.Cloud.Calls().Writes() {
		deleted = append(deleted, call.Key)
	}
	if want := []string{"landb-alias2", testbed.AliasKey, testbed.OwnerKey}; !slices.Equal(deleted, want) {
		t.Errorf("the writes were to %q, want DELETEs of %q", deleted, want)
	}
}

func TestAServerIsRewrittenOnlyIfItMustBe(t *testing.T) {
	c := start(t)
	const right = "blog--load-0-,shop--load-0-"
	server := c.AddNode(testbed.Node{Name: "node-1", Ingress: true})
	c.SetIngress("both", "blog.cern.ch", "shop.cern.ch")
	rewritten, marked := keys{testbed.AliasKey: right}, keys{testbed.OwnerKey: c.ClusterID}

	for _, tc := range []struct {
		name       string
		have, post keys
	}{
		{"another order", keys{testbed.AliasKey: "shop--load-0-,blog--load-0-"}, nil},
		{"capitals and spaces", keys{testbed.AliasKey: " Blog--LOAD-0- , SHOP--load-0-"}, nil},
		{"spread over keys", keys{testbed.AliasKey: "shop--load-0-", "landb-alias7": "blog--load-0-"}, nil},
		{"no last dash", keys{testbed.AliasKey: "blog--load-0,shop--load-0-"}, rewritten},
		{"interfaces", keys{testbed.AliasKey: "NODE-1:blog--load-0-;NODE-1-B:shop--load-0-"}, rewritten},
		{"unmarked", keys{testbed.AliasKey: right, testbed.OwnerKey: ""}, marked},
		{"marked by another cluster", keys{testbed.AliasKey: right, testbed.OwnerKey: "another cluster"}, marked},
	} {
		server.DeleteMetadata(slices.Collect(maps.Keys(server.Metadata()))...)
		server.SetMetadata(marked)
		server.SetMetadata(tc.have)
		if server.Metadata()[testbed.OwnerKey] == "" {
			server.DeleteMetadata(testbed.OwnerKey)
		}
		c.Cloud.ResetCalls()
		c.StartAgents("node-1")
		c.waitForNumbering(both, "node-1")
		c.StopAgents()

		writes := c.Cloud.Calls().Writes()
		if tc.post == nil {
			c.wantNone(tc.name, writes)
			continue
		}
		withMark := maps.Clone(tc.post)
		maps.Copy(withMark, marked)
		if len(writes) != 1 || !maps.Equal(writes[0].Metadata, tc.post) && !maps.Equal(writes[0].Metadata, withMark) {
			t.Errorf("%s: want one POST of %v, got:\n%s", tc.name, tc.post, writes)
		}
	}
}

func TestSetsComeFromTheAnnotationOrElseTheLabel(t *testing.T) {
	c := start(t)
	c.AddNode(testbed.Node{Name: "worker", Labels: inSets("LABELLED")})
	c.StartAgents("worker")
	c.WaitFor(testbed.State{"worker": {Sets: "LABELLED"}})
	c.WaitForEvent("Node/worker SetUpdated", "LABELLED")

	longest := strings.Repeat("S", 255)
	for _, step := range []struct{ change, want string }{
		{"= WEB  SERVERS ,,BATCH, WEB  SERVERS,\r\n", "WEB  SERVERS,BATCH"},
		{"=", ""},
		{"-", "LABELLED"},
		{"=" + longest, longest},
	} {
		c.Annotate("worker", setAnnotation+step.change)
		c.WaitFor(testbed.State{"worker": {Sets: step.want}})
	}

	c.Annotate("worker", setAnnotation+"=A,"+longest[1:])
	c.WaitForEvent("Node/worker SyncFailed", "over 255 characters")
	c.SetIngress("shop", "shop.cern.ch")
	c.Label("worker", "role=ingress")
	c.WaitFor(testbed.State{"worker": testbed.Aliases(0, "shop").InSets(longest)})
}

func TestAliasesAndSetsDoNotWaitForEachOther(t *testing.T) {
	for name, tc := range map[string]struct {
		failing string
		want    testbed.Carried
	}{
		"aliases fail": {testbed.AliasKey, testbed.Carried{Sets: "WEB"}},
		"sets fail":    {testbed.SetKey, testbed.Aliases(0, "shop")},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			mend := c.Cloud.Inject(standin.Always(func(call standin.Call) bool { return call.Metadata[tc.failing] != "" }, standin.ProxyError(503)))
			c.AddNode(testbed.Node{Name: "node-1", Ingress: true, Annotations: inSets("WEB")})
			c.SetIngress("shop", "shop.cern.ch")
			c.StartAgents("node-1")
			c.WaitForEvent("Node/node-1 SyncFailed", "503")
			c.WaitFor(testbed.State{"node-1": tc.want})
			mend()
			c.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "shop").InSets("WEB")})
		})
	}
}

func TestFindingTheServer(t *testing.T) {
	c := start(t)
	add := func(node, server string) *standin.Server {
		return c.AddNode(testbed.Node{Name: node, Server: c.Cloud.AddServer(server), NoProviderID: true, Annotations: inSets("WEB")})
	}
	setProviderID := func(node, id string) { c.patchNode(node, fmt.Sprintf(`{"spec":{"providerID":%q}}`, id)) }
	for _, decoy := range []string{"by-id", "by-name-2", "not-by-name", "axb", "twin.cern.ch"} {
		c.Cloud.AddServer(decoy)
	}
	c.Cloud.AddOtherServer("by-name")

	found := []*standin.Server{add("by-id", "renamed"), add("by-name", "BY-Name.CERN.ch"), add("long.cern.ch", "long")}
	setProviderID("by-id", "openstack://"+standin.Region+"/"+found[0].ID)
	add("a.b", "a.b.example.org")
	add("twin", "twin")
	setProviderID("abroad", "openstack://elsewhere/"+add("abroad", "abroad").ID)
	add("foreign", "foreign")
	setProviderID("foreign", "aws:///zone/i-1")
	causes := map[string]string{"a.b": "no server", "twin": "2 servers", "abroad": "elsewhere", "foreign": "aws:///zone/i-1"}

	for node := range causes {
		c.StartAgent(node)
	}
	c.StartAgents("by-id", "by-name", "long.cern.ch")
	c.WaitFor(testbed.State{"renamed": {Sets: "WEB"}, "BY-Name.CERN.ch": {Sets: "WEB"}, "long": {Sets: "WEB"}})
	for node, cause := range causes {
		c.WaitForEvent("Node/"+node+" SyncFailed", cause)
		c.wantProbe(node, "/readyz", false)
		c.wantProbe(node, "/healthz", true)
	}
	if writes := c.Cloud.Calls().Writes(); len(writes) != len(found) {
		t.Errorf("want one write for each server that can be found:\n%s", writes)
	}

	c.Server("twin").Delete() // which leaves one
	c.WaitReady("twin")
}
