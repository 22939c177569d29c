package leader

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

// waitPeriod is how often the caches are checked for the end of a delay or a hold. That costs no call.
const waitPeriod = 5 * time.Second

// gate decides which names leave the server of an abandoned claim now, as its agent would have.
// Under the guard it stores the result on the claim, ahead of any read of a witness.
func (c *cleanup) gate(ctx context.Context, d decision, have landb.Metadata) (decision, error) {
	ch := c.unanswered
	if ch == nil {
		return d, nil
	}
	held := have.Entries()
	if have.Owner() != "" && have.Owner() != c.config.ClusterID {
		held = nil // the names are another cluster's
	}
	want, err := c.passGate(ch, d.users[0].Node, held)
	if err == nil && c.config.Policy.Guard {
		err = c.storeInventory(ctx, want.Past().Inventory)
	}
	if err != nil {
		return d, err
	}
	if d.trim, ch.held = &want, held; len(want.Witnesses()) == 0 {
		c.adopt(ctx, want)
	}
	return d, nil
}

// passGate makes no call. Only the guard needs to know which names are wanted.
func (c *cleanup) passGate(ch *challenge, node desired.Node, held []landb.Entry) (desired.Want, error) {
	snapshot, now := c.snapshot, time.Now()
	if c.config.Policy.Guard {
		sources, err := c.config.NodesAndSources.Snapshot()
		if err != nil {
			return desired.Want{}, fmt.Errorf("cannot tell which names are last copies: %w", err)
		}
		snapshot.Inputs = sources.Inputs
		snapshot.Nodes = c.snapshot.Nodes
	}
	past := ch.past()
	past.Claimed, past.Lacks = true, c.lacks
	return snapshot.Decide(c.config.Policy, now).Want(node).Gate(held, past, now), nil
}

// past is at first what the claim reports. Its waits end by another machine's clock, so they begin anew.
func (ch *challenge) past() (past desired.Past) {
	if ch.gated != nil {
		return ch.gated.Past()
	}
	if i := slices.IndexFunc(ch.claims, func(claim suffix.Claim) bool { return claim.Report.Inventory != nil }); i >= 0 {
		past.Inventory = ch.claims[i].Report.Inventory.Resumed()
	}
	return past
}

func (c *cleanup) storeInventory(ctx context.Context, inventory desired.Inventory) error {
	report, claims := suffix.Report{Inventory: &inventory}.Bounded(), c.unanswered.claims
	for i, claim := range claims {
		if c.config.UpdateClaim != nil && !claim.Report.Equal(report) {
			claim.Report = report
			stored, err := c.config.UpdateClaim(ctx, claim)
			if err != nil {
				return err
			}
			claims[i] = stored
		}
	}
	c.noteVersions(claims)
	return nil
}

// adopt makes the gate's result the past of its next, and announces a new hold. A result that
// relies on witnesses is adopted only once they agree, or their failure would change the hold's id.
func (c *cleanup) adopt(ctx context.Context, want desired.Want) {
	ch, inventory := c.unanswered, want.Past().Inventory
	if message := inventory.HoldMessage(want.Node.Name); message != "" && (ch.gated == nil || ch.past().Inventory.Hold != inventory.Hold) {
		klog.FromContext(ctx).Info("Holding a removal for a node whose agent does not answer", "server", c.server, "message", message)
		c.config.Events.Event(want.Node.Object().Reference(), corev1.EventTypeWarning, "RemovalHeld", message)
	}
	ch.gated = &want
}

// unchangedWait returns the next check if names wait on the server, and the caches show no change for them.
func (c *cleanup) unchangedWait() *revisit {
	if len(c.findings) > 1 || c.findings[0].trigger != abandoned || len(c.lacks) > 0 {
		return nil
	}
	ch := c.challengeOf(suffix.Holder{Node: c.findings[0].node, Server: c.server})
	node, _ := c.snapshot.Node(ch.holder.Node)
	if !ch.settled || ch.gated == nil || !node.Equal(ch.gated.Node) || !ch.unchangedIn(c.claims) {
		return nil
	}
	want, err := c.passGate(ch, node, ch.held)
	now, before := suffix.Report{Inventory: new(want.Past().Inventory)}, suffix.Report{Inventory: new(ch.past().Inventory)}
	if err != nil || !now.Equal(before) {
		return nil
	}
	return c.revisit(ch, time.Now().Add(waitPeriod), false)
}
