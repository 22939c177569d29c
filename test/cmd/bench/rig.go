package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

const (
	novaLatency = 50 * time.Millisecond
	// rest outlasts the second that an agent leaves between POSTs, so that each sample is an isolated change.
	rest = 1200 * time.Millisecond
	// notReadyGrace is the default. The delay of 10 min is the only setting that is changed.
	notReadyGrace = 2 * time.Minute
	removalDelay  = 200 * time.Millisecond
	// worker is the one node off the ingress nodes that runs an agent.
	worker = "worker"
)

// shape describes a cluster.
type shape struct {
	ingress int
	// nodes, if more than the ingress nodes and the worker, is made up with Nodes that run no agent.
	nodes int
	// leader is the index of the ingress node that leads.
	leader int
	audit  bool
	// env has further variables for the agents.
	env []string
}

// rig is a cluster of its own, with the names that it publishes.
type rig struct {
	*testbed.Bed
	writes  *writeClock
	ingress []string
	names   []string
}

// empty returns an installed cluster with no Nodes. The caller closes it.
func (b *bench) empty(ctx context.Context, audit bool, env ...string) (*rig, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{Audit: audit})
	if err != nil {
		return nil, err
	}
	env = append([]string{"LANDB_REMOVAL_DELAY=" + removalDelay.String()}, env...)
	bed, err := testbed.New(ctx, plane, testbed.Options{Binary: b.binary, Env: env, RealWaits: true})
	if err != nil {
		plane.Stop()
		return nil, err
	}
	bed.Timeout = 3 * time.Minute
	bed.Cloud.SetLatency(novaLatency)
	return &rig{Bed: bed, writes: newWriteClock(bed.Cloud)}, nil
}

// close adds its own error to *err.
func (r *rig) close(err *error) {
	*err = errors.Join(*err, r.Close())
	r.Stop()
}

// start returns a settled cluster that publishes one name. The caller closes it.
func (b *bench) start(ctx context.Context, s shape) (*rig, error) {
	r, err := b.empty(ctx, s.audit, s.env...)
	if err != nil {
		return nil, err
	}
	if err = r.populate(ctx, s); err != nil {
		r.close(&err)
		return nil, err
	}
	return r, nil
}

func (r *rig) populate(ctx context.Context, s shape) error {
	for i := range s.ingress {
		r.ingress = append(r.ingress, fmt.Sprintf("ingress-%02d", i))
	}
	_, err := r.AddNode(ctx, testbed.Node{Name: worker})
	if err = errors.Join(err, r.AddIngressNodes(ctx, r.ingress...), r.addNodes(ctx, s.nodes-s.ingress-1, nil), r.addName(ctx)); err != nil {
		return err
	}
	if err := r.startLedBy(ctx, s.leader); err != nil {
		return err
	}
	return r.settle(ctx)
}

// startLedBy starts every agent, the others only once that ingress node leads.
func (r *rig) startLedBy(ctx context.Context, leader int) error {
	if err := r.StartAgents(ctx, r.ingress[leader]); err != nil {
		return err
	}
	if _, err := r.WaitForLeader(ctx); err != nil {
		return err
	}
	return r.StartAgents(ctx, slices.Concat(r.ingress[:leader], r.ingress[leader+1:], []string{worker})...)
}

// addNodes adds Ready Nodes that run no agent. adjust may be nil.
func (r *rig) addNodes(ctx context.Context, count int, adjust func(*corev1.Node)) error {
	return inParallel(count, func(i int) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("other-%04d", i)}}
		node.Spec.ProviderID = r.Cloud.AddServer(node.Name).ProviderID()
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		if adjust != nil {
			adjust(node)
		}
		_, err := r.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
}

// newNames adds to the names that the servers should carry, and returns the new ones.
func (r *rig) newNames(count int) []string {
	for range count {
		r.names = append(r.names, fmt.Sprint("app-", len(r.names)))
	}
	return r.names[len(r.names)-count:]
}

func (r *rig) addName(ctx context.Context) error {
	name := r.newNames(1)[0]
	return r.SetIngress(ctx, name, name+".cern.ch")
}

func (r *rig) state() testbed.State { return testbed.Numbered(r.names, r.ingress...) }

// settle waits until every ingress node has its number and all names, and may write at once.
func (r *rig) settle(ctx context.Context) error {
	claims := testbed.Claims{}
	for number, node := range r.ingress {
		claims[number] = node
	}
	if err := r.WaitFor(ctx, r.state()); err != nil {
		return err
	}
	return errors.Join(r.WaitForClaims(ctx, claims), sleep(ctx, rest))
}

// timeUntil returns how long after now came the write that gave the servers a
// state. It looks only after a write, so as not to compete with the agents.
func (r *rig) timeUntil(ctx context.Context, want testbed.State) (time.Duration, error) {
	start, timeout := time.Now(), time.After(r.Timeout)
	for {
		err := r.Check(want)
		if err == nil {
			return r.writes.last().Sub(start), nil
		}
		select {
		case <-r.writes.wrote:
		case <-timeout:
			return 0, errors.Join(err, r.Err())
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// writeClock notes when a cloud last applied a write. The agent and the
// references are both timed to that moment.
type writeClock struct {
	at    atomic.Pointer[time.Time]
	wrote chan struct{}
}

func newWriteClock(cloud *standin.Cloud) *writeClock {
	c := &writeClock{wrote: make(chan struct{}, 1)}
	c.at.Store(&time.Time{})
	cloud.Observe(func(standin.Write) {
		c.at.Store(new(time.Now()))
		select {
		case c.wrote <- struct{}{}:
		default:
		}
	})
	return c
}

func (c *writeClock) last() time.Time { return *c.at.Load() }

// inParallel calls do for each number below count, a few at a time.
func inParallel(count int, do func(int) error) error {
	var wg sync.WaitGroup
	errs := make([]error, 4)
	for lane := range errs {
		wg.Go(func() {
			for i := lane; i < count && errs[lane] == nil; i += len(errs) {
				errs[lane] = do(i)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func sleep(ctx context.Context, d time.Duration) error {
	backoff.Sleep(ctx, d)
	return ctx.Err()
}
