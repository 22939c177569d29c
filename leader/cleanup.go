package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

var (
	// errOvertaken ends a clean-up whose grounds have changed. The retry decides anew.
	errOvertaken = errors.New("the cluster changed during the clean-up")
	errNoSources = errors.New("the sources of names have not synced, so nothing tells which names are asked for")
)

// cleanup is one attempt at one server.
type cleanup struct {
	*term
	server   nova.ServerID
	findings []finding
	// ranking is the term's latest, at the time of the attempt.
	ranking placement.Ranking
	// leases are those that name the server, at the versions noted before any Node was read.
	leases []claim.Lease
	referrers

	// node is the one that the leader acts for, and own its part of leases, as the leader last left them.
	node desired.Node
	own  []claim.Lease
	// acted is set once anything has been removed.
	acted bool
}

// clean deals with the findings about one target, and reports how that went.
func (t *term) clean(ctx context.Context, findings []finding) (err error) {
	first := findings[0]
	logger := klog.FromContext(ctx).WithValues("node", first.node)
	ctx = klog.NewContext(ctx, logger)
	c := &cleanup{term: t, server: first.target.server, findings: findings, referrers: referrers{lookedUp: map[nova.Locator]bool{}}}
	finished := t.novaCheck.begin()
	if first.target.nodeName != "" {
		err = t.lookUp(ctx, findings)
	} else {
		err = c.run(ctx)
	}
	var failure error
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errOvertaken), errors.Is(err, claim.ErrConflict):
		logger.V(2).Info("Gave up a clean-up", "server", c.server, "reason", err)
	case errors.As(err, new(*claim.LacksError)), errors.Is(err, errNoSources):
		logger.Info("Keeping names that no other node is seen to carry, will retry", "server", c.server, "reason", err)
	case err != nil:
		failure = err
		t.metrics.cleanups.WithLabelValues(string(first.trigger), "error").Inc()
		logger.Error(err, "Failed to clean up, will retry", "server", c.server, "reason", causes[first.trigger])
	case c.acted:
		t.metrics.cleanups.WithLabelValues(string(first.trigger), "success").Inc()
	}
	finished(failure)
	return err
}

// lookUp finds the server of a Node that names none, and passes the findings on to it.
func (t *term) lookUp(ctx context.Context, findings []finding) error {
	id, err := t.config.Cloud.Find(ctx, nova.Locator{NodeName: findings[0].target.nodeName})
	switch kind := nova.KindOf(err); {
	case kind == nova.NoServer:
		return t.believeGone(ctx)
	case kind == nova.Ambiguous && slices.ContainsFunc(findings, func(f finding) bool { return f.trigger == deleted }):
		// Waiting could leave a stranger as the only match. A claim or the mark finds the one that is ours.
		klog.FromContext(ctx).Error(err, "Leaving a deleted Node's server to the sweep")
		return nil
	case err != nil:
		return err
	}
	for i := range findings {
		findings[i].target = target{server: id}
	}
	t.queue.add(findings...)
	return nil
}

func (l *Leader) believeGone(ctx context.Context) error {
	if err := l.config.CanRead(ctx); err != nil {
		return fmt.Errorf("the server seems to be gone, but the leader cannot read its own either: %w", err)
	}
	return nil
}

func (c *cleanup) found(test func(finding) bool) bool { return slices.ContainsFunc(c.findings, test) }

func (c *cleanup) run(ctx context.Context) error {
	if err := c.readLeases(ctx); err != nil {
		return err
	}
	if c.server == "" {
		return c.revokeServerless(ctx)
	}
	if err := c.readReferrers(ctx); err != nil {
		return err
	}
	c.node = c.subject()
	c.own = slices.DeleteFunc(slices.Clone(c.leases), func(l claim.Lease) bool { return !c.node.Deleted && l.Holder.Node != c.node.Name })
	others := slices.DeleteFunc(slices.Clone(c.leases), func(l claim.Lease) bool { return c.node.Deleted || c.isUser(l.Holder.Node) })
	stored, _ := claim.Reporting(c.own)
	w := c.watchedOf(c.node).observe(c.ranking.Now, c.node, stored)
	w.server = c.server

	if c.node.Ready && (!w.silent(c.ranking.Now) || c.sharedByReadyNodes()) {
		return errors.Join(c.ping(ctx), c.revoke(ctx, others...))
	}
	result, err := c.act(ctx, w)
	if err == nil && (c.node.Ready || !result.Report.HasShared()) {
		err = c.revoke(ctx, others...)
	}
	return err
}

// act reads the server only if the last result leaves room for a removal. So a grace costs Nova nothing.
func (c *cleanup) act(ctx context.Context, w watched) (placement.Result, error) {
	result := w.evaluate(&c.ranking, c.node)
	reread := c.node.Deleted || c.found(func(f finding) bool { return f.reread })
	switch kept := result.Report.State == reason.Kept && !result.Report.Removes(); {
	case awaitsSources(&c.ranking, c.node):
		return result, errNoSources
	case kept && w.last == nil, !reread && !w.hasWork(result, c.own):
		return result, nil
	case kept && len(c.own) > 0:
		return result, c.record(ctx, w, result)
	}
	var last placement.Report
	if w.last != nil {
		last = result.Report
	}
	result, disagreement, err := c.clear(ctx, last)
	if err == nil {
		err = c.record(ctx, w, result)
	}
	return result, errors.Join(err, disagreement)
}

// readLeases reads those that the cache knows to name the server, and notes the Nodes that may refer to it.
func (c *cleanup) readLeases(ctx context.Context) error {
	ranking, cached, err := c.latest()
	if err != nil {
		return err
	}
	c.ranking = *ranking
	c.ranking.Now = time.Now()
	for _, f := range c.findings {
		c.addCandidate(f.node)
	}
	elsewhere := func(l claim.Lease) bool { return l.Holder.Server != c.server }
	cached = slices.DeleteFunc(slices.Clone(cached), elsewhere)
	if slices.ContainsFunc(cached, claim.Lease.IsClaim) {
		if c.leases, err = c.config.Leases.Claims(ctx); err != nil {
			return err
		}
		slices.SortFunc(c.leases, func(a, b claim.Lease) int { return int(b.Number - a.Number) })
	}
	for _, l := range slices.DeleteFunc(cached, claim.Lease.IsClaim) {
		live, err := c.config.Leases.NodeLease(ctx, l.Holder.Node)
		if err != nil {
			return err
		} else if live != nil {
			c.leases = append(c.leases, *live)
		}
	}
	c.leases = slices.DeleteFunc(c.leases, elsewhere)
	for _, l := range c.leases {
		c.addCandidate(l.Holder.Node)
	}
	return nil
}

// ping takes a change to the Lease for an answer. An ingress node that has returned and claimed a number
// needs no asking: it has no use for the Lease that had its report meanwhile.
func (c *cleanup) ping(ctx context.Context) error {
	if last := len(c.own) - 1; c.node.Ingress && last > 0 && !c.own[last].IsClaim() {
		return c.revoke(ctx, c.own[last])
	}
	for _, lease := range c.own {
		if !lease.Pinged && c.found(func(f finding) bool { return f.ping && f.node == c.node.Name }) {
			if _, err := c.config.Leases.Update(ctx, lease.WithPing()); err != nil && !errors.Is(err, claim.ErrConflict) {
				return err
			}
			klog.FromContext(ctx).V(2).Info("Pinged the agent of a node that should give something up", "lease", lease.Name())
		}
	}
	return nil
}

// record stores the result, gives its new notices, and revokes the Leases that the node has no more use for.
// A report moves to the node's own Lease before its last claim goes.
func (c *cleanup) record(ctx context.Context, w watched, result placement.Result) error {
	nodeLease := claim.Lease{Number: landb.NoSuffix, Holder: claim.Holder{Node: c.node.Name, Server: c.server}, Report: reportOf(result), Pinged: true}
	if (len(c.own) == 0 || c.own[len(c.own)-1].IsClaim()) && hasUse(result, nodeLease, c.own) {
		if _, err := c.config.Leases.Create(ctx, nodeLease); err != nil && !errors.Is(err, claim.ErrConflict) {
			return err
		}
	}
	for i, lease := range c.own {
		var err error
		if hasUse(result, lease, c.own) {
			err = c.store(ctx, i, result)
		} else {
			err = c.revoke(ctx, lease)
		}
		if err != nil {
			return err
		}
	}
	var notices []placement.Notice
	if !c.node.Deleted {
		notices = result.Report.Notices(c.node.Name)
	}
	for _, n := range notices {
		if !slices.ContainsFunc(w.told, func(told placement.Notice) bool { return told.Event == n.Event && told.About == n.About }) {
			klog.FromContext(ctx).Info(n.Log, "server", c.server, "detail", n.Message)
			c.config.Events.Eventf(c.node.Object().Reference(), n.Type, string(n.Event), "%.1000s", n.Message)
		}
	}
	c.remember(c.node, c.server, &result.Report, notices)
	return nil
}

// store leaves the ping on, by which a returning agent knows that the leader has been at work.
func (c *cleanup) store(ctx context.Context, i int, result placement.Result) (err error) {
	if lease, report := c.own[i], reportOf(result); !lease.Report.Equal(report) {
		lease.Report, lease.Pinged = report, true
		c.own[i], err = c.config.Leases.Update(ctx, lease)
	}
	return err
}

func (c *cleanup) revoke(ctx context.Context, leases ...claim.Lease) error {
	for _, lease := range leases {
		if err := c.config.Leases.Delete(ctx, lease); err != nil {
			return err
		}
		if lease.IsClaim() {
			c.acted = true
			klog.FromContext(ctx).Info("Revoked a claim", "number", lease.Number, "holder", lease.Holder.Node, "server", c.server)
		}
	}
	return nil
}

// revokeServerless spares the Lease in which a live node says that it cannot find its server.
func (c *cleanup) revokeServerless(ctx context.Context) error {
	for _, lease := range c.leases {
		_, exists, err := c.config.Nodes.Node(ctx, lease.Holder.Node)
		if err == nil && (!exists || lease.IsClaim()) {
			err = c.revoke(ctx, lease)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
