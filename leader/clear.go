package leader

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// clear removes what Evaluate says, and returns the result for the server as it is then. It begins again without
// a better node that disagrees, since another may do. If names stay for want of one, it returns the disagreement.
func (c *cleanup) clear(ctx context.Context, last placement.Report) (result placement.Result, disagreement, err error) {
	for written := false; ; {
		have, err := c.config.Cloud.Metadata(ctx, c.server)
		if nova.KindOf(err) == nova.Gone {
			have, err = nil, c.believeGone(ctx)
		}
		if err != nil {
			return result, nil, err
		}
		result = c.evaluate(have, last)
		aliases, sets := removals(result, have)
		// The sweep's only grounds are the mark, which may have gone since it made its list.
		unmarked := !written && have.Owner() == "" && len(c.leases) == 0 && !c.found(func(f finding) bool { return f.trigger != forgotten })
		switch {
		case unmarked:
			return result, nil, nil
		case len(aliases)+len(sets)+len(unmark(result, have)) == 0:
			if !result.Report.HasShared() {
				disagreement = nil
			}
			return result, disagreement, c.leaveHandSet(ctx, result, have)
		case written: // the node's last POST may have landed between the calls, and lost its mark to the last of them
			return result, nil, errOvertaken
		}
		err = c.remove(ctx, result, have)
		if lacking, disagrees := errors.AsType[*claim.LacksError](err); disagrees {
			disagreement, c.ranking.Lacks = err, lacking.AddTo(c.ranking.Lacks)
		} else if written = true; err != nil && nova.KindOf(err) != nova.Gone {
			return result, nil, err
		}
		last = result.Report
	}
}

// evaluate takes a server that another cluster has marked for one that carries nothing of ours.
func (c *cleanup) evaluate(have landb.Metadata, last placement.Report) placement.Result {
	result := placement.Evaluate(&c.ranking, c.node, placement.ReadServer(c.server, have), last)
	if result.Foreign {
		result = placement.Evaluate(&c.ranking, c.node, placement.Server{ID: c.server, Mark: have.Owner()}, last)
	}
	return result
}

// removals adds and moves nothing, and writes no mark.
func removals(result placement.Result, have landb.Metadata) (aliases, sets []landb.Call) {
	if result.Foreign {
		return nil, nil
	}
	if remaining := result.Remaining(); len(remaining) == 0 || len(remaining) < len(have.Entries()) {
		aliases = have.AliasCalls(remaining, "")
	}
	return aliases, have.SetCalls(result.RemainingSets(), "")
}

// unmark deletes this cluster's mark from a server that carries nothing else.
func unmark(result placement.Result, have landb.Metadata) []landb.Call {
	if result.Foreign {
		return nil
	}
	return have.OwnerCalls("")
}

// remove sends calls for as long as the cluster supports the result. The aliases and the sets do not wait for each other.
func (c *cleanup) remove(ctx context.Context, result placement.Result, before landb.Metadata) error {
	var confirmed claim.Confirmed
	write := func(have landb.Metadata, calls []landb.Call) (landb.Metadata, error) {
		return nova.Change{
			Server: c.server, From: have, Calls: calls, Reason: c.cause(result),
			Confirm: func(ctx context.Context) error { return c.confirm(ctx, result, &confirmed) },
		}.Apply(ctx, c.config.Cloud)
	}
	aliases, sets := removals(result, before)
	have, err := write(before, aliases)
	if !errors.As(err, new(*claim.LacksError)) {
		var setErr error
		have, setErr = write(have, sets)
		err = errors.Join(err, setErr)
	}
	if err == nil {
		have, err = write(have, unmark(result, have))
	}
	if diff := landb.Compare(before, have); diff.Loses() && !c.node.Deleted {
		c.config.Events.Eventf(c.node.Object().Reference(), corev1.EventTypeNormal, "MetadataCleared", "Server metadata: %s, because %s", diff, c.cause(result))
	}
	return err
}

// confirm takes the agents' steps before each write. Where it acts for a silent agent, or relies
// on a better node, it first stores the result in the node's Lease by compare-and-swap.
func (c *cleanup) confirm(ctx context.Context, result placement.Result, confirmed *claim.Confirmed) error {
	if err := c.findCandidates(ctx); err != nil {
		return err
	}
	confirmation := claim.Confirmation{Node: c.node, Better: result.Better}
	if len(c.own) > 0 && (c.node.Ready || len(result.Better) > 0) {
		confirmation.Lease = new(c.own[0])
		confirmation.Lease.Report, confirmation.Lease.Pinged = reportOf(result), true
	}
	confirmed.At, confirmed.Stored = time.Time{}, nil
	err := claim.Confirmer{Nodes: c.config.Nodes, Leases: c.config.Leases, Metadata: c.config.Cloud.Metadata, Subject: c.confirmSubject}.Confirm(ctx, confirmation, confirmed)
	if confirmed.Stored != nil {
		c.own[0] = *confirmed.Stored
	}
	c.acted = c.acted || err == nil
	return err
}

// cause says why the server is written to, which need not be why it was first looked at.
func (c *cleanup) cause(result placement.Result) string {
	why := result.Causes()
	switch i := slices.IndexFunc(c.findings, func(f finding) bool { return f.trigger == replaced || f.trigger == forgotten }); {
	case c.node.Ready:
		return strings.Join(append(why[:min(len(why), 3)], causes[abandoned]), ", and ")
	case !c.node.Deleted:
		return append(why, causes[notReady])[0]
	case i >= 0:
		return causes[c.findings[i].trigger]
	}
	return causes[deleted]
}

// leaveHandSet says how to clear what outlasts a deleted Node. Without the sources, any name could pass for set by hand.
func (c *cleanup) leaveHandSet(ctx context.Context, result placement.Result, have landb.Metadata) error {
	handSet := result.Report.Names(func(d placement.Decision) bool { return d.Form == placement.HandSet })
	switch {
	case len(handSet) > 0 && c.node.Ingress && c.ranking.State.SourcesUnknown():
		return errNoSources
	case c.node.Deleted && len(result.Report.Holds()) > 0:
		klog.FromContext(ctx).Info("Leaving what was set by hand on a deleted Node's server", "server", c.server,
			"names", landb.Abridge(handSet), "sets", have.Sets(), "toClear", UnsetCommand(c.server, have))
	}
	return nil
}

// UnsetCommand returns the line that removes the owned keys from a server. Of what a shell acts on, Nova allows only spaces in keys.
func UnsetCommand(server nova.ServerID, have landb.Metadata) string {
	words := []string{"openstack", "server", "unset"}
	for _, key := range have.Keys() {
		if strings.Contains(key, " ") {
			key = strconv.Quote(key)
		}
		words = append(words, "--property", key)
	}
	return strings.Join(append(words, string(server)), " ")
}
