// Package election chooses the leader, through a Lease.
package election

import (
	"context"
	"sync"
	"time"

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

	// readPeriod is how often an agent off the ingress nodes reads the Lease.
	readPeriod = 65 * time.Second
	// standFor is long enough to take a stale Lease.
	standFor = 2 * leaseDuration
	// vacantFor is how long an agent that has stepped down leaves the Lease to the others.
	vacantFor = time.Minute
	// readTimeout bounds its try of whether it can read its server again.
	readTimeout = 10 * time.Second
)

// NewLock returns the Lease, to be held under a node's name.
func NewLock(leases coordinationclient.LeasesGetter, namespace, node string) resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: node},
	}
}

// Election is one agent's part in choosing the leader.
type Election struct {
	Lock resourcelock.Interface
	// Eager reports whether to stand all the time. Polling by every node would not
	// scale, so other agents stand only when they find the Lease vacant or stale.
	Eager func() bool
	// Lead serves a term, and must return soon after its context ends. To return before that is to step down.
	Lead func(context.Context)
	// CanRead keeps an agent that has stepped down from standing against others until it succeeds.
	CanRead func(context.Context) error
}

// Run stands for election again and again, until ctx ends.
func (e Election) Run(ctx context.Context) {
	var (
		last     reading
		nextRead time.Time
	)
	for ok := true; ok; ok = backoff.Sleep(ctx, retryPeriod) {
		if e.Eager() {
			last = reading{}
			e.serve(ctx, "")
		} else if now := time.Now(); !now.Before(nextRead) {
			nextRead = now.Add(backoff.Jitter(now, readPeriod))
			lease, err := readLease(ctx, e.Lock)
			switch {
			case err != nil:
				klog.FromContext(ctx).V(2).Info("Could not tell who leads", "reason", err)
				continue
			case lease.HolderIdentity == "", lease.HolderIdentity == e.Lock.Identity(), lease.lagsSince(last):
				e.serve(ctx, lease.HolderIdentity)
			case lease.HolderIdentity != last.HolderIdentity: // only a second reading can tell whether it is alive
				nextRead = now.Add(renewDeadline)
			}
			last = lease
		}
	}
}

// serve stands once. After stepping down it leaves the Lease to the others, unless none takes it.
func (e Election) serve(ctx context.Context, stale string) {
	for e.stand(ctx, stale) {
		var unwanted bool
		if stale, unwanted = e.abstain(ctx); !unwanted {
			return
		}
	}
}

// abstain waits until another agent leads and this one could too, or until the Lease has
// not changed for vacantFor. In that case it reports that nobody wants it, and who had it last.
func (e Election) abstain(ctx context.Context) (holder string, unwanted bool) {
	last, lastErr := readLease(ctx, e.Lock)
	for backoff.Sleep(ctx, vacantFor) {
		lease, err := readLease(ctx, e.Lock)
		switch {
		case err != nil || lastErr != nil:
		case lease.same(last):
			return lease.HolderIdentity, true
		case e.canLead(ctx):
			return "", false
		}
		last, lastErr = lease, err
	}
	return "", false
}

func (e Election) canLead(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return e.CanRead(ctx) == nil
}

// stand returns after a term, or once an agent that is not eager has lost to
// anyone but the holder that it found stale. It reports whether it stepped down.
func (e Election) stand(ctx context.Context, stale string) (steppedDown bool) {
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
	term := e.await(candidacy, elected)
	steppedDown = term != nil && term.Err() == nil
	withdraw()
	wg.Wait()
	if steppedDown || term != nil && ctx.Err() != nil {
		e.handOver(ctx)
	}
	return steppedDown
}

// await serves the term if there is one, and returns its context.
func (e Election) await(candidacy context.Context, elected <-chan context.Context) context.Context {
	for {
		select {
		case term := <-elected:
			e.Lead(term)
			return term
		case <-candidacy.Done():
			return nil
		case <-time.After(standFor):
			if !e.Eager() {
				return nil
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
