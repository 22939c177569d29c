package status_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
)

type change func(*world)

// story brings a reason about. Each of its remedies is one way that the table gives, and must do alone.
type story struct {
	why      reason.Reason
	bring    change
	remedies []change
	// host is the one that the remedies promise, if that is not shop.
	host string
}

func tell(why reason.Reason, bring change, remedies ...change) story {
	return story{why: why, bring: bring, remedies: remedies}
}

func (s story) of(host string) story { s.host = host; return s }

func all(changes ...change) change {
	return func(w *world) {
		for _, c := range changes {
			c(w)
		}
	}
}

func asks(hosts ...string) change { return func(w *world) { w.ask(hosts...) } }

func classed(class string) change {
	return func(w *world) { w.ask(shop).Spec.IngressClassName = &class }
}

func admits(classes ...source.Class) change {
	return func(w *world) { w.policy.IngressClasses = classes }
}

// annotates sets a key of ours on a Node, or with no value removes it.
func annotates(node, key string, value ...string) change {
	return func(w *world) {
		if delete(w.worker(node).Annotations, key); len(value) > 0 {
			w.worker(node).Annotations[key] = value[0]
		}
	}
}

// marks replaces the Ingress by one with no rule, and this annotation.
func marks(key, value string) change { return func(w *world) { w.ask().Annotations[key] = value } }

func exposes(kind corev1.ServiceType, endpoints ...string) change {
	return func(w *world) { w.expose(kind, endpoints...) }
}

func attaches(parent gatewayv1.Kind, answer string) change {
	return func(w *world) { w.attach(parent, answer) }
}

func refuses(refusals claim.Refusals) change {
	return func(w *world) { w.refused, w.refusals = "shop", refusals }
}

func joins(node string) change { return func(w *world) { w.edge(node) } }

func ready(node string, is bool) change { return func(w *world) { w.setReady(node, is) } }

func onA(edit func(*machine)) change { return func(w *world) { edit(w.a()) } }

func lasts(d time.Duration) change { return func(w *world) { w.run(d) } }

func numbered(count int) (hosts []string) {
	for i := range count {
		hosts = append(hosts, fmt.Sprintf("app-%04d.cern.ch", i))
	}
	return hosts
}

var (
	settled   = change((*world).settle)
	unlabels  = onA(func(m *machine) { delete(m.Labels, "role") })
	cordons   = onA(func(m *machine) { m.Spec.Unschedulable = true })
	uncordons = onA(func(m *machine) { m.Spec.Unschedulable = false })
	locks     = onA(func(m *machine) { m.locked = true })
	unlocks   = onA(func(m *machine) { m.locked = false })
	stops     = onA(func(m *machine) { m.stopped = true })
	starts    = onA(func(m *machine) { m.stopped = false })
	closes    = onA(func(m *machine) { m.closed = true })
	opens     = onA(func(m *machine) { m.closed = false })
	frees     = change(func(w *world) { w.refused = "" })
	listsShop = marks(source.HostsAnnotation, shop)
	pinsShop  = all(asks(), annotates("a", source.AliasesAnnotation, "shop"))
	nodePort  = exposes(corev1.ServiceTypeNodePort)
	podOnA    = exposes(corev1.ServiceTypeClusterIP, "a")
	noPod     = exposes(corev1.ServiceTypeClusterIP)
	routed    = attaches("Gateway", "Accepted")
)

func listenerSet(from gatewayv1.FromNamespaces) change {
	return func(w *world) {
		w.attach("ListenerSet", "Accepted")
		w.gateway.Spec.AllowedListeners = &gatewayv1.AllowedListeners{Namespaces: &gatewayv1.ListenerNamespaces{From: &from}}
		w.listeners = &gatewayv1.ListenerSet{ObjectMeta: meta("edge")}
		w.listeners.Spec.ParentRef.Name, w.listeners.Status.Conditions = "edge", accepted("Accepted")
		w.listeners.Spec.Listeners = []gatewayv1.ListenerEntry{gatewayv1.ListenerEntry(w.gateway.Spec.Listeners[0])}
	}
}

func externalIPs(addresses ...string) change {
	return func(w *world) {
		w.a().Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
		w.expose(corev1.ServiceTypeClusterIP, "a").Spec.ExternalIPs = addresses
	}
}

var stories = []story{
	tell(reason.OtherDomain, asks("shop.example.org"), asks(shop)),
	tell(reason.Wildcard, asks("*.cern.ch"), asks(shop)),
	tell(reason.TooLong, asks(strings.Repeat("x", 64)+".cern.ch"), asks(shop)),
	tell(reason.ReservedSuffix, asks("shop--load-1-x.cern.ch"), asks(shop)),
	tell(reason.InvalidName, asks("sh_op.cern.ch"), asks(shop)),
	tell(reason.DomainTwice, asks(shop+".cern.ch"), asks(shop)),
	tell(reason.NodeName, asks("a.cern.ch"), asks(shop)),
	tell(reason.UnclearDomain, marks(source.HostsAnnotation, "shop.cern"), listsShop),
	tell(reason.Excluded, func(w *world) { w.ask(shop).Annotations[source.ExcludeAnnotation] = "true" }, asks(shop)),
	tell(reason.BadExclusion, func(w *world) { w.ask(shop).Annotations[source.ExcludeAnnotation] = "maybe" }, asks(shop)),
	tell(reason.ClassNotAdmitted, all(admits("public"), classed("lab")), classed("public"), admits("public", "lab")),
	tell(reason.TooManyClasses, all(admits("public"), classed(strings.Join(numbered(16), ",")+",public")), classed("public")),
	tell(reason.TooManyHosts, all(admits("public"), asks(append(numbered(5000), shop)...)), all(classed("public"), func(w *world) { w.ingress("rest", numbered(1)...) })),
	tell(reason.Solver, func(w *world) {
		w.ask(shop).Annotations[source.ExcludeAnnotation] = "true"
		w.ingress("cm-solver", shop).Labels["acme.cert-manager.io/http01-solver"] = "true"
	}, all(asks(shop), func(w *world) { delete(w.ingresses, "cm-solver") })),

	tell(reason.NotAccepted, attaches("Gateway", "NotAllowedByListeners"), routed),
	tell(reason.NotAccepted, attaches("Gateway", "NoReadyListeners"), routed),
	tell(reason.UnknownParent, attaches("Mesh", "Accepted"), routed, all(nodePort, func(w *world) { w.route = nil })),
	tell(reason.NoListenerSet, listenerSet(gatewayv1.NamespacesFromNone), listenerSet(gatewayv1.NamespacesFromSame)),
	tell(reason.WildcardListener, all(routed, func(w *world) {
		w.route, w.gateway.Spec.Listeners[0].Hostname = nil, new(gatewayv1.Hostname("*.cern.ch"))
	}), routed),
	tell(reason.LoadBalancerService, exposes(corev1.ServiceTypeLoadBalancer), nodePort),
	tell(reason.NoExternalIP, externalIPs("192.0.2.9"), externalIPs("192.0.2.1"), externalIPs()),
	tell(reason.TooManyServices, all(podOnA, func(w *world) { w.unfollowed = true }), nodePort, func(w *world) { w.unfollowed = false }),

	tell(reason.KeyOfNodes, marks(source.AliasesAnnotation, "shop"), pinsShop, listsShop),
	tell(reason.KeyOfSources, all(asks(), annotates("a", source.HostsAnnotation, shop)), all(annotates("a", source.HostsAnnotation), listsShop), all(annotates("a", source.HostsAnnotation), pinsShop)),
	tell(reason.KeyOfPools, all(admits("public"), func(w *world) { w.ask(shop).Annotations[source.PoolAnnotation] = "public" }), classed("public")),
	tell(reason.KeyNotListed, all(listsShop, func(w *world) { w.policy.HostAnnotations = []string{"other/hosts"} }),
		marks("other/hosts", shop), func(w *world) { w.policy.HostAnnotations = []string{"other/hosts", source.HostsAnnotation} }),
	tell(reason.KeyAsLabel, func(w *world) { w.ask().Labels[source.HostsAnnotation] = shop }, listsShop),
	tell(reason.UnknownKey, marks("landb.cern.ch/hostnames", shop), listsShop),

	tell(reason.NameTaken, annotates("a", source.AliasesAnnotation, "shop"), annotates("a", source.AliasesAnnotation)),
	tell(reason.NameTaken, annotates("a", source.AliasesAnnotation, "shop"), annotates("a", source.AliasesAnnotation, "nats")).of("nats.cern.ch"),
	tell(reason.NotIngressNode, annotates("w", source.HostAnnotation, "nats"), all(annotates("w", source.HostAnnotation), annotates("w", source.AliasesAnnotation, "nats"))).of("nats.cern.ch"),
	tell(reason.BadWithdrawal, annotates("a", source.WithdrawAnnotation, "soon"), annotates("a", source.WithdrawAnnotation)),
	tell(reason.BadApproval, annotates("a", source.ApproveAnnotation, "yes"), annotates("a", source.ApproveAnnotation)),
	tell(reason.BadSet, annotates("a", source.SetAnnotation, "A{B"), annotates("a", source.SetAnnotation, "A,B")),
	tell(reason.BadClass, all(classed("public"), annotates("a", source.PoolAnnotation, "pub*ic")), annotates("a", source.PoolAnnotation, "public")),
	tell(reason.SetsTooLong, annotates("a", source.SetAnnotation, strings.Repeat("S", 256)), annotates("a", source.SetAnnotation, "S")),

	tell(reason.NotRequested, asks(), asks(shop), nodePort, pinsShop, routed),
	tell(reason.NoReadyIngressNode, unlabels, joins("a")),
	tell(reason.NoReadyIngressNode, ready("a", false), ready("a", true), joins("b")),
	tell(reason.NoReadyIngressNode, annotates("a", source.ExcludeAnnotation, "true"), annotates("a", source.ExcludeAnnotation)),
	tell(reason.NoNodeInPool, all(classed("public"), annotates("a", source.PoolAnnotation, "lab")), annotates("a", source.PoolAnnotation, "lab,public"), classed("lab")),
	tell(reason.NoNodeInPool, all(externalIPs("192.0.2.1"), ready("a", false), joins("b")), ready("a", true)),
	tell(reason.NoReadyEndpoint, noPod, podOnA, nodePort),
	tell(reason.NodeNotReady, all(pinsShop, ready("a", false)), ready("a", true), all(annotates("a", source.AliasesAnnotation), annotates("w", source.AliasesAnnotation, "shop"))),
	tell(reason.NodeNotReady, all(asks(), annotates("a", source.HostAnnotation, "shop"), ready("a", false)), ready("a", true)),
	tell(reason.HandedOver, annotates("a", source.WithdrawAnnotation, "always"), annotates("a", source.WithdrawAnnotation)),

	tell(reason.ServerNotFound, onA(func(m *machine) { m.lost = true }), onA(func(m *machine) { m.lost = false })),
	tell(reason.Refused, refuses(""), frees),
	tell(reason.Refused, refuses(""), asks("store.cern.ch")).of("store.cern.ch"),
	tell(reason.Refused, all(asks(), annotates("w", source.AliasesAnnotation, "shop"), refuses("")), frees),
	tell(reason.TakesNoWrite, refuses(claim.TakesNoWrite), frees),
	tell(reason.Inconclusive, refuses(claim.Inconclusive), frees),
	tell(reason.OverQuota, func(w *world) { w.quota = 3; w.ask(append(numbered(40), shop)...) }, func(w *world) { w.quota = 128 }, all(asks(shop), lasts(time.Minute), approves)),
	tell(reason.SyncFailed, locks, unlocks),
	tell(reason.Pending, stops, starts),
	tell(reason.Unknown, all(settled, stops, onA(func(m *machine) { m.lease.Report = claim.Report{} })), starts),
	tell(reason.Stale, all(joins("b"), settled, stops, cordons), starts),
	tell(reason.NotServed, all(settled, ready("a", false)), ready("a", true), joins("b")),
	tell(reason.NotServed, all(podOnA, settled, noPod), podOnA, all(joins("b"), exposes(corev1.ServiceTypeClusterIP, "b"))),
	tell(reason.NotListening, closes, opens, func(w *world) { w.policy.ServingPorts = []uint16{8443} }),
	tell(reason.NotListening, all(settled, closes), opens),
	tell(reason.SetsMissing, all(annotates("a", source.SetAnnotation, "WEB"), onA(func(m *machine) { m.refusesSets = true })), onA(func(m *machine) { m.refusesSets = false })),

	tell(reason.Delayed, all(settled, asks()), asks(shop)),
	tell(reason.EndpointGrace, all(podOnA, settled, noPod, func(w *world) { w.policy.NotServingGrace = time.Hour }), podOnA),
	tell(reason.NoEndpoint, all(podOnA, settled, noPod), podOnA),
	tell(reason.DNSLag, all(func(w *world) { w.policy.IngressSets = []string{"WEB"} }, joins("b"), settled, unlabels), annotates("a", source.SetAnnotation, "WEB")),
	tell(reason.SetByHand, onA(func(m *machine) { m.has = landb.Metadata{"landb-alias": "nats"} }), annotates("a", source.AliasesAnnotation, "nats")).of("nats.cern.ch"),
	tell(reason.SettingsChanged, all(settled, admits("other")), admits()),
	tell(reason.MostNames, all(asks(append(numbered(12), shop)...), settled, asks()), asks(append(numbered(12), shop)...)),
	tell(reason.LastCopy, all(settled, unlabels), joins("a"), joins("b")),
	tell(reason.Withdrawing, all(joins("b"), settled, locks, cordons), unlocks),
	tell(reason.Withdrawn, all(joins("b"), settled, cordons), uncordons),
	tell(reason.WithdrawalBlocked, all(settled, cordons), joins("b"), uncordons),
	tell(reason.Kept, all(settled, ready("a", false)), ready("a", true), joins("b")),
	tell(reason.NotReady, all(joins("b"), settled, ready("a", false)), ready("a", true)),
}

// approves approves whatever is held.
func approves(w *world) {
	for _, node := range w.view().Nodes() {
		for _, hold := range node.Holds {
			annotates(node.Node, source.ApproveAnnotation, hold.ID)(w)
		}
	}
}

// elsewhere has the reasons whose remedy cannot be followed here, and why.
var elsewhere = map[reason.Reason]string{
	reason.ExternalNameService: "it sends the name to another machine",
	reason.Collides:            "it takes a second LANDB device, as in the commands' end-to-end tests",
	reason.DNSDiffers:          "it takes DNS, as in the commands' end-to-end tests",
}

// shows reports whether a user would be told of the reason.
func (w *world) shows(why reason.Reason) bool {
	view := w.view()
	if w.a().lost {
		view = status.New(w.snapshot(), w.policy, w.now, preview.New(preview.Inputs{Snapshot: w.snapshot(), Policy: w.policy, Now: w.now}).Servers...)
	}
	skips := view.State.Skipped()
	for _, node := range view.State.Nodes() {
		skips = append(slices.Clip(skips), w.evaluate(new(*w.machines[node.Name])).Skipped(0)...)
		if lease := w.machines[node.Name].lease; lease != nil && lease.Report.Placement != nil {
			for _, removal := range lease.Report.Placement.Removals {
				skips = append(skips, source.Skip{Reason: removal.Reason})
			}
		}
	}
	return strings.HasPrefix(view.Explain(shop).Summary().Remedy, why.Remedy()) ||
		slices.ContainsFunc(skips, func(s source.Skip) bool { return s.Reason == why }) ||
		slices.ContainsFunc(view.Nodes(), func(n status.Node) bool { return string(n.State) == string(why) })
}

func TestEachRemedyLandsTheName(t *testing.T) {
	for _, s := range stories {
		for i, remedy := range s.remedies {
			t.Run(fmt.Sprint(s.why, "/", i), func(t *testing.T) {
				w, host := newWorld(), cmp.Or(s.host, shop)
				if all(s.bring, settled)(w); !w.shows(s.why) {
					t.Fatalf("it did not come about: %+v, %+v", w.view().Explain(shop).Summary(), w.view().Nodes())
				}
				all(remedy, settled)(w)
				got := w.view().Explain(host).Summary()
				if w.shows(s.why) || len(w.carriers(host)) == 0 || !slices.Equal(got.Nodes, w.carriers(host)) || !got.State.Is(reason.Published) || !w.view().Healthy() {
					t.Errorf("after %q the name is on %v: %+v, %+v", s.why.Remedy(), w.carriers(host), got, w.view().Nodes())
				}
			})
		}
	}
}

func TestEachRemedyHasAStory(t *testing.T) {
	for _, why := range reason.All() {
		if why.Remedy() != "" && elsewhere[why] == "" && !slices.ContainsFunc(stories, func(s story) bool { return s.why == why }) {
			t.Errorf("no story follows the remedy of %s", why)
		}
	}
}
