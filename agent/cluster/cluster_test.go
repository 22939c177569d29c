package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"landb-alias-agent/agent/claim"
)

// relisted outlasts an informer's longest back-off.
const relisted = 2 * time.Minute

func hostsOf(s Snapshot) []string {
	var hosts []string
	for _, request := range s.Requests {
		hosts = append(hosts, request.Host)
	}
	return hosts
}

// follow watches a view as an agent does, which looks only when it is told of a
// change. The function that it returns gives the last look.
func follow(t *testing.T, view *View) func() (Snapshot, error) {
	var (
		mu       sync.Mutex
		snapshot Snapshot
		err      error
	)
	go view.Watch(t.Context(), func() {
		mu.Lock()
		defer mu.Unlock()
		snapshot, err = view.Snapshot()
	})
	return func() (Snapshot, error) {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return snapshot, err
	}
}

func TestACacheThatCanNoLongerBeListedIsDistrustedUntilItCan(t *testing.T) {
	before := []string{"shop.cern.ch"}
	for name, tc := range map[string]struct {
		answer answer
		after  []string
	}{
		"the right is withdrawn": {failure(http.StatusForbidden), before},
		"a proxy answers 404":    {proxyPage, before},
		"hosts change meanwhile": {failure(http.StatusServiceUnavailable), []string{"blog.cern.ch", "wiki.cern.ch"}},
	} {
		t.Run(name, func(t *testing.T) {
			withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
				a.hosts = before
				look := follow(t, c.ForNode("node-1"))
				wantHosts := func(want []string) {
					t.Helper()
					if s, err := look(); err != nil || !slices.Equal(hostsOf(s), want) {
						t.Fatalf("got %q, %v; want %q", hostsOf(s), err, want)
					}
				}
				time.Sleep(relisted)
				wantHosts(before)

				a.locked(func() { a.answers["/ingresses"], a.hosts = tc.answer, tc.after })
				a.endWatches("ingresses")
				time.Sleep(relisted)
				s, err := look()
				if err == nil || !strings.Contains(err.Error(), "listing Ingresses") || len(s.Requests) > 0 {
					t.Errorf("got %q, %v; want no host, and an error that names the list", hostsOf(s), err)
				}
				if _, found := s.Node("node-1"); !found {
					t.Error("the agent's own Node is missing")
				}
				if _, err := follow(t, c.NodesAndClaims())(); err != nil {
					t.Errorf("the leader's clean-up is held up too: %v", err)
				}

				a.locked(func() { clear(a.answers) })
				time.Sleep(relisted)
				wantHosts(tc.after)
			})
		})
	}
}

func TestARecoveredCacheIsNotTrustedBeforeItHoldsTheNewList(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		a.hosts = []string{"old.cern.ch"}
		view := c.ForNode("node-1")
		var recovering atomic.Bool
		go view.Watch(t.Context(), func() {
			if s, err := view.Snapshot(); err == nil && recovering.Load() && slices.Contains(hostsOf(s), "old.cern.ch") {
				t.Error("the list from before the outage is trusted")
			}
		})
		time.Sleep(relisted)
		a.locked(func() {
			a.answers["/ingresses"], a.hosts = failure(http.StatusForbidden), nil
			for i := range 2000 { // enough to keep the informer busy
				a.hosts = append(a.hosts, fmt.Sprintf("app%d.cern.ch", i))
			}
		})
		a.endWatches("ingresses")
		time.Sleep(relisted)
		recovering.Store(true)
		a.locked(func() { clear(a.answers) })
		time.Sleep(relisted)
		if s, err := view.Snapshot(); err != nil || len(s.Requests) != len(a.hosts) {
			t.Errorf("got %d hosts, %v; want all %d", len(s.Requests), err, len(a.hosts))
		}
	})
}

func TestOnlyAChangeToWhatIsKeptWakesTheLoop(t *testing.T) {
	const (
		node    = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node-1","resourceVersion":"2","labels":{"ingress":""}},%s}`
		ingress = `{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","metadata":{"name":"shop.cern.ch","resourceVersion":"2"},%s}`
	)
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		a.hosts = []string{"shop.cern.ch"}
		var woken atomic.Bool
		go c.ForNode("node-1").Watch(t.Context(), func() { woken.Store(true) })
		synctest.Wait()
		for _, tc := range []struct {
			resource, object, fields string
			wakes                    bool
		}{
			{"nodes", node, `"status":{"conditions":[{"type":"DiskPressure","status":"False"}]}`, false},
			{"nodes", node, `"status":{"conditions":[{"type":"Ready","status":"True"}]}`, true},
			{"nodes", node, `"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]}`, false},
			{"ingresses", ingress, `"spec":{"rules":[{"host":"shop.cern.ch"}]},"status":{"loadBalancer":{"ingress":[{"hostname":"lb"}]}}`, false},
			{"ingresses", ingress, `"spec":{"rules":[{"host":"blog.cern.ch"}]}`, true},
		} {
			woken.Store(false)
			if a.modify(tc.resource, fmt.Sprintf(tc.object, tc.fields)); woken.Load() != tc.wakes {
				t.Errorf("%s: woken is %t, want %t", tc.fields, !tc.wakes, tc.wakes)
			}
		}
	})
}

func TestAListIsWholeOrAnError(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		for i := range 2*pageSize + 1 {
			a.hosts = append(a.hosts, fmt.Sprintf("app%04d.cern.ch", i))
		}
		if s, err := c.Read(t.Context()); err != nil || !slices.Equal(hostsOf(s), a.hosts) {
			t.Errorf("got %d hosts, %v; want all %d", len(s.Requests), err, len(a.hosts))
		}

		a.answers[fmt.Sprint("continue=", 2*pageSize)] = failure(http.StatusGone)
		if s, err := follow(t, c.ForNode("node-1"))(); err == nil {
			t.Errorf("the last page failed, yet %d hosts are trusted", len(s.Requests))
		}
	})
}

func TestOnlyTheAPIServersOwn404MeansThatANodeIsDeleted(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		for given, deleted := range map[answer]bool{failure(http.StatusNotFound): true, proxyPage: false, failure(http.StatusForbidden): false} {
			a.answers["/nodes/node-1"] = given
			if _, exists, err := c.Node(t.Context(), "node-1"); exists || (err == nil) != deleted {
				t.Errorf("%v gives %t, %v; want deleted to be %t", given, exists, err, deleted)
			}
		}
	})
}

func TestViewsShareTheirRequestsUntilOneChanges(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		a.hosts = []string{"shop.cern.ch"}
		looks := []func() (Snapshot, error){follow(t, c.ForNode("node-1")), follow(t, c.NodesAndSources())}
		for _, host := range []string{"shop.cern.ch", "blog.cern.ch"} {
			synctest.Wait()
			a.modify("ingresses", `{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","metadata":{"name":"shop.cern.ch"},"spec":{"rules":[{"host":"`+host+`"}]}}`)
			if got, _ := looks[0](); !slices.Equal(hostsOf(got), []string{host}) {
				t.Fatalf("got %q, want %s", hostsOf(got), host)
			}
		}
		agent, _ := looks[0]()
		if leader, _ := looks[1](); &agent.Requests[0] != &leader.Requests[0] {
			t.Error("each view has a copy")
		}
		cleaner, _ := follow(t, c.NodesAndClaims())()
		if leader, _ := looks[1](); &cleaner.Nodes[0] != &leader.Nodes[0] {
			t.Error("each of the leader's views has a copy of the Nodes")
		}
	})
}

func TestPagesShrinkAroundLargeObjects(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		for i := range 2 * pageSize {
			a.hosts = append(a.hosts, fmt.Sprintf("app%04d.cern.ch", i))
		}
		a.padding = map[string]int{a.hosts[1]: pageBytes + 1}
		if s, err := c.Read(t.Context()); err != nil || !slices.Equal(hostsOf(s), a.hosts) {
			t.Errorf("got %d hosts, %v; want all %d", len(s.Requests), err, len(a.hosts))
		}
		if pages := a.lists["ingresses"]; pages <= 2 || pages > 25 {
			t.Errorf("%d pages were asked for; they should shrink, and then grow again", pages)
		}
	})
}

func TestOnlyAnInterruptedWatchCostsAList(t *testing.T) {
	for name, outage := range map[string]time.Duration{"another API server answers at once": 0, "a long outage": time.Hour} {
		t.Run(name, func(t *testing.T) {
			withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
				a.hosts = []string{"lost.cern.ch"}
				look := follow(t, c.ForNode("node-1"))
				time.Sleep(time.Hour)
				a.locked(func() {
					if lists, watches := a.lists["ingresses"], len(a.watches["ingresses"]); lists != 1 || watches < 2 {
						t.Errorf("a quiet hour took %d lists and %d watches, want one list", lists, watches)
					}
					a.hosts, a.down = []string{"restored.cern.ch"}, outage > 0
				})
				a.endWatches("ingresses")
				time.Sleep(outage)
				a.locked(func() { a.down = false })
				time.Sleep(25 * time.Second)
				if s, err := look(); err != nil || !slices.Equal(hostsOf(s), a.hosts) {
					t.Errorf("got %q, %v; want %q", hostsOf(s), err, a.hosts)
				}
			})
		})
	}
}

func TestAReportWakesOnlyThoseWhoFollowReports(t *testing.T) {
	withAPI(t, "", func(t *testing.T, a *api, c *Cluster) {
		var agent, leader atomic.Bool
		go c.ForNode("node-1").Watch(t.Context(), func() { agent.Store(true) })
		go c.NodesAndSources().Watch(t.Context(), func() { leader.Store(true) })
		synctest.Wait()
		held := claim.Lease{Holder: claim.Holder{Node: "node-2", Server: "id"}}
		for _, tc := range []struct {
			name          string
			edit          func()
			agent, leader bool
		}{
			{"a new claim", func() {}, true, true},
			{"a confirmation", func() { held.Version = "2" }, false, false},
			{"a report", func() { held.Report.Error = "locked" }, false, true},
			{"a ping", func() { held.Pinged = true }, true, true},
		} {
			tc.edit()
			leases := fake.NewClientset().CoordinationV1().Leases("landb-system")
			_, err := claim.Client{Leases: leases}.Create(t.Context(), held)
			must(t, err)
			lease, err := leases.Get(t.Context(), "landb-suffix-0", metav1.GetOptions{})
			must(t, err)
			lease.APIVersion, lease.Kind, lease.ResourceVersion = "coordination.k8s.io/v1", "Lease", held.Version
			text, err := json.Marshal(lease)
			must(t, err)
			agent.Store(false)
			leader.Store(false)
			if a.modify("leases", string(text)); agent.Load() != tc.agent || leader.Load() != tc.leader {
				t.Errorf("%s wakes the agent: %t, and the leader: %t", tc.name, agent.Load(), leader.Load())
			}
		}
	})
}

// serveGatewayAPI has discovery name the resources, each of which is empty.
func (a *api) serveGatewayAPI(resources ...string) {
	const version = "gateway.networking.k8s.io/v1"
	a.documents = map[string]string{
		"/apis":            `{"groups":[{"name":"gateway.networking.k8s.io","versions":[{"groupVersion":"` + version + `","version":"v1"}]}]}`,
		"/apis/" + version: `{"apiVersion":"v1","kind":"APIResourceList","resources":[{"name":"` + strings.Join(resources, `"},{"name":"`) + `"}]}`,
	}
	for _, resource := range resources {
		a.documents["/apis/"+version+"/"+resource] = `{"apiVersion":"` + version + `","kind":"List"}`
	}
}

func TestAFailedReadOfTheGatewayAPIIsDoubt(t *testing.T) {
	for path, given := range map[string]answer{
		"/listenersets": failure(http.StatusForbidden), "/apis?": proxyPage, "/apis/gateway.networking.k8s.io/v1?": proxyPage,
	} {
		withAPI(t, "public", func(t *testing.T, a *api, c *Cluster) {
			a.serveGatewayAPI("gateways", "listenersets")
			a.answers[path] = given
			look := follow(t, c.ForNode("node-1"))
			if _, err := look(); err == nil {
				t.Errorf("%v for %s is read as no objects", given, path)
			}
			a.locked(func() { clear(a.answers) })
			time.Sleep(relisted)
			_, err := look()
			must(t, err)
		})
	}
}

func TestOnlyDiscoveryCanSayThatThereAreNoRoutes(t *testing.T) {
	withAPI(t, "public", func(t *testing.T, a *api, c *Cluster) {
		a.serveGatewayAPI("gateways", "httproutes")
		a.answers["/grpcroutes"], a.answers["/tlsroutes"] = failure(http.StatusNotFound), failure(http.StatusNotFound)
		_, err := c.Read(t.Context())
		must(t, err)

		a.answers["/httproutes"] = failure(http.StatusNotFound)
		if _, err := c.Read(t.Context()); err == nil {
			t.Error("a 404 for a kind that is served was read as no routes")
		}
	})
}
