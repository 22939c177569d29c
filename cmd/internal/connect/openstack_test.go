package connect

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"landb-alias-agent/cmd/internal/settings"
)

func TestAMissingDefaultSecretNamesTheAlternatives(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status := apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, "it").Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_ = json.NewEncoder(w).Encode(status)
	}))
	defer server.Close()
	k := Kubernetes{Core: coreclient.NewForConfigOrDie(&rest.Config{Host: server.URL}), settings: &settings.Settings{}}

	for name, want := range map[string]bool{"cloud-config": true, "mine": false} {
		k.settings.CloudConfigSecret.Namespace, k.settings.CloudConfigSecret.Name = "kube-system", name
		_, err := k.ToOpenStack(t.Context(), nil)
		if !apierrors.IsNotFound(err) || Passing(err) {
			t.Fatalf("%s: got %v, want it to stop the start as not found", name, err)
		}
		for _, alternative := range []string{"kube-system/os-trustee", "openstack-system/cloud-config"} {
			if strings.Contains(err.Error(), alternative) != want {
				t.Errorf("%s: got %v; want %s named: %t", name, err, alternative, want)
			}
		}
	}
}
