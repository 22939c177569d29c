package standin

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	aliasKey = "landb-alias"
	domain   = ".cern.ch"
)

// DuplicateMode says what LANDB does with an entry that clashes with another
// server's: the same entry, or the bare and a suffixed form of one name.
type DuplicateMode int

// The two ways in which the real LANDB may behave.
const (
	RefuseDuplicates DuplicateMode = iota
	RecordDuplicates
)

// String returns a name fit for a subtest.
func (m DuplicateMode) String() string {
	if m == RecordDuplicates {
		return "recording duplicates"
	}
	return "refusing duplicates"
}

// Duplicate is a clash that a call made and LANDB accepted.
type Duplicate struct {
	Time   time.Time
	Entry  string
	Server *Server // was written to
	Holder *Server // already held the entry, or its other form
}

type landb struct {
	mode          DuplicateMode
	refusalStatus int
	acceptDotted  bool
	refused       map[string]int // name to status
	duplicates    []Duplicate
}

func newLANDB() landb {
	return landb{refusalStatus: http.StatusInternalServerError, refused: map[string]int{}}
}

// SetDuplicateMode chooses between refusing and recording duplicates.
func (c *Cloud) SetDuplicateMode(mode DuplicateMode) { c.locked(func() { c.landb.mode = mode }) }

// SetRefusalStatus sets the status, 400, 404 or 500 (the default), for a
// duplicate, a server's own name, or an empty, dotted or malformed one.
func (c *Cloud) SetRefusalStatus(status int) { c.locked(func() { c.landb.refusalStatus = status }) }

// AcceptDottedNames makes LANDB take names such as "a.b", which it otherwise refuses.
func (c *Cloud) AcceptDottedNames() { c.locked(func() { c.landb.acceptDotted = true }) }

// Refuse makes LANDB answer status, 400, 404 or 500, to a request that adds one
// of the names, with any suffix or none. Entries already held are not judged again.
func (c *Cloud) Refuse(status int, names ...string) {
	c.locked(func() {
		for _, name := range names {
			c.landb.refused[shortName(name)] = status
		}
	})
}

// Accept undoes Refuse.
func (c *Cloud) Accept(names ...string) {
	c.locked(func() {
		for _, name := range names {
			delete(c.landb.refused, shortName(name))
		}
	})
}

// Duplicates returns the clashes that calls have made. Hand-set ones are not
// among them, even when a call sends them again.
func (c *Cloud) Duplicates() []Duplicate {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.landb.duplicates)
}

// Entries returns LANDB's list for the server, sorted, in the form "app--load-0-" or "app".
func (s *Server) Entries() []string {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	var list []string
	for e := range s.entries {
		list = append(list, e.String())
	}
	slices.Sort(list)
	return list
}

// Resolve returns the servers, oldest first, on which LANDB has an alias such as
// "app" or "App.cern.ch.", with any suffix or none.
func (c *Cloud) Resolve(name string) []*Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	name = shortName(name)
	var found []*Server
	for _, s := range c.servers {
		for e := range s.entries {
			if e.name == name {
				found = append(found, s)
				break
			}
		}
	}
	return found
}

func shortName(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), "."), domain)
}

// entry is one alias, in lower case. A bare one has no number.
type entry struct{ name, number string }

func (e entry) bare() bool { return e.number == "" }

func (e entry) String() string {
	if e.bare() {
		return e.name
	}
	return e.name + "--load-" + e.number + "-"
}

var (
	suffixed  = regexp.MustCompile(`^(.*)--load-0*([0-9]+)-?$`)
	validName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
)

func isAliasKey(key string) bool { return strings.HasPrefix(key, aliasKey) }

func hasAliasKey(metadata map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(metadata)), isAliasKey)
}

// parseEntries reads every alias key, in order. An empty value is one empty alias.
func parseEntries(metadata map[string]string) []entry {
	var list []entry
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if !isAliasKey(key) {
			continue
		}
		for group := range strings.SplitSeq(strings.ToLower(metadata[key]), ";") {
			if _, aliases, ok := strings.Cut(group, ":"); ok {
				group = aliases
			}
			for text := range strings.SplitSeq(group, ",") {
				e := entry{name: strings.TrimSpace(text)}
				if m := suffixed.FindStringSubmatch(e.name); m != nil {
					e = entry{m[1], m[2]}
				}
				list = append(list, e)
			}
		}
	}
	return list
}

func handSetEntries(metadata map[string]string) map[entry]bool {
	set := map[entry]bool{}
	for _, e := range parseEntries(metadata) {
		if e.name != "" {
			set[e] = true
		}
	}
	return set
}

// holders returns the other servers that have an entry which clashes with e.
func (c *Cloud) holders(s *Server, e entry) []*Server {
	var found []*Server
	for _, other := range c.servers {
		if other == s || len(other.entries) == 0 {
			continue
		}
		clash := other.entries[e] || other.entries[entry{name: e.name}]
		if e.bare() {
			for held := range other.entries {
				clash = clash || held.name == e.name
			}
		}
		if clash {
			found = append(found, other)
		}
	}
	return found
}

// refusal returns the status with which LANDB refuses e on s, or 0.
func (c *Cloud) refusal(s *Server, e entry) int {
	if s.entries[e] {
		return 0
	}
	if status, ok := c.landb.refused[e.name]; ok {
		return status
	}
	if !validName.MatchString(e.name) ||
		strings.Contains(e.name, ".") && !c.landb.acceptDotted ||
		e.name == shortName(s.Name) ||
		c.landb.mode == RefuseDuplicates && len(c.holders(s, e)) > 0 {
		return c.landb.refusalStatus
	}
	return 0
}

// register makes list the server's, and records the clashes that are new.
func (c *Cloud) register(s *Server, list []entry) {
	next := make(map[entry]bool, len(list))
	for _, e := range list {
		if !s.entries[e] && !next[e] {
			for _, holder := range c.holders(s, e) {
				c.landb.duplicates = append(c.landb.duplicates, Duplicate{time.Now(), e.String(), s, holder})
			}
		}
		next[e] = true
	}
	s.entries = next
}

// followDelete updates LANDB after the removal of alias keys. A DELETE is never
// refused, so what LANDB would refuse in the remaining keys is left out.
func (c *Cloud) followDelete(s *Server, removed []string) {
	switch {
	case slices.Contains(removed, aliasKey):
		s.entries = nil
	case slices.ContainsFunc(removed, isAliasKey):
		c.register(s, slices.DeleteFunc(parseEntries(s.metadata), func(e entry) bool { return c.refusal(s, e) != 0 }))
	}
}

// refusalReply names no entry, and its 404 is not the one for a missing server.
func refusalReply(status int) reply {
	switch status {
	case http.StatusBadRequest:
		return novaError(status, "The server could not comply with the request since it is either malformed or otherwise incorrect.")
	case http.StatusNotFound:
		return novaError(status, "The resource could not be found.")
	default:
		return unexpectedError()
	}
}
