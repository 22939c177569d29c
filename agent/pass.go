package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/internal/publish"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// pass is one turn of the loop. It first decides from what it has cached, and
// calls Nova only if that gives it work or a read is due.
type pass struct {
	*Agent
	start time.Time
	// prompted is set if a change in the caches started the pass.
	prompted bool

	state *desired.State
	want  desired.Want
	// claims start as the cache has them, and follow what the pass learns.
	claims    []suffix.Claim
	confirmed confirmations

	// These are worked out from want and the server's metadata, which is costly with many names.
	carried, occupied []landb.Suffix
	step              *publish.Step
	stepChoice        suffix.Choice
}

func (p *pass) decide(snapshot cluster.Snapshot, node desired.Node) {
	p.state = snapshot.Decide(p.config.Policy, time.Now())
	p.want = p.state.Want(node)
	p.see(p.server.have)
}

// see takes the server's metadata as it now is.
func (p *pass) see(have landb.Metadata) {
	p.server.have = have
	p.carried, p.occupied, p.step = p.want.Carried(have), p.want.Occupied(have), nil
}

// introduce is all that a pass may do before the caches have synced. It lets the
// agent stand for leader, who can clean up without Ingresses.
func (p *pass) introduce(ctx context.Context) time.Time {
	s := p.server
	if s.have == nil && s.reads.Open(p.start) {
		if err := p.read(ctx); err != nil {
			p.report.finished(ctx, p, err)
		}
	}
	return backoff.Next(p.start, s.reads.Until())
}

// run returns when the next pass is due.
func (p *pass) run(ctx context.Context) time.Time {
	s := p.server
	// A change is worth a try at once, as it may be what the cache was missing.
	apiOpen := p.prompted || s.api.Open(p.start)
	var err error
	switch {
	case p.config.DryRun:
		err = p.preview(ctx)
	case !apiOpen:
	default:
		if p.due(p.start) {
			err = p.sync(ctx)
		}
		if !isUnconfirmed(err) {
			err = errors.Join(err, p.tidyClaims(ctx))
		}
		if isUnconfirmed(err) {
			s.api.Fail(time.Now(), 0)
		} else {
			s.api.Reset()
		}
	}

	now := time.Now()
	step := p.aliasStep(now)
	s.overQuota = len(step.OverQuota) > 0
	p.report.published(ctx, p, step)
	p.report.finished(ctx, p, err)
	if !p.config.DryRun && s.api.Open(now) && p.due(now) {
		return now
	}
	return backoff.Next(p.start, step.Wake, s.readDue(p.want.Node), p.state.Expires(),
		s.reads.Until(), s.api.Until(), s.survey.Until(), s.sets.Until(), s.owner.Until())
}

func (p *pass) readIsDue(now time.Time) bool {
	return p.server.reads.Open(now) && !now.Before(p.server.readDue(p.want.Node))
}

func (p *pass) due(now time.Time) bool {
	return p.readIsDue(now) || p.server.reads.Open(now) && p.hasWork(now)
}

func (p *pass) mayWrite() bool {
	return p.server.have != nil && !p.config.DryRun && p.want.Standing != desired.Kept
}

// hasWork reports whether the server as last seen needs a claim or a write now.
func (p *pass) hasWork(now time.Time) bool {
	s := p.server
	if !p.mayWrite() {
		return false
	}
	return p.needsClaim() || len(p.aliasStep(now).Calls) > 0 ||
		len(p.setCalls()) > 0 && s.sets.Open(now) || len(p.ownerCalls()) > 0 && s.owner.Open(now)
}

// sync reads the server and takes one step towards what it should carry.
func (p *pass) sync(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	if err := p.catchUp(); err != nil || !p.mayWrite() {
		return err
	}
	s := p.server
	// Sets go first: they open the firewall, and take one call where aliases may take many.
	err := p.writeOnTimer(ctx, p.setCalls(), &s.sets, p.why("the node's sets changed"))
	if !isUnconfirmed(err) && s.reads.Open(time.Now()) {
		err = errors.Join(err, p.claim(ctx), p.writeAliases(ctx))
	}
	if err != nil {
		return err
	}
	return p.writeOnTimer(ctx, p.ownerCalls(), &s.owner, "the owner key follows the aliases and sets")
}

// catchUp takes in what changed during the read, so that one write covers it.
func (p *pass) catchUp() error {
	if !p.changed.Load() {
		return nil
	}
	snapshot, err := p.config.View.Snapshot()
	node, _ := snapshot.Node(p.config.NodeName)
	if err != nil || !node.Equal(p.want.Node) {
		return unconfirmed{errOvertaken}
	}
	p.decide(snapshot, node)
	return nil
}

func (p *pass) why(reason string) string {
	if p.want.Standing == desired.Down {
		return "the node is not Ready"
	}
	return reason
}

func (p *pass) setCalls() []landb.Call {
	calls := p.want.SetCalls(p.server.have, p.config.ClusterID)
	if len(calls) == 0 {
		p.server.sets.Reset()
	}
	return calls
}

// ownerCalls waits for failing writes, which carry the mark themselves.
func (p *pass) ownerCalls() []landb.Call {
	s := p.server
	calls := s.have.OwnerCalls(p.config.ClusterID)
	if len(calls) == 0 || s.sets.Failing() || s.aliases.Failing() {
		s.owner.Reset()
		return nil
	}
	return calls
}

func (p *pass) writeOnTimer(ctx context.Context, calls []landb.Call, timer *backoff.Timer, reason string) error {
	if len(calls) == 0 || !timer.Open(time.Now()) {
		return nil
	}
	err := p.write(ctx, calls, landb.NoSuffix, reason)
	if err == nil {
		timer.Reset()
	} else if !isUnconfirmed(err) {
		timer.Fail(time.Now(), 0)
	}
	return err
}

// aliasStep returns the next alias write under the claims now held.
func (p *pass) aliasStep(now time.Time) publish.Step {
	s := p.server
	choice, writable := p.usableChoice()
	if !writable || !p.mayWrite() {
		return publish.Step{Number: landb.NoSuffix}
	}
	if p.step == nil || p.stepChoice != choice || len(p.step.Calls) == 0 && !p.step.Wake.IsZero() && !now.Before(p.step.Wake) {
		goal := publish.Goal{Want: p.want, Choice: choice, Have: s.have, Quota: s.quota, Owner: p.config.ClusterID}
		p.step, p.stepChoice = new(s.aliases.Next(now, goal)), choice
	}
	return *p.step
}

func (p *pass) writeAliases(ctx context.Context) error {
	step := p.aliasStep(time.Now())
	if len(step.Calls) == 0 || !p.server.reads.Open(time.Now()) {
		return nil
	}
	before := p.server.have
	err := p.write(ctx, step.Calls, step.Number, p.why(string(step.Purpose)))
	if isUnconfirmed(err) {
		if !maps.Equal(before, p.server.have) { // its POST was taken, and sets the pace
			p.server.aliases.Done(time.Now(), step, nil)
		}
		return err
	}
	if name := p.server.aliases.Done(time.Now(), step, err); name != "" {
		klog.FromContext(ctx).Error(err, "Setting aside a name that LANDB refused", "server", p.server.id, "alias", name)
	}
	switch {
	case err == nil:
		return nil
	case nova.KindOf(err) == nova.Refused && !p.server.aliases.Failing():
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return fmt.Errorf("writing aliases because %s: %w", step.Purpose, err)
}
