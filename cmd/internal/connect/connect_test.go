package connect

import (
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyTheAPIServersOwnRefusalStopsTheStart(t *testing.T) {
	secrets := schema.GroupResource{Resource: "secrets"}
	page := func(status int) error {
		return apierrors.NewGenericServerResponse(status, http.MethodGet, secrets, "", "a proxy's page", 0, true)
	}
	for err, want := range map[error]bool{
		apierrors.NewNotFound(secrets, "a"):       false,
		apierrors.NewForbidden(secrets, "a", nil): false,
		apierrors.NewServiceUnavailable("away"):   true,
		page(http.StatusNotFound):                 true,
		page(http.StatusForbidden):                true,
	} {
		if got := Passing(&apiError{err}); got != want {
			t.Errorf("%v: passing is %t, want %t", err, got, want)
		}
	}
}
