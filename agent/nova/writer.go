package nova

import (
	"context"
	"maps"
	"slices"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/landb"
)

// Writer is the part of a Client that changes metadata.
type Writer interface {
	Update(context.Context, ServerID, landb.Metadata) (landb.Metadata, error)
	Delete(ctx context.Context, id ServerID, key string) error
}

// Change is a series of calls to one server.
type Change struct {
	Server ServerID
	// From is the metadata that the calls were worked out from.
	From   landb.Metadata
	Calls  []landb.Call
	Reason string
	// Confirm runs before each call, and ends the change by failing. A Client
	// runs it again if the call then has to wait for a login, which can take minutes.
	Confirm func(context.Context) error
}

// reconfirmKey finds a call's second confirmation in its context, which passes
// through any Writer that wraps a Client.
type reconfirmKey struct{}

// reconfirm succeeds for a request that is no part of a Change.
func reconfirm(ctx context.Context) error {
	if confirm, ok := ctx.Value(reconfirmKey{}).(func() error); ok {
		return confirm()
	}
	return nil
}

// Apply sends the calls one at a time, since Nova loses concurrent writes, and
// logs a line for each. It returns the metadata after the last call that succeeded.
func (c Change) Apply(ctx context.Context, w Writer) (landb.Metadata, error) {
	logger := klog.FromContext(ctx).WithValues("server", c.Server, "reason", c.Reason)
	have := c.From
	for _, call := range c.Calls {
		if err := c.Confirm(ctx); err != nil {
			return have, err
		}
		var err, unconfirmed error
		callCtx := context.WithValue(ctx, reconfirmKey{}, func() error {
			unconfirmed = c.Confirm(ctx)
			return unconfirmed
		})
		if call.Post != nil {
			_, err = w.Update(callCtx, c.Server, call.Post)
		} else {
			err = w.Delete(callCtx, c.Server, call.Delete)
		}
		after := have.After(call)
		diff := landb.Compare(have, after)
		if err != nil {
			if diff.Loses() && unconfirmed == nil { // it may have been applied all the same, so the old values are kept
				logger.Info("Attempted to write server metadata", logValues(call, diff)...)
			}
			return have, err
		}
		logger.Info("Wrote server metadata", logValues(call, diff)...)
		have = after
	}
	return have, nil
}

// logValues names the keys of a call that no entry or set accounts for.
func logValues(call landb.Call, diff landb.Diff) []any {
	switch {
	case len(diff.Added)+len(diff.Removed)+len(diff.SetsAdded)+len(diff.SetsRemoved) > 0:
		return diff.LogValues()
	case call.Post != nil:
		return append(diff.LogValues(), "writtenKeys", slices.Sorted(maps.Keys(call.Post)))
	}
	return append(diff.LogValues(), "deletedKey", call.Delete)
}
