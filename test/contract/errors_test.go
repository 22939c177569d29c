package contract

import (
	"net/http"
	"strings"
	"testing"
)

func (s suite) unknownServer(t *testing.T) {
	for _, id := range []string{unknownID, strings.ToUpper(unknownID), "not-a-uuid"} {
		missing := s.nova.server(id)
		missing.get(t, "/metadata").isGone(id)
		missing.post(t, metadata{keyA: "1"}).isGone(id)
		missing.delete(t, keyA).isGone(id)
		missing.post(t, metadata{"contract-/": "1"}).isInvalid()
	}
	s.nova.server(strings.ToUpper(s.serverID)).holds(t, metadata{})
}

func (s suite) deletedServer(t *testing.T) {
	s.nova.server(s.deletedID).get(t, "/metadata").isGone(s.deletedID)
	page := s.nova.get(t, "/servers").is(http.StatusOK)
	page.expect(!strings.Contains(string(page.body), s.deletedID), "no deleted server")
	s.nova.get(t, "/servers?marker="+s.deletedID).is(http.StatusOK)
}

func (s suite) otherProject(t *testing.T) {
	stranger := s.other.nova(t)
	stranger.server(s.serverID).get(t, "/metadata").isGone(s.serverID)
	stranger.server(s.serverID).post(t, metadata{keyA: "1"}).isGone(s.serverID)
	if _, listed := s.find(t, stranger, "/servers"); listed {
		t.Error("another project lists the server")
	}
	s.scratch.holds(t, metadata{})
}

func (s suite) administrator(t *testing.T) {
	admin := s.admin.nova(t)
	admin.get(t, "/servers?"+metadataFilter).is(http.StatusBadRequest)
	s.lockUntilCleanup(t)
	admin.server(s.serverID).post(t, metadata{keyA: "1"}).isMap("metadata", metadata{keyA: "1"})
}

func (s suite) otherShapes(t *testing.T) {
	intruder := s.scratch.at(s.scratch.base)
	intruder.header.Set("X-Auth-Token", "not-a-token")
	intruder.get(t, "/metadata").isUnauthorized()
	intruder.header.Del("X-Auth-Token")
	intruder.get(t, "/metadata").isUnauthorized()

	s.nova.get(t, "/no-such-path").isPlain(http.StatusNotFound, "404 Not Found")

	const largest, body = 114688, `{"metadata":{}}`
	padded := body + strings.Repeat(" ", largest-len(body))
	s.scratch.call(t, http.MethodPost, "/metadata", padded).is(http.StatusOK)
	s.scratch.call(t, http.MethodPost, "/metadata", padded+" ").isPlain(http.StatusRequestEntityTooLarge, "413 Request Entity Too Large")
}
