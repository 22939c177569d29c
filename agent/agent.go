// Package agent keeps one node's server true to Kubernetes.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// actionTimeout ends an action, so one that lasts twice as long is stuck rather than slow.
const actionTimeout = 5 * time.Minute

// View is the agent's caches. See cluster.View.
type View interface {
	Watch(ctx context.Context, changed func())
	Snapshot() (cluster.Snapshot, error)
	Follow(cluster.Interest)
}

// Cloud is Nova. See nova.Client.
type Cloud interface {
	nova.Writer
	Find(context.Context, nova.Locator) (nova.ServerID, error)
	Metadata(context.Context, nova.ServerID) (landb.Metadata, error)
	List(ctx context.Context, progress func(servers int)) ([]nova.Server, error)
	Quota(context.Context) (int, error)
	Reload(context.Context)
}

// Config is an agent's settings and its ways to the outside.
type Config struct {
	NodeName string
	// ClusterIDs are the marks that count as this cluster's. The first is the one to write.
	ClusterIDs []landb.ClusterID
	Policy     desired.Policy
	Resync     time.Duration
	// DryRun logs what would change, and writes nothing anywhere.
	DryRun bool

	View   View
	Nodes  claim.Nodes
	Leases claim.Store
	Cloud  Cloud
	// Probe is nil where the node's ports cannot be tried. See PortProbe.
	Probe      func(context.Context) bool
	Events     record.EventRecorder
	Registerer prometheus.Registerer // may be nil
}

// Agent runs one node's loop: observe, plan, act, report. It guarantees that
//   - it writes to its own server only, and to the keys that package landb owns only;
//   - it begins no write before its caches have synced, nor unless the API server
//     has confirmed its Node and its claim within the last second;
//   - stopping it writes nothing.
type Agent struct {
	config Config
	report *reporter
	ports  *prober
	// interest is what the view was last told to follow. Only the loop touches it.
	interest cluster.Interest

	// changed is set when the caches change, until the next snapshot. wake then ends the next wait.
	changed atomic.Bool
	wake    chan struct{}
	// hasRead is closed by the first read of the server.
	hasRead     chan struct{}
	noteHasRead func()
	serverID    atomic.Pointer[nova.ServerID]
	ingress     atomic.Bool
	unready     atomic.Pointer[error]
	actionStart atomic.Pointer[time.Time]
}

// New returns an agent that has not started.
func New(config Config) *Agent {
	a := &Agent{config: config, report: newReporter(config), wake: make(chan struct{}, 1), hasRead: make(chan struct{})}
	a.ports = newProber(config, a.noteChange)
	a.noteHasRead = sync.OnceFunc(func() { close(a.hasRead) })
	a.unready.Store(new(errors.New("the agent is starting")))
	return a
}

// Ready fails until the caches have synced and the agent has read its server.
func (a *Agent) Ready() error {
	if err := *a.unready.Load(); err != nil {
		return err
	}
	if a.serverID.Load() == nil {
		return errors.New("the agent has not read its server yet")
	}
	return nil
}

// Healthy fails only if the loop is stuck. An outage is no reason to restart.
func (a *Agent) Healthy() error {
	if start := a.actionStart.Load(); start != nil && time.Since(*start) > 2*actionTimeout {
		return fmt.Errorf("an action has been running since %s", start.Format(time.RFC3339))
	}
	return nil
}

// HasRead is closed once the agent has read its server, which shows that its
// credentials are for the right project.
func (a *Agent) HasRead() <-chan struct{} { return a.hasRead }

// CanRead reads the agent's server, to show that they still are.
// It must not be called before HasRead is closed.
func (a *Agent) CanRead(ctx context.Context) error {
	_, err := a.config.Cloud.Metadata(ctx, *a.serverID.Load())
	return err
}

// OnIngressNode reports whether the agent's Node is an ingress node.
func (a *Agent) OnIngressNode() bool { return a.ingress.Load() }
