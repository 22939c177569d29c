package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/source"
)

const (
	// clusterID is the UID of kube-system.
	clusterID    = "this-cluster"
	gatewayClass = "gw"

	aliasKey = "landb-alias"
	setKey   = "landb-set"
	ownerKey = "k8s-landb-owner"

	hostsAnnotation = "landb.cern.ch/hosts"
	usualNamespace  = "web"
	// controller is the ingress controller's Service.
	controller = "controller"
)

// The signs that a Node can show.
const (
	annotated    = "annotation"
	always       = "always"
	cordoned     = "cordon"
	excludeLabel = "exclude-label"
	tainted      = "deletion"
	noNetwork    = "network-unavailable"
	outOfService = "out-of-service"
	// everyReason is the default of --withdraw-on.
	everyReason = "cordon,exclude-label,deletion,network-unavailable"
)

// settings are an agent's flags.
type settings struct {
	classes, template                    string
	classless, gateway, sticky, services bool
	offset                               int
	resync, sweep                        time.Duration
	// clusterID is empty unless one is given, and uid unless this is a second cluster.
	clusterID, uid landb.ClusterID

	nodeSettings
	// ingressService is the name of the ingress controller's Service.
	ingressService string
	// ports is set for the port check.
	guard, keepLast, ports                bool
	delay, grace, notServingGrace, dnsLag time.Duration
}

// nodeSettings are those that bear on how a Node is read.
type nodeSettings struct {
	// nodeLabels, if empty, is the default.
	nodeLabels, withdrawOn, ingressSets string
}

// defaults returns the binary's, with which a world begins.
func defaults() settings {
	return settings{
		resync: 5 * time.Minute, sweep: 10 * time.Minute, nodeSettings: nodeSettings{withdrawOn: everyReason},
		guard: true, keepLast: true, ports: true,
		delay: 10 * time.Minute, grace: 2 * time.Minute, notServingGrace: 2 * time.Minute, dnsLag: 15 * time.Minute,
	}
}

// unguarded gives every guard its off value.
func (s *settings) unguarded() {
	s.guard, s.delay, s.keepLast, s.grace, s.withdrawOn, s.ports = false, 0, false, 0, "", false
}

func (s settings) String() string {
	return fmt.Sprintf("classes=%q classless=%t gateway=%t template=%q offset=%d sticky=%t services=%t resync=%s sweep=%s clusterID=%q %+v "+
		"ingressService=%q guard=%t keepLast=%t ports=%t delay=%s grace=%s notServingGrace=%s dnsLag=%s",
		s.classes, s.classless, s.gateway, s.template, s.offset, s.sticky, s.services, s.resync, s.sweep, s.clusterID, s.nodeSettings,
		s.ingressService, s.guard, s.keepLast, s.ports, s.delay, s.grace, s.notServingGrace, s.dnsLag)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s settings) policy() desired.Policy {
	policy := desired.Policy{
		IngressNodes:   must(desired.ParseNodeLabels(cmp.Or(s.nodeLabels, "role=ingress"))),
		IngressClasses: source.ParseClasses(s.classes), Classless: s.classless, HostTemplate: must(desired.ParseTemplate(s.template)),
		Offset: landb.Suffix(s.offset), Sticky: s.sticky, Grace: s.grace, KeepLast: s.keepLast,
		WithdrawOn: must(desired.ParseWithdrawals(s.withdrawOn)), NotServingGrace: s.notServingGrace, IngressSets: split(s.ingressSets),
		Guard: s.guard, RemovalDelay: &s.delay, DNSLag: s.dnsLag, HostAnnotations: []string{hostsAnnotation}, PublishServices: s.services,
	}
	if s.gateway {
		policy.GatewayClasses = []source.Class{gatewayClass}
	}
	if s.ingressService != "" {
		policy.IngressServices = []types.NamespacedName{{Namespace: usualNamespace, Name: s.ingressService}}
	}
	if s.ports {
		policy.ServingPorts = []uint16{443, 80}
	}
	return policy
}

// ids returns the marks that count as the cluster's. The first is the one that is written.
func (s settings) ids() []landb.ClusterID {
	uid := cmp.Or(s.uid, clusterID)
	return slices.Compact([]landb.ClusterID{cmp.Or(s.clusterID, uid), uid})
}

// node is a Node in the terms that the oracle reads.
type node struct {
	name   string
	uid    types.UID
	server nova.ServerID
	// since is the Ready condition's time, and failed when the node stopped being Ready.
	since, failed time.Time

	byName, ready, labelled, excluded bool
	sets, pool, host, aliases         string

	// label is one more label, which only settings.nodeLabels makes anything of.
	label string
	// leaving lists the signs that the Node shows, and approval the ids of holds, with commas.
	leaving, approval string
	// sick has a node that is not ready say False, and not Unknown.
	sick bool

	// readings is what the product makes of it, under each of the settings that have asked.
	readings map[nodeSettings]desired.Node
}

func (n node) ingress() bool { return n.labelled && !n.excluded }

func (n node) shows(sign string) bool { return slices.Contains(split(n.leaving), sign) }

func (n node) holder() claim.Holder { return claim.Holder{Node: n.name, Server: n.server} }

func (n node) String() string {
	return fmt.Sprintf("%s on %s ready=%t ingress=%t excluded=%t byName=%t sets=%q pool=%q host=%q aliases=%q leaving=%q approval=%q",
		n.name, n.server, n.ready, n.ingress(), n.excluded, n.byName, n.sets, n.pool, n.host, n.aliases, n.leaving, n.approval)
}

// read returns the Node as a process sees it. It needs the world's lock.
func (p *process) read(n node) desired.Node {
	reading, known := n.readings[p.flags.nodeSettings]
	if !known && n.name != "" {
		reading = p.policy.ReadNode(n.object())
		n.readings[p.flags.nodeSettings] = reading
	}
	return reading
}

func (n node) object() *corev1.Node {
	o := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, UID: n.uid, Labels: map[string]string{}, Annotations: map[string]string{
		"landb.cern.ch/ingress-class": n.pool, "landb.cern.ch/host": n.host, "landb.cern.ch/aliases": n.aliases,
		"landb.cern.ch/exclude": strconv.FormatBool(n.excluded), "landb.cern.ch/approve-removal": n.approval,
	}}}
	if n.sets != "" {
		o.Annotations["landb.cern.ch/set"] = n.sets
	}
	if n.labelled {
		o.Labels["role"] = "ingress"
	}
	if n.label != "" {
		o.Labels[n.label] = "true"
	}
	if !n.byName {
		o.Spec.ProviderID = "openstack:///" + string(n.server)
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(n.since)}
	if n.ready {
		ready.Status = corev1.ConditionTrue
	} else if n.sick {
		ready.Status = corev1.ConditionFalse
	}
	o.Status.Conditions = []corev1.NodeCondition{ready}
	for _, sign := range split(n.leaving) {
		show(o, sign)
	}
	return o
}

func show(o *corev1.Node, sign string) {
	switch sign {
	case annotated:
		o.Annotations["landb.cern.ch/withdraw"] = cmp.Or(o.Annotations["landb.cern.ch/withdraw"], "true")
	case always:
		o.Annotations["landb.cern.ch/withdraw"] = always
	case cordoned:
		o.Spec.Unschedulable = true
	case excludeLabel:
		o.Labels[corev1.LabelNodeExcludeBalancers] = ""
	case tainted:
		o.Spec.Taints = append(o.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule})
	case outOfService:
		o.Spec.Taints = append(o.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute})
	case noNetwork:
		o.Status.Conditions = append(o.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue})
	default:
		panic("no such sign: " + sign)
	}
}

// asker is a Service if it has a traffic policy, an accepted HTTPRoute if its class is gatewayClass, and otherwise an Ingress.
type asker struct {
	name, class string
	hosts       []string
	excluded    bool
	traffic     corev1.ServiceExternalTrafficPolicy
	// namespace, if empty, is the usual one. The name alone tells sources apart.
	namespace string
	created   time.Time

	// requests is what the product makes of it.
	requests []source.Request
}

func (s asker) String() string {
	return fmt.Sprintf("%s class=%q traffic=%q excluded=%t %v", s.name, s.class, s.traffic, s.excluded, s.hosts)
}

func (s asker) isService() bool { return s.traffic != "" }

// isLocal reports whether the source answers only on the nodes where it has an endpoint.
func (s asker) isLocal() bool { return s.traffic == corev1.ServiceExternalTrafficPolicyLocal }

func (s asker) read() []source.Request {
	meta := metav1.ObjectMeta{
		Namespace: cmp.Or(s.namespace, usualNamespace), Name: s.name, CreationTimestamp: metav1.NewTime(s.created),
		Annotations: map[string]string{"landb.cern.ch/exclude": strconv.FormatBool(s.excluded)},
	}
	if s.isService() {
		return s.readService(meta)
	}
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
	return requests(source.Reader{}.ReadIngress(ingress))
}

func requests(sources ...*source.Source) []source.Request {
	var in desired.Inputs
	in.Add(sources...)
	return in.Requests
}

func (s asker) readService(meta metav1.ObjectMeta) []source.Request {
	meta.Annotations[hostsAnnotation], meta.Annotations["landb.cern.ch/ingress-class"] = strings.Join(s.hosts, ","), s.class
	var in desired.Inputs
	in.Add(settings{}.policy().Reader().ReadService(&corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, ExternalTrafficPolicy: s.traffic},
	}))
	return in.Requests
}

func (s asker) readRoute(meta metav1.ObjectMeta) []source.Request {
	gateway := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: "front"}, Spec: gatewayv1.GatewaySpec{
		GatewayClassName: gatewayClass, Listeners: []gatewayv1.Listener{{Name: "http", Protocol: gatewayv1.HTTPProtocolType}},
	}}
	route := &source.RouteObject{TypeMeta: metav1.TypeMeta{Kind: "HTTPRoute"}, ObjectMeta: meta}
	route.Spec.Hostnames = s.hosts
	route.Status.Parents = []gatewayv1.RouteParentStatus{{
		ParentRef:  gatewayv1.ParentReference{Name: "front"},
		Conditions: []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionTrue}},
	}}
	return requests(source.GatewaySources([]*source.Gateway{source.Reader{}.ReadGateway(gateway)}, []*source.Route{source.Reader{}.ReadRoute(route)})...)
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
