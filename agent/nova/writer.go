package nova

import (
	"context"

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
	// Confirm runs before each call, and ends the change by failing.
	Confirm func(context.Context) error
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
		var err error
		if call.Post != nil {
			_, err = w.Update(ctx, c.Server, call.Post)
		} else {
			err = w.Delete(ctx, c.Server, call.Delete)
		}
		after := have.After(call)
		diff := landb.Compare(have, after)
		if err != nil {
			if diff.Loses() { // it may have been applied all the same, so the old values are kept
				logger.Info("Attempted to write server metadata", diff.LogValues()...)
			}
			return have, err
		}
		logger.Info("Wrote server metadata", diff.LogValues()...)
		have = after
	}
	return have, nil
}
