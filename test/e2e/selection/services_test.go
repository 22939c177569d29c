package selection_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

const hostsKey = "landb.cern.ch/hosts"

// services plays the owners of Services and the EndpointSlice controller, in the namespace default.
type services struct {
	*testbed.T
	t *testing.T
}

// apply gives a Service the host of its name. The control plane serves other tests later, so it also cleans up.
func (s services) apply(name, spec string, annotations ...string) {
	s.t.Helper()
	s.Apply(fmt.Appendf(nil, "apiVersion: v1\nkind: Service\nmetadata: {name: %s, namespace: default, annotations: {%s}}\nspec: {ports: [{port: 80}], %s}",
		name, strings.Join(append(annotations, hostsKey+": "+name+".cern.ch"), ", "), spec))
	s.t.Cleanup(func() {
		_ = s.Client.CoreV1().Services(metav1.NamespaceDefault).Delete(context.WithoutCancel(s.t.Context()), name, metav1.DeleteOptions{})
	})
}

// endpoints has a Service's pods be ready on some nodes, and not ready on the others.
func (s services) endpoints(name string, readyOn ...string) {
	s.t.Helper()
	for i, node := range names("node-1 node-2") { // a slice each, as in a large Service
		s.Apply(fmt.Appendf(nil, `apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %s-%s, namespace: default, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.%[3]d], nodeName: %[2]s, conditions: {ready: %[4]t}}]`, name, node, i+1, slices.Contains(readyOn, node)))
		s.t.Cleanup(func() {
			_ = s.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Delete(context.WithoutCancel(s.t.Context()), name+"-"+node, metav1.DeleteOptions{})
		})
	}
}

// read returns the label selectors with which an agent has asked for a resource.
func (s services) read(node, resource string) []string {
	s.t.Helper()
	requests, err := s.Agent(node).Requests()
	s.Must(err)
	var selectors []string
	for _, request := range requests {
		if uri, err := url.Parse(request.URI); request.Resource == resource {
			s.Must(err)
			selectors = append(selectors, strings.TrimPrefix(uri.Query().Get("labelSelector"), "kubernetes.io/service-name="))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(selectors)))
}

func TestEveryKindOfService(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_PUBLISH_SERVICES=true", "LANDB_NOT_SERVING_GRACE=0s", "LANDB_INGRESS_CLASS=nginx")
	s := services{bed, t}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Labels: map[string]string{poolKey: "outer"}})
	bed.AddNode(testbed.Node{Name: "node-2", Ingress: true, Labels: map[string]string{poolKey: "inner"}})
	waitFor := func(first, second string) {
		t.Helper()
		bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, names(first)...), "node-2": testbed.Aliases(1, names(second)...)})
	}

	t.Log("Each goes where it answers, whatever --ingress-class says.")
	s.apply("port", "type: NodePort")
	s.apply("pooled", "type: NodePort", poolKey+": inner")
	s.apply("local", "type: NodePort, externalTrafficPolicy: Local")
	s.apply("proxy", "type: ClusterIP")
	s.apply("headless", "clusterIP: None")
	s.apply("podless", "type: ClusterIP")
	s.apply("hidden", "type: ClusterIP", excludeKey+`: "true"`)
	s.apply("balanced", "type: LoadBalancer")
	s.apply("external", "type: ExternalName, externalName: elsewhere.example.org")
	s.endpoints("local", "node-1")
	s.endpoints("proxy", "node-2")
	for _, name := range names("headless hidden balanced") {
		s.endpoints(name, "node-1", "node-2")
	}
	bed.StartAgents("node-1", "node-2")
	waitFor("port local headless", "port pooled proxy headless")
	waitForSkip(t, bed, "balanced", "balanced.cern.ch", "tag on the load balancer")
	waitForSkip(t, bed, "external", "external.cern.ch", "ExternalName")
	if got, want := s.read("node-2", "endpointslices"), names("headless local podless proxy"); !slices.Equal(got, want) {
		t.Errorf("the EndpointSlices of %q were read, want those of %q", got, want)
	}
	if plan := bed.Run(bed.Agent("node-1").Env, "plan"); plan.Code != 0 || !strings.Contains(plan.Stdout, "balanced.cern.ch") {
		t.Errorf("plan should be in sync, and list what is skipped: %s", plan)
	}

	t.Log("A name follows its pod, and never leaves as the last copy.")
	stop := keepInDNS(t, bed.Cloud, 1, "local", "proxy", "headless")
	s.endpoints("proxy")
	s.endpoints("local", "node-2")
	s.endpoints("headless", "node-1")
	waitFor("port headless", "port pooled proxy local")

	t.Log("A Service comes into use, and another changes its type, while the agents run.")
	s.endpoints("late", "node-1")
	s.apply("late", "type: ClusterIP")
	s.endpoints("port", "node-2")
	s.apply("port", "type: NodePort, externalTrafficPolicy: Local")
	waitFor("headless late", "port pooled proxy local")

	t.Log("A name goes with its annotation, and with its Service.")
	stop()
	bed.Kubectl("annotate", "service", "proxy", hostsKey+"-")
	bed.Kubectl("delete", "service", "headless")
	waitFor("late", "port pooled local")
}

func TestHostAnnotationsReadNoServiceUnlessAsked(t *testing.T) {
	t.Parallel()
	const serverAlias = "nginx.ingress.kubernetes.io/server-alias"
	bed := testbed.Start(t)
	s := services{bed, t}
	bed.AddIngressNodes("node-1", "node-2")
	s.apply("port", "type: NodePort")
	s.endpoints("controller", "node-1", "node-2")
	bed.ApplyIngress(annotated(annotated(ingress("shop", ""), hostsKey, "Store.cern.ch., market.cern.ch\r\n"), serverAlias, "mall.cern.ch"))
	startLeader(bed, "node-1")
	bed.StartAgent("node-2", "LANDB_HOST_ANNOTATIONS="+serverAlias, "LANDB_INGRESS_SERVICE=default/controller")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, names("shop store market")...), "node-2": testbed.Aliases(1, names("shop mall")...)})
	bed.WaitForMetrics("node-1", testbed.Metrics{"landb_aliases_desired_total": 3})

	if got := slices.Concat(s.read("node-1", "services"), s.read("node-1", "endpointslices"), s.read("node-2", "services")); len(got) > 0 {
		t.Errorf("Services or EndpointSlices were read with no setting that asks for them: %q", got)
	}
	if got := s.read("node-2", "endpointslices"); !slices.Equal(got, names("controller")) {
		t.Errorf("the EndpointSlices of %q were read, want the controller's alone", got)
	}
}

func TestExternalIPsPutANameOnTheNodeWithTheAddress(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_PUBLISH_SERVICES=true")
	s := services{bed, t}
	bed.AddIngressNodes("node-1", "node-2")
	bed.Kubectl("patch", "node", "node-1", "--subresource=status", "--type=merge", "-p", `{"status": {"addresses": [{"type": "InternalIP", "address": "198.51.100.1"}]}}`)
	s.apply("direct", "externalIPs: [198.51.100.1]")
	s.apply("stray", "externalIPs: [198.51.100.9]")
	s.apply("port", "type: NodePort")
	s.endpoints("direct", "node-2")
	s.endpoints("stray", "node-2")
	bed.StartAgents("node-1", "node-2")
	bed.WaitFor(testbed.State{"node-1": testbed.Aliases(0, "direct", "port"), "node-2": testbed.Aliases(1, "port")})
	waitForSkip(t, bed, "stray", "stray.cern.ch", "externalIPs")
}
