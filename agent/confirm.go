package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// confirmedFor is how long the API server's word is good for a write.
const confirmedFor = time.Second

// errOvertaken means that the cache was behind. Its next update starts a new pass.
var errOvertaken = errors.New("the cluster changed during the pass")

// unconfirmed is a failure to get the API server's word. It says nothing about Nova.
type unconfirmed struct{ error }

func (u unconfirmed) Unwrap() error { return u.error }

func isUnconfirmed(err error) bool { return errors.As(err, new(unconfirmed)) }

// confirmations is when the API server last agreed with the pass.
type confirmations struct {
	node, claim time.Time
	number      landb.Suffix
}

// confirm is the last check before a write. An agent that is cut off fails it,
// and so does one whose claim the leader has revoked.
func (p *pass) confirm(ctx context.Context, number landb.Suffix) error {
	if err := p.confirmNode(ctx); err != nil {
		return err
	}
	if number == landb.NoSuffix || p.confirmed.number == number && time.Since(p.confirmed.claim) < confirmedFor {
		return nil
	}
	claim, _ := p.held(number)
	return p.confirmClaim(ctx, number, claim.Report)
}

// confirmAhead makes the checks while the server is read, if a write looks
// likely. The pass must not be touched until they end. A failure is left for
// the check before the write to find.
func (p *pass) confirmAhead(ctx context.Context) *sync.WaitGroup {
	var wg sync.WaitGroup
	if now := time.Now(); p.hasWork(now) {
		number := landb.NoSuffix
		if step := p.aliasStep(now); len(step.Calls) > 0 && !p.needsClaim() {
			number = step.Number
		}
		wg.Go(func() { _ = p.confirm(ctx, number) })
	}
	return &wg
}

func (p *pass) confirmNode(ctx context.Context) error {
	now := time.Now()
	if now.Sub(p.confirmed.node) < confirmedFor {
		return nil
	}
	for _, cached := range append(p.state.Replacements(p.want.Node), p.want.Node) {
		live, _, err := p.config.Nodes.Node(ctx, cached.Name)
		if err != nil {
			return unconfirmed{err}
		}
		if !live.Equal(cached) {
			return unconfirmed{fmt.Errorf("reading Node %q: %w", cached.Name, errOvertaken)}
		}
	}
	p.confirmed.node = now
	return nil
}

// confirmClaim updates a claim by compare-and-swap. It tries a second time with
// the claims read afresh, since the cache may lack the agent's own last update.
func (p *pass) confirmClaim(ctx context.Context, number landb.Suffix, report suffix.Report) error {
	for range 2 {
		claim, held := p.held(number)
		if !held {
			break
		}
		claim.Report = report
		err := p.store(ctx, p.config.Claims.Update, claim)
		if !errors.Is(err, suffix.ErrConflict) {
			return err
		}
		if err := p.relist(ctx); err != nil {
			return err
		}
	}
	return unconfirmed{fmt.Errorf("confirming number %d: %w", number, errOvertaken)}
}

// store creates or updates a claim. Either proves that it is held.
func (p *pass) store(ctx context.Context, write func(context.Context, suffix.Claim) (suffix.Claim, error), claim suffix.Claim) error {
	now := time.Now()
	claim, err := write(ctx, claim)
	if err != nil {
		return unconfirmed{err}
	}
	p.forget(claim.Number)
	p.claims = append(p.claims, claim)
	if claim.Holder == p.me() {
		p.confirmed.claim, p.confirmed.number = now, claim.Number
	}
	return nil
}

func (p *pass) forget(number landb.Suffix) {
	p.claims = slices.DeleteFunc(slices.Clone(p.claims), func(c suffix.Claim) bool { return c.Number == number })
}

func (p *pass) relist(ctx context.Context) error {
	claims, err := p.config.Claims.List(ctx)
	if err != nil {
		return unconfirmed{err}
	}
	p.claims = claims
	return nil
}
