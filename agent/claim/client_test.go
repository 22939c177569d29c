package claim

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

func TestAProxys404SaysNothingOfAClaim(t *testing.T) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	leases := Client{coordinationclient.NewForConfigOrDie(&rest.Config{Host: proxy.URL}).Leases("landb-system")}
	if err := leases.Delete(t.Context(), Lease{}); err == nil {
		t.Error("the claim counts as given back")
	}
	if _, err := leases.NodeLease(t.Context(), "a"); err == nil {
		t.Error("the node counts as having no Lease")
	}
	if _, err := leases.Update(t.Context(), Lease{}); err == nil || errors.Is(err, ErrConflict) {
		t.Errorf("got %v, want an error other than a conflict", err)
	}
}
