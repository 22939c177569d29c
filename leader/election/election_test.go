package election

import (
	"net/http"
	"net/http/httptest"
	"testing"

	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

func TestAProxys404DoesNotMeanThatNobodyLeads(t *testing.T) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	lock := NewLock(coordinationclient.NewForConfigOrDie(&rest.Config{Host: proxy.URL}), "landb-system", "")
	if _, _, err := Current(t.Context(), lock); err == nil {
		t.Error("the Lease counts as vacant")
	}
}
