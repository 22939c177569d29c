package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

// timeLoss kills an ingress node that does not lead, and returns the time from the
// end of its grace until the servers are right without it. It then brings the node back.
func (r *rig) timeLoss(ctx context.Context, node string) (time.Duration, error) {
	others := slices.DeleteFunc(slices.Clone(r.ingress), func(name string) bool { return name == node })
	r.Agent(node).Kill()
	graceEnd := time.Now().Add(2 * time.Second).Truncate(time.Second) // a condition's time has no fraction
	if err := errors.Join(r.SetReadySince(ctx, node, false, graceEnd.Add(-notReadyGrace)), sleep(ctx, time.Until(graceEnd))); err != nil {
		return 0, err
	}
	took, err := r.timeUntil(ctx, testbed.Numbered(r.names, others...))
	if err != nil {
		return 0, err
	}
	// Backdated, or the agent would poll its server for the next two minutes.
	if err := errors.Join(sleep(ctx, rest), r.SetReadySince(ctx, node, true, time.Now().Add(-time.Hour)), r.StartAgents(ctx, node)); err != nil {
		return 0, err
	}
	return took, r.settle(ctx)
}

func (b *bench) losses(ctx context.Context, s shape, lost int, floor func(context.Context) (time.Duration, error)) (t timings, err error) {
	r, err := b.start(ctx, s)
	if err != nil {
		return t, err
	}
	defer r.close(&err)
	for range b.few() {
		least, err := floor(ctx)
		if err != nil {
			return t, err
		}
		took, err := r.timeLoss(ctx, r.ingress[lost])
		if err != nil {
			return t, err
		}
		t.add(took, least)
	}
	return t, nil
}

// deadNode loses the last node, for which no other has to move.
func (b *bench) deadNode(ctx context.Context) ([]row, error) {
	t, err := b.losses(ctx, shape{ingress: 3}, 2, b.reference.clearingFloor)
	if err != nil {
		return nil, err
	}
	return []row{t.row("Dead ingress node cleared, from the end of its grace", "a bare GET and two DELETEs", 2)}, nil
}

func (b *bench) renumbering(ctx context.Context) ([]row, error) {
	const nodes = 10
	t, err := b.losses(ctx, shape{ingress: nodes, leader: nodes - 1}, 0, func(ctx context.Context) (time.Duration, error) {
		floor, err := b.reference.floor(ctx)
		return nodes * floor, err
	})
	if err != nil {
		return nil, err
	}
	return []row{t.row(fmt.Sprintf("First of %d ingress nodes lost, from the end of its grace until renumbered", nodes), "ten floors", 1.5)}, nil
}

// failover leaves one ingress node alive, and kills a leader that has only just
// renewed its Lease. Both make for the longest wait.
func (b *bench) failover(ctx context.Context) (_ []row, err error) {
	const limit = 40 * time.Second
	r, err := b.start(ctx, shape{ingress: 2})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	var samples []time.Duration
	for range min(b.few(), 4) {
		leader, err := r.WaitForLeader(ctx)
		if err == nil {
			err = r.waitForRenewal(ctx)
		}
		if err != nil {
			return nil, err
		}
		r.Agent(leader).Kill()
		start := time.Now()
		if _, err := r.WaitForLeader(ctx); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(start))
		if err := r.StartAgents(ctx, leader); err != nil {
			return nil, err
		}
	}
	worst := slices.Max(samples)
	return []row{{"Leader killed, until another leads", fmt.Sprintf("%s (worst %s)", ms(median(samples)), ms(worst)), "40 s", judge(worst <= limit)}}, nil
}

func (r *rig) waitForRenewal(ctx context.Context) error {
	leases := r.Client.CoordinationV1().Leases(testbed.Namespace)
	before, err := leases.Get(ctx, testbed.LeaderLease, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return r.Eventually(ctx, "the leader to renew its Lease", func() error {
		now, err := leases.Get(ctx, testbed.LeaderLease, metav1.GetOptions{})
		if err == nil && now.ResourceVersion == before.ResourceVersion {
			err = errors.New("it has not")
		}
		return err
	})
}
