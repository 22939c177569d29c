package leader

import (
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

const (
	// answerWithin is how long a live agent gets to answer a challenge.
	answerWithin = 10 * time.Second
	// challengePeriod is the least time from one challenge of a node to the next.
	challengePeriod = time.Minute
)

// challenge asks whether a Ready node that is no ingress node still has an agent.
// One with other settings, or one that guards last copies, holds its claim rightly.
// The leader marks the claim, and any change that it did not make itself is an answer.
type challenge struct {
	holder suffix.Holder
	// claims are the holder's as the leader left them. Nobody else has changed them since asked.
	claims []suffix.Claim
	asked  time.Time

	// gated is the node's Want as it last passed the gate, with held on the server. It is nil before the first time.
	gated *desired.Want
	held  []landb.Entry
	// settled is set once all that was due has gone, while other names wait.
	settled bool
}

// unchangedIn reports whether the holder's claims, among others, are still as the leader left them.
func (ch *challenge) unchangedIn(claims []suffix.Claim) bool {
	own := heldBy(ch.holder, claims)
	return len(own) > 0 && slices.EqualFunc(own, ch.claims, func(a, b suffix.Claim) bool { return a.UID == b.UID && a.Version == b.Version })
}

func heldBy(holder suffix.Holder, claims []suffix.Claim) []suffix.Claim {
	own := slices.DeleteFunc(slices.Clone(claims), func(claim suffix.Claim) bool { return claim.Holder != holder })
	slices.SortFunc(own, func(a, b suffix.Claim) int { return int(a.Number - b.Number) })
	return own
}

// challengeOf returns what only the worker that has the holder's server may touch.
func (t *term) challengeOf(holder suffix.Holder) *challenge {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.challenges[holder] == nil {
		t.challenges[holder] = &challenge{holder: holder}
	}
	return t.challenges[holder]
}

// challengeUser takes the next step of a challenge, if one is called for. It
// leaves the challenge in c.unanswered, or the time of the step after in c.again.
func (c *cleanup) challengeUser(ctx context.Context, d decision) error {
	c.unanswered = nil
	user, off := d.offIngress()
	if !off || !slices.ContainsFunc(c.findings, func(f finding) bool { return f.trigger == abandoned && f.node == user.Node.Name }) {
		return nil
	}
	ch := c.challengeOf(suffix.Holder{Node: user.Node.Name, Server: c.server})
	live, err := c.listClaims(ctx)
	own := heldBy(ch.holder, live)
	switch waited := time.Since(ch.asked); {
	case err != nil || len(own) == 0:
		return err
	case ch.unchangedIn(own) && waited >= answerWithin:
		c.unanswered, ch.settled = ch, false
		c.noteVersions(own)
		return nil
	case ch.unchangedIn(own):
	case waited < challengePeriod && slices.ContainsFunc(own, func(claim suffix.Claim) bool { return !claim.Challenged }) && c.config.UpdateClaim != nil:
		c.again = c.revisit(ch, ch.asked.Add(challengePeriod), true)
		return nil
	default:
		if err := c.mark(ctx, ch, own); err != nil {
			return err
		}
	}
	c.again = c.revisit(ch, ch.asked.Add(answerWithin), true)
	return nil
}

// mark begins a challenge. The time to answer a mark that is there already starts now too.
func (c *cleanup) mark(ctx context.Context, ch *challenge, claims []suffix.Claim) (err error) {
	for i, claim := range claims {
		if !claim.Challenged && c.config.UpdateClaim != nil {
			claim.Challenged = true
			if claims[i], err = c.config.UpdateClaim(ctx, claim); err != nil {
				return err
			}
			klog.FromContext(ctx).V(2).Info("Challenged the claim of a node that is no ingress node", "number", claim.Number)
		}
	}
	*ch = challenge{holder: ch.holder, claims: claims, asked: time.Now()}
	return nil
}

func (c *cleanup) revisit(ch *challenge, at time.Time, idle bool) *revisit {
	return &revisit{finding{target: target{server: c.server}, trigger: abandoned, node: ch.holder.Node}, at, idle}
}

// noteVersions makes these the versions at which the unanswered claims may be revoked.
func (c *cleanup) noteVersions(claims []suffix.Claim) {
	c.unanswered.claims = claims
	c.claims = append(slices.DeleteFunc(c.claims, func(claim suffix.Claim) bool { return claim.Holder == c.unanswered.holder }), claims...)
}

func (c *cleanup) confirmUnanswered(ctx context.Context) error {
	live, err := c.listClaims(ctx)
	if err == nil && !c.unanswered.unchangedIn(live) {
		return errOvertaken
	}
	return err
}
