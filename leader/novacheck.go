package leader

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/nova"
)

// A leader steps down at most checkPause and lostAfter after its work first fails or hangs.
const (
	// slowWork is far below a request's time-out, which would be too late to wait for.
	slowWork    = 10 * time.Second
	probePeriod = 10 * time.Second
	lostAfter   = 30 * time.Second
	checkPause  = 15 * time.Second
)

// novaCheck tells a leader that has lost Nova from one with a server that cannot
// be written, by reading the leader's own. It makes no call while the work goes well.
type novaCheck chan struct{}

// begin notes the start of some work, and returns the function that notes its end.
func (n novaCheck) begin() (finished func(error)) {
	slow := time.AfterFunc(slowWork, n.request)
	return func(err error) {
		if slow.Stop(); !answered(err) {
			n.request()
		}
	}
}

// answered counts a request for a pause, which shows that the way is open.
func answered(err error) bool { return err == nil || nova.RetryAfter(err) > 0 }

func (n novaCheck) request() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// awaitLoss returns once the leader's own server has stayed unreadable, or ctx has ended.
func (n novaCheck) awaitLoss(ctx context.Context, canRead func(context.Context) error) {
	for ok := true; ok; ok = backoff.Sleep(ctx, checkPause) {
		select {
		case <-ctx.Done():
			return
		case <-n:
		}
		var cause error
		lost := wait.PollUntilContextTimeout(ctx, probePeriod, lostAfter, true, func(ctx context.Context) (bool, error) {
			cause = canRead(ctx)
			return answered(cause), nil
		})
		if lost != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(cause, "Stepping down, since this agent cannot reach Nova and another may")
			return
		}
	}
}
