package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"landb-alias-agent/agent/internal/plan"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// confirmedFor is how long the API server's word is good for a write, from when it was asked for.
const confirmedFor = time.Second

var errSlow = fmt.Errorf("the API server takes over %s to confirm the Node and its claim", confirmedFor)

// execution carries out one action. It decides nothing.
type execution struct {
	Config
	action  plan.Action
	outcome plan.Outcome
	// overtaken reports whether the action is so old that the caches have moved on.
	overtaken func() bool
}

func (e *execution) run(ctx context.Context) plan.Outcome {
	a, out := e.action, &e.outcome
	out.ConfirmedAt = a.ConfirmedAt
	switch a.Verb {
	case plan.ReadServer:
		var beside sync.WaitGroup
		beside.Go(func() { out.Unconfirmed = e.confirm(ctx) })
		out.Err = e.read(ctx)
		beside.Wait()
	case plan.ReadQuota:
		out.Quota, out.Err = e.Cloud.Quota(ctx)
	case plan.ListServers:
		if out.Servers, out.Err = e.Cloud.List(ctx, nil); out.Err == nil {
			out.Unconfirmed = e.listClaims(ctx) // the others may have claimed, and even moved, meanwhile
		}
	case plan.ListClaims:
		out.Unconfirmed = e.listClaims(ctx)
	case plan.CreateClaim:
		// A slow answer will do for a claim, since the write that follows is confirmed anew.
		if out.Unconfirmed = e.confirm(ctx); out.Unconfirmed == nil || errors.Is(out.Unconfirmed, errSlow) {
			out.Unconfirmed = e.store(ctx, e.Claims.Create, a.Claim)
		}
	case plan.UpdateClaim:
		out.Unconfirmed = e.store(ctx, e.Claims.Update, a.Claim)
	case plan.DeleteClaim:
		out.Unconfirmed = e.Claims.Delete(ctx, a.Claim)
	case plan.Write:
		e.write(ctx)
	case plan.Wait:
	}
	if errors.Is(out.Unconfirmed, suffix.ErrConflict) {
		if err := e.listClaims(ctx); err != nil {
			out.Unconfirmed = err
		}
	}
	return *out
}

func (e *execution) read(ctx context.Context) (err error) {
	out := &e.outcome
	if out.Server = e.action.Server; out.Server == "" {
		var id nova.ServerID
		if id, err = e.Cloud.Find(ctx, e.action.Locator); err == nil {
			out.Server = id
		}
	}
	if err == nil {
		out.Metadata, err = e.Cloud.Metadata(ctx, out.Server)
	}
	if plan.NotFound(err) {
		e.Cloud.Reload(ctx)
	}
	return err
}

func (e *execution) write(ctx context.Context) {
	a, out := e.action, &e.outcome
	out.Metadata, out.Err = nova.Change{
		Server: a.Server, From: a.From, Calls: a.Calls, Reason: a.Cause,
		Confirm: func(ctx context.Context) error {
			if out.Unconfirmed = e.confirm(ctx); out.Unconfirmed == nil && len(a.Calls) == 1 && e.overtaken() {
				out.Unconfirmed = plan.ErrLate
			}
			return out.Unconfirmed
		},
	}.Apply(ctx, e.Cloud)
	if out.Unconfirmed != nil {
		out.Err = nil
	}
}

// confirm returns nil only while the action's confirmation is under a second old.
// Reading a witness's server may take longer, so the API server is then asked once more.
func (e *execution) confirm(ctx context.Context) error {
	c := e.action.Confirm
	witnesses := suffix.Witnesses{Node: e.Nodes.Node, Claims: e.Claims.List, Metadata: e.Cloud.Metadata}
	for tries := 0; c != nil && time.Since(e.outcome.ConfirmedAt) >= confirmedFor; tries++ {
		if tries == 2 {
			return errSlow
		}
		began := time.Now()
		live, _, err := e.Nodes.Node(ctx, c.Node.Name)
		if err == nil && !live.Equal(c.Node) {
			err = fmt.Errorf("reading Node %q: %w", c.Node.Name, plan.ErrStale)
		}
		if err == nil && c.Claim != nil {
			err = e.store(ctx, e.Claims.Update, *cmp.Or(e.outcome.Stored, c.Claim))
		}
		if err == nil {
			err = witnesses.Confirm(ctx, c.Witnesses)
		}
		if err != nil {
			return err
		}
		e.outcome.ConfirmedAt, witnesses.Metadata = began, nil
	}
	return nil
}

func (e *execution) store(ctx context.Context, write func(context.Context, suffix.Claim) (suffix.Claim, error), claim suffix.Claim) error {
	claim, err := write(ctx, claim)
	if err == nil {
		e.outcome.Stored = &claim
	}
	return err
}

func (e *execution) listClaims(ctx context.Context) error {
	claims, err := e.Claims.List(ctx)
	if err == nil {
		e.outcome.Claims, e.outcome.Listed, e.outcome.Stored = claims, true, nil
	}
	return err
}
