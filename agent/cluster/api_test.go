package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

func TestMain(m *testing.M) {
	// One of the default handlers paces errors from a real instant, which on a fake clock is decades away.
	utilruntime.ErrorHandlers = nil //nolint:reassign // It is there to be replaced.
	klog.SetLogger(logr.Discard())
	m.Run()
}

// api is an API server in memory, with the ingress node "node-1". A real one
// would keep these tests waiting for the informers' back-off.
type api struct {
	mu sync.Mutex
	// hosts each have an Ingress.
	hosts []string
	// documents are served as they are, by path.
	documents map[string]string
	// answers take the place of the normal answer to requests whose URI has the key in it.
	answers map[string]answer
	// watches are the open ones, by resource.
	watches map[string][]io.WriteCloser
	// lists counts the pages asked for, by resource.
	lists map[string]int
	// padding is the size of each Ingress, by host.
	padding map[string]int
	// down refuses connections.
	down bool
}

type answer struct {
	status int
	body   string
}

var proxyPage = answer{http.StatusNotFound, "<html><h1>404 Not Found</h1></html>"}

func failure(status int) answer {
	reason := http.StatusText(status)
	return answer{status, fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":%q}`,
		status, strings.ReplaceAll(reason, " ", ""), reason)}
}

// withAPI runs a test on a fake clock.
func withAPI(t *testing.T, gatewayClasses string, test func(*testing.T, *api, *Cluster)) {
	t.Helper()
	withPolicy(t, desired.Policy{GatewayClasses: source.ParseClasses(gatewayClasses)}, test)
}

func withPolicy(t *testing.T, policy desired.Policy, test func(*testing.T, *api, *Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		a := &api{answers: map[string]answer{}, watches: map[string][]io.WriteCloser{}, lists: map[string]int{}}
		selectors, err := desired.ParseNodeLabels("ingress")
		must(t, err)
		policy.IngressNodes = selectors
		c, err := New(&rest.Config{Host: "api.test", Transport: a, QPS: -1}, "landb-system", policy)
		must(t, err)
		test(t, a, c)
	})
}

func (a *api) locked(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

// endWatches cuts watches short.
func (a *api) endWatches(resource string) {
	a.locked(func() {
		for _, watch := range a.watches[resource] {
			_ = watch.Close()
		}
	})
}

// modify tells the watches of a resource about an edited object, and waits for the effect.
func (a *api) modify(resource, object string) {
	var watches []io.WriteCloser
	a.locked(func() { watches = a.watches[resource] })
	for _, watch := range watches {
		_, _ = fmt.Fprintf(watch, `{"type":"MODIFIED","object":%s}`, object) // fails only if the watch has ended
	}
	synctest.Wait()
}

func (a *api) RoundTrip(r *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down {
		return nil, syscall.ECONNREFUSED
	}
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	if !query.Has("watch") {
		a.lists[resource]++
	}
	for part, given := range a.answers {
		if strings.Contains(r.URL.RequestURI(), part) {
			return given.response(), nil
		}
	}
	if query.Has("watch") {
		response := answer{http.StatusOK, "{}"}.response()
		events, end := io.Pipe()
		response.Body, a.watches[resource] = events, append(a.watches[resource], end)
		timeout, _ := strconv.Atoi(query.Get("timeoutSeconds"))
		go func() {
			backoff.Sleep(r.Context(), time.Duration(timeout)*time.Second)
			_ = end.Close()
		}()
		return response, nil
	}
	if document, found := a.documents[r.URL.Path]; found {
		return answer{http.StatusOK, document}.response(), nil
	}

	var (
		items []string
		next  string
	)
	switch resource {
	case "nodes":
		items = []string{`{"metadata":{"name":"node-1","labels":{"ingress":""}}}`}
	case "ingresses":
		first, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		page := a.hosts[first:]
		if limit = cmp.Or(limit, len(page)); len(page) > limit {
			page, next = page[:limit], strconv.Itoa(first+limit)
		}
		for _, host := range page {
			items = append(items, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"rules":[{"host":%[1]q}]}%s}`, host, strings.Repeat(" ", a.padding[host])))
		}
	}
	list := fmt.Sprintf(`{"metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
	return answer{http.StatusOK, list}.response(), nil
}

func (a answer) response() *http.Response {
	recorder := httptest.NewRecorder()
	if json.Valid([]byte(a.body)) {
		recorder.Header().Set("Content-Type", "application/json")
	} else {
		recorder.Header().Set("Content-Type", "text/html")
	}
	recorder.WriteHeader(a.status)
	_, _ = recorder.WriteString(a.body)
	return recorder.Result()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
