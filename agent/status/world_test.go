package status_test

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
)

const shop = "shop.cern.ch"

// machine is a Node, its server and its agent.
type machine struct {
	corev1.Node
	has     landb.Metadata
	lease   *claim.Lease
	history placement.History
	number  landb.Suffix

	closed, stopped, locked, deleted, lost, refusesSets bool
}

// world is a cluster of real objects under the default settings. Its agents call Evaluate, and write the outcome.
type world struct {
	now      time.Time
	policy   desired.Policy
	machines map[string]*machine

	ingresses map[string]*networkingv1.Ingress
	service   *corev1.Service
	endpoints []string
	gateway   *gatewayv1.Gateway
	listeners *gatewayv1.ListenerSet
	route     *source.RouteObject
	// unfollowed puts the Service past the limit.
	unfollowed bool

	quota    int
	refused  landb.Name
	refusals claim.Refusals
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "web", Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
}

// newWorld has the ingress node a, and an Ingress that asks for shop. No agent has acted yet.
func newWorld() *world {
	w := &world{now: time.Unix(1e9, 0), quota: 128, machines: map[string]*machine{}, ingresses: map[string]*networkingv1.Ingress{}}
	w.policy = desired.Policy{
		Guard: true, KeepLast: true, Grace: 2 * time.Minute, NotServingGrace: 2 * time.Minute, DNSLag: 15 * time.Minute,
		ServingPorts: []uint16{443, 80}, HostAnnotations: []string{source.HostsAnnotation}, PublishServices: true, GatewayClasses: []source.Class{"envoy"},
	}
	w.policy.IngressNodes, _ = desired.ParseNodeLabels("role=ingress")
	w.policy.WithdrawOn, _ = desired.ParseWithdrawals("cordon,exclude-label,deletion,network-unavailable")
	w.edge("a")
	w.ask(shop)
	return w
}

// worker returns the node, which it adds if there is none.
func (w *world) worker(name string) *machine {
	if w.machines[name] == nil {
		m := &machine{Node: corev1.Node{ObjectMeta: meta(name)}, number: landb.Suffix(len(w.machines))}
		m.Namespace, w.machines[name] = "", m
		w.setReady(name, true)
	}
	return w.machines[name]
}

func (w *world) edge(name string) *machine {
	w.worker(name).Labels["role"] = "ingress"
	return w.machines[name]
}

func (w *world) a() *machine { return w.machines["a"] }

func (w *world) setReady(name string, ready bool) {
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(w.now)}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	w.machines[name].Status.Conditions = []corev1.NodeCondition{condition}
}

func (w *world) ingress(name string, hosts ...string) *networkingv1.Ingress {
	w.ingresses[name] = &networkingv1.Ingress{ObjectMeta: meta(name)}
	for _, host := range hosts {
		w.ingresses[name].Spec.Rules = append(w.ingresses[name].Spec.Rules, networkingv1.IngressRule{Host: host})
	}
	return w.ingresses[name]
}

// ask replaces the Ingress shop.
func (w *world) ask(hosts ...string) *networkingv1.Ingress { return w.ingress("shop", hosts...) }

// expose has a Service ask for shop in place of the Ingress.
func (w *world) expose(kind corev1.ServiceType, endpoints ...string) *corev1.Service {
	w.ask()
	w.service, w.endpoints = &corev1.Service{ObjectMeta: meta("shop"), Spec: corev1.ServiceSpec{Type: kind}}, endpoints
	w.service.Annotations[source.HostsAnnotation] = shop
	return w.service
}

// attach has a route ask for shop in place of the Ingress. Its parent has answered for a reason.
func (w *world) attach(parent gatewayv1.Kind, answer string) {
	w.ask()
	w.gateway = &gatewayv1.Gateway{ObjectMeta: meta("edge"), Spec: gatewayv1.GatewaySpec{
		GatewayClassName: "envoy", Listeners: []gatewayv1.Listener{{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType}},
	}}
	ref := gatewayv1.ParentReference{Kind: &parent, Name: "edge"}
	w.route = &source.RouteObject{TypeMeta: metav1.TypeMeta{Kind: "HTTPRoute"}, ObjectMeta: meta("shop")}
	w.route.Spec.ParentRefs, w.route.Spec.Hostnames = []gatewayv1.ParentReference{ref}, []string{shop}
	w.route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: ref, Conditions: accepted(answer)}}
}

func accepted(answer string) []metav1.Condition {
	if answer == "Accepted" {
		return []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionTrue}}
	}
	return []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionFalse, Reason: answer}}
}

func (w *world) snapshot() (s cluster.Snapshot) {
	reader := w.policy.Reader()
	for _, name := range slices.Sorted(maps.Keys(w.machines)) {
		m := w.machines[name]
		if !m.deleted {
			s.Nodes = append(s.Nodes, w.policy.ReadNode(&m.Node))
		}
		if m.lease != nil {
			s.Leases = append(s.Leases, *m.lease)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.ingresses)) {
		s.Add(reader.ReadIngress(w.ingresses[name]))
	}
	if w.service != nil {
		service, key := reader.ReadService(w.service), types.NamespacedName{Namespace: "web", Name: "shop"}
		s.Add(service)
		if s.Endpoints = map[types.NamespacedName][]string{key: w.endpoints}; w.unfollowed && service.UsesEndpoints() {
			s.Endpoints, s.UnknownEndpoints = nil, map[types.NamespacedName]bool{key: true}
			s.Skipped = append(s.Skipped, source.Skip{Value: shop, Object: service.Object, Reason: "TooManyServices"})
		}
	}
	var gateways []*source.Gateway
	var routes []*source.Route
	if w.gateway != nil {
		gateways = append(gateways, reader.ReadGateway(w.gateway))
	}
	if w.listeners != nil {
		gateways = append(gateways, reader.ReadListenerSet(w.listeners))
	}
	if w.route != nil {
		routes = append(routes, reader.ReadRoute(w.route))
	}
	s.Add(source.GatewaySources(gateways, routes)...)
	return s
}

func (w *world) view() *status.Cluster { return status.New(w.snapshot(), w.policy, w.now) }

// settle outlasts every grace, but not the removal delay.
func (w *world) settle() { w.run(4 * time.Minute) }

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(20 * time.Second) {
		for _, name := range slices.Sorted(maps.Keys(w.machines)) {
			if m := w.machines[name]; !m.stopped && !m.deleted && !m.lost {
				w.pass(m)
			}
		}
	}
}

// pass is one of the node's agent, or of the leader in its place.
func (w *world) pass(m *machine) {
	holder, number := claim.Holder{Node: m.Name, Server: nova.ServerID(m.Name)}, m.number
	result := w.evaluate(m)
	after, over := result.Outcome(m.has, number, w.quota)
	report := claim.Report{OverQuota: landb.Names(over)}
	if rest := slices.DeleteFunc(after.Entries(), func(e landb.Entry) bool { return e.Name == w.refused }); len(rest) < len(after.Entries()) {
		after, report.Refused, report.Refusals = after.After(after.AliasCalls(rest, result.Mark)...), []landb.Name{w.refused}, w.refusals
	}
	if m.refusesSets && len(after.Sets()) > 0 {
		after, report.Error = after.After(after.SetCalls(nil, result.Mark)...), "LANDB refused the sets"
	}
	if m.locked && !maps.Equal(after, m.has) {
		after, report.Error = m.has, "409 locked"
	}
	m.lease = &claim.Lease{Number: number, Holder: holder, Report: claim.Report{Placement: new(result.Report)}}
	m.has = after
	result = w.evaluate(m)
	report.Placement = new(result.Report)
	if m.lease.Report = report.Bounded(); !result.KeepsNumber() {
		if m.lease.Number = landb.NoSuffix; result.Report.Empty() && report.Error == "" && len(report.Refused) == 0 {
			m.lease = nil
		}
	}
}

func (w *world) evaluate(m *machine) placement.Result {
	c, node := w.snapshot().Placement(w.policy, w.now), w.policy.ReadNode(&m.Node)
	server, last := placement.ReadServer(nova.ServerID(m.Name), m.has), placement.Report{}
	if m.lease != nil && m.lease.Report.Placement != nil {
		last = *m.lease.Report.Placement
	}
	c.IDs, c.History, server.TakenOver = []landb.ClusterID{"us"}, m.history, last.Owner != ""
	if node.Ready {
		// A machine that is closed has its controller on 8443, if anywhere.
		if c.Local = (placement.Local{Node: m.Name, Ports: placement.PortOpen, Server: server}); m.closed && !slices.Contains(w.policy.ServingPorts, 8443) {
			c.Local.Ports = placement.PortsClosed
		}
	}
	ranking := placement.Rank(c)
	m.history = ranking.History
	return placement.Evaluate(ranking, node, server, last)
}

// carriers returns the servers that really have the host.
func (w *world) carriers(host string) (names []string) {
	for name, m := range w.machines {
		if slices.ContainsFunc(m.has.Entries(), func(e landb.Entry) bool { return e.Name.Host() == host }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
