package contract

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

// suite is a target and a member's session with it.
type suite struct {
	target
	nova    client
	scratch client
}

func TestContract(t *testing.T) {
	t.Run("stand-in", func(t *testing.T) { run(t, standinTarget(t, 0)) })
	t.Run("stand-in with unified limits", func(t *testing.T) {
		cloud := standinTarget(t, 8)
		s := suite{target: cloud, nova: cloud.member.nova(t)}
		s.scratch = s.nova.server(s.serverID)
		s.quota(t)
	})
	named, err := realCloudNamed(os.Getenv)
	must(t, err)
	if named {
		t.Run("real", func(t *testing.T) { run(t, realTarget(t)) })
	}
}

func run(t *testing.T, cloud target) {
	s := suite{target: cloud, nova: cloud.member.nova(t)}
	s.scratch = s.nova.server(s.serverID)
	for key := range decode[map[string]metadata](s.scratch.get(t, "/metadata").is(http.StatusOK))["metadata"] {
		// Keys of our own can only be left over from a run that was killed.
		if !strings.HasPrefix(strings.ToLower(key), "contract-") {
			t.Fatalf("server %s has the key %q: name a scratch server with no metadata", s.serverID, key)
		}
	}
	if !t.Failed() {
		s.empty(t)
	}
	if t.Failed() {
		t.Fatalf("server %s must exist, and be active and unlocked", s.serverID)
	}

	for _, check := range []struct {
		name     string
		run      func(*testing.T)
		possible bool
	}{
		{"merge and replace", s.mergeAndReplace, true},
		{"single keys", s.singleKeys, true},
		{"valid input", s.validInput, true},
		{"invalid input", s.invalidInput, true},
		{"delete ignores case and trailing spaces", s.looseDelete, true},
		{"concurrent writes lose updates", s.lostUpdates, true},
		{"quota", s.quota, true},
		{"lock", s.lock, true},
		{"states", s.states, s.setState != nil},
		{"unknown server", s.unknownServer, true},
		{"deleted server", s.deletedServer, s.deletedID != ""},
		{"other project", s.otherProject, s.other != nil},
		{"administrator", s.administrator, s.admin != nil},
		{"other error shapes", s.otherShapes, true},
		{"list", s.list, true},
		{"name filter", s.nameFilter, true},
		{"paging", s.paging, true},
		{"user login", s.userLogin, s.member.auth.Password != ""},
		{"trust login", s.trustLogin, s.trust != nil},
		{"application credential login", s.appCredentialLogin, s.appCredential != nil},
		{"token login", s.tokenLogin, s.member.auth.Password != ""},
		{"revocation", s.revocation, true},
		{"discovery", s.discovery, true},
		{"disabled trustor", s.disabledTrustor, s.trust != nil && s.setEnabled != nil}, // last, as it ends the member's tokens
	} {
		if !check.possible {
			t.Logf("not checked, for want of a setting: %s", check.name)
			continue
		}
		t.Run(check.name, func(t *testing.T) {
			t.Cleanup(func() { s.empty(t) })
			check.run(t)
		})
	}
}

func (s suite) empty(t *testing.T) {
	t.Helper()
	s.scratch.write(t, http.MethodPut, metadata{}).isMap("metadata", metadata{})
}
