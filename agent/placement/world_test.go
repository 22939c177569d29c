package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/source"
)

// world is a cluster in which every result is applied at once, and every report is current.
type world struct {
	t      *testing.T
	now    time.Time
	policy desired.Policy
	in     desired.Inputs
	nodes  []*member
	// writes counts the changes to servers.
	writes int
}

// member is a node, its server and whoever decides for it.
type member struct {
	corev1.Node
	server landb.Metadata
	closed bool
	// stuck is set if nothing can be written, and silent if only the leader acts for it.
	stuck, silent, deleted bool
	// unclaimed is set if it holds no number, whatever its server has.
	unclaimed bool
	// refuses is a name or a set that LANDB does not take there.
	refuses string

	last      *Report
	history   History
	takenOver bool
}

// newWorld returns ingress nodes with the default settings, which have published the names. A name's class follows a slash.
func newWorld(t *testing.T, nodes, names string) *world {
	labels, _ := desired.ParseNodeLabels("role=ingress")
	signs, _ := desired.ParseWithdrawals("cordon,exclude-label,deletion,network-unavailable")
	w := &world{t: t, now: time.Unix(1e9, 0), policy: desired.Policy{
		IngressNodes: labels, WithdrawOn: signs, Guard: true, KeepLast: true, ServingPorts: []uint16{443, 80},
		Grace: 2 * time.Minute, NotServingGrace: 2 * time.Minute, DNSLag: 15 * time.Minute,
	}}
	for name := range strings.FieldsSeq(nodes) {
		w.join(name)
	}
	w.ask(names)
	w.run(time.Minute)
	w.writes = 0
	return w
}

func (w *world) join(name string) *member {
	m := &member{server: landb.Metadata{}}
	m.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: map[string]string{"role": "ingress"}, Annotations: map[string]string{}}
	m.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, {Type: corev1.NodeNetworkUnavailable}}
	w.nodes = append(w.nodes, m)
	return m
}

func (w *world) node(name string) *member {
	return w.nodes[slices.IndexFunc(w.nodes, func(m *member) bool { return m.Name == name })]
}

func (w *world) ask(names string) {
	w.in.Requests = nil
	for text := range strings.FieldsSeq(names) {
		name, class, _ := strings.Cut(text, "/")
		s := &source.Source{Object: source.Object{Kind: source.IngressKind, Namespace: "team", Name: name}, Classes: source.ParseClasses(class)}
		w.in.Requests = append(w.in.Requests, source.Request{Host: name + landb.Domain, Source: s})
	}
}

// serve has the name follow the endpoints of a Service, which has ready ones on these nodes.
func (w *world) serve(name, nodes string) {
	s := &source.Source{Object: source.Object{Kind: source.ServiceKind, Namespace: "team", Name: name}, NeedsEndpoint: true}
	w.in.Requests = []source.Request{{Host: name + landb.Domain, Source: s}}
	w.endpoints(name, nodes)
}

func (w *world) endpoints(service, nodes string) {
	w.in.Endpoints = map[types.NamespacedName][]string{{Namespace: "team", Name: service}: strings.Fields(nodes)}
}

func (w *world) setReady(name string, status corev1.ConditionStatus) {
	w.node(name).Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(w.now)}
}

func (w *world) kill(name string) { w.setReady(name, corev1.ConditionUnknown) }

func (w *world) cordon(name string) { w.node(name).Spec.Unschedulable = true }

func (w *world) annotate(name, key, value string) {
	w.node(name).Annotations["landb.cern.ch/"+key] = value
}

// restart leaves each node only what its Lease stores.
func (w *world) restart() {
	for _, m := range w.nodes {
		if m.history, m.takenOver = nil, false; m.last != nil {
			m.last = new(stored(w.t, m.last).Resumed())
		}
	}
}

func (w *world) holdIDs(name string) string {
	var ids []string
	for _, hold := range w.node(name).last.Holds() {
		ids = append(ids, hold.ID)
	}
	return strings.Join(ids, ",")
}

// run goes from each result's expiry to the next, so it also shows that nobody would wake too late.
func (w *world) run(period time.Duration) {
	for end := w.now.Add(period); w.now.Before(end); {
		next := end
		for range 3 {
			for i, m := range w.nodes {
				next = backoff.Next(w.now, next, w.act(m, landb.Suffix(i)))
			}
		}
		w.now = next
	}
}

func (w *world) evaluate(m *member) Result {
	w.in.Nodes, w.in.Claiming = nil, map[string]bool{}
	cluster := Cluster{Now: w.now, IDs: []landb.ClusterID{"ours"}, Reports: map[string]*Report{}, History: m.history}
	for _, other := range w.nodes {
		if !other.deleted {
			w.in.Nodes, cluster.Reports[other.Name] = append(w.in.Nodes, w.policy.ReadNode(&other.Node)), other.last
			w.in.Claiming[other.Name] = other.last.HasShared() && !other.unclaimed
		}
	}
	node, server, last := w.policy.ReadNode(&m.Node), ReadServer(nova.ServerID(m.Name), m.server), Report{}
	if node.Ready, node.Deleted = node.Ready && !m.deleted, m.deleted; node.Ready && !m.silent {
		server.TakenOver = m.takenOver
		if cluster.Local = (Local{m.Name, PortOpen, server}); m.closed {
			cluster.Local.Ports = PortsClosed
		}
	}
	if cluster.State = w.policy.Decide(w.in); m.last != nil {
		last = *m.last
	}
	ranking := Rank(cluster)
	m.history = ranking.History
	return Evaluate(ranking, node, server, last)
}

func (w *world) act(m *member, number landb.Suffix) (expires time.Time) {
	if m.silent && m.last == nil {
		return expires
	}
	result := w.evaluate(m)
	m.last, m.takenOver = &result.Report, m.takenOver || result.Mark != ""
	entries, sets := result.Entries(number), result.Sets()
	if m.silent {
		entries, sets = result.Remaining(), result.RemainingSets()
	}
	entries = slices.DeleteFunc(entries, func(e landb.Entry) bool { return string(e.Name) == m.refuses })
	after := m.server.After(m.server.AliasCalls(entries, result.Mark)...)
	after = after.After(after.SetCalls(slices.DeleteFunc(sets, func(set string) bool { return set == m.refuses }), result.Mark)...)
	if after = after.After(result.OwnerCalls(after)...); !m.stuck && !maps.Equal(after, m.server) {
		m.server, w.writes = after, w.writes+1
		m.last = new(w.evaluate(m).Report)
	}
	return result.Expires
}

// String gives each server's names and sets, with a "!" after what is held, and the node's state.
func (w *world) String() string {
	var all []string
	for _, m := range w.nodes {
		var items []string
		note := func(text string, d Decision) {
			if d.Fate == Hold && !m.deleted {
				text += "!"
			}
			items = append(items, text)
		}
		for _, name := range landb.Names(m.server.Entries()) {
			d, _ := m.last.Find(name)
			note(string(name), d)
		}
		if len(items) > 5 {
			items = []string{fmt.Sprintf("%d names, %d held", len(items), strings.Count(fmt.Sprint(items), "!"))}
		}
		for _, set := range m.server.Sets() {
			d, _ := m.last.findSet(set)
			note(set, d)
		}
		text := m.Name + "[" + strings.Join(items, " ") + "]"
		if m.last != nil && !m.deleted {
			text += string(m.last.State)
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

// expect checks the cluster on the way.
func (w *world) expect(want string) {
	w.t.Helper()
	if got := w.String(); got != want {
		w.t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (w *world) expectNoWrite() {
	w.t.Helper()
	if w.writes > 0 {
		w.t.Errorf("%d writes, ending in %s", w.writes, w)
	}
}

func apps(count int) (names string) {
	for i := range count {
		names += fmt.Sprintf(" app%02d", i)
	}
	return names
}
