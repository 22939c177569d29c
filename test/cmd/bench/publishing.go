package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"landb-alias-agent/test/internal/testbed"
)

// timeNewHost returns the time from the API server's reply until every ingress server has a new host.
func (r *rig) timeNewHost(ctx context.Context) (time.Duration, error) {
	if err := r.addName(ctx); err != nil {
		return 0, err
	}
	return r.timeUntil(ctx, r.state())
}

func (b *bench) latency(ctx context.Context) ([]row, error) {
	three, err := b.latencyWith(ctx, 3, 1.1)
	if err != nil {
		return nil, err
	}
	ten, err := b.latencyWith(ctx, 10, 1.25)
	return append(three, ten...), err
}

func (b *bench) latencyWith(ctx context.Context, ingress int, limit float64) (_ []row, err error) {
	r, err := b.start(ctx, shape{ingress: ingress})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	var t timings
	for range b.samples {
		took, err := r.timeNewHost(ctx)
		if err = errors.Join(err, sleep(ctx, rest/2)); err != nil {
			return nil, err
		}
		floor, err := b.reference.floor(ctx)
		if err = errors.Join(err, sleep(ctx, rest/2)); err != nil {
			return nil, err
		}
		t.add(took, floor)
	}
	return []row{t.row(fmt.Sprintf("New host on all %d ingress servers", ingress), "the floor", limit)}, nil
}

// cost is the calls that all agents have made, but for those of the election, which follow the clock.
// The writes of LandbAlias objects are counted apart: the leader looks once a second, and may or may not see a name half-way.
type cost struct{ nova, api, aliases int }

func (r *rig) costSince(start time.Time) (cost, error) {
	c := cost{nova: len(r.Cloud.Calls().Since(start).Nova())}
	for _, agent := range r.Agents() {
		requests, err := agent.Requests()
		if err != nil {
			return c, err
		}
		for _, request := range requests {
			switch {
			case request.Time.Before(start), request.Name == testbed.LeaderLease:
			case request.Resource == "landbaliases":
				c.aliases++
			default:
				c.api++
			}
		}
	}
	return c, nil
}

// size runs its clusters side by side and samples them in turn, so that noise hits all alike.
func (b *bench) size(ctx context.Context) (rows []row, err error) {
	const (
		ingress      = 3
		limit        = 1.2
		replayedUpTo = 100
	)
	sizes := []int{10, 100, 1000}
	rigs, samples := make([]*rig, len(sizes)), make([][]time.Duration, len(sizes))
	for i, nodes := range sizes {
		if rigs[i], err = b.start(ctx, shape{ingress: ingress, nodes: nodes, audit: true}); err != nil {
			return nil, err
		}
		defer rigs[i].close(&err)
	}
	start := time.Now()
	for range b.samples {
		for i, r := range rigs {
			took, err := r.timeNewHost(ctx)
			if err = errors.Join(err, sleep(ctx, rest/time.Duration(len(rigs)))); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	if err := sleep(ctx, rest); err != nil { // for the last Events
		return nil, err
	}
	costs := make([]cost, len(sizes))
	for i, r := range rigs {
		if costs[i], err = r.costSince(start); err != nil {
			return nil, err
		}
	}
	for i, nodes := range sizes {
		took := median(samples[i])
		ours := row{
			measure: fmt.Sprintf("New host, %d ingress nodes among %d Nodes", ingress, nodes),
			figure: fmt.Sprintf("%s, %.3g Nova calls, %.3g API requests and %.2g writes of its LandbAlias",
				ms(took), ratio(costs[i].nova, b.samples), ratio(costs[i].api, b.samples), ratio(costs[i].aliases, b.samples)),
		}
		if times := ratio(took, median(samples[0])); i > 0 {
			ours.figure += fmt.Sprintf("; %.2f × the time", times)
			same := costs[i].nova == costs[0].nova && costs[i].api == costs[0].api && ratio(costs[i].aliases, costs[0].aliases) <= limit
			ours.target, ours.verdict = fmt.Sprintf("the calls at %d Nodes, and %g × the time and those writes", sizes[0], limit), judge(same && times <= limit)
		}
		rows = append(rows, ours)
		if nodes <= replayedUpTo {
			replay, calls, err := b.reference.baseline(ctx, nodes, ingress)
			if err != nil {
				return rows, err
			}
			rows = append(rows, row{
				measure: "The same for a replay of a central controller's calls",
				figure:  fmt.Sprintf("%s, %d Nova calls; %.0f × the agent's time", ms(replay), calls, ratio(replay, took)),
			})
		}
	}
	return rows, nil
}

func (b *bench) burst(ctx context.Context) (_ []row, err error) {
	const ingresses = 500
	r, err := b.start(ctx, shape{ingress: 3})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	r.Cloud.ResetCalls()
	start, names := time.Now(), r.newNames(ingresses)
	if err := inParallel(ingresses, func(i int) error { return r.SetIngress(ctx, names[i], names[i]+".cern.ch") }); err != nil {
		return nil, err
	}
	lasted := time.Since(start)
	took, err := r.timeUntil(ctx, r.state())
	if err != nil {
		return nil, err
	}
	most, closest := 0, time.Duration(math.MaxInt64)
	for _, node := range r.ingress {
		posts := r.Cloud.Calls().AliasPosts().Server(r.Server(node))
		most = max(most, len(posts))
		for i := 1; i < len(posts); i++ {
			closest = min(closest, posts[i].Time.Sub(posts[i-1].Time))
		}
	}
	pace := fmt.Sprint(most, " at most")
	if most > 1 {
		pace += ", never under " + ms(closest) + " apart"
	}
	return []row{
		{fmt.Sprintf("%d Ingresses created in %s: alias POSTs per node", ingresses, ms(lasted)), pace, "one a second", judge(closest >= time.Second)},
		{"The same: from the last until all are published", ms(took), "2 s", judge(took <= 2*time.Second)},
	}, nil
}
