package agent

import (
	"context"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// preview is the whole of a dry run's pass: it reads, and logs what plan would show.
func (p *pass) preview(ctx context.Context) error {
	s := p.server
	if p.readIsDue(p.start) {
		if err := p.read(ctx); err != nil {
			return err
		}
		s.neighbours = nil
	}
	if !s.reads.Open(p.start) {
		return nil
	}
	number := landb.NoSuffix
	if p.want.Numbered() {
		if s.neighbours == nil && len(p.board().Unclaimed()) > 0 {
			var err error
			if s.neighbours, err = p.config.Cloud.List(ctx, nil); err != nil {
				s.nextRead = time.Time{}
				s.reads.Fail(time.Now(), max(nova.RetryAfter(err), recheck))
				return err
			}
		}
		number = suffix.Forecast(p.state, p.claims, s.neighbours)[p.config.NodeName]
	}
	outcome, over := p.want.Outcome(s.have, number, s.quota, p.config.ClusterID)
	p.report.previewed(ctx, p, outcome, len(over))
	return nil
}
