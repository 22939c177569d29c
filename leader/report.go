package leader

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// reportPause lets a burst of Ingresses cost a few reports, not one each.
const reportPause = time.Second

// report counts the wanted aliases and the skipped hosts, and tells each object once a term about a host that is skipped.
func (l *Leader) report(ctx context.Context, snapshots <-chan cluster.Snapshot) {
	told := map[source.Skip]bool{}
	// A reason that no host has any more reads 0.
	skipped := map[reason.Reason]int{
		reason.Excluded: 0, reason.ClassNotAdmitted: 0, reason.NotAccepted: 0, reason.Wildcard: 0, reason.TooLong: 0,
		reason.ReservedSuffix: 0, reason.InvalidName: 0, reason.NodeName: 0, reason.BadExclusion: 0,
	}
	latest := make(chan cluster.Snapshot, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	if l.config.Report != nil {
		wg.Go(func() { l.config.Report(ctx, latest) })
	}
	for ok := true; ok; ok = backoff.Sleep(ctx, reportPause) {
		var snapshot cluster.Snapshot
		select {
		case <-ctx.Done():
			return
		case snapshot = <-snapshots:
		}
		offer(latest, snapshot)
		state := snapshot.Decide(l.config.Policy)
		l.metrics.aliases.WithLabelValues().Set(float64(state.Aliases()))
		current := map[source.Skip]bool{}
		for _, skip := range state.Skipped() {
			if skip.Reason == reason.OtherDomain || current[skip] {
				continue
			}
			if skipped[skip.Reason]++; skip.Quiet() {
				continue
			}
			current[skip] = true
			if !told[skip] {
				klog.FromContext(ctx).Info("Skipping a host", "object", skip.Object, "value", skip.Value, "reason", skip.Reason, "cause", skip.Reason.Cause())
				l.config.Events.Event(skip.Object.Reference(), corev1.EventTypeWarning, "HostSkipped", skip.String())
			}
		}
		told = current
		for why, count := range skipped {
			l.metrics.skipped.WithLabelValues(string(why)).Set(float64(count))
			skipped[why] = 0
		}
	}
}
