package agent

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/internal/publish"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

const (
	// A write can land late: the leader's, on a node that has just returned, or the
	// agent's own after it failed. So at those times the server is read again soon.
	recheck      = 10 * time.Second
	afterReturn  = 2 * time.Minute
	defaultQuota = 128
)

// server is what an agent remembers of its server from pass to pass.
type server struct {
	locator nova.Locator
	nodeUID types.UID
	id      nova.ServerID
	// found is unset before the first look-up, and while Nova does not know the id.
	found bool

	// have is nil until the first read. It is uncertain from a failed write to the next read.
	have      landb.Metadata
	uncertain bool
	readAt    time.Time
	nextRead  time.Time

	quota      int
	quotaKnown bool
	overQuota  bool
	// mayClaim is set unless the node is known to hold no claim.
	mayClaim bool
	// neighbours is the project's servers, which only a dry run keeps.
	neighbours []nova.Server

	aliases *publish.Publisher
	// Each kind of failure has its own timer, so that none holds up the others' work.
	reads, api, survey, sets, owner backoff.Timer
}

func newServer(node desired.Node) *server {
	return &server{
		locator: node.Locator(), nodeUID: node.UID, quota: defaultQuota, mayClaim: true, aliases: publish.New(),
		reads: backoff.Outage(), api: backoff.Outage(), survey: backoff.Outage(), sets: backoff.Outage(), owner: backoff.Outage(),
	}
}

// stalled reports whether Nova is failing any of the work that follows a read.
func (s *server) stalled() bool {
	return s.survey.Failing() || s.sets.Failing() || s.owner.Failing() || s.aliases.Failing()
}

// readDue returns when the server is to be read, even if nothing changes.
func (s *server) readDue(node desired.Node) time.Time {
	soon := s.readAt.Add(recheck)
	returned := node.Ready && s.readAt.Sub(node.Since) < afterReturn && time.Until(node.Since) < afterReturn
	if returned && soon.Before(s.nextRead) {
		return soon
	}
	return s.nextRead
}

// find keeps the old id if it fails, so the node keeps its number meanwhile.
func (s *server) find(ctx context.Context, cloud Cloud) error {
	if s.found {
		return nil
	}
	id, err := cloud.Find(ctx, s.locator)
	if err == nil {
		s.id, s.found = id, true
	}
	return err
}

// read finds the server if need be, and reads it.
func (p *pass) read(ctx context.Context) error {
	s, cloud := p.server, p.config.Cloud
	err := s.find(ctx, cloud)
	var have landb.Metadata
	if err == nil {
		confirming := p.confirmAhead(ctx)
		have, err = cloud.Metadata(ctx, s.id)
		confirming.Wait()
	}
	if err != nil {
		if kind := nova.KindOf(err); kind == nova.Gone || kind == nova.NoServer || kind == nova.Foreign {
			s.found = false
			cloud.Reload(ctx) // credentials for the wrong project look just like this
		}
		s.uncertain, s.nextRead = true, time.Time{}
		s.reads.Fail(time.Now(), nova.RetryAfter(err))
		return err
	}
	now := time.Now()
	if s.overQuota && !now.Before(s.nextRead) {
		s.quotaKnown = false // it may have been raised
	}
	if s.have == nil || !maps.Equal(s.have, have) {
		p.see(have)
	}
	s.uncertain = false
	s.readAt, s.nextRead = now, now.Add(backoff.Jitter(now, p.config.Resync))
	s.reads.Reset()
	p.serverID.Store(new(s.id))
	p.noteHasRead()
	p.readQuota(ctx)
	return nil
}

// readQuota makes do with the last figure if it fails. A wrong one loses nothing,
// and has it asked again: too low leaves new names out, and too high is refused.
func (p *pass) readQuota(ctx context.Context) {
	s := p.server
	if s.quotaKnown || !p.want.Numbered() && len(p.want.Entries(landb.NoSuffix)) == 0 {
		return
	}
	quota, err := p.config.Cloud.Quota(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Failed to read the metadata quota", "assuming", s.quota)
		quota = s.quota
	}
	s.quota, s.quotaKnown, p.step = quota, true, nil
}

// write sends calls, each only while the Node and the claim on number, if any, are confirmed.
func (p *pass) write(ctx context.Context, calls []landb.Call, number landb.Suffix, reason string) error {
	s := p.server
	after, err := nova.Change{
		Server: s.id, From: s.have, Calls: calls, Reason: reason,
		Confirm: func(ctx context.Context) error { return p.confirm(ctx, number) },
	}.Apply(ctx, p.config.Cloud)
	p.report.wrote(p.want, landb.Compare(s.have, after))
	p.see(after)
	if err == nil || isUnconfirmed(err) {
		return err
	}
	s.uncertain, s.nextRead = true, backoff.Next(time.Time{}, s.nextRead, time.Now().Add(recheck))
	if nova.KindOf(err) == nova.OverQuota {
		s.quotaKnown = false
	}
	s.heed(err)
	return err
}

// heed honours a Retry-After for all calls, since no pass makes one without reading first.
func (s *server) heed(err error) {
	if pause := nova.RetryAfter(err); pause > 0 {
		s.reads.Fail(time.Now(), pause)
	}
}
