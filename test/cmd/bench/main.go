// Bench measures the agent as shipped, between a real API server and the
// OpenStack stand-in, and prints one Markdown table. A missed target is a result
// like any other: it fails only if something could not be measured.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"landb-alias-agent/test/internal/testbed"
)

// bench is what all measures share.
type bench struct {
	binary    string
	samples   int
	reference *reference
}

// few is the number of samples for a measure in which each takes seconds.
func (b *bench) few() int { return (b.samples + 2) / 3 }

type measure struct {
	name string
	run  func(*bench, context.Context) ([]row, error)
	// waits marks one that hardly uses the processor, so that those can run together.
	waits bool
}

var measures = []measure{
	{name: "latency", run: (*bench).latency},
	{name: "size", run: (*bench).size},
	{name: "burst", run: (*bench).burst},
	{name: "dead", run: (*bench).deadNode},
	{name: "renumber", run: (*bench).renumbering},
	{name: "failover", run: (*bench).failover, waits: true},
	{name: "idle", run: (*bench).idle, waits: true},
	{name: "memory", run: (*bench).memory},
	{name: "pass", run: (*bench).pass},
	{name: "limits", run: (*bench).limits},
	{name: "services", run: (*bench).services},
	{name: "aliases", run: (*bench).aliases},
	{name: "dns", run: (*bench).dns},
	{name: "herd", run: (*bench).herd},
}

func main() {
	var b bench
	rows := flag.String("rows", measureNames(), "the measures to take")
	flag.IntVar(&b.samples, "samples", 15, "samples behind a median; slow measures take fewer")
	flag.StringVar(&b.binary, "binary", "", "the agent to run (default: build it)")
	flag.Parse()

	chosen, err := choose(*rows)
	if err == nil && (b.samples < 1 || flag.NArg() > 0) {
		err = errors.New("-samples must be at least 1, and there are no arguments but flags")
	}
	if err == nil {
		err = b.run(chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func measureNames() string {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	return strings.Join(names, ",")
}

// choose returns the named measures in the order of the table.
func choose(list string) ([]measure, error) {
	names := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	chosen := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool { return !slices.Contains(names, m.name) })
	if len(chosen) == 0 || len(chosen) < len(slices.Compact(slices.Sorted(slices.Values(names)))) {
		return nil, fmt.Errorf("-rows %q: choose from %s", list, measureNames())
	}
	return chosen, nil
}

func (b *bench) run(chosen []measure) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var remove func()
	if b.binary, remove, err = testbed.Binary(ctx, b.binary); err != nil {
		return err
	}
	defer remove()
	if b.reference, err = newReference(ctx); err != nil {
		return err
	}
	defer b.reference.cloud.Close()
	setting, err := describeSetting(ctx)
	if err != nil {
		return err
	}

	start := time.Now()
	rows, errs := make([][]row, len(chosen)), make([]error, len(chosen))
	take := func(i int) {
		m, began := chosen[i], time.Now()
		if ctx.Err() != nil {
			return
		}
		fmt.Fprintf(os.Stderr, "Measuring %s.\n", m.name)
		if rows[i], errs[i] = m.run(b, ctx); errs[i] != nil {
			rows[i] = append(rows[i], row{measure: m.name, verdict: failed})
			errs[i] = fmt.Errorf("%s: %w", m.name, errs[i])
		}
		fmt.Fprintf(os.Stderr, "Finished %s in %s.\n", m.name, time.Since(began).Round(time.Second))
	}
	for i, m := range chosen {
		if !m.waits {
			take(i)
		}
	}
	var waiting sync.WaitGroup
	for i, m := range chosen {
		if m.waits {
			waiting.Go(func() { take(i) })
		}
	}
	waiting.Wait()

	fmt.Printf("%s\n%s Each Nova call takes %s. The settings are the defaults, with a removal delay of %s. The agent's times are medians, and a replay is run once. The whole took %s, with -samples=%d.\n",
		table(slices.Concat(rows...)), setting, ms(novaLatency), ms(removalDelay), time.Since(start).Round(time.Second), b.samples)
	return errors.Join(errors.Join(errs...), ctx.Err())
}
