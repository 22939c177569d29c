package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const yes = `conditions: [{type: Accepted, status: "True", observedGeneration: 1}]`

func no(why string) string {
	return `conditions: [{type: Accepted, status: "False", reason: ` + why + `}]`
}

// served gives each source of a kind as "class: hosts". One with no class has its obstacle, or "none".
func served(kind string, gateways []*Gateway, routes ...*Route) string {
	var parts []string
	for _, s := range GatewaySources(gateways, routes) {
		if s.Object.Kind == kind {
			class := cmp.Or(string(s.Obstacle), strings.Trim(fmt.Sprint(s.Classes), "[]"), "none")
			if s.KeepOnly {
				class += " keeps"
			}
			parts = append(parts, strings.TrimSpace(class+": "+describe(s)))
		}
	}
	return strings.Join(parts, "; ")
}

func TestRoutes(t *testing.T) {
	const web, wild = `{name: web, protocol: HTTP}`, `{protocol: HTTP, hostname: "*.x.cern.ch"}`
	const others = `{protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: other}}}}}`
	for name, tc := range map[string]struct{ listeners, kind, metadata, hostnames, ref, answer, want string }{
		"a listener with no hostname takes any":         {listeners: web, hostnames: "a.cern.ch", want: "ours: a"},
		"a wildcard listener narrows the route":         {listeners: wild, hostnames: "a.b.x.cern.ch, x.cern.ch", want: "ours: a.b.x; none: x"},
		"a listener narrows a wildcard route":           {listeners: `{protocol: HTTP, hostname: a.cern.ch}`, hostnames: `"*.cern.ch"`, want: "ours: a; none: *"},
		"a route with no hostname takes the listener's": {listeners: `{protocol: HTTP, hostname: a.cern.ch}`, want: "ours: a"},
		"but not its wildcard":                          {listeners: wild, want: "none:"},
		"only the named listener counts": {
			listeners: `{name: one, protocol: HTTP, hostname: a.cern.ch}, ` + web, hostnames: "b.cern.ch", ref: "sectionName: one", want: "none: b",
		},
		"only listeners of the route's protocol count": {
			listeners: `{protocol: TLS, hostname: a.cern.ch}, ` + web, kind: "TLSRoute", hostnames: "a.cern.ch, b.cern.ch", want: "ours: a; none: b",
		},
		"only listeners that select the namespace count": {listeners: others + ", " + wild, hostnames: "a.cern.ch, a.x.cern.ch", want: "ours: a.x; none: a"},
		"unless the controller accepts it all the same":  {listeners: others, hostnames: "a.cern.ch", want: "ours: a"},
		"not accepted":                           {listeners: web, hostnames: "a.cern.ch", answer: no("NotAllowedByListeners"), want: "none: a"},
		"accepted by a Service of the same name": {listeners: web, hostnames: "a.cern.ch", ref: `group: "", kind: Service`, want: "UnknownParent: a"},
		"accepted in another namespace":          {listeners: web, hostnames: "a.cern.ch", ref: "namespace: other", want: "none: a"},

		"annotated hosts are not narrowed":    {listeners: wild, metadata: "annotations: {~/hosts: b}", hostnames: "a.x.cern.ch", want: "ours: a.x b"},
		"nor do they displace the listener's": {listeners: `{protocol: HTTP, hostname: a.cern.ch}`, metadata: "annotations: {~/hosts: b}", want: "ours: a b"},
		"but they need acceptance":            {listeners: web, metadata: "annotations: {~/hosts: b}", answer: no("Pending"), want: "none: b"},
		"a served route's slips are reported": {listeners: web, metadata: "annotations: {~/aliases: b}", hostnames: "a.cern.ch", want: "ours: a; none: KeyOfNodes(aliases)"},

		"the certificate is missing": {listeners: web, hostnames: "a.cern.ch", answer: no("NoReadyListeners"), want: "ours keeps: a"},
		"and the listener with it":   {listeners: web, hostnames: "a.cern.ch", ref: "sectionName: web", answer: no("NoMatchingParent"), want: "ours keeps: a"},
		"no listener has the name":   {listeners: web, hostnames: "a.cern.ch", ref: "sectionName: gone", answer: no("NoMatchingParent"), want: "none: a"},
		"none has the hostname":      {listeners: wild, hostnames: "a.cern.ch", answer: no("NoReadyListeners"), want: "none: a"},
		"none selects the namespace": {listeners: others, hostnames: "a.cern.ch", answer: no("NoReadyListeners"), want: "none: a"},
		"none takes the kind":        {listeners: web, kind: "TLSRoute", hostnames: "a.cern.ch", answer: no("NoReadyListeners"), want: "none: a"},
	} {
		// The Gateway opts out, which hides no route.
		gateway := decode[gatewayv1.Gateway](t, `{metadata: {name: gw, annotations: {~/exclude: "true"}}, spec: {gatewayClassName: ours, listeners: [`+tc.listeners+`]}}`)
		kind, ref := cmp.Or(tc.kind, "HTTPRoute"), "{name: gw, "+tc.ref+"}"
		route := decode[RouteObject](t, `{kind: `+kind+`, metadata: {generation: 2, `+tc.metadata+`}, spec: {parentRefs: [`+ref+`], hostnames: [`+tc.hostnames+`]},
			status: {parents: [{parentRef: `+ref+`, `+cmp.Or(tc.answer, yes)+`}]}}`)
		if got := served(kind, []*Gateway{reader.ReadGateway(gateway)}, reader.ReadRoute(route)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestListenerSets(t *testing.T) {
	for _, tc := range []struct{ from, namespace, answer, want string }{
		{"All", "team", yes, "ours: a b"},
		{"Selector", "team", yes, "ours: a b"},
		{"Selector, selector: {matchLabels: {edge: x}}", "team", yes, "ours: a b"},
		{"Selector, selector: {matchLabels: {edge: x, kubernetes.io/metadata.name: team}}", "team", yes, "ours: a b"},
		{"Selector, selector: {matchLabels: {edge: x, kubernetes.io/metadata.name: other}}", "team", yes, "NoListenerSet: a b"},
		{"Selector, selector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [team]}]}", "team", yes, "NoListenerSet: a b"},
		{"Selector, selector: {matchExpressions: [{key: edge, operator: Near}]}", "team", yes, "NoListenerSet: a b"},
		{"Same", "infra", yes, "ours: a b"},
		{"Same", "team", yes, "NoListenerSet: a b"},
		{"None", "infra", yes, "NoListenerSet: a b"},
		{"null", "infra", yes, "NoListenerSet: a b"},
		{"All", "team", no("NotAllowed"), "NoListenerSet: a b"},
		{"All", "team", no("ListenersNotValid"), "ours keeps: a b"},
	} {
		gateways := []*Gateway{
			reader.ReadListenerSet(decode[gatewayv1.ListenerSet](t, `{metadata: {namespace: `+tc.namespace+`, annotations: {~/hosts: b}}, status: {`+tc.answer+`},
				spec: {parentRef: {name: gw, namespace: infra}, listeners: [{hostname: a.cern.ch}]}}`)),
			reader.ReadGateway(decode[gatewayv1.Gateway](t, `{metadata: {name: gw, namespace: infra, annotations: {~/hosts: own}},
				spec: {gatewayClassName: ours, allowedListeners: {namespaces: {from: `+tc.from+`}}}}`)),
		}
		if got, own := served(ListenerSetKind, gateways), served(GatewayKind, gateways); got != tc.want || own != "ours: own" {
			t.Errorf("%+v: got %q, and %q for the Gateway", tc, got, own)
		}
	}
}

func TestParents(t *testing.T) {
	const (
		outer, inner, one, two = "{name: outer}", "{name: inner}", "{name: outer, sectionName: one}", "{name: outer, sectionName: two}"
		set, pending, mesh     = "{kind: ListenerSet, name: set}", "{kind: ListenerSet, name: pending}", `{group: "", kind: Service, name: web}`
	)
	var gateways []*Gateway
	for _, class := range []string{"outer", "inner"} {
		gateways = append(gateways, reader.ReadGateway(decode[gatewayv1.Gateway](t, `{metadata: {name: `+class+`, namespace: infra},
			spec: {gatewayClassName: `+class+`, allowedListeners: {namespaces: {from: Same}}, listeners: [
			{name: one, protocol: HTTP, hostname: "*.cern.ch"}, {name: two, protocol: HTTP, hostname: "*.x.cern.ch"}]}}`)))
	}
	for name, status := range map[string]string{"set": yes, "pending": ""} {
		gateways = slices.Insert(gateways, 0, reader.ReadListenerSet(decode[gatewayv1.ListenerSet](t, `{metadata: {name: `+name+`, namespace: infra},
			status: {`+status+`}, spec: {parentRef: {name: inner}, listeners: [{protocol: HTTP, hostname: "*.cern.ch"}]}}`)))
	}

	for name, tc := range map[string]struct {
		spec, accepted, refused, notReady []string
		want                              string
	}{
		"moved, and the old entry stays":      {spec: []string{inner}, accepted: []string{outer, inner}, want: "inner"},
		"moved, and not answered yet":         {spec: []string{inner}, accepted: []string{outer}, want: "outer"},
		"moved, and refused":                  {spec: []string{inner}, accepted: []string{outer}, refused: []string{inner}, want: "outer"},
		"on both":                             {spec: []string{outer, inner}, accepted: []string{outer, inner}, want: "outer; inner"},
		"on two listeners":                    {spec: []string{one, outer}, accepted: []string{one, outer}, want: "outer"},
		"moved to a narrower listener":        {spec: []string{two}, accepted: []string{one, two}, want: "none"},
		"the status spells out the defaults":  {spec: []string{inner}, accepted: []string{outer, "{group: gateway.networking.k8s.io, kind: Gateway, namespace: infra, name: inner}"}, want: "inner"},
		"the status leaves out the section":   {spec: []string{one, inner}, accepted: []string{outer, inner}, want: "outer; inner"},
		"moved to a ListenerSet":              {spec: []string{set}, accepted: []string{outer, set}, want: "inner"},
		"on one that is not accepted":         {spec: []string{pending}, accepted: []string{pending}, want: "NoListenerSet"},
		"moved to an unknown kind":            {spec: []string{mesh}, accepted: []string{outer, mesh}, want: "UnknownParent"},
		"waiting for an unknown kind":         {spec: []string{mesh}, want: "UnknownParent"},
		"on an unknown kind too":              {spec: []string{mesh, outer}, accepted: []string{mesh, outer}, want: "outer"},
		"one of two is not ready":             {spec: []string{outer, inner}, accepted: []string{outer}, notReady: []string{inner}, want: "outer; inner keeps"},
		"a former parent is not ready":        {spec: []string{outer}, notReady: []string{inner}, want: "none"},
		"not ready, and the spec is narrower": {spec: []string{two}, notReady: []string{outer}, want: "none"},
	} {
		var entries []string
		for i, refs := range [][]string{tc.accepted, tc.refused, tc.notReady} {
			for _, ref := range refs {
				entries = append(entries, "{parentRef: "+ref+", "+[]string{yes, "", no("NoReadyListeners")}[i]+"}")
			}
		}
		route := decode[RouteObject](t, `{kind: HTTPRoute, metadata: {namespace: infra}, status: {parents: [`+strings.Join(entries, ", ")+`]},
			spec: {hostnames: [a.cern.ch], parentRefs: [`+strings.Join(tc.spec, ", ")+`]}}`)
		if got := strings.ReplaceAll(served("HTTPRoute", gateways, reader.ReadRoute(route)), ": a", ""); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
