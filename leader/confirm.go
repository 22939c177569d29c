package leader

import (
	"context"
	"errors"
	"time"

	"landb-alias-agent/agent/suffix"
)

const (
	// confirmationLife is the greatest age of a confirmation at which a write may begin.
	confirmationLife = time.Second
	confirmAttempts  = 3
)

// confirm is the check before each write. One that takes too long is repeated, without its reads of Nova.
func (c *cleanup) confirm(ctx context.Context, d decision) error {
	for range confirmAttempts {
		if err := c.findCandidates(ctx); err != nil {
			return err
		}
		began := time.Now()
		if len(c.referrers) == 0 { // the search is what shows that no Node has the server
			began = c.searched
		}
		live, err := c.readReferrers(ctx)
		if err == nil && !live.sameGrounds(d) {
			err = errOvertaken
		}
		if err == nil && d.trim != nil {
			err = c.confirmUnanswered(ctx)
		}
		if err == nil {
			err = c.confirmWitnesses(ctx, d)
		}
		if err != nil || time.Since(began) <= confirmationLife {
			return err
		}
	}
	return errors.New("the API server takes over a second to confirm a write")
}

func (c *cleanup) confirmWitnesses(ctx context.Context, d decision) error {
	witnesses := suffix.Witnesses{Node: c.config.Nodes.Node, Claims: c.listClaims}
	if time.Since(c.witnessed) > confirmationLife {
		witnesses.Metadata = c.config.Cloud.Metadata
	}
	if err := witnesses.Confirm(ctx, d.witnesses()); err != nil {
		return err
	}
	if witnesses.Metadata != nil {
		c.witnessed = time.Now()
	}
	if d.trim != nil {
		c.adopt(ctx, *d.trim)
	}
	return nil
}

func (l *Leader) listClaims(ctx context.Context) ([]suffix.Claim, error) {
	if l.config.ListClaims != nil {
		return l.config.ListClaims(ctx)
	}
	snapshot, err := l.config.NodesAndClaims.Snapshot()
	return snapshot.Claims, err
}
