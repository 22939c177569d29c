package desired

import (
	"cmp"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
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
			route   RouteObject
		)
		// The Gateway opts out, so every name here is there for the route's sake.
		decode(t, &gateway, `{metadata: {name: gw, annotations: {landb.cern.ch/exclude: "true"}},
			spec: {gatewayClassName: `+cmp.Or(tc.class, "ours")+`, listeners: [`+tc.listeners+`]}}`)
		decode(t, &route, `{kind: `+cmp.Or(tc.kind, "HTTPRoute")+`, metadata: {generation: 2}, spec: {hostnames: [`+tc.hostnames+`]},
			status: {parents: [{`+cmp.Or(tc.parent, "parentRef: {name: gw}, "+accepted)+`}]}}`)
		in := Inputs{Nodes: []Node{edge("n")}, Requests: GatewayRequests([]Gateway{ReadGateway(&gateway)}, []Route{ReadRoute(&route)})}
		if got := carries(Policy{GatewayClasses: []Class{"ours"}}, in); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func decode[T any](t *testing.T, into *T, text string) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}
