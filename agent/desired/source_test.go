package desired

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

const (
	maxHosts, maxClasses, maxText = 5000, 16, 300
	ingressClassAnnotation        = "kubernetes.io/ingress.class"
	solverLabel                   = "acme.cert-manager.io/http01-solver"
)

var annotating = source.Reader{HostAnnotations: []string{"hosts", "more"}}

func inputsOf(pool string, sources ...*source.Source) Inputs {
	in := Inputs{Nodes: []Node{edge("n")}}
	in.Nodes[0].Pool = source.ParseClasses(pool)
	in.Add(sources...)
	return in
}

func annotatedIngress(name string, annotations map[string]string, hosts ...string) *networkingv1.Ingress {
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		Spec:       networkingv1.IngressSpec{TLS: []networkingv1.IngressTLS{{Hosts: hosts}}},
	}
}

func TestHostAnnotationsAsUsersTypeThem(t *testing.T) {
	for _, list := range []string{
		"a.cern.ch,b.cern.ch", " A.CERN.CH. , b.cern.ch,,a.cern.ch,", "a.cern.ch\r\nb.cern.ch\r\n", "a.cern.ch b.cern.ch",
		`["a.cern.ch", 'b.cern.ch']`, "\ufeffa.cern.ch;\u00a0b.cern.ch",
	} {
		read := annotating.ReadIngress(annotatedIngress("web", map[string]string{"hosts": list, "more": "c.cern.ch", "unnamed": "x.cern.ch"}, "d.cern.ch"))
		if want := strings.Fields("a.cern.ch b.cern.ch c.cern.ch d.cern.ch"); !slices.Equal(read.Hosts, want) {
			t.Errorf("%q gives %q, want %q", list, read.Hosts, want)
		}
	}
	mistyped := annotating.ReadIngress(annotatedIngress("web", map[string]string{"hosts": "my shop.cern.ch, a.cern.ch"}))
	if got := carries(Policy{}, inputsOf("", mistyped)); got != "a--load-1- InvalidName" {
		t.Errorf("a space inside a host gives %q", got)
	}
}

func TestServices(t *testing.T) {
	for _, tc := range []struct {
		spec, annotations, pool, want string
		usesEndpoints                 bool
	}{
		{spec: "type: NodePort", want: "a--load-1-"},
		{spec: "type: NodePort", pool: "inner", want: "a--load-1-"},
		{spec: "type: NodePort", annotations: source.PoolAnnotation + ": Inner", pool: "inner", want: "a--load-1-"},
		{spec: "type: NodePort", annotations: source.PoolAnnotation + ": inner", want: "a--load-1-"},
		{spec: "type: NodePort", annotations: source.PoolAnnotation + ": inner", pool: "outer"},
		{spec: "type: NodePort, externalTrafficPolicy: Local", want: "a--load-1-", usesEndpoints: true},
		{spec: "type: ClusterIP", want: "a--load-1-", usesEndpoints: true},
		{spec: "clusterIP: None", want: "a--load-1-", usesEndpoints: true},
		{spec: "type: ClusterIP", annotations: source.ExcludeAnnotation + `: "true"`, want: "Excluded"},
		{spec: "type: LoadBalancer, externalTrafficPolicy: Local", want: "LoadBalancerService"},
		{spec: "type: ExternalName", want: "ExternalNameService"},
	} {
		var service corev1.Service
		decode(t, &service, "{metadata: {annotations: {hosts: a.cern.ch, "+tc.annotations+"}}, spec: {"+tc.spec+"}}")
		read := annotating.ReadService(&service)
		got := carries(Policy{IngressClasses: []source.Class{"nginx"}}, inputsOf(tc.pool, read))
		if got != tc.want || read.UsesEndpoints() != tc.usesEndpoints {
			t.Errorf("%+v: got %q, and UsesEndpoints is %t", tc, got, read.UsesEndpoints())
		}
	}

	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"hosts": " , "}}}
	if read := annotating.ReadService(service); read != nil {
		t.Errorf("a Service with no host is kept: %+v", read)
	}
	if service.Annotations["hosts"] = "a.example.org"; annotating.ReadService(service).UsesEndpoints() {
		t.Error("the endpoints of a Service in another domain are followed")
	}
}

func TestASolverFollowsTheHostsOwnObject(t *testing.T) {
	ours, theirs := map[string]string{ingressClassAnnotation: "ours"}, map[string]string{ingressClassAnnotation: "theirs"}
	excluded := map[string]string{source.ExcludeAnnotation: "true"}
	for name, tc := range map[string]struct {
		owners []map[string]string
		want   string
	}{
		"a Certificate alone needs the name": {nil, "a--load-1-"},
		"admitted":                           {[]map[string]string{ours}, "a--load-1-"},
		"excluded":                           {[]map[string]string{excluded}, "Excluded Excluded"},
		"of another class":                   {[]map[string]string{theirs}, "ClassNotAdmitted ClassNotAdmitted"},
		"excluded by one of two":             {[]map[string]string{excluded, ours}, "a--load-1- Excluded"},
	} {
		solver := annotatedIngress("cm-acme-http-solver", ours, "a.cern.ch")
		solver.Labels = map[string]string{solverLabel: "true"}
		sources := []*source.Source{annotating.ReadIngress(solver)}
		for _, annotations := range tc.owners {
			sources = append(sources, annotating.ReadIngress(annotatedIngress("web", annotations, "a.cern.ch")))
		}
		if got := carries(Policy{IngressClasses: []source.Class{"ours"}}, inputsOf("", sources...)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestWhatIsPastALimitIsLeftOutAndReportedOnce(t *testing.T) {
	numbered := func(format string, count int) []string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, count-i) // so that the first are not the lowest
		}
		return items
	}
	classes := func(count int) string { return strings.Join(numbered("c%d", count), ",") }
	huge, two := strings.Repeat("x", 250_000), numbered("h%d.cern.ch", 2)
	for name, tc := range map[string]struct {
		hosts                 []string
		class, exclude, admit string
		aliases               int
		reported              reason.Reason
	}{
		"hosts at the limit":          {hosts: numbered("h%d.cern.ch", maxHosts), aliases: maxHosts},
		"repeated hosts count once":   {hosts: slices.Repeat(numbered("h%d.cern.ch", maxHosts), 2), aliases: maxHosts},
		"hosts past it":               {hosts: numbered("h%d.cern.ch", 4*maxHosts), aliases: maxHosts, reported: reason.TooManyHosts},
		"past it, and excluded":       {hosts: numbered("h%d.cern.ch", maxHosts+1), exclude: "true"},
		"other domains take no room":  {hosts: append(numbered("h%d.example.org", maxHosts+1), two...), aliases: 2},
		"a huge host":                 {hosts: append([]string{huge + ".cern.ch"}, two...), aliases: 2, reported: reason.TooLong},
		"classes at the limit":        {hosts: two, class: classes(maxClasses), admit: "c1", aliases: 2},
		"the last class that counts":  {hosts: two, class: classes(maxClasses + 1), admit: "c2", aliases: 2, reported: reason.TooManyClasses},
		"a class past the limit":      {hosts: two, class: classes(30_000), admit: "c1", reported: reason.TooManyClasses},
		"a huge class is still one":   {hosts: two, class: huge, admit: "c1", reported: reason.TooManyClasses},
		"a huge exclusion":            {hosts: two, exclude: huge, aliases: 2, reported: reason.BadExclusion},
		"a true one in a huge margin": {hosts: two, exclude: strings.Repeat(" ", 1000) + "true"},
	} {
		read := annotating.ReadIngress(annotatedIngress("web", map[string]string{ingressClassAnnotation: tc.class, source.ExcludeAnnotation: tc.exclude}, tc.hosts...))
		state := Policy{IngressClasses: source.ParseClasses(tc.admit), Classless: true}.Decide(inputsOf("", read), now)
		var reported reason.Reason
		for _, skip := range state.Skipped() {
			if !skip.Quiet() {
				reported += skip.Reason
			}
			if len(skip.Value) > 2*maxText {
				t.Errorf("%s: %d bytes of a value are kept", name, len(skip.Value))
			}
		}
		if state.Aliases() != tc.aliases || reported != tc.reported || len(read.Hosts) > maxHosts {
			t.Errorf("%s: got %d aliases of %d hosts, and %q; want %d and %q", name, state.Aliases(), len(read.Hosts), reported, tc.aliases, tc.reported)
		}
		if first, _ := source.ParseHost(tc.hosts[0]); tc.aliases == maxHosts && len(state.Askers(first)) == 0 {
			t.Errorf("%s: the first host is left out", name)
		}
	}
}

func TestOnlyOurOwnAnnotationMayLeaveOutTheDomain(t *testing.T) {
	policy := source.Reader{HostAnnotations: []string{source.HostsAnnotation, "theirs"}}
	got := policy.AnnotatedHosts(annotatedIngress("web", map[string]string{source.HostsAnnotation: " Shop, ,a.example.org", "theirs": "localhost"}))
	if hosts := strings.Join(strings.Fields(strings.Join(got, " ")), ","); hosts != "shop.cern.ch,a.example.org,localhost" {
		t.Errorf("got %q", got)
	}
}
