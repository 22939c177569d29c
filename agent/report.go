package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/internal/publish"
	"landb-alias-agent/agent/landb"
)

// errRefused marks a refusal that halving is dealing with.
var errRefused = errors.New("the write was refused")

// reporter turns passes into logs, Events and metrics. It remembers what it has
// said, so that a pass which changes nothing says nothing.
type reporter struct {
	events  record.EventRecorder
	metrics metrics

	waitingFor string
	skipped    []desired.Skip
	told       map[refusal]bool
	overQuota  int
	failed     bool
	preview    string
}

func newReporter(config Config) *reporter {
	return &reporter{events: config.Events, metrics: newMetrics(config.Registerer)}
}

func (r *reporter) waiting(ctx context.Context, reason error) {
	if reason == nil {
		r.waitingFor = ""
		return
	}
	r.metrics.inSync.Set(0)
	if reason.Error() != r.waitingFor {
		r.waitingFor = reason.Error()
		klog.FromContext(ctx).Info("Writing nothing for now", "reason", r.waitingFor)
	}
}

func (r *reporter) wrote(want desired.Want, diff landb.Diff) {
	reason := "AliasesUpdated"
	switch {
	case diff.String() == "":
		return
	case want.Standing == desired.Down:
		reason = "MetadataCleared"
	case len(diff.Added)+len(diff.Removed) == 0:
		reason = "SetUpdated"
	}
	r.events.Eventf(want.Node.Object().Reference(), corev1.EventTypeNormal, reason, "Server metadata: %s", diff)
}

// refusal is a name that is set aside, and an object that asks for it.
type refusal struct {
	name   landb.Name
	object desired.Object
}

// refused tells each object once, also one that asks after the name was set aside.
func (r *reporter) refused(p *pass) {
	told := map[refusal]bool{}
	for _, name := range p.server.aliases.Refused() {
		askers := p.state.Askers(name)
		if len(askers) == 0 {
			askers = []desired.Object{p.want.Node.Object()}
		}
		for _, object := range askers {
			if told[refusal{name, object}] = true; !r.told[refusal{name, object}] {
				r.events.Eventf(object.Reference(), corev1.EventTypeWarning, "AliasRefused",
					"LANDB refused %s on node %s. It is retried; if that does not help, check that no other device has the name, or choose another",
					name.Host(), p.config.NodeName)
			}
		}
	}
	r.told = told
}

// published reports the state of the server after a pass.
func (r *reporter) published(ctx context.Context, p *pass, step publish.Step) {
	s, choice, logger := p.server, p.choose(), klog.FromContext(ctx)
	if s.have == nil {
		return
	}
	node := p.want.Node.Object().Reference()
	skipped := p.want.Skipped(choice.Target)
	for _, skip := range skipped {
		if !slices.Contains(r.skipped, skip) {
			logger.Info("Skipping part of the Node's settings", "value", skip.Value, "reason", skip.Reason, "remedy", skip.Reason.Remedy())
			reason := "HostSkipped"
			if skip.Reason == desired.SetsTooLong {
				reason = "SyncFailed"
			}
			r.events.Event(node, corev1.EventTypeWarning, reason, skip.String())
		}
	}
	r.skipped = skipped
	r.refused(p)
	if over := len(step.OverQuota); over != r.overQuota && over > 0 {
		logger.Info("Leaving out names that exceed the metadata quota", "server", s.id, "quota", s.quota, "count", over, "names", landb.Abridge(step.OverQuota))
		if r.overQuota == 0 {
			r.events.Eventf(node, corev1.EventTypeWarning, "SyncFailed",
				"The server's metadata is full, which leaves out %s; raise the metadata_items quota, or spread the names over node pools", landb.Abridge(step.OverQuota))
		}
	}
	r.overQuota = len(step.OverQuota)

	r.metrics.aliases.Set(float64(len(s.have.Entries())))
	r.metrics.refused.Set(float64(len(s.aliases.Refused())))
	if p.config.DryRun {
		return
	}
	r.metrics.overQuota.Set(float64(r.overQuota))
	if p.want.Standing == desired.Kept {
		choice.Current = append(p.board().Held(p.me()), landb.NoSuffix)[0]
	}
	r.metrics.suffix.Set(float64(choice.Current))
	r.setInSync(!s.uncertain && choice.Final && r.overQuota == 0 && p.want.MetBy(s.have, choice.Target, p.config.ClusterID))
}

func (r *reporter) setInSync(inSync bool) {
	if inSync {
		r.metrics.inSync.Set(1)
	} else {
		r.metrics.inSync.Set(0)
	}
}

// previewed reports what a dry run would do.
func (r *reporter) previewed(ctx context.Context, p *pass, outcome landb.Metadata, overQuota int) {
	inSync := maps.Equal(outcome, p.server.have)
	r.setInSync(inSync && overQuota == 0)
	r.metrics.overQuota.Set(float64(overQuota))
	values := append(landb.Compare(p.server.have, outcome).LogValues(), "server", p.server.id, "inSync", inSync, "overQuota", overQuota)
	if preview := fmt.Sprint(values...); preview != r.preview {
		r.preview = preview
		klog.FromContext(ctx).Info("Dry run: this is what would change", values...)
	}
}

// finished counts a pass. One that only waited out a failure is neither kind.
func (r *reporter) finished(ctx context.Context, p *pass, err error) {
	logger := klog.FromContext(ctx)
	stalled := p.server.reads.Failing() || p.mayWrite() && p.server.stalled()
	switch {
	case errors.Is(ctx.Err(), context.Canceled), err == nil && (stalled || p.server.api.Failing()):
		return
	case errors.Is(err, errOvertaken) && !stalled:
		logger.V(2).Info("Gave up a pass", "reason", err)
		return
	case err == nil:
		r.failed = false
		r.metrics.successes.Inc()
		r.metrics.lastSuccess.SetToCurrentTime()
		logger.V(4).Info("Finished a pass")
	case errors.Is(err, errRefused) && !stalled && !isUnconfirmed(err):
		r.metrics.failures.Inc()
		logger.V(2).Info("Looking for the name that LANDB refuses", "reason", err)
	default:
		r.metrics.failures.Inc()
		logger.Error(err, "Failed to sync the server, will retry", "server", p.server.id)
		if !r.failed {
			r.events.Eventf(p.want.Node.Object().Reference(), corev1.EventTypeWarning, "SyncFailed", "%.900s", err)
		}
		r.failed = true
	}
	r.metrics.duration.Observe(time.Since(p.start).Seconds())
}
