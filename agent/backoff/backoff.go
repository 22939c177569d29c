// Package backoff says when something that failed may be tried again.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// spread is the largest share of a period that jitter takes off it.
const spread = 0.1

// Jitter returns d less up to a tenth, so that nodes do not act in step. It is
// seeded from the time, so a run on a fake clock can be replayed.
func Jitter(now time.Time, d time.Duration) time.Duration {
	random := rand.New(rand.NewPCG(uint64(now.UnixNano()), uint64(d))) //nolint:gosec // not a secret
	return d - time.Duration(spread*random.Float64()*float64(d))
}

// Timer doubles its delay with each failure. It is open until the first one.
type Timer struct {
	// First and Longest bound the delay, jitter included.
	First, Longest time.Duration

	delay time.Duration
	until time.Time
}

// Outage returns the timer for a service that is failing.
func Outage() Timer { return Timer{First: time.Second, Longest: time.Minute} }

// Fail closes the timer for its next delay, or for atLeast if that is longer.
func (t *Timer) Fail(now time.Time, atLeast time.Duration) {
	t.delay = min(max(2*t.delay, time.Duration(float64(t.First)/(1-spread))), t.Longest)
	t.until = now.Add(max(Jitter(now, t.delay), atLeast))
}

// Reset opens the timer and forgets its failures.
func (t *Timer) Reset() { t.delay, t.until = 0, time.Time{} }

// Failing reports whether there was a failure since the last Reset.
func (t *Timer) Failing() bool { return t.delay > 0 }

// Open reports whether the next attempt may be made.
func (t *Timer) Open(now time.Time) bool { return !now.Before(t.until) }

// Until returns when the timer opens.
func (t *Timer) Until() time.Time { return t.until }

// Next returns the earliest of the times that lie after now, or the zero time.
func Next(now time.Time, times ...time.Time) time.Time {
	var next time.Time
	for _, t := range times {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
