package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func calls(operation, result string) string {
	return fmt.Sprintf("landb_openstack_api_calls_total{operation=%q,result=%q}", operation, result)
}

func TestOnlyRealChangesCostCalls(t *testing.T) {
	c := start(t)
	ingressNodes := []string{"node-1", "node-2"}
	nodes := append([]string{"worker"}, ingressNodes...)
	c.publishShop("node-1")
	c.WaitForMetrics("node-1", testbed.Metrics{calls("list_servers", "success"): 1}) // the sweep
	c.AddIngressNodes("node-2")
	c.AddNode(testbed.Node{Name: "worker"})
	c.StartAgents("node-2", "worker")
	c.waitForNumbering(shop, ingressNodes...)
	c.waitInSync("worker")
	c.Cloud.ResetCalls()

	// A watch keeps its order. So each change that should be ignored is followed
	// by one of its kind that shows in the log, and needs no call either.
	for _, node := range nodes {
		c.Heartbeat(node)
		c.Annotate(node, "landb.cern.ch/aliases=not_a_name")
		c.WaitForLog(node, "Skipping", "not_a_name")
	}
	_, err := c.Client.NetworkingV1().Ingresses(metav1.NamespaceDefault).Patch(t.Context(), "shop", types.MergePatchType,
		[]byte(`{"status":{"loadBalancer":{"ingress":[{"hostname":"balancer.cern.ch"}]}}}`), metav1.PatchOptions{}, "status")
	c.Must(err)
	c.waitForRise(successes, ingressNodes, func() { c.SetIngress("wild", "*.shop.cern.ch") })
	c.WaitForLog("node-1", "Skipping", "*.shop.cern.ch")
	c.wantNone("calls for heartbeats and a status", c.Cloud.Calls())

	c.SetIngress("blog", "blog.cern.ch")
	c.waitForNumbering(both, ingressNodes...)
	c.waitForRise(successes, ingressNodes, func() { c.DeleteIngress("wild") })
	c.StopAgents()
	got := map[string]int{}
	for _, call := range c.Cloud.Calls() {
		got[call.Method+" "+call.ServerID]++
	}
	first, second := c.Server("node-1").ID, c.Server("node-2").ID
	if want := map[string]int{"GET " + first: 1, "POST " + first: 1, "GET " + second: 1, "POST " + second: 1}; !maps.Equal(got, want) {
		t.Errorf("one new host cost:\n%s", c.Cloud.Calls())
	}
}

func TestOnlyIngressNodesAndTheLeaderWatchIngresses(t *testing.T) {
	c := start(t)
	c.publishShop("node-1")
	c.AddNode(testbed.Node{Name: "worker", Annotations: inSets("BATCH")})
	c.StartAgents("worker")
	c.SetIngress("blog", "blog.cern.ch")
	c.WaitFor(testbed.State{"node-1": testbed.Aliases(0, both...), "worker": {Sets: "BATCH"}})

	watching := func(want ...string) {
		t.Helper()
		c.Eventually("the worker's lists and watches", func() error {
			requests, err := c.Agent("worker").Requests()
			c.Must(err)
			got := map[string]bool{}
			for _, r := range requests {
				if r.Resource == "nodes" && r.Name == "worker" {
					r.Resource = "own node"
				}
				if r.Verb == "watch" || r.Verb == "list" && r.Resource != "leases" { // claims are listed once, at the start
					got[r.Resource] = true
				}
			}
			if resources := slices.Sorted(maps.Keys(got)); !slices.Equal(resources, want) {
				return fmt.Errorf("they are of %s, want %q", strings.Join(resources, ", "), want)
			}
			return nil
		})
	}
	watching("own node")
	c.Label("worker", "role=ingress")
	watching("ingressclasses", "ingresses", "leases", "nodes", "own node")
}

func TestAWorkerWithNothingToReportCostsNextToNothing(t *testing.T) {
	c := start(t, "LANDB_RESYNC_PERIOD=200ms")
	c.publishShop("node-1")
	c.AddNode(testbed.Node{Name: "worker"})
	c.StartAgents("worker")
	c.SetIngress("blog", "blog.cern.ch")
	for range 3 {
		c.waitForRise(successes, []string{"worker"}, func() { c.Heartbeat("worker") })
	}
	c.Agent("worker").Stop()

	requests, err := c.Agent("worker").Requests()
	c.Must(err)
	var got []string
	for _, r := range requests {
		if r.Name != testbed.LeaderLease || r.Verb != "get" { // those go by the clock
			got = append(got, r.Verb+" "+r.URI)
		}
	}
	// The Secret, the cluster's id, a list and a watch of its Node, and one look for its Leases.
	const atTheStart = 5
	if len(got) > atTheStart {
		t.Errorf("the worker made %d requests, want at most %d:\n%s", len(got), atTheStart, strings.Join(got, "\n"))
	}
	c.WaitForNodeLeases()
}

func TestMetricsDescribeAKnownCluster(t *testing.T) {
	c := start(t)
	for _, node := range []testbed.Node{
		{Name: "node-1", Ingress: true},
		{Name: "node-2", Ingress: true, Annotations: inSets("WEB"), Metadata: keys{"landb-alias2": "by-hand", testbed.OwnerKey: c.ClusterID}},
		{Name: "node-3", Ingress: true, Annotations: inSets("WEB"), NotReady: true, Metadata: keys{testbed.SetKey: "WEB"}},
		{Name: "worker-1", Annotations: inSets("BATCH"), NoProviderID: true},
		{Name: "worker-2", Labels: inSets("BATCH")},
		{Name: "worker-3", Labels: inSets("BATCH"), Annotations: inSets("")},
		{Name: "worker-4"},
	} {
		c.AddNode(node)
	}
	names := []string{"a", "b", "c", "d", "e", "f"}
	c.SetIngress("one", "a.cern.ch", "b.cern.ch", "c.cern.ch", "*.cern.ch")
	c.SetIngress("two", "c.cern.ch", "d.cern.ch", "e.cern.ch", "f.cern.ch", "g.example.org")
	c.Cloud.Inject(standin.Times(1, func(call standin.Call) bool {
		return call.ServerID == c.Server("worker-1").ID && call.IsWrite()
	}, standin.ProxyError(503)))
	c.lead("node-1", "node-2", "worker-1")
	want := testbed.Numbered(names, "node-1", "node-2")
	want["node-2"], want["worker-1"] = want["node-2"].InSets("WEB"), testbed.Carried{Sets: "BATCH"}
	c.WaitFor(want)
	c.waitInSync("node-1", "node-2", "worker-1")

	ofTheCluster := testbed.Metrics{
		"landb_aliases_desired_total":                               6,
		"landb_nodes_managed_total":                                 7,
		"landb_ingress_nodes_managed_total":                         2,
		"landb_alias_cleanup_nodes_total":                           5,
		"landb_set_nodes_managed_total":                             3,
		"landb_set_cleanup_nodes_total":                             4,
		"landb_cleanups_pending":                                    0,
		`landb_cleanups_total{reason="not_ready",result="success"}`: 1,
	}
	c.WaitForMetrics("node-1", ofTheCluster)
	c.WaitForMetrics("node-1", testbed.Metrics{"landb_leader": 1, "landb_node_suffix": 0, "landb_node_aliases": 6})
	c.WaitForMetrics("node-2", testbed.Metrics{
		"landb_leader": 0, "landb_node_suffix": 1, "landb_node_aliases": 6,
		"landb_node_aliases_refused": 0, "landb_node_aliases_over_quota": 0,
		calls("delete_metadatum", "success"): 1,
	})
	reads := len(c.Cloud.Calls().Server(c.Server("worker-1")).Op(standin.OpGetMetadata))
	c.WaitForMetrics("worker-1", testbed.Metrics{
		"landb_leader": 0, "landb_node_suffix": -1, "landb_node_aliases": 0, failures: 1,
		calls("get_server_id", "success"):                                         1,
		calls("get_metadata", "success"):                                          float64(reads),
		calls("update_metadata", "success"):                                       1,
		calls("update_metadata", "error"):                                         1,
		`landb_openstack_api_duration_seconds_count{operation="update_metadata"}`: 2,
	})
	c.Eventually("the worker's passes to add up", func() error {
		got := c.Metrics("worker-1")
		if timed := got["landb_reconciliation_duration_seconds_count"]; got[successes] == 0 || timed != got[successes]+1 {
			return fmt.Errorf("%v were timed, of %v successes and one failure", timed, got[successes])
		}
		return nil
	})

	got, builds := c.Metrics("node-2"), 0.0
	for series, value := range got {
		if _, ok := ofTheCluster[series]; ok {
			t.Errorf("an agent that does not lead serves %s", series)
		}
		if strings.HasPrefix(series, "landb_build_info{") {
			builds += value
		}
	}
	if builds != 1 {
		t.Errorf("landb_build_info adds up to %v", builds)
	}
	firstWrite := c.Cloud.Calls().Server(c.Server("node-2")).Writes()[0].Time
	if last := got["landb_last_success_timestamp_seconds"]; last < float64(firstWrite.Unix()) || last > float64(firstWrite.Add(10*c.Timeout).Unix()) {
		t.Errorf("the last success is at %v, and the agent wrote at %v", last, firstWrite.Unix())
	}
}
