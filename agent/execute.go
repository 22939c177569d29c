package agent

import (
	"context"
	"errors"
	"sync"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/plan"
)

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
	out.Confirmed = a.Confirmed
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
	case plan.ReadLease:
		out.Stored, out.Unconfirmed = e.Leases.NodeLease(ctx, e.NodeName)
	case plan.CreateLease:
		// A slow answer will do for a claim, since the write that follows is confirmed anew.
		if out.Unconfirmed = e.confirm(ctx); out.Unconfirmed == nil || errors.Is(out.Unconfirmed, claim.ErrSlow) {
			out.Unconfirmed = e.store(ctx, e.Leases.Create)
		}
	case plan.UpdateLease:
		out.Unconfirmed = e.store(ctx, e.Leases.Update)
	case plan.DeleteLease:
		out.Unconfirmed = e.Leases.Delete(ctx, a.Lease)
	case plan.Write:
		e.write(ctx)
	case plan.Wait:
	}
	if errors.Is(out.Unconfirmed, claim.ErrConflict) && !a.OnNodeLease() {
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

func (e *execution) confirm(ctx context.Context) error {
	if e.action.Confirm == nil {
		return nil
	}
	return claim.Confirmer{Nodes: e.Nodes, Leases: e.Leases, Metadata: e.Cloud.Metadata}.Confirm(ctx, *e.action.Confirm, &e.outcome.Confirmed)
}

func (e *execution) store(ctx context.Context, write func(context.Context, claim.Lease) (claim.Lease, error)) error {
	lease, err := write(ctx, e.action.Lease)
	if err == nil {
		e.outcome.Stored = &lease
	}
	return err
}

func (e *execution) listClaims(ctx context.Context) error {
	claims, err := e.Leases.Claims(ctx)
	if err == nil {
		e.outcome.Claims, e.outcome.Listed, e.outcome.Stored = claims, true, nil
	}
	return err
}
