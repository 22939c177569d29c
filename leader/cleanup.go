package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// errOvertaken ends a clean-up whose grounds have changed. The retry decides anew.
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
	// searched is when all Nodes were last searched for candidates, and witnessed when the witnesses' servers last agreed.
	searched, witnessed time.Time
	// lacks has, by node, what a witness has failed to vouch for during this attempt.
	lacks map[string][]landb.Name

	// unanswered is set if the server's only user has abandoned its claim.
	unanswered *challenge
	again      *revisit
	acted      bool
}

// clean deals with the findings about one target, and reports how that went.
func (t *term) clean(ctx context.Context, findings []finding) (_ *revisit, err error) {
	first := findings[0]
	logger := klog.FromContext(ctx).WithValues("node", first.node)
	ctx = klog.NewContext(ctx, logger)
	c := &cleanup{term: t, server: first.target.server, findings: findings, lookedUp: map[nova.Locator]bool{}, lacks: map[string][]landb.Name{}}
	finished := t.novaCheck.begin()
	if first.target.nodeName != "" {
		err = t.lookUp(ctx, findings)
	} else {
		err = c.tryEachWitness(ctx)
	}
	var failure error
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errOvertaken), errors.Is(err, suffix.ErrConflict):
		logger.V(2).Info("Gave up a clean-up", "server", c.server, "reason", err)
	case errors.As(err, new(*suffix.WitnessError)):
		logger.Info("Keeping names that no other node is seen to carry, will retry", "server", c.server, "reason", err)
	case err != nil:
		failure = err
		t.metrics.cleanups.WithLabelValues(string(first.trigger), "error").Inc()
		logger.Error(err, "Failed to clean up, will retry", "server", c.server, "reason", causes[first.trigger])
	case c.acted:
		t.metrics.cleanups.WithLabelValues(string(first.trigger), "success").Inc()
	}
	finished(failure)
	return c.again, err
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

// tryEachWitness begins again without a witness that disagrees, since another may
// do. If names stay for want of one, it fails, so that all are asked again later.
func (c *cleanup) tryEachWitness(ctx context.Context) error {
	var disagreement error
	for {
		d, err := c.run(ctx)
		witness, disagrees := errors.AsType[*suffix.WitnessError](err)
		switch {
		case disagrees:
			disagreement, c.witnessed = err, time.Time{}
			c.lacks[witness.Node.Name] = slices.Sorted(slices.Values(append(c.lacks[witness.Node.Name], witness.Names...)))
		case err == nil && (d.leavesAlone() || d.waits()):
			return disagreement
		default:
			return err
		}
	}
}

func (c *cleanup) run(ctx context.Context) (d decision, err error) {
	if err = c.readCaches(); err != nil {
		return d, err
	}
	if c.again = c.unchangedWait(); c.again != nil {
		return d, nil
	}
	if d, err = c.readReferrers(ctx); err == nil {
		err = c.challengeUser(ctx, d)
	}
	if err == nil && (!d.leavesAlone() || c.unanswered != nil) && c.server != "" {
		d, err = c.clear(ctx, d)
	}
	if nova.KindOf(err) == nova.Gone {
		if c.unanswered != nil {
			d.trim = &d.users[0] // with no name left to wait
		}
		err = c.believeGone(ctx)
	}
	if err != nil {
		return d, err
	}
	if d.waits() {
		c.unanswered.settled, c.again = true, c.revisit(c.unanswered, time.Now().Add(waitPeriod), false)
	}
	return d, c.revoke(ctx, d)
}

func (c *cleanup) readCaches() (err error) {
	if c.snapshot, err = c.config.NodesAndClaims.Snapshot(); err != nil {
		return err
	}
	for _, f := range c.findings {
		c.addCandidate(f.node)
	}
	c.claims = nil
	for _, claim := range c.snapshot.Claims {
		if claim.Holder.Server == c.server {
			c.claims = append(c.claims, claim)
			c.addCandidate(claim.Holder.Node)
		}
	}
	// Without its claim, a node that has failed to vouch replaces no other.
	reliable := c.snapshot
	reliable.Claims = slices.DeleteFunc(slices.Clone(reliable.Claims), func(claim suffix.Claim) bool {
		_, failed := c.lacks[claim.Holder.Node]
		return failed
	})
	c.state = reliable.Decide(c.config.Policy, time.Now())
	return nil
}

// clear removes what the decision allows, and returns the decision that it ended under.
func (c *cleanup) clear(ctx context.Context, d decision) (decision, error) {
	before, err := c.config.Cloud.Metadata(ctx, c.server)
	if err == nil {
		d, err = c.gate(ctx, d, before)
	}
	if err != nil || !c.hasWork(d, before) {
		return d, err
	}
	if d, err = c.includeAllReferrers(ctx, d); err != nil || !c.hasWork(d, before) {
		return d, err
	}
	aliases, set := d.calls(before, c.config.ClusterID)
	have, aliasErr := c.write(ctx, d, before, aliases)
	have, err = c.write(ctx, d, have, set)
	if err = errors.Join(aliasErr, err); err == nil {
		have, err = c.write(ctx, d, have, c.unmark(have))
	}
	if diff := landb.Compare(before, have); diff.Loses() && len(c.referrers) > 0 {
		c.config.Events.Eventf(c.referrers[0].Object().Reference(), corev1.EventTypeNormal, "MetadataCleared",
			"Server metadata: %s, because %s", diff, c.cause(d))
	}
	if err != nil {
		return d, err
	}
	// The node's last POST may have landed between these calls, and lost its mark to the last of them.
	if have, err = c.config.Cloud.Metadata(ctx, c.server); err == nil {
		d, err = c.gate(ctx, d, have)
	}
	if err == nil && c.hasWork(d, have) {
		err = errOvertaken
	}
	return d, err
}

// includeAllReferrers decides anew once every Node has been searched, which only a write is worth.
func (c *cleanup) includeAllReferrers(ctx context.Context, d decision) (decision, error) {
	if err := c.findCandidates(ctx); err != nil {
		return d, err
	}
	all, err := c.readReferrers(ctx)
	if all.sameGrounds(d) {
		return d, err
	}
	// A challenge ends with its node's change or departure. A second user leaves nothing to do, or to retry.
	if err == nil && d.trim != nil && len(all.users) <= 1 {
		err = errOvertaken
	}
	return all, err
}

func (c *cleanup) hasWork(d decision, have landb.Metadata) bool {
	// The sweep's only grounds are the mark, which may have gone since it made its list.
	onlySwept := len(c.claims) == 0 && !slices.ContainsFunc(c.findings, func(f finding) bool { return f.trigger != forgotten })
	if d.leavesAlone() || onlySwept && !c.acted && have.Owner() == "" {
		return false
	}
	aliases, set := d.calls(have, c.config.ClusterID)
	return len(aliases)+len(set)+len(c.unmark(have)) > 0
}

// unmark deletes this cluster's mark from a server that carries nothing else.
func (c *cleanup) unmark(have landb.Metadata) []landb.Call {
	if have.Owner() != c.config.ClusterID {
		return nil
	}
	return have.OwnerCalls(c.config.ClusterID)
}

// write sends calls for as long as the cluster still supports the decision behind them.
func (c *cleanup) write(ctx context.Context, d decision, have landb.Metadata, calls []landb.Call) (landb.Metadata, error) {
	return nova.Change{
		Server: c.server, From: have, Calls: calls, Reason: c.cause(d),
		Confirm: func(ctx context.Context) error {
			err := c.confirm(ctx, d)
			c.acted = c.acted || err == nil
			return err
		},
	}.Apply(ctx, c.config.Cloud)
}

// cause says why the server is written to, which need not be why it was first looked at.
func (c *cleanup) cause(d decision) string {
	if d.trim != nil {
		due := d.trim.Past().Inventory.DueCauses()
		if len(due) == 0 || len(due) > 3 {
			due = []string{causes[abandoned]}
		}
		return strings.Join(due, "; ") + ", and the node's agent does not answer"
	}
	if len(c.referrers) > 0 {
		return causes[notReady]
	}
	if i := slices.IndexFunc(c.findings, func(f finding) bool { return f.trigger == replaced || f.trigger == forgotten }); i >= 0 {
		return causes[c.findings[i].trigger]
	}
	return causes[deleted]
}

func (c *cleanup) revoke(ctx context.Context, d decision) error {
	for _, claim := range c.claims {
		if d.revokes(claim) {
			if err := c.config.Claims.Delete(ctx, claim); err != nil {
				return err
			}
			c.acted = true
			klog.FromContext(ctx).Info("Revoked a claim", "number", claim.Number, "holder", claim.Holder.Node, "server", c.server)
		}
	}
	return nil
}
