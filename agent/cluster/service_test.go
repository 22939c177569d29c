package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

var publishing = desired.Policy{PublishServices: true, HostAnnotations: []string{"hosts"}}

// service is the Service "web" of a namespace, so that its EndpointSlices have a path of their own.
func service(namespace, hosts string, year int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Service","metadata":{"namespace":%q,"name":"web","annotations":{"hosts":%q},"creationTimestamp":"%d-01-01T00:00:00Z"}}`,
		namespace, hosts, year)
}

func web(namespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: "web"}
}

func slicesPath(namespace string) string {
	return "/apis/discovery.k8s.io/v1/namespaces/" + namespace + "/endpointslices"
}

func TestEndpointSlicesThatHaveNotSyncedAreDoubt(t *testing.T) {
	withPolicy(t, publishing, func(t *testing.T, a *api, c *Cluster) {
		const endpoints = `{"items":[{"metadata":{"name":"web"},"endpoints":[{"nodeName":"unset"},{"conditions":{"ready":true}},
			{"nodeName":"ready","conditions":{"ready":true}},{"nodeName":"unready","conditions":{"ready":false}}]}]}`
		a.documents = map[string]string{
			"/api/v1/services": `{"items":[` + service("old", "old.cern.ch", 2020) + `]}`, slicesPath("old"): endpoints, slicesPath("new"): endpoints,
		}
		a.answers[slicesPath("old")] = failure(http.StatusForbidden)
		look := follow(t, c.ForNode("node-1"))
		if s, err := look(); err == nil || len(s.Requests) > 0 || len(s.Nodes) != 1 {
			t.Fatalf("at the start, got %+v, %v; want an error, and the own Node alone", s, err)
		}
		wantKnown := func(namespace string) {
			t.Helper()
			a.locked(func() { clear(a.answers) })
			time.Sleep(relisted)
			if s, err := look(); err != nil || !slices.Equal(s.Endpoints[web(namespace)], []string{"ready", "unset"}) || len(s.UnknownEndpoints) > 0 {
				t.Fatalf("got %v, with %v unknown, and %v", s.Endpoints, s.UnknownEndpoints, err)
			}
		}
		wantKnown("old")

		a.locked(func() { a.answers[slicesPath("new")], a.answers[slicesPath("old")] = proxyPage, proxyPage }) // which a restart would show
		a.modify("services", service("new", "new.cern.ch", 2021))
		if s, err := look(); err != nil || len(s.Requests) != 2 || !s.UnknownEndpoints[web("new")] || len(s.Endpoints[web("old")]) == 0 {
			t.Fatalf("got %+v, %v; want only the new Service in doubt", s, err)
		}
		wantKnown("new")

		a.modify("services", service("old", "", 2020))
		a.modify("services", service("new", "", 2021))
		a.locked(func() { a.lists["endpointslices"] = 0 })
		a.endWatches("endpointslices")
		time.Sleep(time.Hour)
		if s, _ := look(); len(s.Endpoints) > 0 || a.lists["endpointslices"] > 0 {
			t.Errorf("Services out of use are still followed: %v, with %d lists", s.Endpoints, a.lists["endpointslices"])
		}
	})
}

func TestAnUnannotatedServiceWakesNobody(t *testing.T) {
	withPolicy(t, publishing, func(t *testing.T, a *api, c *Cluster) {
		var woken atomic.Bool
		view := c.ForNode("node-1")
		go view.Watch(t.Context(), func() { woken.Store(true) })
		synctest.Wait()
		for _, tc := range []struct {
			hosts string
			wakes bool
		}{{"", false}, {" ", false}, {"web.cern.ch", true}, {"WEB.cern.ch,", false}, {"", true}} {
			woken.Store(false)
			if a.modify("services", service("shop", tc.hosts, 2020)); woken.Load() != tc.wakes {
				t.Errorf("%q: woken is %t", tc.hosts, !tc.wakes)
			}
		}
		if s, err := view.Snapshot(); err != nil || len(s.Hostless) != 1 {
			t.Errorf("got %v, %v; want the Service still known", s.Hostless, err)
		}
	})
}

func TestTheNewestServicePastTheLimitIsNotFollowed(t *testing.T) {
	withPolicy(t, publishing, func(t *testing.T, a *api, c *Cluster) {
		items := []string{service("a-newcomer", "new.cern.ch", 2021)}
		for i := range source.MaxServices {
			items = append(items, service(fmt.Sprint("team-", i), "old.cern.ch", 2020))
		}
		a.documents = map[string]string{"/api/v1/services": `{"items":[` + strings.Join(items, ",") + `]}`}
		s, err := c.Read(t.Context())
		must(t, err)
		if len(s.Skipped) != 1 || s.Skipped[0].Value != "new.cern.ch" || !s.UnknownEndpoints[web("a-newcomer")] || a.lists["endpointslices"] != source.MaxServices {
			t.Errorf("got %v skipped and %v unknown, after %d lists", s.Skipped, s.UnknownEndpoints, a.lists["endpointslices"])
		}
	})
}
