package source

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/agent/reason"
)

const theirs = "example.org/hostname"

var reader = Reader{HostAnnotations: []string{HostsAnnotation, theirs}}

// decode reads YAML in which "~/" is short for the prefix of our keys.
func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "~/", keyPrefix)), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

// describe gives the sources' hosts without the domain, and what was skipped.
func describe(sources ...*Source) string {
	var words []string
	for _, s := range sources {
		for _, host := range s.Hosts {
			words = append(words, strings.TrimSuffix(host, ".cern.ch"))
		}
		if s.Excluded {
			words = append(words, "(excluded)")
		}
		for _, skip := range s.Skipped {
			words = append(words, fmt.Sprintf("%s(%s)", skip.Reason, strings.TrimPrefix(skip.Value, keyPrefix)))
		}
	}
	return strings.Join(words, " ")
}

func TestMetadataAsPeopleTypeIt(t *testing.T) {
	for metadata, want := range map[string]string{
		`annotations: {~/hosts: one.cern.ch two}`:                          "one two",
		`annotations: {~/hosts: "- One.CERN.ch.\n- two.cern.ch\n"}`:        "one two",
		`annotations: {~/hosts: "a.example.org *.example.org home.ch"}`:    "*.example.org a.example.org home.ch",
		`annotations: {~/hosts: "a.cern.ch # b"}`:                          "a UnclearDomain(# b)",
		`annotations: {~/hosts: "// old names\n[a] // or b.cern"}`:         "// old names a UnclearDomain(// or b.cern)",
		`annotations: {~/hosts: "a.cern b.cern.c c.cernch cern.ch"}`:       "UnclearDomain(a.cern) UnclearDomain(b.cern.c) UnclearDomain(c.cernch) UnclearDomain(cern.ch)",
		`annotations: {~/hosts: "a.cern.ch:443 a.cern.ch/ 192.0.2.1"}`:     "UnclearDomain(a.cern.ch:443) UnclearDomain(a.cern.ch/) UnclearDomain(192.0.2.1)",
		`annotations: {~/hosts: "a.cern.chb.example.org a_b.org ."}`:       "a.cern.chb.example.org UnclearDomain(a_b.org) UnclearDomain(.)",
		`annotations: {` + theirs + `: one.cern.ch two, other: x.cern.ch}`: "one UnclearDomain(two)",

		`annotations: {~/exclude: "yes"}`:                            "(excluded)",
		`labels: {~/exclude: "On"}`:                                  "(excluded)",
		`annotations: {~/exclude: "no"}, labels: {~/exclude: "yes"}`: "",
		`annotations: {~/exclude: ""}`:                               "",
		`labels: {~/exclude: ""}`:                                    "BadExclusion()",
		`annotations: {~/exclude: maybe}`:                            "BadExclusion(maybe)",

		`annotations: {~/aliases: a, ~/host: a, ~/withdraw: "1"}`: "KeyOfNodes(aliases) KeyOfNodes(host) KeyOfNodes(withdraw)",
		`labels: {~/hosts: a.cern.ch, ~/set: WEB}`:                "KeyAsLabel(hosts) KeyOfNodes(set)",
		`annotations: {~/ingress-class: inner}`:                   "KeyOfPools(ingress-class)",
		`annotations: {~/alias: a, LANDB.cern.ch/hosts: a}`:       "UnknownKey(LANDB.cern.ch/hosts) UnknownKey(alias)",
	} {
		if got := describe(reader.ReadIngress(decode[networkingv1.Ingress](t, "metadata: {"+metadata+"}"))); got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}

func TestMisplacedKeys(t *testing.T) {
	for _, tc := range []struct {
		kind, metadata string
		lists          []string
		want           string
	}{
		{kind: NodeKind, metadata: `annotations: {~/set: a, ~/host: a, ~/aliases: a, ~/ingress-class: a, ~/exclude: a, ~/withdraw: a, ~/approve-removal: a}`},
		{kind: NodeKind, metadata: `labels: {~/set: a, ~/ingress-class: a, ~/exclude: a, ~/withdraw: a}`},
		{kind: NodeKind, metadata: `annotations: {~/hosts: a, ~/sets: a}`, lists: reader.HostAnnotations, want: "KeyOfSources(hosts) UnknownKey(sets)"},
		{kind: NodeKind, metadata: `labels: {~/aliases: a, ~/host: a}`, want: "KeyAsLabel(aliases) KeyAsLabel(host)"},
		{kind: ServiceKind, metadata: `annotations: {~/ingress-class: a}`},
		{kind: IngressKind, metadata: `annotations: {~/hosts: a, ~/aliases: a}`, lists: []string{AliasesAnnotation}, want: "KeyNotListed(hosts)"},
	} {
		skips := Reader{tc.lists}.Misplaced(decode[metav1.ObjectMeta](t, "{"+tc.metadata+"}"), Object{Kind: tc.kind})
		if got := describe(&Source{Skipped: skips}); got != tc.want || slices.ContainsFunc(skips, Skip.Quiet) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
	plain := decode[metav1.ObjectMeta](t, `{labels: {app: web}, annotations: {~/hosts: a}}`)
	if n := testing.AllocsPerRun(10, func() { reader.Misplaced(plain, Object{Kind: IngressKind}) }); n > 0 {
		t.Errorf("an object with no misplaced key costs %v allocations", n)
	}
}

func TestHostsAndAliases(t *testing.T) {
	for host, want := range map[string]reason.Reason{
		"Shop.CERN.ch.": "", "a.b.cern.ch": "", "cern.cern.ch": "", "concern.ch.cern.ch": "", "shop.example.org": reason.OtherDomain,
		"shop.cern.ch.cern.ch": reason.DomainTwice, "cern.ch.cern.ch": reason.DomainTwice, "*.cern.ch": reason.Wildcard,
	} {
		if _, got := ParseHost(host); got != want {
			t.Errorf("ParseHost(%q) gives %q, want %q", host, got, want)
		}
	}
	for text, want := range map[string]string{
		"Legacy": "legacy", "nats.cern.ch--load-2-": "nats--load-2-", "nats--load-2.cern.ch.": "nats--load-2-",
		"nats--load_2": "InvalidName", "nats--load-x-": "ReservedSuffix", "a.cern.ch.cern.ch": "DomainTwice", "a.cern": "UnclearDomain",
	} {
		if entry, why := ParseAlias(text); string(why) != want && (why != "" || entry.String() != want) {
			t.Errorf("ParseAlias(%q) = %v, %q; want %s", text, entry, why, want)
		}
	}
}

func TestServices(t *testing.T) {
	for spec, want := range map[string]string{
		"type: NodePort": "false []",
		"type: NodePort, externalIPs: [192.0.2.1]":     "false []",
		"type: NodePort, externalTrafficPolicy: Local": "true []",
		"type: ClusterIP": "true []",
		"clusterIP: None": "true []",
		`externalIPs: [192.0.2.1, "2001:DB8:0::1"]`:              "false [192.0.2.1 2001:db8::1]",
		"externalIPs: [192.0.2.1], externalTrafficPolicy: Local": "true [192.0.2.1]",
		"type: LoadBalancer, externalTrafficPolicy: Local":       "false []LoadBalancerService",
		"type: ExternalName":                                     "false []ExternalNameService",
	} {
		s := reader.ReadService(decode[corev1.Service](t, "{metadata: {annotations: {~/hosts: a}}, spec: {"+spec+"}}"))
		if got := fmt.Sprintf("%t %v%s", s.UsesEndpoints(), s.ExternalIPs, s.Obstacle); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
	for _, annotations := range []string{`~/hosts: " , "`, "~/hosts: a.example.org", `~/hosts: a, ~/exclude: "true"`} {
		if s := reader.ReadService(decode[corev1.Service](t, "metadata: {name: web, annotations: {"+annotations+"}}")); s.Object.Name != "web" || s.UsesEndpoints() {
			t.Errorf("%s: got %+v; want it known, and its endpoints not followed", annotations, s)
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
		hosts            []string
		class, exclude   string
		aliases, classes int
		reported         reason.Reason
	}{
		"hosts at the limit":          {hosts: numbered("h%d.cern.ch", maxHosts), aliases: maxHosts},
		"repeated hosts count once":   {hosts: slices.Repeat(numbered("h%d.cern.ch", maxHosts), 2), aliases: maxHosts},
		"hosts past it":               {hosts: numbered("h%d.cern.ch", 4*maxHosts), aliases: maxHosts, reported: reason.TooManyHosts},
		"other domains take no room":  {hosts: append(numbered("h%d.example.org", maxHosts+1), two...), aliases: 2},
		"a huge host":                 {hosts: append([]string{huge + ".cern.ch"}, two...), aliases: 2, reported: reason.TooLong},
		"classes at the limit":        {class: classes(maxClasses), classes: maxClasses},
		"classes past it":             {class: classes(30_000), classes: maxClasses, reported: reason.TooManyClasses},
		"a huge class is still one":   {class: huge, classes: 1, reported: reason.TooManyClasses},
		"a huge exclusion":            {exclude: huge, reported: reason.BadExclusion},
		"a true one in a huge margin": {exclude: strings.Repeat(" ", 1000) + "true"},
	} {
		s := reader.ReadIngress(&networkingv1.Ingress{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{ingressClassAnnotation: tc.class, ExcludeAnnotation: tc.exclude}},
			Spec:       networkingv1.IngressSpec{TLS: []networkingv1.IngressTLS{{Hosts: tc.hosts}}},
		})
		var reported reason.Reason
		aliases, skips := 0, s.Skipped
		for _, host := range s.Hosts {
			if _, why := ParseHost(host); why == "" {
				aliases++
			} else if why != reason.OtherDomain {
				skips = append(skips, Skip{Value: host, Reason: why})
			}
		}
		for _, skip := range skips {
			if reported += skip.Reason; len(skip.Value) > 2*maxText {
				t.Errorf("%s: %d bytes of a value are kept", name, len(skip.Value))
			}
		}
		if aliases != tc.aliases || len(s.Classes) != tc.classes || reported != tc.reported || len(s.Hosts) > maxHosts {
			t.Errorf("%s: got %d aliases of %d hosts, %d classes and %q", name, aliases, len(s.Hosts), len(s.Classes), reported)
		}
		if tc.aliases == maxHosts && !slices.Contains(s.Hosts, tc.hosts[0]) || tc.classes > 1 && !strings.HasPrefix(tc.class, string(s.Classes[0])+",") {
			t.Errorf("%s: the first is left out", name)
		}
	}
}

func TestMessagesGiveTheLimits(t *testing.T) {
	for why, limit := range map[reason.Reason]int{reason.TooManyHosts: maxHosts, reason.TooManyClasses: maxClasses, reason.TooManyServices: MaxServices, reason.TooLong: maxName + len(".cern.ch")} {
		if !strings.Contains(why.Cause(), fmt.Sprint(" ", limit)) {
			t.Errorf("%q does not say %d", why.Cause(), limit)
		}
	}
}
