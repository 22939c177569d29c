package desired

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

func edge(name string) Node { return Node{Name: name, Ready: true, Ingress: true} }

func ingress(field, annotation string, hosts ...string) []source.Request {
	i := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{}}}
	if field != "" {
		i.Spec.IngressClassName = &field
	}
	if annotation != "" {
		i.Annotations["kubernetes.io/ingress.class"] = annotation
	}
	i.Spec.TLS = []networkingv1.IngressTLS{{Hosts: hosts}}
	i.Spec.Rules = []networkingv1.IngressRule{{Host: hosts[0]}, {}}
	return requests(source.Reader{}.ReadIngress(i))
}

func requests(sources ...*source.Source) []source.Request {
	var in Inputs
	in.Add(sources...)
	return in.Requests
}

// entries returns what the first node should carry under a number.
func entries(state *State, number landb.Suffix) []landb.Entry {
	want := state.Want(state.Nodes()[0])
	var all []landb.Entry
	for _, name := range state.Names() {
		if state.InPool(want.Node, name) {
			all = append(all, landb.Entry{Name: name, Suffix: number})
		}
	}
	if host, why := want.TemplateHost(number); host != "" && why == "" {
		all = append(all, landb.Entry{Name: host, Suffix: landb.NoSuffix})
	}
	return landb.Sorted(all, want.Declared())
}

// carries returns what the first node gets under number 1, and the reasons for what it does not.
func carries(p Policy, in Inputs) string {
	state := p.Decide(in)
	want := state.Want(in.Nodes[0])
	words := landb.Texts(entries(state, 1))
	for _, skip := range slices.Concat(state.Skipped(), want.Skipped(1)) {
		words = append(words, string(skip.Reason))
	}
	return strings.Join(words, " ")
}

func TestClasses(t *testing.T) {
	filters := []struct {
		name     string
		classes  string
		flag     bool
		defaults string
	}{
		{name: "no filter"},
		{name: "a match", classes: "x, A"},
		{name: "a match of the annotation", classes: "b"},
		{name: "a mismatch", classes: "x"},
		{name: "the classless flag", classes: "x", flag: true},
		{name: "the default class", classes: "x", defaults: "x"},
		{name: "another default class", classes: "x", defaults: "a"},
	}
	for _, tc := range []struct{ field, annotation, admitted string }{
		{"a", "", "++-----"},
		{"", " A ", "++-----"},
		{"a", "b", "+++----"},
		{"", "", "+---++-"},
	} {
		for i, f := range filters {
			in := Inputs{Nodes: []Node{edge("n")}, Requests: ingress(tc.field, tc.annotation, "app.cern.ch"), DefaultClasses: source.ParseClasses(f.defaults)}
			want, wantInPool := "ClassNotAdmitted", ""
			if tc.admitted[i] == '+' {
				want, wantInPool = "app--load-1-", "app--load-1-"
			}
			if got := carries(Policy{IngressClasses: source.ParseClasses(f.classes), Classless: f.flag}, in); got != want {
				t.Errorf("field %q, annotation %q, %s: got %q, want %q", tc.field, tc.annotation, f.name, got, want)
			}
			in.Nodes[0].Pool = source.ParseClasses(f.classes)
			if got := carries(Policy{Classless: f.flag}, in); got != wantInPool {
				t.Errorf("field %q, annotation %q, %s as a pool: got %q, want %q", tc.field, tc.annotation, f.name, got, wantInPool)
			}
		}
	}
}

func TestAPoolCannotWidenTheFilter(t *testing.T) {
	node := edge("n")
	node.Pool = []source.Class{"b"}
	in := Inputs{Nodes: []Node{node}, Requests: ingress("a", "b", "app.cern.ch")}
	if got := carries(Policy{IngressClasses: []source.Class{"a"}}, in); got != "" {
		t.Errorf("got %q, want nothing", got)
	}
}

func TestABadHostHarmsNoOther(t *testing.T) {
	label := strings.Repeat("x", 63)
	for host, want := range map[string]string{
		"App.CERN.ch.":                        "app--load-1- good--load-1-",
		"a.b.cern.ch":                         "a.b--load-1- good--load-1-",
		label + ".cern.ch":                    "good--load-1- " + label + "--load-1-",
		label + "x.cern.ch":                   "good--load-1- TooLong",
		strings.Repeat("x.", 120) + "cern.ch": "good--load-1- TooLong",
		"*.cern.ch":                           "good--load-1- Wildcard",
		"*.example.org":                       "good--load-1- OtherDomain",
		"cern.ch":                             "good--load-1- OtherDomain",
		"notcern.ch":                          "good--load-1- OtherDomain",
		"a--load-1.cern.ch":                   "good--load-1- ReservedSuffix",
		"a,b.cern.ch":                         "good--load-1- InvalidName",
		".cern.ch":                            "good--load-1- InvalidName",
		"a.cern.ch.cern.ch":                   "good--load-1- DomainTwice",
		"other.cern.ch":                       "good--load-1- NodeName",
	} {
		in := Inputs{Nodes: []Node{edge("n"), edge("other.cern.ch")}, Requests: ingress("", "", "good.cern.ch", host)}
		if got := carries(Policy{}, in); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestNamesOfANodesOwn(t *testing.T) {
	template, err := ParseTemplate("edge-{nodeId}.cern.ch")
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		node, other Node
		asked, want string
	}{
		{node: edge("n"), want: "edge-1"},
		{node: edge("n"), asked: "edge-1", want: "edge-1--load-1- NameTaken"},
		{node: edge("n"), other: edge("edge-1"), want: "NodeName"},
		{node: edge("n"), other: Node{Name: "z", Ready: true, Ingress: true, Host: "edge-1.cern.ch"}, want: "NameTaken"},
		{node: Node{Ingress: true, Host: "Mine.cern.ch"}, want: "mine"},
		{node: Node{Ingress: true, Host: "mine"}, asked: "mine", want: "edge-1 mine--load-1- NameTaken"},
		{node: Node{Ingress: true, Host: "mine"}, other: Node{Name: "a", Ready: true, Ingress: true, Host: "mine"}, want: "edge-1 NameTaken"},
		{node: Node{Ingress: true, Host: "mine.example.org"}, want: "edge-1 OtherDomain"},
		{node: Node{Host: "mine"}, want: "NotIngressNode"},
		{node: Node{Aliases: []string{"NATS--load-2", "legacy.cern.ch", "b_d", "n"}}, want: "legacy nats--load-2- InvalidName NodeName"},
		{node: Node{Aliases: []string{"app--load-7-"}}, asked: "app", want: "app--load-7-"},
		{node: Node{Ingress: true, Aliases: []string{"app--load-7-"}}, asked: "app", want: "app--load-1- edge-1 NameTaken"},
	} {
		tc.node.Name, tc.node.Ready = "n", true
		in := Inputs{Nodes: []Node{tc.node, tc.other}}
		if tc.asked != "" {
			in.Requests = ingress("", "", tc.asked+".cern.ch")
		}
		if got := carries(Policy{HostTemplate: template}, in); got != tc.want {
			t.Errorf("%+v: got %q, want %q", tc, got, tc.want)
		}
	}
}

func TestANodeThatIsDownLosesItsHostOnlyToAnother(t *testing.T) {
	for theirs, want := range map[string]string{"theirs": "mine", "mine": "NameTaken"} {
		nodes := []Node{{Name: "a", Ingress: true, Host: "mine"}, {Name: "b", Ready: true, Ingress: true, Host: theirs}}
		if got := carries(Policy{}, Inputs{Nodes: nodes}); got != want {
			t.Errorf("beside a node with the host %s: got %q, want %q", theirs, got, want)
		}
	}
}

func TestHostNumber(t *testing.T) {
	template, err := ParseTemplate("{nodeName}-{nodeId}0.cern.ch")
	if err != nil {
		t.Fatal(err)
	}
	want := Policy{HostTemplate: template}.Decide(Inputs{}).Want(edge("n1"))
	for name, number := range map[landb.Name]landb.Suffix{"n1-110": 11, "n1-070": landb.NoSuffix, "n2-50": landb.NoSuffix} {
		if got, _ := want.HostNumber(name); got != number {
			t.Errorf("%s has the number %d, want %d", name, got, number)
		}
	}
}

func TestWhereEachKindOfSourceGoes(t *testing.T) {
	const here, there, nowhere = "192.0.2.1", "192.0.2.2", "192.0.2.9"
	at := func(ip string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(ip)} }
	for name, tc := range map[string]struct {
		kind, class, pool string
		source.Source
		want string
	}{
		"a Service, whatever the classes": {kind: "Service", pool: "inner", want: "a--load-1-"},
		"a Service of the pool":           {kind: "Service", class: "inner", pool: "Inner", want: "a--load-1-"},
		"or where there is none":          {kind: "Service", class: "inner", want: "a--load-1-"},
		"a Service of another pool":       {kind: "Service", class: "inner", pool: "outer"},
		"the node's external IP":          {kind: "Service", Source: source.Source{ExternalIPs: at(here)}, want: "a--load-1-"},
		"another node's":                  {kind: "Service", Source: source.Source{ExternalIPs: at(there)}},
		"no ingress node's":               {kind: "Service", Source: source.Source{ExternalIPs: at(nowhere)}, want: "NoExternalIP"},
		"an obstacle":                     {kind: "Service", Source: source.Source{Obstacle: reason.LoadBalancerService}, want: "LoadBalancerService"},
		"a route":                         {kind: "HTTPRoute", class: "gw", want: "a--load-1-"},
		"a route of an Ingress's class":   {kind: "HTTPRoute", class: "nginx", want: "ClassNotAdmitted"},
		"a route with no Gateway":         {kind: "HTTPRoute", want: "NotAccepted"},
		"a wildcard listener":             {kind: "Gateway", class: "gw", Source: source.Source{Hosts: []string{"*.cern.ch"}}, want: "WildcardListener"},
		"a slip is reported":              {kind: "Service", Source: source.Source{Skipped: []source.Skip{{Reason: reason.UnknownKey}}}, want: "a--load-1- UnknownKey"},
		"unless the object opts out":      {kind: "Service", Source: source.Source{Skipped: []source.Skip{{Reason: reason.UnknownKey}}, Excluded: true}, want: "Excluded"},
	} {
		if tc.Object.Kind, tc.Classes = tc.kind, source.ParseClasses(tc.class); tc.Hosts == nil {
			tc.Hosts = []string{"a.cern.ch"}
		}
		in := Inputs{Nodes: []Node{edge("n"), edge("other"), {Name: "worker", Addresses: at(nowhere)}}}
		in.Nodes[0].Pool, in.Nodes[0].Addresses, in.Nodes[1].Addresses = source.ParseClasses(tc.pool), at(here), at(there)
		in.Add(&tc.Source)
		if got := carries(Policy{IngressClasses: []source.Class{"nginx"}, GatewayClasses: []source.Class{"gw"}}, in); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestASolverNeverChangesWhereAHostIsPublished(t *testing.T) {
	of := func(class string, excluded bool) *source.Source {
		return &source.Source{Hosts: []string{"A.cern.ch"}, Classes: source.ParseClasses(class), Excluded: excluded}
	}
	for name, tc := range map[string]struct {
		owners       []*source.Source
		pinned, want string
	}{
		"a Certificate alone needs the name": {want: "a--load-1-"},
		"of the same pool":                   {owners: []*source.Source{of("outer", false)}, want: "a--load-1- Solver"},
		"of another pool":                    {owners: []*source.Source{of("inner", false)}, want: "Solver"},
		"excluded":                           {owners: []*source.Source{of("outer", true)}, want: "Solver Excluded"},
		"of a class that is not admitted":    {owners: []*source.Source{of("theirs", false)}, want: "Solver ClassNotAdmitted"},
		"pinned to a node":                   {pinned: "a", want: "a Solver"},
	} {
		solver := source.Reader{}.ReadIngress(&networkingv1.Ingress{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"acme.cert-manager.io/http01-solver": "true"}},
			Spec:       networkingv1.IngressSpec{IngressClassName: new("outer"), Rules: []networkingv1.IngressRule{{Host: "a.cern.ch"}}},
		})
		node := Node{Name: "n", Ready: true, Ingress: true, Pool: []source.Class{"outer"}, Aliases: source.List(tc.pinned)}
		in := Inputs{Nodes: []Node{node}, Requests: slices.Concat(requests(solver), requests(tc.owners...))}
		if got := carries(Policy{IngressClasses: []source.Class{"inner", "outer"}}, in); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAServiceWithNoHostIsToldFromADeletedOne(t *testing.T) {
	var in Inputs
	in.Add(source.Reader{}.ReadService(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web"}}))
	for object, want := range map[string]string{"Service team/web": " no longer asks for it", "Service team/gone": " was deleted"} {
		if got := (Policy{}).Decide(in).WhyDropped("a", object).Cause; got != object+want {
			t.Errorf("got %q, want %q", got, object+want)
		}
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	var in Inputs
	var all []landb.Entry
	for i, name := range []landb.Name{"a1", "a2", "a3", "b1", "b2", "c1"} {
		all = append(all, landb.Entry{Name: name})
		in.Add(&source.Source{Hosts: []string{name.Host()}, Object: source.Object{Namespace: string(name[:1])}, Created: int64(-i)}) // the last is the oldest
	}
	order := Policy{}.Decide(in).Want(edge("n")).OrderBy(func(name landb.Name) bool { return name == "a1" })
	if got := fmt.Sprint(landb.Names(order.InTurn(append(all, landb.Entry{Name: "own"})))); got != "[own a1 a3 b2 c1 a2 b1]" {
		t.Errorf("got %s", got)
	}
}

func FuzzNames(f *testing.F) {
	f.Add("App.cern.ch.", "nats--load-2-", "{nodeName}-{nodeId}.cern.ch")
	f.Add("a,b:c;.cern.ch", "x--load-1--load-2", "{{nodeId}}.cern.ch")
	f.Add("a.cern.ch.cern.ch", "b.cern.ch--load-1-.cern.ch", "{nodeId}.cern.ch.cern.ch")
	f.Fuzz(func(t *testing.T, host, alias, text string) {
		template, _ := ParseTemplate(text)
		node := Node{Name: "n", Ready: true, Ingress: true, Host: alias, Aliases: []string{alias}}
		want := entries(Policy{HostTemplate: template}.Decide(Inputs{Nodes: []Node{node}, Requests: ingress("", "", host)}), 7)
		written := landb.Metadata{}.After(landb.Metadata{}.AliasCalls(want, "c")...)
		if got := written.Entries(); !slices.Equal(got, want) {
			t.Errorf("wanted %v, but the server would read as %v", want, got)
		}
		for key, value := range written {
			if len(value) > landb.MaxValue {
				t.Errorf("%s has %d characters", key, len(value))
			}
		}
	})
}
