// Package standin plays Keystone, Nova and LANDB for tests, the demo and the
// benchmark. It shares no code with the product, so it can judge it.
//
// A Cloud is reached in memory, which works inside testing/synctest:
//
//	cloud := standin.New()
//	defer cloud.Close()
//	node := cloud.AddServer("node-1")
//	run(cloud.Client(), cloud.Credentials().TrustCloudConf())
//	posts := cloud.Calls().Op(standin.OpUpdateMetadata).Server(node)
//
// or on a socket, after Listen or ListenTLS. Everything is safe for concurrent use.
package standin

import (
	"sync"
	"time"
)

// Region is where every server lives.
const Region = "cern"

// Cloud is one Keystone, one Nova and the LANDB behind it.
type Cloud struct {
	closed  chan struct{}
	running sync.WaitGroup

	// hookMu serialises fault hooks, and writeMu each write with its observers.
	// Both are taken before mu, so that callbacks can use the Cloud.
	hookMu  sync.Mutex
	writeMu sync.Mutex

	mu        sync.Mutex
	url       string
	caPEM     []byte
	stops     []func()
	servers   []*Server // oldest first, deleted ones included
	byID      map[string]*Server
	quota     int
	unified   bool
	pageSize  int
	latency   time.Duration
	keystone  keystone
	landb     landb
	calls     []*Call
	hooks     []*Hook
	observers []func(Write)
}

// New returns a cloud with no servers and no latency, Nova's default quota and
// page size, and a LANDB that refuses duplicates.
func New() *Cloud {
	return &Cloud{
		closed: make(chan struct{}),
		// Port 0 cannot be dialled: a client that lacks the in-memory transport reaches nothing.
		url:      "http://127.0.0.1:0",
		byID:     map[string]*Server{},
		quota:    128,
		pageSize: 1000,
		keystone: newKeystone(),
		landb:    newLANDB(),
	}
}

// Close abandons the requests under way, stops the listeners and waits for both.
func (c *Cloud) Close() {
	c.mu.Lock()
	select {
	case <-c.closed:
	default:
		close(c.closed)
	}
	stops := c.stops
	c.stops = nil
	c.mu.Unlock()

	for _, stop := range stops {
		stop()
	}
	c.running.Wait()
}

// SetQuota sets how many metadata keys a server may have; -1 is unlimited.
func (c *Cloud) SetQuota(keys int) { c.locked(func() { c.quota = keys }) }

// SetUnifiedLimits switches Nova to the quota driver that keeps its limits in
// Keystone. That words a refusal differently and, from Nova 31, takes a quota of
// 0 for one that is not registered: it is reported, but not enforced.
func (c *Cloud) SetUnifiedLimits(on bool) { c.locked(func() { c.unified = on }) }

// SetPageSize sets the most servers that one page of a list holds.
func (c *Cloud) SetPageSize(servers int) { c.locked(func() { c.pageSize = servers }) }

// SetLatency sets how long each Nova call takes; Slow delays single calls. A
// POST reads the metadata before that time and saves it after, so it undoes
// what landed in between. As in Nova, a write that has begun lands even if its
// client stops waiting.
func (c *Cloud) SetLatency(d time.Duration) { c.locked(func() { c.latency = d }) }

func (c *Cloud) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// spawn runs f in a goroutine that Close waits for, unless the cloud is closed.
func (c *Cloud) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.closed:
		return false
	default:
		c.running.Go(f)
		return true
	}
}

// sleep reports whether d passed before cancel, which may be nil, or Close.
func (c *Cloud) sleep(d time.Duration, cancel <-chan struct{}) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-cancel:
	case <-c.closed:
	}
	return false
}
