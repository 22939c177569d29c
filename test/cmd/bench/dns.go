package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// dnsCase is a cluster whose leader has a DNS server of some kind, and its samples.
type dnsCase struct {
	kind  string
	delay time.Duration
	env   []string

	*rig
	newHost, deadNode []time.Duration
}

// dns compares clusters whose DNS is slow or silent with one that asks none. They
// run side by side and are sampled in turn, so that noise hits all alike.
func (b *bench) dns(ctx context.Context) (rows []row, err error) {
	const (
		names = 1000
		// noise is what two medians of the same thing may differ by.
		noise = 1.1
	)
	cases := []*dnsCase{
		{env: []string{"LANDB_CHECK_DNS=false"}},
		{kind: "answers after 3 s", delay: 3 * time.Second},
		{kind: "does not answer", delay: time.Hour},
	}
	for _, c := range cases {
		if c.rig, err = b.start(ctx, shape{ingress: 3, env: c.env}); err != nil {
			return nil, err
		}
		defer c.close(&err)
		// DNS never catches up, so the leader never runs out of names to ask about.
		c.DNS.Freeze()
		c.DNS.SetDelay(c.delay)
		if err := c.publishMany(ctx, names); err != nil {
			return nil, err
		}
	}
	unchecked, asked := cases[0], map[*dnsCase]int{}
	for _, c := range cases {
		asked[c] = c.DNS.Queries()
	}
	for range b.samples {
		for _, c := range cases {
			took, err := c.timeNewHost(ctx)
			if err = errors.Join(err, sleep(ctx, rest)); err != nil {
				return nil, err
			}
			c.newHost = append(c.newHost, took)
		}
	}
	for range b.few() {
		for _, c := range cases {
			took, err := c.timeLoss(ctx, c.ingress[2])
			if err != nil {
				return nil, err
			}
			c.deadNode = append(c.deadNode, took)
		}
	}
	for _, c := range cases[1:] {
		queries := c.DNS.Queries() - asked[c]
		if queries == 0 {
			return rows, fmt.Errorf("the DNS that %s got no query while it was measured", c.kind)
		}
		peak, err := procBytes(fmt.Sprint(c.Agent(c.ingress[0]).PID(), "/status"), "VmHWM")
		if err != nil {
			return rows, err
		}
		const without = "that without `--check-dns`"
		rows = append(rows,
			timings{c.newHost, unchecked.newHost}.row("1,000 names, and DNS "+c.kind+": a new host", without, noise),
			timings{c.deadNode, unchecked.deadNode}.row("The same: a dead node cleared, from the end of its grace", without, noise),
			row{"The same: the leader's peak memory", fmt.Sprintf("%s, over %d queries", mib(peak), queries), "64 MiB", judge(peak <= 64*mebibyte)},
		)
	}
	return rows, nil
}

// publishMany brings the names up to count, and waits until each LandbAlias shows every node.
func (r *rig) publishMany(ctx context.Context, count int) error {
	names := r.newNames(count - len(r.names))
	err := inParallel(len(names), func(i int) error { return r.SetIngress(ctx, names[i], names[i]+".cern.ch") })
	if err = errors.Join(err, r.settle(ctx)); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w, err := r.watchAliases(ctx)
	if err == nil {
		_, err = w.await(ctx, r, r.names, len(r.ingress))
	}
	return err
}
