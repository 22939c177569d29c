package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// errOvertaken ends a clean-up whose grounds have changed. The retry judges anew.
var errOvertaken = errors.New("the cluster changed during the clean-up")

// cleanup is one attempt at one server.
type cleanup struct {
	*term
	server nova.ServerID
	// name is the server's, once it has been needed.
	name     *string
	findings []finding
	snapshot cluster.Snapshot
	state    *desired.State
	// claims are those on the server, at the versions noted before any Node was read.
	claims []suffix.Claim

	// candidates are the names of the Nodes that may refer to the server, and referrers those that do.
	candidates []string
	referrers  []desired.Node
	lookedUp   map[nova.Locator]bool
	widened    time.Time
	acted      bool
}

// clean deals with the findings about one target, and reports how that went.
func (t *term) clean(ctx context.Context, findings []finding) error {
	first := findings[0]
	logger := klog.FromContext(ctx).WithValues("node", first.node)
	ctx = klog.NewContext(ctx, logger)
	c := &cleanup{term: t, server: first.target.server, findings: findings, lookedUp: map[nova.Locator]bool{}}
	var err error
	if first.target.lookUp != "" {
		err = t.lookUp(ctx, findings)
	} else {
		err = c.run(ctx)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errOvertaken), errors.Is(err, suffix.ErrConflict):
		logger.V(2).Info("Gave up a clean-up", "server", c.server, "reason", err)
	case err != nil:
		t.metrics.cleanups.WithLabelValues(string(first.reason), "error").Inc()
		logger.Error(err, "Failed to clean up, will retry", "server", c.server, "reason", reasons[first.reason])
	case c.acted:
		t.metrics.cleanups.WithLabelValues(string(first.reason), "success").Inc()
	}
	return err
}

// lookUp finds the server of a Node that has no providerID, and passes the findings on to it.
func (t *term) lookUp(ctx context.Context, findings []finding) error {
	id, err := t.config.Cloud.Find(ctx, nova.Locator{NodeName: findings[0].target.lookUp})
	switch kind := nova.KindOf(err); {
	case kind == nova.NoServer:
		return t.believeGone(ctx)
	case kind == nova.Ambiguous && slices.ContainsFunc(findings, func(f finding) bool { return f.reason == deleted }):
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

func (c *cleanup) run(ctx context.Context) (err error) {
	if c.snapshot, err = c.config.NodesAndClaims.Snapshot(); err != nil {
		return err
	}
	c.state = c.snapshot.Decide(c.config.Policy, time.Now())
	for _, f := range c.findings {
		c.consider(f.node)
	}
	for _, claim := range c.snapshot.Claims {
		if claim.Holder.Server == c.server {
			c.claims = append(c.claims, claim)
			c.consider(claim.Holder.Node)
		}
	}
	v, err := c.confirm(ctx)
	if err == nil && !v.leavesAlone() && c.server != "" {
		v, err = c.clear(ctx, v)
	}
	if nova.KindOf(err) == nova.Gone {
		err = c.believeGone(ctx)
	}
	if err != nil {
		return err
	}
	for _, claim := range c.claims {
		if v.revokes(claim) {
			if err := c.config.Claims.Delete(ctx, claim); err != nil {
				return err
			}
			c.acted = true
			klog.FromContext(ctx).Info("Revoked a claim", "number", claim.Number, "holder", claim.Holder.Node, "server", c.server)
		}
	}
	return nil
}

// clear removes what the verdict allows, and returns the verdict that it ended under.
func (c *cleanup) clear(ctx context.Context, v verdict) (verdict, error) {
	before, err := c.config.Cloud.Metadata(ctx, c.server)
	if err != nil || !c.hasWork(v, before) {
		return v, err
	}
	if v, err = c.confirmWidely(ctx); err != nil || !c.hasWork(v, before) {
		return v, err
	}
	aliases, set := v.calls(before, c.config.ClusterID)
	have, aliasErr := c.write(ctx, v, before, aliases)
	have, err = c.write(ctx, v, have, set)
	if err = errors.Join(aliasErr, err); err == nil {
		have, err = c.write(ctx, v, have, c.unmark(have))
	}
	if diff := landb.Compare(before, have); diff.Loses() && len(c.referrers) > 0 {
		c.config.Events.Eventf(c.referrers[0].Object().Reference(), corev1.EventTypeNormal, "MetadataCleared",
			"Server metadata: %s, because %s", diff, reasons[c.findings[0].reason])
	}
	if err != nil {
		return v, err
	}
	// The node's last POST may have landed between these calls, and lost its mark to the last of them.
	if have, err = c.config.Cloud.Metadata(ctx, c.server); err == nil && c.hasWork(v, have) {
		err = errOvertaken
	}
	return v, err
}

func (c *cleanup) hasWork(v verdict, have landb.Metadata) bool {
	// The sweep's only grounds are the mark, which may have gone since it made its list.
	onlySwept := len(c.claims) == 0 && !slices.ContainsFunc(c.findings, func(f finding) bool { return f.reason != forgotten })
	if v.leavesAlone() || onlySwept && !c.acted && have.Owner() == "" {
		return false
	}
	aliases, set := v.calls(have, c.config.ClusterID)
	return len(aliases)+len(set)+len(c.unmark(have)) > 0
}

// unmark deletes this cluster's mark from a server that carries nothing else.
func (c *cleanup) unmark(have landb.Metadata) []landb.Call {
	if have.Owner() != c.config.ClusterID {
		return nil
	}
	return have.OwnerCalls(c.config.ClusterID)
}

// write sends calls for as long as the API server still supports the verdict behind them.
func (c *cleanup) write(ctx context.Context, v verdict, have landb.Metadata, calls []landb.Call) (landb.Metadata, error) {
	return nova.Change{
		Server: c.server, From: have, Calls: calls, Reason: reasons[c.findings[0].reason],
		Confirm: func(ctx context.Context) error {
			now, err := c.confirmWidely(ctx)
			if err == nil && !now.equal(v) {
				return errOvertaken
			}
			c.acted = true
			return err
		},
	}.Apply(ctx, c.config.Cloud)
}
