package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// idle shortens the resync period, so that several fit the window. The cluster
// around the agent stays busy.
func (b *bench) idle(ctx context.Context) (_ []row, err error) {
	const (
		resync = 20 * time.Second
		// An agent may resync up to a tenth early.
		earliest = resync * 9 / 10
		beat     = 10 * time.Second
		window   = 14 * beat
	)
	r, err := b.start(ctx, shape{ingress: 1, audit: true})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	r.Agent(worker).Stop()
	agent, err := r.StartAgent(ctx, worker, "LANDB_RESYNC_PERIOD="+resync.String())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(agent.WaitReady(ctx), sleep(ctx, rest)); err != nil {
		return nil, err
	}
	before, err := agent.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	for range window / beat {
		if err := errors.Join(r.Heartbeat(ctx, worker), r.addName(ctx), sleep(ctx, beat)); err != nil {
			return nil, err
		}
	}
	lasted := time.Since(start)
	after, err := agent.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	const processorTime = "process_cpu_seconds_total"
	cores := (after[processorTime] - before[processorTime]) / lasted.Seconds()

	requests, err := agent.Requests()
	if err != nil {
		return nil, err
	}
	if len(requests) == 0 {
		return nil, errors.New("the audit log lacks even the agent's first requests")
	}
	var forIngresses, inWindow int
	for _, request := range requests {
		if request.Resource == "ingresses" {
			forIngresses++
		}
		if request.Time.After(start) {
			inWindow++
		}
	}
	perMinute := float64(inWindow) / lasted.Minutes()

	// Every call but those about the ingress node is the idle agent's.
	calls := r.Cloud.Calls().Since(start).Nova().Where(func(c standin.Call) bool { return c.ServerID != r.Server(r.ingress[0]).ID })
	reads := len(calls.Op(standin.OpGetMetadata))
	const idle = "Idle agent off the ingress nodes: "
	return []row{
		{idle + "lists and watches of Ingresses", fmt.Sprint(forIngresses), "none", judge(forIngresses == 0)},
		{idle + "API requests", fmt.Sprintf("%.1f a minute", perMinute), "2 a minute", judge(perMinute <= 2)},
		{
			idle + "Nova calls", fmt.Sprintf("%d reads and %d others in %.1f resync periods", reads, len(calls)-reads, ratio(lasted, resync)),
			"one read per resync", judge(reads == len(calls) && reads >= int(lasted/resync)-1 && reads <= int(lasted/earliest)+1),
		},
		{measure: idle + "CPU", figure: fmt.Sprintf("%.1f millicores", 1000*cores)},
	}, nil
}
