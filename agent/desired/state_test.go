package desired

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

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
	return inputsOf("", source.Reader{}.ReadIngress(i)).Requests
}

// carries returns what the first node gets under number 1, and the reasons for what it does not.
func carries(p Policy, in Inputs) string {
	state := p.Decide(in, now)
	want := state.Want(in.Nodes[0])
	words := landb.Texts(want.Entries(1))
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
		"other.cern.ch":                       "good--load-1- NodeName",
	} {
		in := Inputs{Nodes: []Node{edge("n"), edge("other.cern.ch")}, Requests: ingress("", "", "good.cern.ch", host)}
		if got := carries(Policy{}, in); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestEveryReasonIsExplained(t *testing.T) {
	for _, r := range []reason.Reason{
		reason.OtherDomain, reason.Excluded, reason.ClassNotAdmitted, reason.NotAccepted, reason.Wildcard, reason.TooLong, reason.ReservedSuffix,
		reason.InvalidName, reason.NodeName, reason.NameTaken, reason.NotIngressNode, reason.SetsTooLong, reason.BadExclusion,
	} {
		if r.Cause() == "" || r.Remedy() == "" {
			t.Errorf("%s lacks a cause or a remedy", r)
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
		{node: Node{Exclude: "maybe"}, want: "BadExclusion"},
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

func TestCarriedNumbers(t *testing.T) {
	template, err := ParseTemplate("{nodeName}-{nodeId}0.cern.ch")
	if err != nil {
		t.Fatal(err)
	}
	node := edge("n1")
	node.Aliases = []string{"nats--load-2-"}
	want := Policy{HostTemplate: template}.Decide(Inputs{Nodes: []Node{node}, Requests: ingress("", "", "app.cern.ch")}, now).Want(node)
	have := landb.Metadata{"landb-alias": "app--load-4-,old--load-3-,nats--load-2-,n1-110,n1-070,n2-50"}
	if got := fmt.Sprint(want.Carried(have), want.Occupied(have)); got != "[4 11] [3 4 11]" {
		t.Errorf("carried and occupied are %s", got)
	}
}

func TestSetsTooLongAreLeftAsTheyAre(t *testing.T) {
	have := landb.Metadata{"landb-set": "OLD"}
	for length, calls := range map[int]int{255: 1, 256: 0} {
		node := Node{Ready: true, Sets: []string{strings.Repeat("é", length)}}
		want := Policy{}.Decide(Inputs{}, now).Want(node)
		if len(want.SetCalls(have, "c")) != calls || len(want.Skipped(0)) != 1-calls {
			t.Errorf("%d characters: calls %v, skipped %v", length, want.SetCalls(have, "c"), want.Skipped(0))
		}
	}
}

func TestStanding(t *testing.T) {
	pooled := func(name, pool string) Node {
		return Node{Name: name, Ready: true, Ingress: true, Pool: source.ParseClasses(pool)}
	}
	keep := Policy{KeepLast: true}
	for name, tc := range map[string]struct {
		policy Policy
		node   Node
		others []Node
		want   Standing
	}{
		"no grace, even for a clock that is behind": {node: Node{Since: now.Add(time.Hour)}, want: Down},
		"within its grace":                          {Policy{Grace: time.Minute}, Node{Since: now.Add(-59 * time.Second)}, nil, Kept},
		"at the end of its grace":                   {Policy{Grace: time.Minute}, Node{Since: now.Add(-time.Minute)}, nil, Down},
		"the last":                                  {keep, edge("n"), []Node{{Name: "a", Ingress: true}}, Kept},
		"no ingress node":                           {keep, Node{}, nil, Down},
		"not the last":                              {keep, edge("n"), []Node{edge("a")}, Down},
		"not replaced by its own stale self":        {keep, edge("n"), []Node{edge("n")}, Kept},
		"the last of its pool":                      {keep, pooled("n", "x,y"), []Node{pooled("a", "x")}, Kept},
		"replaced by two pools":                     {keep, pooled("n", "x,y"), []Node{pooled("a", "x"), pooled("b", "y")}, Down},
		"pools do not replace every class":          {keep, edge("n"), []Node{pooled("a", "x")}, Kept},
		"pools replace every admitted class":        {Policy{KeepLast: true, IngressClasses: []source.Class{"x"}}, edge("n"), []Node{pooled("a", "x")}, Down},
	} {
		tc.node.Ready = false
		published := &Inventory{Shared: []landb.Name{"shop"}}
		in := Inputs{Nodes: tc.others, Inventories: map[string]*Inventory{"a": published, "b": published, "n": published}}
		if got := tc.policy.Decide(in, now).Standing(tc.node); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestReadNode(t *testing.T) {
	selectors, err := ParseNodeLabels(` edge , role = "ingress",`)
	if err != nil {
		t.Fatal(err)
	}
	type pairs = map[string]string
	for _, tc := range []struct {
		labels, annotations pairs
		want                string
	}{
		{pairs{"edge": ""}, nil, "true []"},
		{pairs{"role": "ingress", SetAnnotation: "one"}, nil, `true ["one"]`},
		{pairs{"role": "Ingress", SetAnnotation: "one"}, pairs{SetAnnotation: ""}, "false []"},
		{pairs{"edge": "x"}, pairs{source.ExcludeAnnotation: " TRUE\r\n", SetAnnotation: "B  C, A,,B  C"}, `false ["B  C" "A"]`},
		{pairs{"edge": "x"}, pairs{source.ExcludeAnnotation: "false"}, "true []"},
	} {
		node := Policy{IngressNodes: selectors}.ReadNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: tc.labels, Annotations: tc.annotations}})
		if got := fmt.Sprintf("%v %q", node.Ingress, node.Sets); got != tc.want {
			t.Errorf("%v %v: got %s, want %s", tc.labels, tc.annotations, got, tc.want)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("App.cern.ch.", "nats--load-2-", "{nodeName}-{nodeId}.cern.ch")
	f.Add("a,b:c;.cern.ch", "x--load-1--load-2", "{{nodeId}}.cern.ch")
	f.Fuzz(func(t *testing.T, host, alias, text string) {
		template, _ := ParseTemplate(text)
		node := Node{Name: "n", Ready: true, Ingress: true, Host: alias, Aliases: []string{alias}}
		want := Policy{HostTemplate: template}.Decide(Inputs{Nodes: []Node{node}, Requests: ingress("", "", host)}, now).Want(node)
		written, _ := want.Outcome(nil, 7, 128, "c")
		if got := written.Entries(); !slices.Equal(got, want.Entries(7)) {
			t.Errorf("wanted %v, but the server would read as %v", want.Entries(7), got)
		}
		for key, value := range written {
			if len(value) > landb.MaxValue {
				t.Errorf("%s has %d characters", key, len(value))
			}
		}
	})
}
