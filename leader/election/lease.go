package election

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
)

// longestWatch is the longest lease that Current waits out. The holder of a longer one counts as alive.
const longestWatch = time.Minute

// reading is the Lease as it was at a moment of the local clock. Its own times are
// another machine's, so they are only ever compared with those of another reading.
type reading struct {
	resourcelock.LeaderElectionRecord
	at time.Time
}

// readLease takes a missing Lease for a vacant one.
func readLease(ctx context.Context, lock resourcelock.Interface) (reading, error) {
	record, _, err := lock.Get(ctx)
	if claim.IsNotFound(err) {
		return reading{at: time.Now()}, nil
	} else if err != nil {
		return reading{}, fmt.Errorf("reading Lease %s: %w", lock.Describe(), err)
	}
	return reading{*record, time.Now()}, nil
}

func (r reading) duration() time.Duration { return time.Duration(r.LeaseDurationSeconds) * time.Second }

func (r reading) same(other reading) bool {
	return r.HolderIdentity == other.HolderIdentity && r.RenewTime.Equal(&other.RenewTime)
}

// lagsSince reports whether one holder's renewals have stopped between two readings: they
// have moved on by less than the time that has passed. No offset between clocks bears on that.
func (r reading) lagsSince(earlier reading) bool {
	return r.same(earlier) ||
		r.HolderIdentity == earlier.HolderIdentity && r.RenewTime.Sub(earlier.RenewTime.Time)+r.duration() < r.at.Sub(earlier.at)
}

// Current returns the node that last held the Lease, if any, and whether it is still renewing it.
// To tell, it watches until the next renewal, or for the length of the lease.
func Current(ctx context.Context, lock resourcelock.Interface) (node string, alive bool, err error) {
	first, err := readLease(ctx, lock)
	for lease := first; err == nil; lease, err = readLease(ctx, lock) {
		switch {
		case lease.HolderIdentity == "":
			return "", false, nil
		case !lease.same(first), lease.duration() > longestWatch:
			return lease.HolderIdentity, true, nil
		case lease.at.Sub(first.at) > lease.duration():
			return lease.HolderIdentity, false, nil
		case !backoff.Sleep(ctx, time.Second/2):
			return "", false, ctx.Err()
		}
	}
	return "", false, err
}
