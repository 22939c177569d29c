package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/plan"
)

// reporter turns actions and statuses into logs, Events and metrics. It remembers
// what it has said, so that a reconciliation which changes nothing says nothing.
type reporter struct {
	events  record.EventRecorder
	metrics metrics

	waitingFor string
	// said has the notices that held at the end of the last reconciliation.
	said map[noticeKey]bool
	// failing is set from a SyncFailed Event until all is well again.
	failing bool

	// began, failed and written are about the reconciliation that is under way.
	began   time.Time
	failed  bool
	written *change
}

// change is the writes in a row that have one cause, and get one Event.
type change struct {
	node          desired.Node
	cause         string
	before, after landb.Metadata
}

func newReporter(config Config) *reporter {
	return &reporter{events: config.Events, metrics: newMetrics(config.Registerer)}
}

func (r *reporter) begin() { r.began, r.failed = time.Now(), false }

func (r *reporter) waiting(ctx context.Context, reason error) {
	if reason == nil {
		r.waitingFor = ""
		return
	}
	r.metrics.inSync.Set(0)
	if reason.Error() != r.waitingFor {
		r.waitingFor = reason.Error()
		klog.FromContext(ctx).Info("Writing nothing for now", "reason", r.waitingFor)
	}
}

// acted reports one action. Package nova has logged its writes.
func (r *reporter) acted(ctx context.Context, node desired.Node, action plan.Action, outcome plan.Outcome) {
	if action.Verb == plan.Write {
		if r.written == nil || r.written.cause != action.Cause {
			r.flush()
			r.written = &change{node: node, cause: action.Cause, before: action.From}
		}
		r.written.after = outcome.Metadata
	}
	logger := klog.FromContext(ctx)
	failure := action.Failure(outcome.Err)
	_, lacks := errors.AsType[*claim.LacksError](outcome.Unconfirmed)
	switch err := errors.Join(failure, outcome.Unconfirmed); {
	case err == nil, ctx.Err() != nil:
	case failure == nil && lacks:
		logger.Info("Removing nothing for now", "reason", err)
	case failure == nil && outcome.Overtaken():
		logger.V(2).Info("Planning again", "after", action.Verb, "reason", err)
	case action.Verb == plan.ReadQuota:
		logger.Error(err, "Failed to read the metadata quota; going by the last figure")
	case action.Searches(outcome.Err):
		r.failed = true
		logger.V(2).Info("Looking for the name that LANDB refuses", "reason", err)
	default:
		r.failed = true
		logger.Error(err, "Failed to sync the server, will retry", "server", cmp.Or(outcome.Server, action.Server))
		if !r.failing {
			r.events.Eventf(node.Object().Reference(), corev1.EventTypeWarning, "SyncFailed", "%.900s", err)
		}
		r.failing = true
	}
}

func (r *reporter) flush() {
	w := r.written
	if r.written = nil; w == nil {
		return
	}
	diff, reason := landb.Compare(w.before, w.after), "AliasesUpdated"
	switch {
	case diff.String() == "":
		return
	case !w.node.Ready:
		reason = "MetadataCleared"
	case len(diff.Added)+len(diff.Removed) == 0:
		reason = "SetUpdated"
	}
	r.events.Eventf(w.node.Object().Reference(), corev1.EventTypeNormal, reason, "Server metadata: %s (%.600s)", diff, w.cause)
}

// finish reports the state after a reconciliation, and counts it. One that only
// waited out a failure, or for the caches, is neither a success nor an error.
func (r *reporter) finish(ctx context.Context, status plan.Status) {
	r.flush()
	if status.Known {
		r.metrics.set(status)
		r.announce(ctx, notices(status))
	}
	switch {
	case r.failed:
		r.metrics.failures.Inc()
	case status.Failing, !status.Known:
		return
	default:
		r.failing = false
		r.metrics.successes.Inc()
		r.metrics.lastSuccess.SetToCurrentTime()
		klog.FromContext(ctx).V(4).Info("Finished a reconciliation")
	}
	r.metrics.duration.Observe(time.Since(r.began).Seconds())
}

// announce gives each notice once for as long as it holds.
func (r *reporter) announce(ctx context.Context, notices []notice) {
	said := make(map[noticeKey]bool, len(notices))
	for _, n := range notices {
		key := noticeKey{n.object, n.event, n.log, n.about}
		if r.said[key] || said[key] {
			said[key] = true
			continue
		}
		if n.notYet {
			continue
		}
		said[key] = true
		if n.log != "" {
			klog.FromContext(ctx).Info(n.log, n.values...)
		}
		if n.event != "" {
			r.events.Eventf(n.object.Reference(), cmp.Or(n.kind, corev1.EventTypeWarning), string(n.event), "%.1000s", n.message)
		}
	}
	r.said = said
}
