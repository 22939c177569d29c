package nova_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

func TestEachCallIsOneRequestAndIsCounted(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		wantCount(t, "calls by New", len(r.cloud.Calls()), 0)
		r.server.SetMetadata(map[string]string{"theirs": "x", "landb-alias 2": "old"})

		id, err := r.Find(ctx, nova.Locator{NodeName: "node-1"})
		must(t, err)
		must(t, r.Delete(ctx, id, "landb-alias 2"))
		must(t, r.Delete(ctx, id, "landb-alias 2"))
		merged, err := r.Update(ctx, id, landb.Metadata{"landb-set": "A B"})
		must(t, err)
		read, err := r.Metadata(ctx, id)
		must(t, err)
		if want := (landb.Metadata{"theirs": "x", "landb-set": "A B"}); !maps.Equal(merged, want) || !maps.Equal(read, want) {
			t.Errorf("merged %v and read %v, want %v", merged, read, want)
		}
		for quota, want := range map[int]int{0: 128, 5: 5, -1: math.MaxInt32} {
			r.cloud.SetQuota(quota)
			got, err := r.Quota(ctx)
			must(t, err)
			wantCount(t, "quota", got, want)
		}
		must(t, r.list(ctx))
		if got, err := r.Project(ctx); got != r.cloud.Credentials().ProjectName+" (cern)" {
			t.Errorf("project is %q, %v", got, err)
		}
		r.server.Delete()
		wantError(t, r.get(ctx), nova.Gone, "could not be found. (req-")

		ours := r.cloud.Calls().Where(func(c standin.Call) bool { return strings.HasPrefix(c.UserAgent, "tester/1 ") })
		wantCount(t, "requests", len(ours), 11)
		wantCount(t, "histograms", testutil.CollectAndCount(r.metrics, "landb_openstack_api_duration_seconds"), 7)
		must(t, testutil.GatherAndCompare(r.metrics, strings.NewReader(`
# HELP landb_openstack_api_calls_total Requests sent to OpenStack, by operation and result.
# TYPE landb_openstack_api_calls_total counter
landb_openstack_api_calls_total{operation="authenticate",result="success"} 1
landb_openstack_api_calls_total{operation="delete_metadatum",result="success"} 2
landb_openstack_api_calls_total{operation="get_limits",result="success"} 3
landb_openstack_api_calls_total{operation="get_metadata",result="error"} 1
landb_openstack_api_calls_total{operation="get_metadata",result="success"} 1
landb_openstack_api_calls_total{operation="get_server_id",result="success"} 1
landb_openstack_api_calls_total{operation="list_servers",result="success"} 1
landb_openstack_api_calls_total{operation="update_metadata",result="success"} 1
`), "landb_openstack_api_calls_total"))
	})
}

func TestFind(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		find := func(name, providerID string) (nova.ServerID, error) {
			return r.Find(t.Context(), nova.Locator{NodeName: name, ProviderID: providerID})
		}
		for _, prefix := range []string{"openstack:///", "openstack://", "openstack://cern/"} {
			if id, err := find("other", prefix+strings.ToUpper(r.server.ID)); id != r.id {
				t.Errorf("%s: got %q, %v", prefix, id, err)
			}
		}
		_, err := find("node-1", "openstack://pdc/"+r.server.ID)
		wantError(t, err, nova.Foreign, `not in region "cern"`)
		_, err = find("node-1", "kind://docker/node-1")
		wantError(t, err, nova.Foreign, "neither")
		wantCount(t, "Nova calls for providerIDs", len(r.cloud.Calls().Nova()), 0)

		for _, name := range []string{"node-10", "twin", "Twin.cern.ch"} {
			r.cloud.AddServer(name)
		}
		odd := r.cloud.AddServer("A(b+&c.CERN.CH")
		for name, want := range map[string]string{"node-1": r.server.ID, "node-1.cern.ch": r.server.ID, "a(b+&c": odd.ID} {
			if id, err := find(name, ""); string(id) != want {
				t.Errorf("%s: got %q, %v", name, id, err)
			}
		}
		if id, err := find("node-1", "rke2://node-10"); id != r.id {
			t.Errorf("with RKE2's providerID: got %q, %v", id, err)
		}
		_, err = find("node.1", "")
		wantError(t, err, nova.NoServer, `"node.1"`)
		_, err = find("twin", "")
		wantError(t, err, nova.Ambiguous, "2 servers")
	})
}

func TestErrorKinds(t *testing.T) {
	answer := func(f standin.Fault) func(rig) {
		return func(r rig) { r.cloud.Inject(standin.Always(standin.Call.IsNova, f)) }
	}
	refuse := func(status int) func(rig) { return func(r rig) { r.cloud.Refuse(status, "app") } }
	const another = `{"itemNotFound":{"code":404,"message":"Instance 0000 could not be found."}}`
	for name, tc := range map[string]struct {
		arrange func(rig)
		kind    nova.Kind
		text    string
	}{
		"LANDB 400":            {refuse(400), nova.Refused, "Nova answered 400"},
		"LANDB 404":            {refuse(404), nova.Refused, "Nova answered 404"},
		"LANDB 500":            {refuse(500), nova.Refused, "Unexpected API Error"},
		"deleted":              {func(r rig) { r.server.Delete() }, nova.Gone, "could not be found"},
		"another server's 404": {answer(standin.Respond(404, nil, another)), nova.Refused, "404"},
		"quota":                {func(r rig) { r.cloud.SetQuota(0) }, nova.OverQuota, "exceeds 0"},
		"unified limits": {func(r rig) {
			r.server.SetMetadata(map[string]string{"theirs": "x"})
			r.cloud.SetUnifiedLimits(true)
			r.cloud.SetQuota(1)
		}, nova.OverQuota, "over limit of 1"},
		"policy":              {answer(standin.Forbidden()), nova.Outage, "403"},
		"locked":              {func(r rig) { r.server.SetLocked(true) }, nova.Outage, "is locked (req-"},
		"proxy 404":           {answer(standin.ProxyError(404)), nova.Outage, "404"},
		"proxy 502":           {answer(standin.ProxyError(502)), nova.Outage, "502"},
		"every token refused": {answer(standin.ProxyError(401)), nova.Outage, "401"},
		"dropped":             {answer(standin.Drop()), nova.Outage, "writing metadata"},
		"hanging":             {answer(standin.Hang()), nova.Outage, "no answer in 60 s"},
		"long message":        {answer(standin.Respond(409, nil, `{"x":{"message":"a\n\u001b`+strings.Repeat("b", 999)+`"}}`)), nova.Outage, "a " + strings.Repeat("b", 298) + "..."},
		"Keystone 500":        {func(r rig) { r.cloud.Inject(standin.Always(isLogin, standin.InternalError())) }, nova.Outage, "Keystone answered 500"},
		"Keystone 404":        {func(r rig) { r.cloud.Inject(standin.Always(isLogin, standin.ProxyError(404))) }, nova.Outage, "check auth-url"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r rig) {
				tc.arrange(r)
				wantError(t, r.post(t.Context()), tc.kind, tc.text)
			})
		})
	}
}

func TestDoubtIsNeverEmptyOrDone(t *testing.T) {
	for name, fault := range map[string]standin.Fault{
		"no object":  standin.Respond(200, nil, `{}`),
		"nulls":      standin.Respond(200, nil, `{"metadata":null,"servers":null,"limits":null}`),
		"short list": standin.Respond(200, nil, `{"servers":[{"id":"a1","name":"a"}]}`),
		"no body":    standin.Respond(200, nil, ``),
		"cut short":  standin.Respond(200, nil, `{"metadata":{},"servers":[]`),
		"login page": standin.ProxyError(200),
		"proxy 404":  standin.ProxyError(404),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r rig) {
				r.cloud.Inject(standin.Always(standin.Call.IsNova, fault))
				_, err := r.Quota(t.Context())
				for _, err := range []error{err, r.get(t.Context()), r.post(t.Context()), r.list(t.Context()), r.Delete(t.Context(), r.id, "k")} {
					wantError(t, err, nova.Outage, "")
				}
			})
		})
	}
	withRig(t, func(t *testing.T, r rig) {
		r.server.SetCellDown(true)
		wantError(t, r.get(t.Context()), nova.Outage, "500")
		r.server.SetCellDown(false)
		r.server.Delete()
		wantError(t, r.Delete(t.Context(), r.id, "k"), nova.Gone, "404")
	})
}

func TestRetryAfter(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for header, want := range map[string]time.Duration{
			"7": 7 * time.Second, date(time.Minute): time.Minute, date(-time.Minute): 0, "-1": 0, "soon": 0,
			"99999999999999999999": 15 * time.Minute, date(time.Hour): 15 * time.Minute,
		} {
			r.cloud.Inject(standin.Times(1, standin.Call.IsNova, standin.Respond(429, http.Header{"Retry-After": {header}}, "")))
			if got := nova.RetryAfter(fmt.Errorf("wrapped: %w", r.get(t.Context()))); got != want {
				t.Errorf("%q gives %v, want %v", header, got, want)
			}
		}
	})
}

func TestTextCannotChangeTheURL(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		for _, text := range []string{"", ".", "..", "../..", "a/b", "a?b", "a#b", "a%2Fb", "a\n"} {
			wantError(t, r.Delete(t.Context(), r.id, text), nova.Outage, "not a metadata key")
			wantError(t, r.Delete(t.Context(), nova.ServerID(text), "k"), nova.Foreign, "not a server id")
		}
		wantCount(t, "calls", len(r.cloud.Calls()), 0)
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		withRig(t, func(t *testing.T, r rig) {
			redirect := standin.Respond(status, http.Header{"Location": {r.cloud.URL() + "/elsewhere"}}, "")
			r.cloud.Inject(standin.Times(1, isLogin, redirect))
			r.cloud.Inject(standin.Always(standin.Call.IsWrite, redirect))
			wantError(t, r.post(t.Context()), nova.Outage, fmt.Sprint("Keystone answered ", status))
			wantError(t, r.post(t.Context()), nova.Outage, fmt.Sprint("Nova answered ", status))
			wantCount(t, "calls", len(r.cloud.Calls()), 3)
		})
	}
}

func TestListFollowsPages(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.server.SetMetadata(map[string]string{"k": "v"})
		for i := range 1999 {
			r.cloud.AddServer(fmt.Sprint("vm-", i))
		}
		var progress []int
		servers, err := r.List(t.Context(), func(n int) { progress = append(progress, n) })
		must(t, err)
		if last := servers[len(servers)-1]; !slices.Equal(progress, []int{1000, 2000, 2000}) || last.ID != r.id || last.Name != "node-1" || last.Metadata["k"] != "v" {
			t.Errorf("progress %v, last server %+v", progress, last)
		}
	})
}

func TestEachPageHasItsOwnTimeLimitTokenAndCount(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		for i := range 2499 {
			r.cloud.AddServer(fmt.Sprint("vm-", i))
		}
		r.cloud.Inject(standin.Always(standin.Call.IsNova, standin.Slow(50*time.Second)))
		servers, err := r.List(t.Context(), func(int) { r.cloud.ExpireTokens() })
		must(t, err)
		wantCount(t, "servers", len(servers), 2500)
		must(t, testutil.GatherAndCompare(r.metrics, strings.NewReader(`
# HELP landb_openstack_api_calls_total Requests sent to OpenStack, by operation and result.
# TYPE landb_openstack_api_calls_total counter
landb_openstack_api_calls_total{operation="authenticate",result="success"} 3
landb_openstack_api_calls_total{operation="list_servers",result="error"} 2
landb_openstack_api_calls_total{operation="list_servers",result="success"} 3
`), "landb_openstack_api_calls_total"))
	})
}

func TestListEndsAndIgnoresLinks(t *testing.T) {
	page := func(first, size int) standin.Fault {
		servers := make([]string, size)
		for i := range servers {
			servers[i] = fmt.Sprintf(`{"id":"s%d","metadata":{}}`, first+i)
		}
		return standin.Respond(200, nil, `{"servers":[`+strings.Join(servers, ",")+`],"servers_links":[{"rel":"next","href":"/elsewhere"}]}`)
	}
	for step, text := range map[int]string{0: "do not advance", 1000: "more than 50000 servers"} {
		withRig(t, func(t *testing.T, r rig) {
			first := 0
			r.cloud.Inject(func(c standin.Call) standin.Fault {
				if c.Op != standin.OpListServers {
					return nil
				}
				first += step
				return page(first, 1000)
			})
			wantError(t, r.list(t.Context()), nova.Outage, text)
		})
	}
}

// meter counts the bytes that are read of replies, and gives them a status.
type meter struct {
	cloud  *standin.Cloud
	status int
	read   int
}

func (m *meter) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := m.cloud.RoundTrip(r)
	if err == nil && m.status != 0 {
		// The end spares the machine's memory if the client has no limit of its own.
		response.StatusCode, response.Body = m.status, io.NopCloser(io.TeeReader(io.LimitReader(response.Body, 64<<20), m))
	}
	return response, err
}

func (m *meter) Write(p []byte) (int, error) {
	m.read += len(p)
	return len(p), nil
}

func TestEndlessRepliesAreCutOff(t *testing.T) {
	for doing, tc := range map[string]struct {
		call     func(rig, context.Context) error
		limitMiB int
	}{
		"logging in":       {rig.get, 1},
		"reading metadata": {rig.get, 1},
		"writing metadata": {rig.post, 1},
		"listing servers":  {rig.list, 16},
	} {
		// The body of an error is read too, for its message.
		for status, text := range map[int]string{200: fmt.Sprintf("the reply is larger than %d MiB", tc.limitMiB), 503: ""} {
			t.Run(fmt.Sprint(doing, " ", status), func(t *testing.T) {
				withRig(t, func(t *testing.T, r rig) {
					m := &meter{cloud: r.cloud}
					var err error
					r.Client, err = nova.New(t.Context(), nova.Options{Secret: r.secret.read, Transport: m})
					must(t, err)
					if doing != "logging in" {
						must(t, r.get(t.Context()))
					}
					m.status = status
					r.cloud.Inject(func(standin.Call) standin.Fault { return standin.Endless() })
					wantError(t, tc.call(r, t.Context()), nova.Outage, doing+": "+text)
					if limit := tc.limitMiB << 20; m.read > limit+1 { // one more shows that there is more
						t.Errorf("%d bytes were read, want at most %d", m.read, limit+1)
					}
				})
			})
		}
	}
}

func TestAPageTenTimesTheUsualSizeIsRead(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		metadata := map[string]string{}
		for i := range 40 {
			metadata[fmt.Sprint("key-", i)] = strings.Repeat("x", 255)
		}
		for i := range 999 {
			r.cloud.AddServer(fmt.Sprint("vm-", i)).SetMetadata(metadata)
		}
		servers, err := r.List(t.Context(), nil)
		must(t, err)
		wantCount(t, "servers", len(servers), 1000)
	})
}

func TestAHangingCallDelaysNoOther(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cloud.Inject(standin.Always(standin.Call.IsWrite, standin.Hang()))
		began, done := time.Now(), make(chan error)
		go func() { done <- r.post(t.Context()) }()
		synctest.Wait()
		must(t, r.get(t.Context()))
		wantCount(t, "seconds for the other call", int(time.Since(began).Seconds()), 0)
		wantError(t, <-done, nova.Outage, "no answer")
		wantCount(t, "seconds for the hanging call", int(time.Since(began).Seconds()), 60)
	})
}
