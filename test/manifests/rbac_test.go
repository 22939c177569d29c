package manifests_test

import (
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestServiceAccountMayDoThisAndNoMore(t *testing.T) {
	install(t)
	const (
		leases  = "coordination.k8s.io"
		ingress = "networking.k8s.io"
		gateway = "gateway.networking.k8s.io"
	)
	verbs := strings.Fields("get list watch create update patch delete deletecollection")
	for _, tc := range []struct{ group, resource, namespace, name, allowed string }{
		{"", "nodes", "", "", "get list watch"},
		{"", "nodes/status", "", "", ""},
		{"", "nodes/proxy", "", "", ""},
		{ingress, "ingresses", "", "", "list watch"},
		{ingress, "ingressclasses", "", "", "list watch"},
		{gateway, "gateways", "", "", "list watch"},
		{gateway, "listenersets", "", "", "list watch"},
		{gateway, "httproutes", "", "", "list watch"},
		{gateway, "grpcroutes", "", "", "list watch"},
		{gateway, "tlsroutes", "", "", "list watch"},
		{"", "services", "", "", "list watch"},
		{"discovery.k8s.io", "endpointslices", "", "", "list watch"},
		{"landb.cern.ch", "landbaliases", "", "", "get list watch create update delete"},
		{"", "namespaces", "", "kube-system", "get"},
		{"", "namespaces", "", "default", ""},
		{"", "events", "default", "", "create patch"},
		{"", "events", "shop", "", "create patch"},
		{leases, "leases", namespace, "", "get list watch create update delete"},
		{leases, "leases", "kube-system", "kube-scheduler", ""},
		{leases, "leases", "kube-node-lease", "", ""},
		{"", "secrets", "kube-system", "cloud-config", "get"},
		{"", "secrets", "kube-system", "other", ""},
		{"", "secrets", "kube-system", "", ""},
		{"", "secrets", namespace, "cloud-config", ""},
		{"", "pods", namespace, "", ""},
		{"apps", "daemonsets", namespace, name, ""},
	} {
		resource, subresource, _ := strings.Cut(tc.resource, "/")
		var allowed []string
		for _, verb := range verbs {
			review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{
					User:   "system:serviceaccount:" + namespace + ":" + name,
					Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace},
					ResourceAttributes: &authorizationv1.ResourceAttributes{
						Verb: verb, Group: tc.group, Resource: resource, Subresource: subresource, Namespace: tc.namespace, Name: tc.name,
					},
				},
			}, metav1.CreateOptions{})
			check(t, err)
			if review.Status.Allowed {
				allowed = append(allowed, verb)
			}
		}
		if !slices.Equal(allowed, strings.Fields(tc.allowed)) {
			t.Errorf("%s named %q in namespace %q: may %v, want [%s]", tc.resource, tc.name, tc.namespace, allowed, tc.allowed)
		}
	}
}
