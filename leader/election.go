package leader

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
)

// LeaseName is the Lease that agents are elected through.
const LeaseName = "landb-leader"

const (
	// A candidate polls at most 2.2 retry periods apart. It may see the last renewal
	// and the expiry each that late, so a dead leader is replaced within 38 s.
	leaseDuration = 20 * time.Second
	renewDeadline = 12 * time.Second
	retryPeriod   = 4 * time.Second

	// lookPeriod is how often an agent off the ingress nodes reads the Lease.
	lookPeriod = 65 * time.Second
	// standFor is long enough to take a stale Lease.
	standFor = 2 * leaseDuration
)

// NewLock returns the Lease, to be held under a node's name.
func NewLock(leases coordinationclient.LeasesGetter, namespace, node string) resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: node},
	}
}

// Current returns the node that last held the Lease, if any, and whether it is still renewing it.
func Current(ctx context.Context, lock resourcelock.Interface) (node string, alive bool, err error) {
	record, _, err := lock.Get(ctx)
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) { // not a proxy's page
		return "", false, nil
	} else if err != nil {
		return "", false, fmt.Errorf("reading Lease %s: %w", lock.Describe(), err)
	}
	expiry := record.RenewTime.Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
	return record.HolderIdentity, record.HolderIdentity != "" && time.Now().Before(expiry), nil
}

// Election is one agent's part in choosing the leader.
type Election struct {
	Lock resourcelock.Interface
	// Eager reports whether to stand all the time. Polling by every node would not
	// scale, so other agents stand only when they find the Lease vacant or stale.
	Eager func() bool
	// Lead serves a term, and must return soon after its context ends.
	Lead func(context.Context)
}

// Run stands for election again and again, until ctx ends.
func (e Election) Run(ctx context.Context) {
	var nextLook time.Time
	for ok := true; ok; ok = backoff.Sleep(ctx, retryPeriod) {
		if e.Eager() {
			e.stand(ctx, "")
		} else if now := time.Now(); !now.Before(nextLook) {
			nextLook = now.Add(backoff.Jitter(now, lookPeriod))
			holder, alive, err := Current(ctx, e.Lock)
			if err != nil {
				klog.FromContext(ctx).V(2).Info("Could not tell who leads", "reason", err)
			} else if !alive || holder == e.Lock.Identity() {
				e.stand(ctx, holder)
			}
		}
	}
}

// stand returns after a term, or once an agent that is not eager has lost to
// anyone but the holder that it found stale.
func (e Election) stand(ctx context.Context, stale string) {
	candidacy, withdraw := context.WithCancel(ctx)
	elected := make(chan context.Context, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer withdraw()
		leaderelection.RunOrDie(candidacy, leaderelection.LeaderElectionConfig{ // only these constants can make it panic
			Lock: e.Lock, Name: LeaseName, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { elected <- term },
				OnStoppedLeading: func() {},
				OnNewLeader: func(holder string) {
					if holder != "" && holder != stale && holder != e.Lock.Identity() && !e.Eager() {
						withdraw()
					}
				},
			},
		})
	})
	led := e.await(candidacy, elected)
	withdraw()
	wg.Wait()
	if led && ctx.Err() != nil {
		e.handOver(ctx)
	}
}

// await serves the term if there is one, and reports whether there was.
func (e Election) await(candidacy context.Context, elected <-chan context.Context) bool {
	for {
		select {
		case term := <-elected:
			e.Lead(term)
			return true
		case <-candidacy.Done():
			return false
		case <-time.After(standFor):
			if !e.Eager() {
				return false
			}
		}
	}
}

// handOver vacates the Lease after the work has stopped. The elector's own
// release would not wait for that, and could clear a successor's name.
func (e Election) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	record, _, err := e.Lock.Get(ctx)
	if err == nil && record.HolderIdentity == e.Lock.Identity() {
		record.HolderIdentity = ""
		err = e.Lock.Update(ctx, *record)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Failed to hand over the Lease; it will expire")
	}
}
