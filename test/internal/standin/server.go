package standin

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// State is a server's vm_state.
type State string

// Metadata can be written in the first four states, and read in all.
const (
	Active           State = "active"
	Paused           State = "paused"
	Suspended        State = "suspended"
	Stopped          State = "stopped"
	Building         State = "building"
	Rescued          State = "rescued"
	Resized          State = "resized"
	Error            State = "error"
	Shelved          State = "shelved"
	ShelvedOffloaded State = "shelved_offloaded"
	SoftDeleted      State = "soft-delete"
)

func (s State) writable() bool {
	return s == Active || s == Paused || s == Suspended || s == Stopped
}

// Server is a Nova server. Its methods act behind the API's back: they are
// never refused, recorded as calls or shown to observers.
type Server struct {
	// ID depends only on the order of creation, so that a seeded run replays.
	ID   string
	Name string
	// Address is from the documentation ranges, and repeats after 508 servers.
	Address netip.Addr

	cloud    *Cloud
	created  time.Time // a second apart, so that the order of a list shows
	project  *project
	metadata map[string]string
	entries  map[entry]bool // LANDB's list, which can differ from the metadata
	state    State
	isLocked bool
	cellDown bool
	deleted  bool
}

// AddServer creates an active server in the project of Credentials.
func (c *Cloud) AddServer(name string) *Server { return c.addServer(name, c.keystone.own) }

// AddOtherServer creates an active server in the project of OtherCredentials.
func (c *Cloud) AddOtherServer(name string) *Server { return c.addServer(name, c.keystone.other) }

func (c *Cloud) addServer(name string, p *project) *Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.servers)
	address := [][4]byte{{192, 0, 2, 0}, {198, 51, 100, 0}}[n/254%2]
	address[3] = byte(n%254 + 1)
	s := &Server{
		ID:       uuid(fmt.Sprint("server ", n)),
		Name:     name,
		Address:  netip.AddrFrom4(address),
		cloud:    c,
		created:  time.Unix(int64(n), 0).UTC(),
		project:  p,
		metadata: map[string]string{},
		state:    Active,
	}
	c.servers = append(c.servers, s)
	c.byID[s.ID] = s
	return s
}

func uuid(seed string) string {
	b := sha256.Sum256([]byte(seed))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// Servers returns the servers of both projects that are not deleted, oldest first.
func (c *Cloud) Servers() []*Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.servers), func(s *Server) bool { return s.deleted })
}

// String returns the server's name.
func (s *Server) String() string { return s.Name }

// ProviderID returns the spec.providerID of a Node on this server.
func (s *Server) ProviderID() string { return "openstack:///" + s.ID }

// Metadata returns a copy of the server's metadata.
func (s *Server) Metadata() map[string]string {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	return maps.Clone(s.metadata)
}

// SetMetadata merges keys into the metadata. If one is an alias key, LANDB's
// list becomes that of all the alias keys, duplicates included.
func (s *Server) SetMetadata(keys map[string]string) {
	s.cloud.locked(func() {
		maps.Copy(s.metadata, keys)
		if hasAliasKey(keys) {
			s.entries = handSetEntries(s.metadata)
		}
	})
}

// DeleteMetadata removes keys. LANDB's list follows as it does for a DELETE.
func (s *Server) DeleteMetadata(keys ...string) {
	s.cloud.locked(func() {
		for _, key := range keys {
			delete(s.metadata, key)
		}
		switch {
		case slices.Contains(keys, aliasKey):
			s.entries = nil
		case slices.ContainsFunc(keys, isAliasKey):
			s.entries = handSetEntries(s.metadata)
		}
	})
}

// SetLocked locks or unlocks the server.
func (s *Server) SetLocked(locked bool) { s.cloud.locked(func() { s.isLocked = locked }) }

// SetState sets the server's vm_state.
func (s *Server) SetState(state State) { s.cloud.locked(func() { s.state = state }) }

// SetCellDown breaks or mends the server's cell. While it is down, lists leave
// the server out and calls about it answer 500.
func (s *Server) SetCellDown(down bool) { s.cloud.locked(func() { s.cellDown = down }) }

// Delete deletes the server, which frees its entries in LANDB.
func (s *Server) Delete() { s.cloud.locked(func() { s.deleted, s.entries = true, nil }) }
