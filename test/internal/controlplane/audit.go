package controlplane

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"

	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`
)

// Request is one call that the API server answered, or a watch that it opened.
type Request struct {
	Time                      time.Time
	Verb                      string // as in RBAC: get, list, watch, create, ...
	Resource, Namespace, Name string // each empty where it does not apply
	URI                       string
	Code                      int
}

type auditEvent struct {
	AuditID                  string
	RequestReceivedTimestamp time.Time
	Verb, RequestURI         string
	User                     struct{ Extra map[string][]string }
	ObjectRef                struct{ Resource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
}

// Requests returns the requests made with one result of Token, in the order in
// which they were answered. It needs Options.Audit.
func (c *ControlPlane) Requests(token string) ([]Request, error) {
	if !c.options.Audit {
		return nil, errors.New("the control plane was started without Options.Audit")
	}
	id, err := credentialID(token)
	if err != nil {
		return nil, err
	}
	log, err := os.ReadFile(filepath.Join(c.dir, auditLogFile))
	if err != nil {
		return nil, err
	}
	var requests []Request
	seen := map[string]bool{} // a watch is logged when it opens and again when it ends
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(id)) {
			continue
		}
		var e auditEvent
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if seen[e.AuditID] || !slices.Contains(e.User.Extra["authentication.kubernetes.io/credential-id"], id) {
			continue
		}
		seen[e.AuditID] = true
		requests = append(requests, Request{
			Time: e.RequestReceivedTimestamp, Verb: e.Verb, URI: e.RequestURI, Code: e.ResponseStatus.Code,
			Resource: e.ObjectRef.Resource, Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		})
	}
	return requests, nil
}

// credentialID is how the audit log tells apart the tokens of one account.
func credentialID(token string) (string, error) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return "", errors.New("not a ServiceAccount's token")
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return "", err
	}
	var claims struct{ JTI string }
	if err := json.Unmarshal(payload, &claims); err != nil {
		return "", err
	}
	return "JTI=" + claims.JTI, nil
}
