package leader

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
)

// reportPause lets a burst of Ingresses cost a few reports, not one each.
const reportPause = time.Second

// report counts the wanted aliases and the skipped hosts. It tells each object, once a term, of a host that is skipped or leaving.
func (l *Leader) report(ctx context.Context, snapshots <-chan cluster.Snapshot) {
	var toldSkips map[source.Skip]bool
	var toldLeaving map[landb.Name]bool
	// A reason that no host has reads 0.
	counts := map[reason.Reason]int{reason.Excluded: 0, reason.ClassNotAdmitted: 0, reason.NotAccepted: 0}
	for _, why := range reason.All() {
		if why.Event() == reason.Wildcard.Event() {
			counts[why] = 0
		}
	}
	latest := make(chan cluster.Snapshot, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	if l.config.Report != nil {
		wg.Go(func() { l.config.Report(ctx, latest) })
	}
	for ok := true; ok; ok = backoff.Sleep(ctx, reportPause) {
		select {
		case <-ctx.Done():
		case snapshot := <-snapshots:
			offer(latest, snapshot)
			state := snapshot.Decide(l.config.Policy)
			l.metrics.aliases.WithLabelValues().Set(float64(state.Aliases()))
			toldSkips = l.tellSkips(ctx, state, toldSkips, counts)
			toldLeaving = l.tellLeaving(state, claim.Reports(snapshot.Nodes, snapshot.Leases), toldLeaving)
		}
	}
}

// tellSkips returns the skips that have been told of and still hold.
func (l *Leader) tellSkips(ctx context.Context, state *desired.State, told map[source.Skip]bool, counts map[reason.Reason]int) map[source.Skip]bool {
	current := map[source.Skip]bool{}
	for _, skip := range state.Skipped() {
		if skip.Reason == reason.OtherDomain || current[skip] {
			continue
		}
		if counts[skip.Reason]++; skip.Quiet() {
			continue
		}
		if current[skip] = true; !told[skip] {
			klog.FromContext(ctx).Info("Skipping a host", "object", skip.Object, "value", skip.Escaped(), "reason", skip.Reason, "cause", skip.Reason.Cause())
			l.config.Events.Event(skip.Object.Reference(), corev1.EventTypeWarning, string(skip.Reason.Event()), skip.String())
		}
	}
	for why, count := range counts {
		l.metrics.skipped.WithLabelValues(string(why)).Set(float64(count))
		counts[why] = 0
	}
	return current
}

// tellLeaving warns the objects that last asked for the names that wait or are held. It returns those that have been told of and still do.
func (l *Leader) tellLeaving(state *desired.State, reports map[string]*placement.Report, told map[landb.Name]bool) map[landb.Name]bool {
	current := map[landb.Name]bool{}
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		for _, removal := range reports[node].Removals {
			if removal.Object == "" || removal.Fate != placement.Wait && removal.Fate != placement.Hold {
				continue
			}
			object, exists := state.Object(removal.Object)
			var hosts []string
			for _, name := range removal.Names {
				if exists && !state.Admitted(name) && !current[name] {
					if current[name] = true; !told[name] {
						hosts = append(hosts, name.Host())
					}
				}
			}
			if len(hosts) > 0 {
				l.config.Events.Eventf(object.Reference(), corev1.EventTypeWarning, string(reason.Delayed.Event()),
					"%s will leave DNS: %s. To keep a name, ask for it again", landb.Abridge(hosts), status.Describe(removal.Decision))
			}
		}
	}
	return current
}
