package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/leader/election"
)

var leases = schema.GroupResource{Resource: "leases"}

// ballot is the leader's Lease and those who stand for it. It fails the test if two lead at once.
type ballot struct {
	t       *testing.T
	ctx     context.Context
	dice    dice
	running sync.WaitGroup

	mu      sync.Mutex
	record  *resourcelock.LeaderElectionRecord
	version int
	leader  *candidate
	terms   int
}

// candidate is one agent's election, and its resourcelock.Interface.
type candidate struct {
	*ballot
	name string
	stop context.CancelFunc

	cut, lostNova bool
	// skew is how far the candidate's clock is ahead.
	skew           time.Duration
	seen, requests int
}

func withBallot(t *testing.T, seed uint64, test func(*testing.T, *ballot)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
		b := &ballot{t: t, ctx: ctx, dice: newWorld(ctx, seed).dice("election")}
		defer b.running.Wait()
		defer stop()
		test(t, b)
	})
}

func (b *ballot) do(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// stand starts a candidate, and lets a few seconds pass so that no two act in step.
func (b *ballot) stand(name string, eager bool) *candidate {
	ctx, stop := context.WithCancel(b.ctx)
	c := &candidate{ballot: b, name: name, stop: stop}
	b.running.Go(func() {
		election.Election{Lock: c, Eager: func() bool { return eager }, Lead: c.lead, CanRead: c.canRead}.Run(ctx)
	})
	time.Sleep(b.dice.upTo(5 * time.Second))
	return c
}

func (c *candidate) lead(term context.Context) {
	c.do(func() {
		if c.leader != nil {
			c.t.Errorf("%s leads while %s still does", c.name, c.leader.name)
		}
		c.leader, c.terms = c, c.terms+1
	})
	for c.canRead(term) == nil && backoff.Sleep(term, time.Second) {
		continue
	}
	time.Sleep(time.Second) // the work takes a moment to stop
	c.do(func() { c.leader = nil })
}

func (c *candidate) canRead(context.Context) (err error) {
	c.do(func() {
		if c.lostNova {
			err = errAPI
		}
	})
	return err
}

// await returns the leader once there is one other than former.
func (b *ballot) await(limit time.Duration, former *candidate) (found *candidate) {
	b.t.Helper()
	for deadline := time.Now().Add(limit); !time.Now().After(deadline); time.Sleep(250 * time.Millisecond) {
		if b.do(func() { found = b.leader }); found != nil && found != former {
			return found
		}
	}
	b.t.Fatalf("no new leader within %s", limit)
	return nil
}

func (c *candidate) setCut(cut bool) { c.do(func() { c.cut = cut }) }

func (c *candidate) request(ctx context.Context, apply func() error) (err error) {
	c.do(func() {
		switch c.requests++; {
		case ctx.Err() != nil:
			err = ctx.Err()
		case c.cut:
			err = errAPI
		default:
			err = apply()
		}
	})
	return err
}

func (c *candidate) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = c.request(ctx, func() error {
		if c.record == nil {
			return apierrors.NewNotFound(leases, c.Describe())
		}
		record, raw, c.seen = new(*c.record), fmt.Append(nil, c.version), c.version
		return nil
	})
	return record, raw, err
}

func (c *candidate) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return c.Update(ctx, record)
}

func (c *candidate) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return c.request(ctx, func() error {
		if c.seen != c.version {
			return apierrors.NewConflict(leases, c.Describe(), errAPI)
		}
		c.version++
		record.RenewTime.Time = record.RenewTime.Add(c.skew)
		c.record, c.seen = &record, c.version
		return nil
	})
}

func (*candidate) RecordEvent(string) {}
func (c *candidate) Identity() string { return c.name }
func (*candidate) Describe() string   { return "landb-leader" }

// The seed sets when the leader dies. The elector's jitter is not seeded, so each bound must hold for any.
func TestDeadLeaderIsReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		eager  bool
		within time.Duration
	}{
		"by an ingress node": {true, 40 * time.Second},
		"by another node":    {false, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(200) {
				withBallot(t, seed, func(_ *testing.T, b *ballot) {
					b.stand("first", true)
					first := b.await(time.Second, nil)
					b.do(func() { first.skew = pick(b.dice, -time.Hour, 0, time.Hour) })
					b.stand("second", test.eager)
					time.Sleep(b.dice.upTo(2 * time.Minute))
					first.setCut(true)
					b.await(test.within, first)
				})
			}
		})
	}
}

func TestOtherNodesLookOnceAMinute(t *testing.T) {
	for name, eagerLeader := range map[string]bool{"under an ingress node": true, "under one of their own": false} {
		t.Run(name, func(t *testing.T) {
			withBallot(t, 1, func(t *testing.T, b *ballot) {
				b.stand("first", eagerLeader)
				var others []*candidate
				for i := range 10 {
					others = append(others, b.stand(fmt.Sprint("n", i), false))
				}
				first := b.await(time.Second, nil)
				first.setCut(true)
				second := b.await(2*time.Minute, first)
				b.do(func() { second.skew = -30 * time.Second })
				time.Sleep(3 * time.Minute)

				others = slices.DeleteFunc(others, func(c *candidate) bool { return c == second })
				for _, c := range others {
					b.do(func() { c.requests = 0 })
				}
				time.Sleep(time.Hour)
				b.do(func() {
					for _, c := range others {
						if c.requests < 50 || c.requests > 60 {
							t.Errorf("%s made %d requests in an hour, want about one a minute", c.name, c.requests)
						}
					}
					if b.terms != 2 {
						t.Errorf("%d terms, want 2", b.terms)
					}
				})
			})
		})
	}
}

func TestFormerLeaderStandsAgain(t *testing.T) {
	for name, eager := range map[string]bool{"on an ingress node": true, "on another node": false} {
		t.Run(name, func(t *testing.T) {
			withBallot(t, 1, func(_ *testing.T, b *ballot) {
				first := b.stand("first", eager)
				b.stand("second", true)
				first.setCut(true)
				second := b.await(40*time.Second, first)
				first.setCut(false)
				time.Sleep(5 * time.Minute)
				second.setCut(true)
				b.await(2*time.Minute, second)
			})
		})
	}
}

func TestStoppedLeaderHandsOver(t *testing.T) {
	for seed := range uint64(50) {
		withBallot(t, seed, func(_ *testing.T, b *ballot) {
			first := b.stand("first", true)
			b.stand("second", true)
			time.Sleep(b.dice.upTo(time.Minute))
			first.stop()
			b.await(11*time.Second, first) // its work's last second and one poll, with no wait for the Lease to expire
		})
	}
}

func TestHandOverLeavesASuccessorAlone(t *testing.T) {
	withBallot(t, 1, func(t *testing.T, b *ballot) {
		first := b.stand("first", true)
		first.stop()
		b.do(func() {
			b.record.HolderIdentity = "successor"
			b.version++
		})
		b.running.Wait()
		if holder := b.record.HolderIdentity; holder != "successor" {
			t.Errorf("the Lease is held by %q", holder)
		}
	})
}

func TestALeaderThatStepsDownLeavesTheLeaseToOthers(t *testing.T) {
	for seed := range uint64(20) {
		withBallot(t, seed, func(t *testing.T, b *ballot) {
			first := b.stand("first", true)
			b.stand("second", true)
			third := b.stand("third", false)
			b.do(func() { first.lostNova = true })
			second := b.await(12*time.Second, first)
			time.Sleep(b.dice.upTo(10 * time.Minute))
			if second == third {
				return
			}

			// The first still cannot work, so it lets a node that is slower to stand go ahead.
			b.do(func() { second.lostNova = true })
			began := time.Now()
			for next := second; next != third; { // a reading of the third's may fall within a brief term of theirs
				if next = b.await(10*time.Minute, next); next != third && time.Since(began) < time.Minute {
					t.Errorf("seed %d: %s stood again after %s", seed, next.name, time.Since(began))
				}
			}
			b.do(func() { first.lostNova = false })
			time.Sleep(2 * time.Minute)
			third.stop()
			b.await(11*time.Second, third)
		})
	}
}

func TestALeaderThatStepsDownStandsAgainAfterAVacantMinute(t *testing.T) {
	withBallot(t, 1, func(t *testing.T, b *ballot) {
		first := b.stand("first", true)
		b.do(func() { first.lostNova = true })
		time.Sleep(3 * time.Second)
		b.do(func() { first.lostNova = false })
		time.Sleep(56 * time.Second)
		b.do(func() {
			if b.terms != 1 || b.record.HolderIdentity != "" {
				t.Errorf("within the minute: %d terms, and the holder is %q", b.terms, b.record.HolderIdentity)
			}
		})
		b.await(5*time.Second, nil)
	})
}

func TestALeaderIsAliveWhileItRenewsWhateverItsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-30 * time.Second, 0, time.Hour} {
		withBallot(t, 1, func(t *testing.T, b *ballot) {
			first := b.stand("first", true)
			b.do(func() { first.skew = skew })
			for _, want := range []bool{true, false} {
				first.setCut(!want)
				time.Sleep(10 * time.Second)
				if node, alive, err := election.Current(b.ctx, &candidate{ballot: b}); node != "first" || alive != want || err != nil {
					t.Errorf("with a clock %s ahead: got %q, alive=%t, %v; want alive=%t", skew, node, alive, err, want)
				}
			}
		})
	}
}
