package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// herd starts every agent of a new installation at once. The share of ingress
// nodes is the same at both sizes, or the means could not be compared.
func (b *bench) herd(ctx context.Context) (rows []row, err error) {
	const small, large = 10, 200
	for _, c := range []struct {
		every int
		mix   string
	}{{10, "a tenth on ingress nodes and the rest with a set"}, {1, "all on ingress nodes"}} {
		few, _, err := b.herdOf(ctx, small, c.every)
		if err != nil {
			return rows, err
		}
		many, took, err := b.herdOf(ctx, large, c.every)
		if err != nil {
			return rows, err
		}
		rows = append(rows, row{
			fmt.Sprintf("%d agents started together, %s", large, c.mix),
			fmt.Sprintf("all in sync after %s; Nova calls each: %s, against %s with %d", ms(took), perAgent(many, large), perAgent(few, small), small),
			"all in sync; calls within 10%", judge(math.Abs(ratio(len(many), large)/ratio(len(few), small)-1) <= 0.1),
		})
	}
	return rows, nil
}

func perAgent(calls standin.Calls, agents int) string {
	mean := func(some standin.Calls) float64 { return ratio(len(some), agents) }
	return fmt.Sprintf("%.2f (%.2f reads, %.2f lists, %.2f writes)",
		mean(calls), mean(calls.Op(standin.OpGetMetadata, standin.OpLimits)), mean(calls.Op(standin.OpListServers)), mean(calls.Writes()))
}

// herdOf returns the calls to Nova, and the time until all servers are right.
func (b *bench) herdOf(ctx context.Context, agents, ingressEvery int) (calls standin.Calls, took time.Duration, err error) {
	r, err := b.empty(ctx, false)
	if err != nil {
		return nil, 0, err
	}
	defer r.close(&err)
	if err := r.addName(ctx); err != nil {
		return nil, 0, err
	}
	want := testbed.State{}
	for i := range agents {
		node := testbed.Node{Name: fmt.Sprintf("node-%03d", i), Ingress: i%ingressEvery == 0}
		if node.Ingress {
			want[node.Name] = testbed.Aliases(i/ingressEvery, r.names...)
		} else {
			node.Labels, want[node.Name] = map[string]string{"landb.cern.ch/set": "WEB"}, testbed.Carried{Sets: "WEB"}
		}
		if _, err := r.AddNode(ctx, node); err != nil {
			return nil, 0, err
		}
		agent, err := r.StartAgent(ctx, node.Name)
		if err != nil {
			return nil, 0, err
		}
		agent.Pause() // until the last is there too
	}
	start := time.Now()
	for _, agent := range r.Agents() {
		agent.Resume()
	}
	if err := r.WaitFor(ctx, want); err != nil {
		return nil, 0, err
	}
	took = r.writes.last().Sub(start)
	for _, agent := range r.Agents() {
		if err := agent.WaitForMetrics(ctx, testbed.Metrics{"landb_node_in_sync": 1}); err != nil {
			return nil, 0, err
		}
	}
	if err := sleep(ctx, rest); err != nil {
		return nil, 0, err
	}
	return r.Cloud.Calls().Nova(), took, nil
}
