package standin_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// What a real cloud can also be asked is checked in test/contract.

func TestTokens(t *testing.T) {
	onFakeClock(t, "last an hour", func(t *testing.T, s *session) {
		time.Sleep(time.Hour - time.Second)
		equal(t, s.get(s.a), 200)
		time.Sleep(time.Second)
		equal(t, s.get(s.a), 401)
	})
	onFakeClock(t, "outlive revocation while cached", func(t *testing.T, s *session) {
		s.get(s.a)
		s.RevokeTokens()
		time.Sleep(299 * time.Second)
		equal(t, s.get(s.a), 200)
		time.Sleep(time.Second)
		equal(t, s.get(s.a), 401)
	})
	onFakeClock(t, "need Keystone unless cached", func(t *testing.T, s *session) {
		s.get(s.a)
		s.SetKeystoneDown(true)
		equal(t, s.login(s.Credentials()).status, 503)
		equal(t, s.get(s.a), 200)
		time.Sleep(300 * time.Second)
		equal(t, s.get(s.a), 503)
	})
	onFakeClock(t, "expire on request", func(t *testing.T, s *session) {
		s.get(s.a)
		s.ExpireTokens()
		equal(t, s.get(s.a), 401)
	})
}

func TestRotation(t *testing.T) {
	s := newSession(t)
	old, oldToken := s.Credentials(), s.token
	s.RotatePassword()
	equal(t, s.get(s.a), 401)
	equal(t, s.login(old).status, 401)
	equal(t, s.login(s.Credentials()).status, 201)
	equal(t, s.Logins(), 3)
	for _, secret := range []string{old.Password, old.AppCredentialSecret, oldToken, s.Credentials().Password, s.token} {
		equal(t, slices.Contains(s.Secrets(), secret), true)
	}
}

func TestCatalog(t *testing.T) {
	s := newSession(t)
	s.SetCatalog(standin.Catalog{OtherRegions: []string{"pdc"}, ProjectID: true})
	login := s.login(s.Credentials())
	equal(t, strings.HasSuffix(s.nova, "/v2.1/"+s.Credentials().ProjectID), true)
	equal(t, s.get(s.a), 200)
	s.nova = s.endpoint(login, "pdc")
	equal(t, s.get(s.a), 404)

	s.SetCatalog(standin.Catalog{Unversioned: true})
	s.login(s.Credentials())
	equal(t, s.get(s.a), 300)
}

func TestQuotaBelowTheCount(t *testing.T) {
	s := newSession(t)
	s.a.SetMetadata(keys{"a": "", "b": "", "c": ""})
	s.SetQuota(1)
	equal(t, s.post(s.a, keys{"a": "1"}), 403)
	equal(t, s.delete(s.a, "a"), 204)
	s.SetQuota(-1)
	equal(t, s.post(s.a, keys{"a": "1"}), 200)
}

func TestPagesLeaveOutWhatIsNotVisible(t *testing.T) {
	s := newSession(t)
	s.AddOtherServer("foreign")
	s.AddServer("node-c")
	broken := s.AddServer("broken")
	broken.SetCellDown(true)
	equal(t, s.get(broken), 500)
	s.SetPageSize(2)

	var names []string
	for next := s.nova + "/servers/detail?limit=1000"; next != ""; {
		var page struct {
			Servers []struct{ Name string }
			Links   []struct{ Href string } `json:"servers_links"`
		}
		must(t, json.Unmarshal([]byte(s.call(http.MethodGet, next, "").body), &page))
		for _, server := range page.Servers {
			names = append(names, server.Name)
		}
		if next = ""; len(page.Links) > 0 {
			next = page.Links[0].Href
		}
	}
	equal(t, names, []string{"node-c", "Node-B.cern.ch", "node-a"})
	equal(t, len(s.Calls().Op(standin.OpListServers)), 2)
}

func TestCallsAndObservers(t *testing.T) {
	s := newSession(t)
	var seen []keys
	s.Observe(func(w standin.Write) {
		equal(t, w.Server.Metadata(), w.After)
		seen = append(seen, w.Before, w.After)
	})
	s.get(s.a)
	s.publish(s.a, "app")
	s.publish(s.b, "app")
	s.delete(s.a, "landb-alias")

	equal(t, seen, []keys{{}, {"landb-alias": "app"}, {"landb-alias": "app"}, {}})
	calls := s.Calls()
	equal(t, []int{len(calls), len(calls.Nova()), len(calls.Writes()), len(calls.AliasPosts())}, []int{5, 4, 3, 2})
	equal(t, calls.Server(s.b)[0].Status, 500)
	equal(t, calls.Op(standin.OpDeleteMetadatum)[0].Key, "landb-alias")
}
