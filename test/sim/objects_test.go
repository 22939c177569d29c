package sim

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

const (
	clusterID    = "this-cluster"
	gatewayClass = "gw"

	aliasKey = "landb-alias"
	setKey   = "landb-set"
	ownerKey = "k8s-landb-owner"
)

// settings are an agent's flags.
type settings struct {
	classes, template                    string
	classless, gateway, sticky, keepLast bool
	offset                               int
	grace, resync, sweep                 time.Duration
}

func (s settings) String() string {
	return fmt.Sprintf("classes=%q classless=%t gateway=%t template=%q offset=%d sticky=%t grace=%s keepLast=%t resync=%s sweep=%s",
		s.classes, s.classless, s.gateway, s.template, s.offset, s.sticky, s.grace, s.keepLast, s.resync, s.sweep)
}

func (s settings) policy() desired.Policy {
	template, err := desired.ParseTemplate(s.template)
	if err != nil {
		panic(err)
	}
	policy := desired.Policy{
		IngressNodes:   []labels.Selector{labels.SelectorFromValidatedSet(labels.Set{"role": "ingress"})},
		IngressClasses: desired.ParseClasses(s.classes), Classless: s.classless, HostTemplate: template,
		Offset: landb.Suffix(s.offset), Sticky: s.sticky, Grace: s.grace, KeepLast: s.keepLast,
	}
	if s.gateway {
		policy.GatewayClasses = []desired.Class{gatewayClass}
	}
	return policy
}

// node is a Node in the terms that the oracle reads.
type node struct {
	name   string
	uid    types.UID
	server nova.ServerID
	since  time.Time

	byName, ready, labelled, excluded bool
	sets, pool, host, aliases         string

	// read is what the product makes of it.
	read desired.Node
}

func (n node) ingress() bool { return n.labelled && !n.excluded }

func (n node) holder() suffix.Holder { return suffix.Holder{Node: n.name, Server: n.server} }

func (n node) String() string {
	return fmt.Sprintf("%s on %s ready=%t ingress=%t byName=%t sets=%q pool=%q host=%q aliases=%q",
		n.name, n.server, n.ready, n.ingress(), n.byName, n.sets, n.pool, n.host, n.aliases)
}

func (n node) object() *corev1.Node {
	o := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, UID: n.uid, Annotations: map[string]string{
		"landb.cern.ch/set": n.sets, "landb.cern.ch/ingress-class": n.pool, "landb.cern.ch/host": n.host,
		"landb.cern.ch/aliases": n.aliases, "landb.cern.ch/exclude": strconv.FormatBool(n.excluded),
	}}}
	if n.labelled {
		o.Labels = map[string]string{"role": "ingress"}
	}
	if !n.byName {
		o.Spec.ProviderID = "openstack:///" + string(n.server)
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(n.since)}
	if n.ready {
		ready.Status = corev1.ConditionTrue
	}
	o.Status.Conditions = []corev1.NodeCondition{ready}
	return o
}

// source is an Ingress or, if its class is gatewayClass, an accepted HTTPRoute.
type source struct {
	name, class string
	hosts       []string
	excluded    bool

	// requests is what the product makes of it.
	requests []desired.Request
}

func (s source) String() string {
	return fmt.Sprintf("%s class=%q excluded=%t %v", s.name, s.class, s.excluded, s.hosts)
}

func (s source) read() []desired.Request {
	meta := metav1.ObjectMeta{Namespace: "web", Name: s.name, Annotations: map[string]string{"landb.cern.ch/exclude": strconv.FormatBool(s.excluded)}}
	if s.class == gatewayClass {
		return s.readRoute(meta)
	}
	ingress := &networkingv1.Ingress{ObjectMeta: meta}
	if s.class != "" {
		ingress.Spec.IngressClassName = &s.class
	}
	for _, host := range s.hosts {
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{Host: host})
	}
	return desired.ReadIngress(ingress)
}

func (s source) readRoute(meta metav1.ObjectMeta) []desired.Request {
	gateway := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: "front"}, Spec: gatewayv1.GatewaySpec{
		GatewayClassName: gatewayClass, Listeners: []gatewayv1.Listener{{Name: "http", Protocol: gatewayv1.HTTPProtocolType}},
	}}
	route := &desired.RouteObject{TypeMeta: metav1.TypeMeta{Kind: "HTTPRoute"}, ObjectMeta: meta}
	for _, host := range s.hosts {
		route.Spec.Hostnames = append(route.Spec.Hostnames, gatewayv1.Hostname(host))
	}
	route.Status.Parents = []gatewayv1.RouteParentStatus{{
		ParentRef:  gatewayv1.ParentReference{Name: "front"},
		Conditions: []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionTrue}},
	}}
	return desired.GatewayRequests([]desired.Gateway{desired.ReadGateway(gateway)}, []desired.Route{desired.ReadRoute(route)})
}

// entry is one alias in lower case. A bare one has the number -1.
type entry struct {
	name   string
	number int
}

func parseEntry(text string) entry {
	name, digits, numbered := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "--load-")
	number, err := strconv.Atoi(strings.TrimSuffix(digits, "-"))
	if !numbered || err != nil {
		return entry{name, -1}
	}
	return entry{name, number}
}

func (e entry) String() string {
	if e.number < 0 {
		return e.name
	}
	return e.name + "--load-" + strconv.Itoa(e.number) + "-"
}

// split reads a comma-separated list, which may be empty.
func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
