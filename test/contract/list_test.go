package contract

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var metadataFilter = "metadata=" + url.QueryEscape(`{"contract-no":"match"}`)

type server struct {
	ID, Name, Status string
	Created          time.Time
	Metadata         metadata
}

type link struct{ Rel, Href string }

type page struct {
	Servers []server
	Links   []link `json:"servers_links"`
}

func exactName(name string) string { return "name=" + url.QueryEscape("^"+regexp.QuoteMeta(name)+"$") }

func (s suite) describe(t *testing.T) server {
	t.Helper()
	return decode[struct{ Server server }](s.scratch.get(t, "").is(http.StatusOK)).Server
}

// find looks for the scratch server on the first page of a list.
func (s suite) find(t *testing.T, nova client, path string) (server, bool) {
	t.Helper()
	for _, listed := range decode[page](nova.get(t, path).is(http.StatusOK)).Servers {
		if listed.ID == s.serverID {
			return listed, true
		}
	}
	return server{}, false
}

func (s suite) list(t *testing.T) {
	s.scratch.post(t, metadata{keyA: "1"}).is(http.StatusOK)
	name := s.describe(t).Name
	if short, _ := s.find(t, s.nova, "/servers?"+exactName(name)); short.Name != name || short.Metadata != nil || short.Status != "" {
		t.Errorf("the short list has %+v", short)
	}
	if detail, _ := s.find(t, s.nova, "/servers/detail?"+exactName(name)); detail.Metadata[keyA] != "1" || detail.Status != "ACTIVE" {
		t.Errorf("the detailed list has %+v", detail)
	}
	for _, filter := range []string{metadataFilter, "no_such_filter=1"} {
		if _, listed := s.find(t, s.nova, "/servers?"+exactName(name)+"&"+filter); !listed {
			t.Errorf("the filter %s is not ignored", filter)
		}
	}
}

func (s suite) nameFilter(t *testing.T) {
	name := s.describe(t).Name
	part := name[:len(name)-1]
	for filter, want := range map[string]bool{
		"name=" + url.QueryEscape(regexp.QuoteMeta(part)):          true,
		"name=" + url.QueryEscape("^."+regexp.QuoteMeta(name[1:])): true,
		exactName(strings.ToUpper(name)):                           true,
		exactName(part):                                            false,
	} {
		if _, listed := s.find(t, s.nova, "/servers?"+filter); listed != want {
			t.Errorf("%s: listed %v, want %v", filter, listed, want)
		}
	}
	s.nova.get(t, "/servers?name="+url.QueryEscape("(")).isError(http.StatusBadRequest, "badRequest", "Invalid input for ...")
}

func (s suite) paging(t *testing.T) {
	newest := decode[page](s.nova.get(t, "/servers/detail?limit=20").is(http.StatusOK)).Servers
	if !slices.IsSortedFunc(newest, func(a, b server) int { return b.Created.Compare(a.Created) }) {
		t.Errorf("not newest first: %+v", newest)
	}

	// With one server a page, every page is full, and so an empty one ends the list.
	query := "/servers?" + exactName(s.describe(t).Name)
	next := s.nova.base + query + "&limit=1"
	for _, want := range decode[page](s.nova.get(t, query)).Servers {
		got := decode[page](s.nova.at(next).get(t, "").is(http.StatusOK))
		if len(got.Servers) != 1 || got.Servers[0].ID != want.ID ||
			len(got.Links) != 1 || got.Links[0].Rel != "next" || !strings.Contains(got.Links[0].Href, "marker="+want.ID) {
			t.Fatalf("want a page with %s and a link past it, got %+v", want.ID, got)
		}
		next = got.Links[0].Href
	}
	if last := decode[page](s.nova.at(next).get(t, "").is(http.StatusOK)); len(last.Servers)+len(last.Links) != 0 {
		t.Errorf("want an empty last page, got %+v", last)
	}
	s.nova.get(t, "/servers?marker="+unknownID).isError(http.StatusBadRequest, "badRequest", "marker ["+unknownID+"] not found")
}
