package leader

import (
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// forgottenAmong returns the servers that bear one of the cluster's marks and belong to none of the nodes.
func forgottenAmong(servers []nova.Server, nodes []desired.Node, marks ...landb.ClusterID) []nova.Server {
	return slices.DeleteFunc(desired.Nodeless(servers, nodes), func(s nova.Server) bool { return !slices.Contains(marks, s.Metadata.Owner()) })
}

// sweep finds what no watch can: Nodes deleted while nobody led, and writes that landed late.
func (t *term) sweep(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-t.synced:
	}
	retry := backoff.Outage()
	for {
		pause := t.config.SweepPeriod
		finished := t.novaCheck.begin()
		err := t.findForgotten(ctx)
		if finished(err); err == nil {
			retry.Reset()
		} else if ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Failed to sweep, will retry")
			t.metrics.cleanups.WithLabelValues(string(forgotten), "error").Inc()
			retry.Fail(time.Now(), nova.RetryAfter(err))
			pause = time.Until(retry.Until())
		}
		if !backoff.Sleep(ctx, pause) {
			return
		}
		if !retry.Failing() {
			t.requeue()
		}
	}
}

func (t *term) findForgotten(ctx context.Context) error {
	servers, err := t.config.Cloud.List(ctx, nil)
	if err != nil {
		return err
	}
	ranking, _, err := t.latest()
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, server := range forgottenAmong(servers, ranking.State.Nodes(), t.config.ClusterIDs...) {
		if !t.config.SharedID || t.referred[server.ID] {
			t.queue.add(finding{target: target{server: server.ID}, trigger: forgotten})
		}
	}
	return nil
}

// requeue goes back over the NotReady and silent nodes, whose servers may have been written since.
func (t *term) requeue() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.add(t.detector.standing...)
}
