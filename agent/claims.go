package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// maxRounds ends a pass that keeps losing races for a number.
const maxRounds = 50

func (p *pass) me() suffix.Holder { return suffix.Holder{Node: p.config.NodeName, Server: p.server.id} }

func (p *pass) board() suffix.Board { return suffix.NewBoard(p.state, p.claims) }

func (p *pass) held(number landb.Suffix) (suffix.Claim, bool) {
	i := slices.IndexFunc(p.claims, func(c suffix.Claim) bool { return c.Number == number && c.Holder == p.me() })
	if i < 0 {
		return suffix.Claim{}, false
	}
	return p.claims[i], true
}

func (p *pass) choose() suffix.Choice {
	if !p.want.Numbered() {
		return suffix.Choice{Current: landb.NoSuffix, Target: landb.NoSuffix, Final: true}
	}
	return p.board().Choose(p.me(), p.carried)
}

// usableChoice is choose, less a target that is not claimed yet: until it is,
// the node goes on following its Ingresses under the number that it has.
func (p *pass) usableChoice() (choice suffix.Choice, usable bool) {
	choice = p.choose()
	if _, held := p.held(choice.Target); held || !p.want.Numbered() {
		return choice, true
	}
	return suffix.Choice{Current: choice.Current, Target: choice.Current}, choice.Current != landb.NoSuffix
}

// adoptable returns the numbers that the server carries and nobody claims.
func (p *pass) adoptable() []landb.Suffix { return p.board().Free(p.carried) }

func (p *pass) needsClaim() bool {
	_, held := p.held(p.choose().Target)
	if !p.want.Numbered() || held || !p.othersUnclaimed() {
		p.server.survey.Reset()
	}
	return p.want.Numbered() && (!held && p.server.survey.Open(time.Now()) || len(p.adoptable()) > 0)
}

func (p *pass) othersUnclaimed() bool {
	return slices.ContainsFunc(p.board().Unclaimed(), func(n desired.Node) bool { return n.Name != p.config.NodeName })
}

// claim adopts what the server carries, then takes the target.
func (p *pass) claim(ctx context.Context) error {
	// The cache may not show the agent's last move yet, and would have it move back.
	if p.needsClaim() && p.choose().Current == landb.NoSuffix && len(p.carried) > len(p.adoptable()) {
		if err := p.relist(ctx); err != nil {
			return err
		}
	}
	surveyed := false
	for range maxRounds {
		if !p.needsClaim() {
			return nil
		}
		// Without this, an agent whose cache is behind would take back each claim that the leader revokes.
		if err := p.confirmNode(ctx); err != nil {
			return err
		}
		var err error
		switch adoptable := p.adoptable(); {
		case len(adoptable) > 0:
			err = p.store(ctx, p.config.Claims.Create, suffix.Claim{Number: adoptable[0], Holder: p.me()})
		case len(p.surplus()) > 0:
			err = p.release(ctx)
		case !surveyed && p.othersUnclaimed():
			surveyed, err = true, p.adoptForOthers(ctx)
		default:
			err = p.store(ctx, p.config.Claims.Create, suffix.Claim{Number: p.choose().Target, Holder: p.me()})
		}
		if errors.Is(err, suffix.ErrConflict) {
			err = p.relist(ctx)
		}
		if err != nil {
			return err
		}
	}
	return unconfirmed{fmt.Errorf("claiming a number: %w", errOvertaken)}
}

// adoptForOthers claims hand-set numbers for nodes whose agents have not started.
func (p *pass) adoptForOthers(ctx context.Context) error {
	servers, err := p.config.Cloud.List(ctx, nil)
	if err != nil {
		p.server.survey.Fail(time.Now(), 0)
		p.server.heed(err)
		return err
	}
	// The others may have claimed, and even moved, while the list was made.
	if err := p.relist(ctx); err != nil {
		return err
	}
	var conflict error
	for _, claim := range suffix.Adoptions(p.state, p.claims, servers) {
		if err := p.store(ctx, p.config.Claims.Create, claim); errors.Is(err, suffix.ErrConflict) {
			conflict = err
		} else if err != nil {
			return err
		}
	}
	return conflict
}

// surplus returns the node's claims that are neither on the server nor the target.
func (p *pass) surplus() []suffix.Claim {
	target := p.choose().Target
	return slices.DeleteFunc(slices.Clone(p.claims), func(c suffix.Claim) bool {
		return c.Holder != p.me() || c.Number == target || slices.Contains(p.occupied, c.Number)
	})
}

func (p *pass) release(ctx context.Context) error {
	for _, claim := range p.surplus() {
		if err := p.config.Claims.Delete(ctx, claim); err != nil {
			return unconfirmed{err}
		}
		p.forget(claim.Number)
	}
	return nil
}

// tidyClaims gives back the numbers that have left the server, and keeps the
// report on the one in use up to date. It makes no call to Nova.
func (p *pass) tidyClaims(ctx context.Context) error {
	s := p.server
	if !p.mayWrite() {
		return nil
	}
	if !p.want.Node.Ingress && s.mayClaim && !s.uncertain { // claims are not watched here
		if err := p.relist(ctx); err != nil {
			return err
		}
	}
	if !s.uncertain {
		if err := p.release(ctx); errors.Is(err, suffix.ErrConflict) {
			return unconfirmed{errOvertaken}
		} else if err != nil {
			return err
		}
	}
	s.mayClaim = p.want.Node.Ingress || s.uncertain && s.mayClaim || len(p.board().Held(p.me())) > 0

	step := p.aliasStep(time.Now())
	report := suffix.Report{Refused: s.aliases.Refused(), OverQuota: step.OverQuota}.Bounded()
	if claim, held := p.held(step.Number); held && !claim.Report.Equal(report) {
		return p.confirmClaim(ctx, step.Number, report)
	}
	return nil
}
