package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/agent/source"
)

func TestRoutes(t *testing.T) {
	const accepted = `conditions: [{type: Accepted, status: "True", observedGeneration: 1}]`
	for name, tc := range map[string]struct{ class, listeners, kind, hostnames, parent, want string }{
		"a listener with no hostname takes any": {
			listeners: `{protocol: HTTP}`, hostnames: "a.cern.ch", want: "a--load-1-",
		},
		"a wildcard listener narrows the route": {
			listeners: `{protocol: HTTP, hostname: "*.x.cern.ch"}`, hostnames: "a.b.x.cern.ch, x.cern.ch",
			want: "a.b.x--load-1- Excluded NotAccepted",
		},
		"a listener narrows a wildcard route": {
			listeners: `{protocol: HTTP, hostname: a.cern.ch}`, hostnames: `"*.cern.ch"`, want: "a--load-1- Excluded NotAccepted",
		},
		"a route with no hostname takes the listener's": {
			listeners: `{protocol: HTTP, hostname: a.cern.ch}`, want: "a--load-1- Excluded",
		},
		"only the named listener counts": {
			listeners: `{name: one, protocol: HTTP, hostname: a.cern.ch}, {name: two, protocol: HTTP}`, hostnames: "b.cern.ch",
			parent: "parentRef: {name: gw, sectionName: one}, " + accepted, want: "Excluded NotAccepted",
		},
		"only listeners of the route's protocol count": {
			listeners: `{protocol: TLS, hostname: a.cern.ch}, {protocol: HTTP}`, kind: "TLSRoute", hostnames: "a.cern.ch, b.cern.ch",
			want: "a--load-1- Excluded NotAccepted",
		},
		"not accepted": {
			listeners: `{protocol: HTTP}`, hostnames: "a.cern.ch",
			parent: `parentRef: {name: gw}, conditions: [{type: Accepted, status: "False"}]`, want: "NotAccepted",
		},
		"accepted by a Service of the same name": {
			listeners: `{protocol: HTTP}`, hostnames: "a.cern.ch",
			parent: `parentRef: {name: gw, group: "", kind: Service}, ` + accepted, want: "UnknownParent",
		},
		"accepted in another namespace": {
			listeners: `{protocol: HTTP}`, hostnames: "a.cern.ch",
			parent: `parentRef: {name: gw, namespace: other}, ` + accepted, want: "NotAccepted",
		},
		"another class": {class: "theirs", listeners: `{protocol: HTTP}`, hostnames: "a.cern.ch", want: "ClassNotAdmitted"},
	} {
		var (
			gateway gatewayv1.Gateway
			route   source.RouteObject
		)
		// The Gateway opts out, so every name here is there for the route's sake.
		decode(t, &gateway, `{metadata: {name: gw, annotations: {landb.cern.ch/exclude: "true"}},
			spec: {gatewayClassName: `+cmp.Or(tc.class, "ours")+`, listeners: [`+tc.listeners+`]}}`)
		decode(t, &route, `{kind: `+cmp.Or(tc.kind, "HTTPRoute")+`, metadata: {generation: 2}, spec: {hostnames: [`+tc.hostnames+`]},
			status: {parents: [{`+cmp.Or(tc.parent, "parentRef: {name: gw}, "+accepted)+`}]}}`)
		in := inputsOf("", source.GatewaySources([]*source.Gateway{new(source.ReadGateway(&gateway))}, []*source.Route{new(source.ReadRoute(&route))})...)
		if got := carries(Policy{GatewayClasses: []source.Class{"ours"}}, in); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestParents(t *testing.T) {
	const (
		outer, inner, one, two = "{name: outer}", "{name: inner}", "{name: outer, sectionName: one}", "{name: outer, sectionName: two}"
		set, pending, mesh     = "{kind: ListenerSet, name: set}", "{kind: ListenerSet, name: pending}", `{group: "", kind: Service, name: web}`
		yes                    = `conditions: [{type: Accepted, status: "True"}]`
	)
	var gateways []*source.Gateway
	for _, class := range []string{"outer", "inner"} {
		var g gatewayv1.Gateway
		decode(t, &g, `{metadata: {name: `+class+`, namespace: infra}, spec: {gatewayClassName: `+class+`, listeners: [
			{name: one, protocol: HTTP, hostname: "*.cern.ch"}, {name: two, protocol: HTTP, hostname: "*.x.cern.ch"}]}}`)
		gateways = append(gateways, new(source.ReadGateway(&g)))
	}
	for name, status := range map[string]string{"set": yes, "pending": ""} {
		var s gatewayv1.ListenerSet
		decode(t, &s, `{metadata: {name: `+name+`, namespace: infra}, status: {`+status+`},
			spec: {parentRef: {name: inner}, listeners: [{protocol: HTTP, hostname: "*.cern.ch"}]}}`)
		gateways = slices.Insert(gateways, 0, new(source.ReadListenerSet(&s)))
	}
	policy := Policy{GatewayClasses: []source.Class{"outer", "inner"}}
	for _, skip := range policy.Decide(inputsOf("", source.GatewaySources(gateways, nil)...), now).Skipped() {
		if !skip.Quiet() {
			t.Errorf("%s gets an Event: %s", skip.Object, skip)
		}
	}

	for name, tc := range map[string]struct {
		spec, accepted, refused []string
		hostless                bool
		want                    string
	}{
		"moved, and the old entry stays":     {spec: []string{inner}, accepted: []string{outer, inner}, want: "inner"},
		"moved, and not answered yet":        {spec: []string{inner}, accepted: []string{outer}, want: "outer"},
		"moved, and refused":                 {spec: []string{inner}, accepted: []string{outer}, refused: []string{inner}, want: "outer"},
		"on both":                            {spec: []string{outer, inner}, accepted: []string{outer, inner}, want: "outer inner"},
		"on two listeners":                   {spec: []string{one, outer}, accepted: []string{one, outer}, want: "outer"},
		"moved to a narrower listener":       {spec: []string{two}, accepted: []string{one, two}, want: "NotAccepted"},
		"the status spells out the defaults": {spec: []string{inner}, accepted: []string{outer, "{group: gateway.networking.k8s.io, kind: Gateway, namespace: infra, name: inner}"}, want: "inner"},
		"the status leaves out the section":  {spec: []string{one, inner}, accepted: []string{outer, inner}, want: "outer inner"},
		"moved to a ListenerSet":             {spec: []string{set}, accepted: []string{outer, set}, want: "inner"},
		"on one that is not accepted":        {spec: []string{pending}, accepted: []string{pending}, want: "NoListenerSet"},
		"moved to an unknown kind":           {spec: []string{mesh}, accepted: []string{outer, mesh}, want: "UnknownParent"},
		"waiting for an unknown kind":        {spec: []string{mesh}, want: "UnknownParent"},
		"on an unknown kind too":             {spec: []string{mesh, outer}, accepted: []string{mesh, outer}, want: "outer"},
		"a redirect on a wildcard listener":  {spec: []string{outer}, accepted: []string{outer}, hostless: true},
	} {
		var entries []string
		for _, ref := range tc.accepted {
			entries = append(entries, "{parentRef: "+ref+", "+yes+"}")
		}
		for _, ref := range tc.refused {
			entries = append(entries, "{parentRef: "+ref+"}")
		}
		var object source.RouteObject
		decode(t, &object, "{kind: HTTPRoute, metadata: {namespace: infra}, status: {parents: ["+strings.Join(entries, ", ")+"]}}")
		decode(t, &object.Spec.ParentRefs, "["+strings.Join(tc.spec, ", ")+"]")
		if !tc.hostless {
			object.Spec.Hostnames = []gatewayv1.Hostname{"a.cern.ch"}
		}
		in := inputsOf("", source.GatewaySources(gateways, []*source.Route{new(source.ReadRoute(&object))})...)
		var got []string
		for _, r := range in.Requests {
			if _, why := policy.Decide(in, now).Judge(r); r.Object.Kind == "HTTPRoute" {
				got = append(got, cmp.Or(string(why), strings.Trim(fmt.Sprint(r.Classes), "[]")))
			}
		}
		if strings.Join(got, " ") != tc.want || tc.hostless != (len(in.Hostless) > 0) {
			t.Errorf("%s: got %q, and %v as hostless; want %q", name, got, in.Hostless, tc.want)
		}
	}
}

func decode[T any](t *testing.T, into *T, text string) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}
