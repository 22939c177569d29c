package selection_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/test/internal/testbed"
)

// gatewayAPI plays a Gateway controller and its users, in the namespace default.
type gatewayAPI struct {
	*testbed.T
	t *testing.T
}

// install applies the standard channel's CRDs, from the module that the agent is built with.
func (g gatewayAPI) install(resources ...string) {
	g.t.Helper()
	dir, err := exec.CommandContext(g.t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	g.Must(err)
	for _, resource := range resources {
		crd, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config/crd/standard", gatewayv1.GroupName+"_"+resource+".yaml"))
		g.Must(err)
		g.Apply(crd)
	}
}

func (g gatewayAPI) objects(kind string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: "v1", Resource: strings.ToLower(kind) + "s"}
	return g.Dynamic.Resource(resource).Namespace(metav1.NamespaceDefault)
}

func (g gatewayAPI) apply(kind, name, spec string) {
	g.t.Helper()
	g.Apply(fmt.Appendf(nil, "apiVersion: %s/v1\nkind: %s\nmetadata: {name: %s, namespace: default}\nspec: %s", gatewayv1.GroupName, kind, name, spec))
}

func (g gatewayAPI) patch(kind, name, patch string, subresources ...string) {
	g.t.Helper()
	_, err := g.objects(kind).Patch(g.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	g.Must(err)
}

func (g gatewayAPI) gateway(name, class string, listeners ...string) {
	g.t.Helper()
	g.apply("Gateway", name, fmt.Sprintf("{gatewayClassName: %s, allowedListeners: {namespaces: {from: Same}}, listeners: [%s]}", class, strings.Join(listeners, ", ")))
}

func httpListener(name, hostname string) string {
	return fmt.Sprintf("{name: %s, hostname: %q, protocol: HTTP, port: 80}", name, hostname)
}

const anyHTTP = "{name: any, protocol: HTTP, port: 80}"

// parent takes "gateway", "gateway/listener" or "set:name".
func parent(ref string) string {
	if set, found := strings.CutPrefix(ref, "set:"); found {
		return fmt.Sprintf(`{"kind": "ListenerSet", "name": %q}`, set)
	}
	if gateway, listener, found := strings.Cut(ref, "/"); found {
		return fmt.Sprintf(`{"name": %q, "sectionName": %q}`, gateway, listener)
	}
	return fmt.Sprintf(`{"name": %q}`, ref)
}

// route makes a route that no controller has seen yet.
func (g gatewayAPI) route(kind, name, ref string, hostnames ...string) {
	g.t.Helper()
	g.apply(kind, name, fmt.Sprintf("{parentRefs: [%s], hostnames: %s, rules: [{backendRefs: [{name: web, port: 80}]}]}",
		parent(ref), strings.ReplaceAll(fmt.Sprintf("%q", hostnames), " ", ",")))
}

func acceptance(accepted metav1.ConditionStatus) string {
	return fmt.Sprintf(`"conditions": [
		{"type": "Accepted", "status": %q, "reason": "Judged", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}
	]`, accepted)
}

// answer gives a route a status entry for each of some parents, parted by spaces.
func (g gatewayAPI) answer(kind, name, refs string, accepted metav1.ConditionStatus) {
	g.t.Helper()
	var entries []string
	for _, ref := range names(refs) {
		entries = append(entries, fmt.Sprintf(`{"parentRef": %s, "controllerName": "example.org/controller", %s}`, parent(ref), acceptance(accepted)))
	}
	g.patch(kind, name, fmt.Sprintf(`{"status": {"parents": [%s]}}`, strings.Join(entries, ", ")), "status")
}

func (g gatewayAPI) accepted(kind, name, ref string, hostnames ...string) {
	g.t.Helper()
	g.route(kind, name, ref, hostnames...)
	g.answer(kind, name, ref, metav1.ConditionTrue)
}

func (g gatewayAPI) exclude(kind, name string) {
	g.t.Helper()
	g.patch(kind, name, fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, excludeKey))
}

func TestGatewayCRDsInstalledLaterArePickedUp(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_GATEWAY_CLASS=public")
	g := gatewayAPI{bed, t}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Metadata: map[string]string{testbed.AliasKey: "portal--load-0-"}})
	bed.SetIngress("shop", "shop.cern.ch")
	agent := bed.StartAgent("node-1")
	bed.Eventually("/readyz to fail for want of the CRDs", func() error {
		if body, err := agent.Get(t.Context(), "/readyz"); err == nil || !strings.Contains(body, "Gateway API CRDs are not installed") {
			return fmt.Errorf("it says %q", body)
		}
		return nil
	})
	// It leads only after reading its server, so it has had its chance to write.
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_leader": 1, "landb_node_in_sync": 0})
	_, err := agent.Get(t.Context(), "/healthz")
	bed.Must(err)
	wantWrites(t, bed)

	g.install("gateways")
	g.gateway("edge", "public", httpListener("portal", "portal.cern.ch"), anyHTTP,
		"{name: tls, protocol: TLS, port: 443, tls: {mode: Passthrough}}")
	bed.WaitReady("node-1")
	bed.WaitFor(testbed.Numbered(names("shop portal"), "node-1"))

	keepInDNS(t, bed.Cloud, 1, "shop", "portal")
	g.install("grpcroutes", "tlsroutes")
	g.accepted("GRPCRoute", "api", "edge/any", "api.cern.ch")
	g.accepted("TLSRoute", "broker", "edge", "broker.cern.ch")
	bed.WaitFor(testbed.Numbered(names("shop portal api broker"), "node-1"))
	if lines := strings.Count(agent.Log(), "listenersets."+gatewayv1.GroupName); lines != 1 {
		t.Errorf("%d log lines say that ListenerSets are not served, want 1", lines)
	}
}

// These share a cluster because the API server takes seconds over the CRDs.
func TestRoutes(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_GATEWAY_CLASS=public,private")
	g := gatewayAPI{bed, t}
	g.install("gateways", "httproutes", "listenersets")
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Labels: map[string]string{poolKey: "public"}})
	bed.AddNode(testbed.Node{Name: "node-2", Ingress: true, Labels: map[string]string{poolKey: "private"}})
	bed.Cloud.AcceptDottedNames()
	waitFor := func(public, private string) {
		t.Helper()
		bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, names(public)...), "node-2": testbed.Aliases(1, names(private)...)})
	}
	const kind = "HTTPRoute"

	t.Log("Only what a Gateway of an admitted class has accepted is published, in that class's pool.")
	g.gateway("open", "public", anyHTTP)
	g.gateway("inner", "private", anyHTTP)
	g.gateway("foreign", "other", anyHTTP, httpListener("own", "foreign-listener.cern.ch"))
	g.accepted(kind, "shop", "open", "shop.cern.ch", "shop.example.org")
	g.accepted(kind, "wiki", "inner", "wiki.cern.ch")
	g.accepted(kind, "foreign", "foreign", "foreign.cern.ch")
	g.accepted(kind, "orphan", "missing", "orphan.cern.ch")
	g.route(kind, "pending", "open", "pending.cern.ch")
	g.route(kind, "refused", "open", "refused.cern.ch")
	g.answer(kind, "refused", "open", metav1.ConditionFalse)
	bed.StartAgents("node-1", "node-2")
	waitFor("shop", "wiki")

	t.Log("Acceptance is followed, and counts whatever generation it observed.")
	g.answer(kind, "pending", "open", metav1.ConditionTrue)
	g.answer(kind, "shop", "open", metav1.ConditionFalse)
	g.route(kind, "wiki", "inner", "wiki.cern.ch", "docs.cern.ch")
	waitFor("pending", "wiki docs")

	t.Log("A route's hostnames are narrowed by its listener's.")
	g.gateway("narrow", "public", httpListener("team", "*.team.cern.ch"), httpListener("exact", "exact.cern.ch"), httpListener("own", "own.cern.ch"))
	g.accepted(kind, "team", "narrow/team", "a.team.cern.ch", "a.b.team.cern.ch", "team.cern.ch", "outside.cern.ch", "*.cern.ch")
	g.accepted(kind, "exact", "narrow/exact", "*.cern.ch", "inexact.cern.ch")
	waitFor("pending a.team a.b.team exact own", "wiki docs")
	waitForSkip(t, bed, "team", "*.team.cern.ch", "wildcard")

	t.Log("A Gateway that opts out hides its own names, and not those that routes get from it.")
	g.exclude("Gateway", "narrow")
	g.exclude(kind, "team")
	g.exclude(kind, "pending")
	bed.ApplyIngress(ingress("moving", "public"))
	waitFor("exact moving", "wiki docs")

	t.Log("Moving a host from an Ingress to a route makes no write.")
	bed.Cloud.ResetCalls()
	g.accepted(kind, "moving", "open", "moving.cern.ch")
	g.accepted(kind, "after-route", "open", "after-route.cern.ch")
	waitFor("exact moving after-route", "wiki docs")
	bed.DeleteIngress("moving")
	bed.ApplyIngress(ingress("after-ingress", "public"))
	waitFor("exact moving after-route after-ingress", "wiki docs")
	wantWrites(t, bed, "node-1", "node-1")

	t.Log("A route that moves leaves its old pool, though its old status entry stays.")
	g.route(kind, "after-route", "inner", "after-route.cern.ch")
	g.answer(kind, "after-route", "open inner", metav1.ConditionTrue)
	waitFor("exact moving after-ingress", "wiki docs after-route")

	t.Log("An accepted ListenerSet adds its names, and a route that moves to it keeps its own.")
	stop := keepInDNS(t, bed.Cloud, 1, "moving")
	for _, set := range names("unaccepted team") {
		g.apply("ListenerSet", set, fmt.Sprintf("{parentRef: {name: open}, listeners: [%s, %s]}", httpListener("own", set+"-set.cern.ch"), httpListener("all", "*.cern.ch")))
	}
	g.patch("ListenerSet", "team", `{"status": {`+acceptance(metav1.ConditionTrue)+`}}`, "status")
	waitFor("exact moving after-ingress team-set", "wiki docs after-route")
	g.accepted(kind, "stranded", "set:unaccepted", "stranded.cern.ch")
	g.accepted(kind, "moving", "set:team", "moving.cern.ch", "moved.cern.ch")
	waitFor("exact moving moved after-ingress team-set", "wiki docs after-route")
	stop()

	t.Log("While a listener is not ready, its routes keep their names and get no more. The annotation adds hosts.")
	stop = keepInDNS(t, bed.Cloud, 1, "wiki", "docs")
	g.route(kind, "early", "inner", "early.cern.ch")
	for _, route := range names("wiki early") {
		g.patch(kind, route, fmt.Sprintf(`{"status": {"parents": [{"parentRef": %s, "controllerName": "example.org/controller", %s}]}}`,
			parent("inner"), strings.Replace(acceptance(metav1.ConditionFalse), "Judged", "NoReadyListeners", 1)), "status")
	}
	g.patch(kind, "after-route", fmt.Sprintf(`{"metadata": {"annotations": {%q: "extra"}}}`, hostsKey))
	g.patch("Gateway", "inner", fmt.Sprintf(`{"metadata": {"annotations": {%q: "door"}}}`, hostsKey))
	waitFor("exact moving moved after-ingress team-set", "wiki docs after-route extra door")
	stop()

	t.Log("Names go with their route, and with its Gateway.")
	bed.Must(g.objects(kind).Delete(t.Context(), "moving", metav1.DeleteOptions{}))
	bed.Must(g.objects("Gateway").Delete(t.Context(), "inner", metav1.DeleteOptions{}))
	waitFor("exact after-ingress team-set", "")

	t.Log("A ListenerSet goes when its Gateway no longer allows it, whatever its status says.")
	g.patch("Gateway", "open", `{"spec": {"allowedListeners": null}}`)
	waitFor("exact after-ingress", "")
	if events := bed.Kubectl("get", "events", "--field-selector=reason=HostSkipped", "-o=jsonpath={.items[*].involvedObject.kind}"); strings.Contains(events, "Gateway") || strings.Contains(events, "ListenerSet") {
		t.Errorf("a wildcard listener was reported: there are Events on %s", events)
	}
}
