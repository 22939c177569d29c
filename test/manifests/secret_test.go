package manifests_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/helm"
)

func TestAnotherSecretComesWithItsRole(t *testing.T) {
	// The overlays change RBAC, which the other tests read in the shared cluster.
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	check(t, err)
	defer plane.Stop()
	run := func(args ...string) {
		t.Helper()
		_, err := plane.Kubectl(t.Context(), args...)
		check(t, err)
	}
	readable := func(ctx context.Context) (secrets []string) {
		for _, secret := range []string{"kube-system/cloud-config", "kube-system/os-trustee", "openstack-system/cloud-config", "openstack-system/os-trustee"} {
			in, secretName, _ := strings.Cut(secret, "/")
			review, err := plane.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{
					User:               "system:serviceaccount:" + namespace + ":" + name,
					ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Namespace: in, Name: secretName},
				},
			}, metav1.CreateOptions{})
			if err == nil && review.Status.Allowed {
				secrets = append(secrets, secret)
			}
		}
		return secrets
	}

	run("create", "namespace", "openstack-system")
	for overlay, secret := range map[string]string{"os-trustee": "kube-system/os-trustee", "capi-helm": "openstack-system/cloud-config"} {
		dir := manifests + "/overlays/" + overlay
		objects := kustomize(t, dir)
		if got := variable(helm.Pod(t, objects).Spec.Containers[0], "LANDB_CLOUD_CONFIG_SECRET"); got != secret {
			t.Errorf("%s: the agent reads %q, want %q", overlay, got, secret)
		}
		if slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == "secret-name" }) {
			t.Errorf("%s: the component's input would be applied", overlay)
		}

		run("apply", "--warnings-as-errors", "--kustomize", dir)
		var got []string
		if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, wait.ForeverTestTimeout, true, func(ctx context.Context) (bool, error) {
			got = readable(ctx) // the authorizer follows its own cache
			return slices.Equal(got, []string{secret}), nil
		}) != nil {
			t.Errorf("%s: the agent may read %q, want only %q", overlay, got, secret)
		}
		run("delete", "roles,rolebindings", "--all-namespaces", "--field-selector=metadata.name="+name+"-cloud-config")
	}
}
