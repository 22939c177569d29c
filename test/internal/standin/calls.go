package standin

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Op is the kind of a call.
type Op string

// Keystone serves the first two, and Nova the rest.
const (
	OpLogin            Op = "login"
	OpKeystoneOther    Op = "keystone_other" // version discovery and unknown paths
	OpNovaOther        Op = "nova_other"     // the same
	OpLimits           Op = "limits"
	OpListServers      Op = "list_servers" // one page, short or detailed
	OpGetServer        Op = "get_server"
	OpServerAction     Op = "server_action" // lock and unlock
	OpGetMetadata      Op = "get_metadata"
	OpGetMetadatum     Op = "get_metadatum"
	OpUpdateMetadata   Op = "update_metadata"  // POST, which merges
	OpReplaceMetadata  Op = "replace_metadata" // PUT of the whole map
	OpReplaceMetadatum Op = "replace_metadatum"
	OpDeleteMetadatum  Op = "delete_metadatum"
)

// Call is one request, recorded as it arrives. Its maps must not be changed.
type Call struct {
	Time      time.Time
	Op        Op
	Method    string
	Path      string
	Query     url.Values
	UserAgent string
	Token     string
	Body      string
	Region    string            // of the Nova endpoint called
	Interface string            // of the same: public, internal or admin
	ServerID  string            // in lower case; empty if the path names none
	Key       string            // the metadata key in the path
	Metadata  map[string]string // what a POST or PUT carries

	Done    time.Time // zero while the call is under way
	Status  int       // 0 while under way, and if no answer was sent
	Applied bool      // the write was saved, whatever the client was told
	Refused bool      // LANDB refused the write
}

// IsNova reports whether the call went to Nova rather than Keystone.
func (c Call) IsNova() bool { return c.Op != OpLogin && c.Op != OpKeystoneOther }

// IsWrite reports whether the call asks to change metadata.
func (c Call) IsWrite() bool {
	return c.Op == OpUpdateMetadata || c.Op == OpReplaceMetadata || c.Op == OpReplaceMetadatum || c.Op == OpDeleteMetadatum
}

// IsAliasPost reports whether the call is a POST that carries an alias key.
func (c Call) IsAliasPost() bool { return c.Op == OpUpdateMetadata && hasAliasKey(c.Metadata) }

// String describes the call on one line, without a secret.
func (c Call) String() string {
	line := fmt.Sprintf("%s %s %s -> %d", c.Time.Format("15:04:05.000"), c.Method, c.Path, c.Status)
	if c.Metadata != nil {
		line += fmt.Sprint(" ", c.Metadata)
	}
	return line
}

// Calls is a list of calls in order of arrival. Filters chain; len counts.
type Calls []Call

// Calls returns every call since New or ResetCalls.
func (c *Cloud) Calls() Calls {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := make(Calls, len(c.calls))
	for i, call := range c.calls {
		calls[i] = *call
	}
	return calls
}

// ResetCalls forgets the calls so far.
func (c *Cloud) ResetCalls() { c.locked(func() { c.calls = nil }) }

// Logins counts the attempts to log in among Calls, failed ones included.
func (c *Cloud) Logins() int { return len(c.Calls().Op(OpLogin)) }

// Where keeps the calls for which keep is true.
func (cs Calls) Where(keep func(Call) bool) Calls {
	return slices.DeleteFunc(slices.Clone(cs), func(c Call) bool { return !keep(c) })
}

// Op keeps the calls of the given kinds.
func (cs Calls) Op(ops ...Op) Calls {
	return cs.Where(func(c Call) bool { return slices.Contains(ops, c.Op) })
}

// Server keeps the calls whose path names s.
func (cs Calls) Server(s *Server) Calls {
	return cs.Where(func(c Call) bool { return c.ServerID == s.ID })
}

// Status keeps the calls answered with status.
func (cs Calls) Status(status int) Calls {
	return cs.Where(func(c Call) bool { return c.Status == status })
}

// Since keeps the calls that arrived at t or later.
func (cs Calls) Since(t time.Time) Calls {
	return cs.Where(func(c Call) bool { return !c.Time.Before(t) })
}

// Nova keeps the calls to Nova.
func (cs Calls) Nova() Calls { return cs.Where(Call.IsNova) }

// Writes keeps the calls that ask to change metadata, applied or not.
func (cs Calls) Writes() Calls { return cs.Where(Call.IsWrite) }

// AliasPosts keeps the POSTs that carry an alias key.
func (cs Calls) AliasPosts() Calls { return cs.Where(Call.IsAliasPost) }

// String describes one call a line.
func (cs Calls) String() string {
	var b strings.Builder
	for _, c := range cs {
		fmt.Fprintln(&b, c)
	}
	return b.String()
}

// Write is a change that a call has just made, or a write that changed nothing.
type Write struct {
	Call          Call
	Server        *Server
	Before, After map[string]string
}

// Observe calls f after each applied write, before the client is answered and
// before any other call can write. f may use the Cloud, but must not wait.
func (c *Cloud) Observe(f func(Write)) { c.locked(func() { c.observers = append(c.observers, f) }) }
