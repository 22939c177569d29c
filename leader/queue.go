package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/nova"
)

// queue holds findings until a clean-up of their target succeeds. It gives a
// target to one worker at a time, so the writes to a server are in sequence.
type queue struct {
	targets workqueue.TypedDelayingInterface[target]
	size    prometheus.Gauge

	mu      sync.Mutex
	pending map[target]*pending
}

type pending struct {
	findings []finding
	retry    backoff.Timer
}

func newQueue(size prometheus.Gauge) *queue {
	return &queue{targets: workqueue.NewTypedDelayingQueue[target](), size: size, pending: map[target]*pending{}}
}

// add queues findings together, so that one clean-up sees all those about its target.
func (q *queue) add(findings ...finding) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range findings {
		p := q.pending[f.target]
		if p == nil {
			p = &pending{retry: backoff.Outage()}
			q.pending[f.target] = p
		}
		p.findings = append(slices.DeleteFunc(p.findings, func(old finding) bool { return old.trigger == f.trigger && old.node == f.node }), f)
		q.targets.Add(f.target)
	}
	q.count()
}

func (q *queue) count() { q.size.Set(float64(len(q.pending))) }

func (q *queue) shutDown() { q.targets.ShutDown() }

// serve hands findings to clean until the queue shuts down.
func (q *queue) serve(ctx context.Context, clean func(context.Context, []finding) error) {
	for {
		target, shutdown := q.targets.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		if findings := q.take(target); len(findings) > 0 {
			q.finish(target, findings, clean(ctx, findings))
		}
		q.targets.Done(target)
	}
}

func (q *queue) take(t target) (findings []finding) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.pending[t]
	if p == nil {
		return nil
	}
	if !p.retry.Open(time.Now()) {
		q.targets.AddAfter(t, time.Until(p.retry.Until()))
		return nil
	}
	findings, p.findings = p.findings, nil
	return findings
}

func (q *queue) finish(t target, findings []finding, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.count()
	switch p := q.pending[t]; {
	case err != nil:
		newer := p.findings
		p.findings = append(slices.DeleteFunc(findings, func(f finding) bool { return slices.ContainsFunc(newer, f.sameKind) }), newer...)
		p.retry.Fail(time.Now(), nova.RetryAfter(err))
		q.targets.AddAfter(t, time.Until(p.retry.Until()))
	case len(p.findings) == 0:
		delete(q.pending, t)
	}
}
