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
	// idle is set while nothing is known to need doing.
	idle bool
}

// revisit is a clean-up's wish to see a finding again, though nothing has failed.
type revisit struct {
	finding finding
	at      time.Time
	// idle is set unless names wait to be removed.
	idle bool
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
		// One finding for each reason and Node says all that a clean-up needs.
		p.findings = append(slices.DeleteFunc(p.findings, func(old finding) bool { return old.trigger == f.trigger && old.node == f.node }), f)
		p.idle = false
		q.targets.Add(f.target)
	}
	q.count()
}

func (q *queue) count() {
	size := 0
	for _, p := range q.pending {
		if !p.idle {
			size++
		}
	}
	q.size.Set(float64(size))
}

func (q *queue) shutDown() { q.targets.ShutDown() }

// serve hands findings to clean until the queue shuts down.
func (q *queue) serve(ctx context.Context, clean func(context.Context, []finding) (*revisit, error)) {
	for {
		target, shutdown := q.targets.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		if findings := q.take(target); len(findings) > 0 {
			again, err := clean(ctx, findings)
			q.finish(target, findings, again, err)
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

func (q *queue) finish(t target, findings []finding, again *revisit, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.count()
	switch p := q.pending[t]; {
	case err != nil:
		p.findings, p.idle = append(findings, p.findings...), false
		p.retry.Fail(time.Now(), nova.RetryAfter(err))
		q.targets.AddAfter(t, time.Until(p.retry.Until()))
	case again != nil:
		p.findings, p.idle = append(p.findings, again.finding), again.idle
		p.retry.Reset()
		q.targets.AddAfter(t, time.Until(again.at))
	case len(p.findings) == 0:
		delete(q.pending, t)
	}
}
