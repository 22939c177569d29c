package selection_test

import (
	"fmt"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"landb-alias-agent/test/internal/testbed"
)

func setIngressClass(bed *testbed.T, name string, isDefault bool) {
	bed.Apply(fmt.Appendf(nil, `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %s, annotations: {ingressclass.kubernetes.io/is-default-class: "%t"}}
spec: {controller: example.org/controller}`, name, isDefault))
}

func TestClassesAreFollowedWithoutARestart(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "CONTROLLER_INGRESS_CLASS=public")
	bed.AddIngressNodes("node-1")
	// Made before there is a default class, which the API server would fill in.
	bed.ApplyIngress(ingress("classless", ""))
	bed.ApplyIngress(ingress("shop", "public"))
	bed.ApplyIngress(ingress("wiki", "private"))
	bed.ApplyIngress(annotated(ingress("blog", ""), classKey, "public"))
	setIngressClass(bed, "private", true)
	bed.StartAgents("node-1")
	bed.WaitFor(testbed.Numbered(names("shop blog"), "node-1"))

	bed.ApplyIngress(ingress("shop", "private"))
	bed.ApplyIngress(ingress("wiki", "public"))
	bed.ApplyIngress(annotated(ingress("blog", ""), classKey, "private"))
	bed.WaitFor(testbed.Numbered(names("wiki"), "node-1"))

	setIngressClass(bed, "private", false)
	setIngressClass(bed, "public", true)
	bed.WaitFor(testbed.Numbered(names("wiki classless"), "node-1"))
	setIngressClass(bed, "public", false)
	bed.WaitFor(testbed.Numbered(names("wiki"), "node-1"))

	requests, err := bed.Agent("node-1").Requests()
	bed.Must(err)
	for _, request := range requests {
		if strings.Contains(request.URI, "gateway") {
			t.Errorf("asked for %s, though no Gateway class is set", request.URI)
		}
	}

	bed.Agent("node-1").Stop()
	bed.StartAgent("node-1", "LANDB_PROCESS_CLASSLESS_INGRESS=true")
	bed.WaitFor(testbed.Numbered(names("wiki classless"), "node-1"))
}

func TestPoolsCarryOnlyTheirOwnClasses(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	forbidDuplicates(t, bed.Cloud)
	external, internal := map[string]string{poolKey: "external"}, map[string]string{poolKey: "internal"}
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Labels: external})
	bed.AddNode(testbed.Node{Name: "node-2", Ingress: true, Labels: internal})
	bed.AddNode(testbed.Node{Name: "node-3", Ingress: true, Annotations: external})
	bed.AddNode(testbed.Node{Name: "node-4", Ingress: true, Annotations: internal, Labels: external})
	bed.ApplyIngress(ingress("shop", "external"))
	bed.ApplyIngress(ingress("wiki", "internal"))
	bed.ApplyIngress(ingress("lab", "other"))
	bed.ApplyIngress(ingress("login", "external"))
	twin := ingress("login", "internal")
	twin.Name = "login-internal"
	bed.ApplyIngress(twin)
	bed.StartAgents("node-1", "node-2", "node-3", "node-4")
	state := testbed.State{
		"node-1": testbed.Aliases(0, "shop", "login"),
		"node-2": testbed.Aliases(1, "wiki", "login"),
		"node-3": testbed.Aliases(2, "shop", "login"),
		"node-4": testbed.Aliases(3, "wiki", "login"),
	}
	bed.WaitFor(state)

	keepInDNS(t, bed.Cloud, 4, "login")
	bed.Label("node-1", poolKey+"=internal")
	bed.Annotate("node-3", poolKey+"= External,\r\ninternal,")
	bed.Annotate("node-4", poolKey+"=")
	state["node-1"] = testbed.Aliases(0, "wiki", "login")
	state["node-3"] = testbed.Aliases(2, "shop", "wiki", "login")
	state["node-4"] = testbed.Aliases(3, "shop", "wiki", "lab", "login")
	bed.WaitFor(state)
}

// kafkaIngress is shaped as Strimzi makes one for a listener of the type ingress.
func kafkaIngress(name string) *networkingv1.Ingress {
	object := annotated(ingress(name, "nginx"), "nginx.ingress.kubernetes.io/ssl-passthrough", "true")
	object.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{name + ".cern.ch"}}}
	object.Spec.Rules[0].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: *object.Spec.DefaultBackend,
	}}}
	object.Spec.DefaultBackend = nil
	return object
}

func TestScalingKafkaAddsAndRemovesItsBrokersNames(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_INGRESS_CLASS=nginx")
	nodes := names("node-1 node-2")
	bed.AddIngressNodes(nodes...)
	bed.StartAgents(nodes...)
	bed.ApplyIngress(ingress("shop", "nginx"))
	for _, name := range names("kafka-bootstrap kafka-0 kafka-1 kafka-2") {
		bed.ApplyIngress(kafkaIngress(name))
	}
	bed.WaitFor(testbed.Numbered(names("shop kafka-bootstrap kafka-0 kafka-1 kafka-2"), nodes...))

	keepInDNS(t, bed.Cloud, len(nodes), "shop", "kafka-bootstrap", "kafka-0", "kafka-1")
	bed.ApplyIngress(kafkaIngress("kafka-3"))
	bed.ApplyIngress(kafkaIngress("kafka-4"))
	bed.WaitFor(testbed.Numbered(names("shop kafka-bootstrap kafka-0 kafka-1 kafka-2 kafka-3 kafka-4"), nodes...))
	for _, name := range names("kafka-4 kafka-3 kafka-2") {
		bed.DeleteIngress(name)
	}
	bed.WaitFor(testbed.Numbered(names("shop kafka-bootstrap kafka-0 kafka-1"), nodes...))
}
