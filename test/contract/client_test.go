package contract

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
)

const unknownID = "0f0e0d0c-0b0a-4908-8706-050403020100"

type metadata = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l login) authenticate(t *testing.T) (*gophercloud.ProviderClient, error) {
	t.Helper()
	provider, err := openstack.NewClient(l.auth.IdentityEndpoint)
	must(t, err)
	provider.HTTPClient = l.client
	return provider, openstack.Authenticate(t.Context(), provider, l.auth)
}

// nova logs in with gophercloud. All else is plain HTTP, which hides nothing.
func (l login) nova(t *testing.T) client {
	t.Helper()
	provider, err := l.authenticate(t)
	must(t, err)
	compute, err := openstack.NewComputeV2(provider, l.endpoint)
	must(t, err)
	return client{&l.client, strings.TrimSuffix(compute.Endpoint, "/"), http.Header{"X-Auth-Token": {provider.Token()}}}
}

type client struct {
	http   *http.Client
	base   string
	header http.Header
}

// at returns a client for another base URL, with the same token.
func (c client) at(base string) client { return client{c.http, base, c.header.Clone()} }

// call ignores the test's context, so that it also works while cleaning up.
func (c client) call(t *testing.T, method, path, body string) answer {
	t.Helper()
	a := answer{t: t, request: method + " " + path}
	request, err := http.NewRequest(method, c.base+path, strings.NewReader(body))
	must(t, err)
	request.Header = c.header.Clone()
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	a.status, a.header = response.StatusCode, response.Header
	a.body, err = io.ReadAll(response.Body)
	must(t, err)
	return a
}

func (c client) get(t *testing.T, path string) answer {
	t.Helper()
	return c.call(t, http.MethodGet, path, "")
}

// write sends keys to the metadata of the server that is the client's base.
func (c client) write(t *testing.T, method string, keys metadata) answer {
	t.Helper()
	body, err := json.Marshal(map[string]metadata{"metadata": keys})
	must(t, err)
	return c.call(t, method, "/metadata", string(body))
}

func (c client) post(t *testing.T, keys metadata) answer {
	t.Helper()
	return c.write(t, http.MethodPost, keys)
}

func (c client) delete(t *testing.T, key string) answer {
	t.Helper()
	return c.call(t, http.MethodDelete, "/metadata/"+key, "")
}

func (c client) holds(t *testing.T, want metadata) {
	t.Helper()
	c.get(t, "/metadata").isMap("metadata", want)
}

func (c client) server(id string) client { return c.at(c.base + "/servers/" + id) }

type answer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    []byte
}

func (a answer) expect(ok bool, want string) {
	a.t.Helper()
	if !ok {
		a.t.Errorf("%s: want %s, got %d %.400s", a.request, want, a.status, a.body)
	}
}

func (a answer) is(status int) answer {
	a.t.Helper()
	a.expect(a.status == status, http.StatusText(status))
	return a
}

func decode[T any](a answer) (value T) {
	a.t.Helper()
	a.expect(json.Unmarshal(a.body, &value) == nil, "JSON of another shape")
	return value
}

func (a answer) isMap(field string, want metadata) {
	a.t.Helper()
	got := decode[map[string]metadata](a.is(http.StatusOK))[field]
	text, _ := json.Marshal(want)
	a.expect(got != nil && maps.Equal(got, want), field+" "+string(text))
}

// isError checks for one of Nova's own errors. A message that ends in "..." is a prefix.
func (a answer) isError(status int, name, message string) {
	a.t.Helper()
	got := decode[map[string]struct {
		Code    int
		Message string
	}](a.is(status))[name]
	prefix, open := strings.CutSuffix(message, "...")
	a.expect(got.Code == status && (got.Message == message || open && strings.HasPrefix(got.Message, prefix)), name+" "+message)
	a.expect(a.header.Get("X-Openstack-Request-Id") != "", "a request id")
}

func (a answer) isInvalid() {
	a.t.Helper()
	a.isError(http.StatusBadRequest, "badRequest", "Invalid input for field/attribute ...")
}

func (a answer) isGone(id string) {
	a.t.Helper()
	a.isError(http.StatusNotFound, "itemNotFound", "Instance "+id+" could not be found.")
}

func (a answer) isMissingKey() {
	a.t.Helper()
	a.isError(http.StatusNotFound, "itemNotFound", "Metadata item was not found")
}

func (a answer) isConflict(message string) {
	a.t.Helper()
	a.isError(http.StatusConflict, "conflictingRequest", message)
}

// isPlain checks for an error of the middleware in front of Nova.
func (a answer) isPlain(status int, code string) {
	a.t.Helper()
	got := decode[struct{ Code, Title, Message string }](a.is(status))
	a.expect(got.Code == code && got.Title == code[4:] && got.Message != "", "code "+code)
}

func (a answer) isUnauthorized() {
	a.t.Helper()
	got := decode[map[string]struct {
		Code  int
		Title string
	}](a.is(http.StatusUnauthorized))["error"]
	a.expect(got.Code == http.StatusUnauthorized && got.Title == "Unauthorized", "Keystone's error")
}
