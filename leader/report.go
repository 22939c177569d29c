package leader

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
)

// reportPause lets a burst of Ingresses cost a few reports, not one each.
const reportPause = time.Second

// report counts the wanted aliases and the skipped hosts, and tells each object once a term about a host that is skipped.
func (l *Leader) report(ctx context.Context) {
	told := map[desired.Skip]bool{}
	// A reason that no host has any more reads 0.
	skipped := map[desired.Reason]int{
		desired.Excluded: 0, desired.ClassNotAdmitted: 0, desired.NotAccepted: 0, desired.Wildcard: 0, desired.TooLong: 0,
		desired.ReservedSuffix: 0, desired.InvalidName: 0, desired.NodeName: 0, desired.BadExclusion: 0,
	}
	latest := make(chan cluster.Snapshot, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	if l.config.Report != nil {
		wg.Go(func() { l.config.Report(ctx, latest) })
	}
	follow(ctx, l.config.NodesAndSources, func(snapshot cluster.Snapshot) time.Time {
		select {
		case <-latest: // nobody has taken the one before
		default:
		}
		latest <- snapshot
		state := l.config.Policy.Decide(snapshot.Inputs, time.Now())
		l.metrics.aliases.WithLabelValues().Set(float64(state.Aliases()))
		current := map[desired.Skip]bool{}
		for _, skip := range state.Skipped() {
			if skip.Reason == desired.OtherDomain || current[skip] {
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
		for reason, count := range skipped {
			l.metrics.skipped.WithLabelValues(string(reason)).Set(float64(count))
			skipped[reason] = 0
		}
		backoff.Sleep(ctx, reportPause)
		return state.Expires()
	})
}
