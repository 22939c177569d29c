package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/plan"
)

// Run returns once ctx has ended and all the agent's work has stopped.
func (a *Agent) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("node", a.config.NodeName))
	var watching sync.WaitGroup
	defer watching.Wait()
	defer a.ports.halt()
	watching.Go(func() { a.config.View.Watch(ctx, a.noteChange) })

	memory := plan.New(plan.Config{ClusterIDs: a.config.ClusterIDs, Resync: a.config.Resync, DryRun: a.config.DryRun})
	for due := (time.Time{}); a.wait(ctx, due); {
		memory, due = a.reconcile(ctx, memory)
	}
}

// reconcile acts until the planner says to wait, and returns until when. Each
// action is planned from the newest snapshot.
func (a *Agent) reconcile(ctx context.Context, memory plan.Memory) (_ plan.Memory, due time.Time) {
	a.report.begin()
	for observed, found := a.observe(ctx); found && ctx.Err() == nil; {
		now := time.Now()
		memory = memory.Observe(now, observed)
		action, status := plan.Next(now, memory)
		a.publish(status)
		if action.Verb == plan.Wait {
			a.report.finish(ctx, status)
			return memory.After(now, action, plan.Outcome{}), action.Until
		}
		outcome := a.execute(ctx, action, status)
		a.report.acted(ctx, observed.Node, action, outcome)
		memory = memory.After(time.Now(), action, outcome)

		observed.Changed = false
		if a.changed.Load() {
			observed, found = a.observe(ctx)
		}
	}
	return memory, time.Time{}
}

// noteChange has the next action planned from a new snapshot, and another
// reconciliation follow this one, which may know more of the claims than the cache did.
func (a *Agent) noteChange() {
	a.changed.Store(true)
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// wait reports whether a change or the due time, if there is one, came before ctx ended.
func (a *Agent) wait(ctx context.Context, due time.Time) bool {
	var alarm <-chan time.Time
	if !due.IsZero() {
		alarm = time.After(time.Until(due))
	}
	select {
	case <-ctx.Done():
	case <-a.wake:
	case <-alarm:
	}
	return ctx.Err() == nil
}

// observe takes a snapshot, and reports whether it has the agent's Node.
func (a *Agent) observe(ctx context.Context) (plan.Observed, bool) {
	changed := a.changed.Swap(false)
	snapshot, unsynced := a.config.View.Snapshot()
	node, found := snapshot.Node(a.config.NodeName)
	if !found && unsynced == nil {
		unsynced = fmt.Errorf("there is no Node %q", a.config.NodeName)
	}
	a.ingress.Store(node.Ingress)
	a.unready.Store(&unsynced)
	a.report.waiting(ctx, unsynced)
	return plan.Observed{
		State: snapshot.Decide(a.config.Policy), Node: node, Claims: snapshot.Leases, Changed: changed, Synced: unsynced == nil,
		Ports: a.ports.follow(ctx, node.Ingress || a.interest.Sources),
	}, found
}

// publish passes on what the caches, the probes and the election need of a status.
func (a *Agent) publish(status plan.Status) {
	a.interest = cluster.Interest{Sources: status.NeedsSources, Reports: status.NeedsReports}
	a.config.View.Follow(a.interest)
	if status.Server != "" {
		a.serverID.Store(new(status.Server))
		a.noteHasRead()
	}
}

func (a *Agent) execute(ctx context.Context, action plan.Action, status plan.Status) plan.Outcome {
	began := time.Now()
	a.actionStart.Store(&began)
	defer a.actionStart.Store(nil)
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	var beside sync.WaitGroup
	var answered bool
	if status.AnswersPings {
		beside.Go(func() {
			answered = a.answerMeanwhile(ctx, claim.Holder{Node: a.config.NodeName, Server: status.Server})
		})
	}
	overtaken := func() bool { return a.changed.Load() && time.Since(began) >= claim.ConfirmedFor }
	outcome := (&execution{Config: a.config, action: action, overtaken: overtaken}).run(ctx)
	cancel()
	beside.Wait()
	outcome.Answered = answered
	return outcome
}

// answerMeanwhile answers the leader's pings until ctx ends. The planner
// would, but a call to Nova can take longer than the leader waits.
func (a *Agent) answerMeanwhile(ctx context.Context, me claim.Holder) (answered bool) {
	for backoff.Sleep(ctx, 3*time.Second) {
		snapshot, _ := a.config.View.Snapshot()
		for _, lease := range snapshot.Leases {
			if lease.Holder == me && lease.Pinged {
				lease.Pinged, answered = false, true
				_, _ = a.config.Leases.Update(ctx, lease) // the next turn tries again
			}
		}
	}
	return answered
}
