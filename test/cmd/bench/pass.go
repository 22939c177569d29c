package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// work is what the agent does about one deleted Ingress, before and after the removal
// delay, which is no part of the time. A deletion makes a write at every size,
// where a new name would not once the server is full.
type work struct {
	time      time.Duration
	allocated uint64
	// leftOut is the names that do not fit one server, whatever its quota.
	leftOut int
}

// pass grows one cluster, whose only ingress node also leads. Nova answers at
// once, or its latency would hide the growth.
func (b *bench) pass(ctx context.Context) (rows []row, err error) {
	r, err := b.start(ctx, shape{ingress: 1})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	r.Cloud.SetLatency(0)
	r.Cloud.SetQuota(-1)
	var (
		smaller  int
		previous work
		peaks    []int64
	)
	for stage, ingresses := range []int{500, 5000, 50_000} {
		deleted := stage * b.few()
		if err := r.growBy(ctx, ingresses+deleted-len(r.names)); err != nil {
			return rows, err
		}
		w, err := r.timePasses(ctx, ingresses, r.names[deleted:][:b.few()])
		if err != nil {
			return rows, err
		}
		peak, err := procBytes(fmt.Sprint(r.Agent(r.ingress[0]).PID(), "/status"), "VmHWM")
		if err != nil {
			return rows, err
		}
		line := row{measure: fmt.Sprintf("One pass at %d Ingresses", ingresses), figure: fmt.Sprintf("%s, %s allocated", ms(w.time), mib(w.allocated))}
		if w.leftOut > 0 {
			line.measure += fmt.Sprintf(", of whose names %.0f%% fit no server", 100*ratio(w.leftOut, ingresses))
		}
		if smaller > 0 {
			limit := nLogN(ingresses) / nLogN(smaller)
			slower, larger := ratio(w.time, previous.time), ratio(w.allocated, previous.allocated)
			line.figure += fmt.Sprintf("; %.1f × and %.1f × those at %d", slower, larger, smaller)
			line.target, line.verdict = fmt.Sprintf("n log n, which is %.1f ×", limit), judge(max(slower, larger) <= limit)
		}
		rows, peaks, smaller, previous = append(rows, line), append(peaks, peak), ingresses, w
	}
	last, err := r.peakRow(ctx, "Peak memory at those three sizes", peaks...)
	return append(rows, last), err
}

func nLogN(n int) float64 { return float64(n) * math.Log(float64(n)) }

// growBy adds Ingresses while no agent runs, which is much the faster way.
func (r *rig) growBy(ctx context.Context, count int) error {
	r.StopAgents()
	names := r.newNames(count)
	err := inParallel(count, func(i int) error { return r.SetIngress(ctx, names[i], names[i]+".cern.ch") })
	if err = errors.Join(err, r.StartAgents(ctx, r.ingress...)); err != nil {
		return err
	}
	_, err = r.WaitForLeader(ctx)
	return err
}

// timePasses deletes published Ingresses one at a time, and returns the median work.
func (r *rig) timePasses(ctx context.Context, ingresses int, doomed []string) (work, error) {
	before, err := r.workSoFar(ctx, ingresses)
	if err != nil {
		return work{}, err
	}
	var (
		times       []time.Duration
		allocations []uint64
	)
	for i, name := range doomed {
		if err := r.DeleteIngress(ctx, name); err != nil {
			return work{}, err
		}
		after, err := r.workSoFar(ctx, ingresses-i-1)
		if err != nil {
			return work{}, err
		}
		times, allocations = append(times, after.time-before.time), append(allocations, after.allocated-before.allocated)
		before = after
	}
	return work{median(times), median(allocations), before.leftOut}, nil
}

// workSoFar returns the agent's own totals, once it has dealt with so many names
// and has rested. It scrapes seldom, since each scrape allocates too.
func (r *rig) workSoFar(ctx context.Context, names int) (work, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for done := false; ; {
		if err := sleep(ctx, rest); err != nil {
			return work{}, fmt.Errorf("waiting for %d names: %w", names, err)
		}
		m, err := r.Agent(r.ingress[0]).Metrics(ctx)
		if err != nil {
			return work{}, err
		}
		total := work{
			time:      time.Duration(m["landb_reconciliation_duration_seconds_sum"] * float64(time.Second)),
			allocated: uint64(m["go_memstats_alloc_bytes_total"]),
			leftOut:   int(m["landb_node_aliases_over_quota"]),
		}
		if done {
			return total, nil
		}
		done = int(m["landb_node_aliases"])+total.leftOut == names
	}
}
