package standin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"landb-alias-agent/test/internal/standin"
)

type keys = map[string]string

// session is a member logged in to a cloud with two servers.
type session struct {
	*standin.Cloud
	t      *testing.T
	ctx    context.Context
	client *http.Client
	token  string
	nova   string
	a, b   *standin.Server
}

func newSession(t *testing.T) *session {
	cloud := standin.New()
	t.Cleanup(cloud.Close)
	s := &session{Cloud: cloud, t: t, ctx: t.Context(), client: cloud.Client(), a: cloud.AddServer("node-a"), b: cloud.AddServer("Node-B.cern.ch")}
	s.login(cloud.Credentials())
	return s
}

// onFakeClock runs test as a subtest inside a bubble.
func onFakeClock(t *testing.T, name string, test func(*testing.T, *session)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newSession(t)) }) })
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func carries(t *testing.T, s *standin.Server, entries ...string) {
	t.Helper()
	equal(t, s.Entries(), entries)
}

// answer has status 0 if the request failed.
type answer struct {
	status int
	header http.Header
	body   string
}

func (s *session) open(method, url, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Auth-Token", s.token)
	return s.client.Do(request)
}

func (s *session) call(method, url, body string) answer {
	response, err := s.open(method, url, body)
	if err != nil {
		return answer{}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func (s *session) login(c standin.Credentials) answer {
	got := s.call(http.MethodPost, c.AuthURL+"/auth/tokens", fmt.Sprintf(
		`{"auth":{"identity":{"methods":["password"],"password":{"user":{"id":%q,"password":%q}}},"scope":{"OS-TRUST:trust":{"id":%q}}}}`,
		c.TrusteeID, c.Password, c.TrustID))
	if got.status == http.StatusCreated {
		s.token, s.nova = got.header.Get("X-Subject-Token"), s.endpoint(got, standin.Region)
	}
	return got
}

func (s *session) endpoint(login answer, region string) string {
	var body struct {
		Token struct {
			Catalog []struct {
				Type      string
				Endpoints []struct{ Interface, Region, URL string }
			}
		}
	}
	must(s.t, json.Unmarshal([]byte(login.body), &body))
	for _, service := range body.Token.Catalog {
		for _, e := range service.Endpoints {
			if service.Type == "compute" && e.Interface == "public" && e.Region == region {
				return e.URL
			}
		}
	}
	s.t.Fatalf("no endpoint in %s", region)
	return ""
}

func (s *session) url(server *standin.Server) string {
	return s.nova + "/servers/" + server.ID + "/metadata"
}

func (s *session) get(server *standin.Server) int {
	return s.call(http.MethodGet, s.url(server), "").status
}

func (s *session) send(server *standin.Server, metadata keys) answer {
	body, _ := json.Marshal(map[string]keys{"metadata": metadata})
	return s.call(http.MethodPost, s.url(server), string(body))
}

func (s *session) post(server *standin.Server, metadata keys) int {
	return s.send(server, metadata).status
}

func (s *session) publish(server *standin.Server, aliases string) int {
	return s.post(server, keys{"landb-alias": aliases})
}

func (s *session) delete(server *standin.Server, key string) int {
	return s.call(http.MethodDelete, s.url(server)+"/"+key, "").status
}
