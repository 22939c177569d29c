package contract

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
)

const unknownHexID = "0f0e0d0c0b0a49088706050403020100"

// works logs in, and proves that a token which Nova refuses is renewed, time after time.
func (s suite) works(t *testing.T, l login) {
	t.Helper()
	l.auth.AllowReauth = true
	provider, err := l.authenticate(t)
	must(t, err)
	compute, err := openstack.NewComputeV2(provider, l.endpoint)
	must(t, err)
	for range 2 {
		provider.SetToken("not-a-token")
		must(t, servers.Metadata(t.Context(), compute, s.serverID).Err)
	}
}

func (l login) refused(t *testing.T, what string, status int, spoil func(*gophercloud.AuthOptions)) {
	t.Helper()
	spoil(&l.auth)
	if _, err := l.authenticate(t); !gophercloud.ResponseCodeIs(err, status) {
		t.Errorf("%s: want %d, got %v", what, status, err)
	}
}

func wrongPassword(auth *gophercloud.AuthOptions) { auth.Password = "wrong" }

func (s suite) userLogin(t *testing.T) {
	s.member.refused(t, "wrong password", http.StatusUnauthorized, wrongPassword)
	s.member.refused(t, "unknown user", http.StatusUnauthorized, func(auth *gophercloud.AuthOptions) {
		auth.UserID, auth.Username, auth.DomainID, auth.DomainName = unknownHexID, "", "", ""
	})
	s.member.refused(t, "unknown project", http.StatusUnauthorized, func(auth *gophercloud.AuthOptions) {
		auth.Scope = &gophercloud.AuthScope{ProjectID: unknownHexID}
	})
	if s.other != nil {
		s.member.refused(t, "no role", http.StatusUnauthorized, func(auth *gophercloud.AuthOptions) {
			auth.Scope, auth.TenantID, auth.TenantName = s.other.auth.Scope, s.other.auth.TenantID, s.other.auth.TenantName
		})
	}
	s.works(t, s.member)
}

func (s suite) trustLogin(t *testing.T) {
	s.trust.refused(t, "wrong password", http.StatusUnauthorized, wrongPassword)
	s.trust.refused(t, "unknown trust", http.StatusUnauthorized, func(auth *gophercloud.AuthOptions) {
		auth.Scope = &gophercloud.AuthScope{TrustID: unknownHexID}
	})
	s.works(t, *s.trust)

	// A trustee has no default project that Keystone could fall back on.
	unscoped := *s.trust
	unscoped.auth.Scope = nil
	provider, err := unscoped.authenticate(t)
	must(t, err)
	_, err = openstack.NewComputeV2(provider, unscoped.endpoint)
	if _, ok := errors.AsType[*gophercloud.ErrEndpointNotFound](err); !ok {
		t.Errorf("with no scope: want no endpoint, got %v", err)
	}
}

func (s suite) appCredentialLogin(t *testing.T) {
	s.appCredential.refused(t, "wrong secret", http.StatusUnauthorized, func(auth *gophercloud.AuthOptions) {
		auth.ApplicationCredentialSecret = "wrong"
	})
	s.appCredential.refused(t, "unknown id", http.StatusNotFound, func(auth *gophercloud.AuthOptions) {
		auth.ApplicationCredentialID = unknownHexID
	})
	s.works(t, *s.appCredential)
}

func (s suite) disabledTrustor(t *testing.T) {
	s.setEnabled(t, false)
	defer s.setEnabled(t, true)
	s.trust.refused(t, "its creator is disabled", http.StatusForbidden, func(*gophercloud.AuthOptions) {})
}

func (s suite) tokenLogin(t *testing.T) {
	provider, err := s.member.authenticate(t)
	must(t, err)
	l := s.member
	l.auth = gophercloud.AuthOptions{IdentityEndpoint: l.auth.IdentityEndpoint, TokenID: provider.Token(), Scope: l.auth.Scope}
	l.nova(t).server(s.serverID).holds(t, metadata{})
	l.refused(t, "unknown token", http.StatusNotFound, func(auth *gophercloud.AuthOptions) { auth.TokenID = "not-a-token" })
}

func (s suite) keystoneRoot() string {
	return strings.TrimSuffix(strings.TrimSuffix(s.member.auth.IdentityEndpoint, "/"), "/v3")
}

func (s suite) revocation(t *testing.T) {
	seen, unseen := s.member.nova(t).server(s.serverID), s.member.nova(t).server(s.serverID)
	seen.holds(t, metadata{})
	for _, session := range []client{seen, unseen} {
		keystone := session.at(s.keystoneRoot())
		keystone.header.Set("X-Subject-Token", session.header.Get("X-Auth-Token"))
		keystone.call(t, http.MethodDelete, "/v3/auth/tokens", "").is(http.StatusNoContent)
	}
	unseen.get(t, "/metadata").isUnauthorized()
	seen.holds(t, metadata{})
}

func (s suite) discovery(t *testing.T) {
	type version struct {
		ID, Status string
		Links      []link
	}
	keystone := s.nova.at(s.keystoneRoot())
	root := keystone.get(t, "/").is(http.StatusMultipleChoices)
	versions := decode[struct{ Versions struct{ Values []version } }](root).Versions.Values
	root.expect(len(versions) == 1 && strings.HasPrefix(versions[0].ID, "v3.") && versions[0].Status == "stable" &&
		len(versions[0].Links) == 1 && versions[0].Links[0] == link{"self", keystone.base + "/v3/"}, "version 3")
	for _, authURL := range []string{keystone.base, keystone.base + "/", keystone.base + "/v3/"} {
		l := s.member
		l.auth.IdentityEndpoint = authURL
		l.nova(t).server(s.serverID).holds(t, metadata{})
	}
	missing := keystone.get(t, "/v3/no-such-path").is(http.StatusNotFound)
	missing.expect(strings.HasPrefix(missing.header.Get("Content-Type"), "text/html") &&
		missing.header.Get("X-Openstack-Request-Id") != "", "HTML with a request id")

	base, _, _ := strings.Cut(s.nova.base, "/v2.1")
	s.nova.at(base).get(t, "/").is(http.StatusOK)
	s.nova.at(base).server(s.serverID).get(t, "/metadata").is(http.StatusMultipleChoices)
}
