package contract

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"landb-alias-agent/test/internal/standin"
)

const keyA, keyB = "contract-a", "contract-b"

func (s suite) mergeAndReplace(t *testing.T) {
	s.scratch.holds(t, metadata{})
	s.scratch.post(t, metadata{keyA: "1"}).isMap("metadata", metadata{keyA: "1"})
	s.scratch.post(t, metadata{keyB: "2"}).isMap("metadata", metadata{keyA: "1", keyB: "2"})
	s.scratch.post(t, metadata{keyA: "3"}).isMap("metadata", metadata{keyA: "3", keyB: "2"})
	s.scratch.post(t, metadata{}).isMap("metadata", metadata{keyA: "3", keyB: "2"})
	s.scratch.write(t, http.MethodPut, metadata{keyB: "4"}).isMap("metadata", metadata{keyB: "4"})
	s.scratch.holds(t, metadata{keyB: "4"})
}

func (s suite) singleKeys(t *testing.T) {
	s.scratch.post(t, metadata{keyB: "2"}).is(http.StatusOK)
	s.scratch.call(t, http.MethodPut, "/metadata/"+keyA, `{"meta":{"contract-a":"1"}}`).isMap("meta", metadata{keyA: "1"})
	s.scratch.call(t, http.MethodPut, "/metadata/"+keyA, `{"meta":{"contract-b":"1"}}`).
		isError(http.StatusBadRequest, "badRequest", "Request body and URI mismatch")
	s.scratch.get(t, "/metadata/"+keyA).isMap("meta", metadata{keyA: "1"})
	deleted := s.scratch.delete(t, keyA).is(http.StatusNoContent)
	deleted.expect(len(deleted.body) == 0, "no body")
	s.scratch.get(t, "/metadata/"+keyA).isMissingKey()
	s.scratch.delete(t, keyA).isMissingKey()
	s.scratch.holds(t, metadata{keyB: "2"})
}

func (s suite) validInput(t *testing.T) {
	keys := metadata{
		"contract-empty":                       "",
		"contract-untrimmed":                   "  x ",
		"contract-characters":                  strings.Repeat("é", 255),
		"contract-Az09_:. x":                   "every kind of character in a key",
		"contract-" + strings.Repeat("k", 246): "the longest key",
	}
	s.scratch.post(t, keys).isMap("metadata", keys)
	s.scratch.holds(t, keys)
}

func (s suite) invalidInput(t *testing.T) {
	for _, member := range []string{
		`"contract-a/b":"x"`,
		`"contract-é":"x"`,
		`"":"x"`,
		`"contract-` + strings.Repeat("k", 247) + `":"x"`,
		`"contract-a":"` + strings.Repeat("v", 256) + `"`,
		`"contract-a":null`,
		`"contract-a":1`,
	} {
		s.scratch.call(t, http.MethodPost, "/metadata", `{"metadata":{"contract-b":"fine",`+member+`}}`).isInvalid()
	}
	s.scratch.call(t, http.MethodPost, "/metadata", `{"metadata":null}`).isInvalid()
	s.scratch.post(t, metadata{keyA: "🙂", keyB: "fine"}).isError(http.StatusInternalServerError, "computeFault", "Unexpected API Error. ...")
	s.scratch.holds(t, metadata{})
}

func (s suite) looseDelete(t *testing.T) {
	s.scratch.post(t, metadata{keyA: "1", keyB: "2"}).is(http.StatusOK)
	s.scratch.get(t, "/metadata/CONTRACT-A").isMissingKey()
	s.scratch.delete(t, "CONTRACT-A").isMissingKey()
	s.scratch.post(t, metadata{"CONTRACT-A": "3", keyA + " ": "4"}).is(http.StatusOK)
	s.scratch.holds(t, metadata{keyA: "1", keyB: "2", "CONTRACT-A": "3", keyA + " ": "4"})
	s.scratch.delete(t, "CONTRACT-A").is(http.StatusNoContent)
	s.scratch.holds(t, metadata{keyB: "2"})
}

// lostUpdates needs one pair to overlap, which about every second one does.
func (s suite) lostUpdates(t *testing.T) {
	const pairs = 200
	for i := range pairs {
		value := fmt.Sprint(i)
		var both sync.WaitGroup
		for _, key := range []string{keyA, keyB} {
			both.Go(func() { s.scratch.post(t, metadata{key: value}).is(http.StatusOK) })
		}
		both.Wait()
		got := decode[map[string]metadata](s.scratch.get(t, "/metadata"))["metadata"]
		if got[keyA] != value || got[keyB] != value {
			return
		}
	}
	t.Errorf("none of %d pairs of POSTs lost an update", pairs)
}

func (s suite) keyLimit(t *testing.T) int {
	if s.unifiedLimit > 0 {
		return s.unifiedLimit // under that driver /limits needs Placement, which a test cloud may lack
	}
	limits := s.nova.get(t, "/limits").is(http.StatusOK)
	limit := decode[struct {
		Limits struct{ Absolute struct{ MaxServerMeta int } }
	}](limits).Limits.Absolute.MaxServerMeta
	limits.expect(limit != 0, "maxServerMeta")
	return limit
}

func numberedKeys(n int) metadata {
	keys := metadata{}
	for i := range n {
		keys[fmt.Sprint("contract-", i)] = "x"
	}
	return keys
}

func (s suite) quota(t *testing.T) {
	limit := s.keyLimit(t)
	if limit < 0 {
		s.scratch.post(t, numberedKeys(129)).is(http.StatusOK)
		return
	}
	full := numberedKeys(limit)
	s.scratch.post(t, full).isMap("metadata", full)
	refusal := fmt.Sprint("Maximum number of metadata items exceeds ", limit)
	if s.unifiedLimit > 0 {
		refusal = fmt.Sprintf("Project None is over a limit for [Resource server_metadata_items is over limit of %d ...", limit)
	}
	s.scratch.post(t, metadata{keyA: "1"}).isError(http.StatusForbidden, "forbidden", refusal)
	full["contract-0"] = "overwritten"
	s.scratch.post(t, metadata{"contract-0": "overwritten"}).isMap("metadata", full)
}

func (s suite) lockUntilCleanup(t *testing.T) {
	t.Cleanup(func() { s.scratch.call(t, http.MethodPost, "/action", `{"unlock":null}`).is(http.StatusAccepted) })
	s.scratch.call(t, http.MethodPost, "/action", `{"lock":null}`).is(http.StatusAccepted)
}

// lock also shows the order of checks: input, missing key, lock, quota.
func (s suite) lock(t *testing.T) {
	s.scratch.post(t, metadata{keyA: "1"}).is(http.StatusOK)
	s.lockUntilCleanup(t)
	locked := "Instance " + s.serverID + " is locked"
	s.scratch.post(t, metadata{keyA: "2"}).isConflict(locked)
	s.scratch.delete(t, keyA).isConflict(locked)
	s.scratch.post(t, metadata{"contract-/": "x"}).isInvalid()
	s.scratch.delete(t, keyB).isMissingKey()
	s.scratch.post(t, numberedKeys(s.keyLimit(t)+1)).isConflict(locked)
	s.scratch.holds(t, metadata{keyA: "1"})
}

func (s suite) states(t *testing.T) {
	t.Cleanup(func() { s.setState(t, standin.Active) })
	for _, state := range []standin.State{standin.Paused, standin.Suspended, standin.Stopped} {
		s.setState(t, state)
		s.scratch.post(t, metadata{keyA: "1", keyB: "2"}).is(http.StatusOK)
		s.scratch.delete(t, keyB).is(http.StatusNoContent)
	}
	for state, status := range map[standin.State]string{
		standin.Building:         "BUILD",
		standin.Rescued:          "RESCUE",
		standin.Resized:          "VERIFY_RESIZE",
		standin.Error:            "ERROR",
		standin.Shelved:          "SHELVED",
		standin.ShelvedOffloaded: "SHELVED_OFFLOADED",
		standin.SoftDeleted:      "SOFT_DELETED",
	} {
		s.setState(t, state)
		cannot := "Cannot '%s metadata' instance " + s.serverID + " while it is in vm_state " + string(state)
		s.scratch.post(t, metadata{keyA: "2"}).isConflict(fmt.Sprintf(cannot, "update"))
		s.scratch.delete(t, keyA).isConflict(fmt.Sprintf(cannot, "delete"))
		s.scratch.holds(t, metadata{keyA: "1"})
		described := s.describe(t)
		_, listed := s.find(t, s.nova, "/servers?"+exactName(described.Name))
		if described.Status != status || listed == (state == standin.SoftDeleted) {
			t.Errorf("in %s: status %s, listed %v", state, described.Status, listed)
		}
	}
}
