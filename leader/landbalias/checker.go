package landbalias

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// queryGap allows ten queries a second. With the timeout of a lookup, it also bounds how many are open.
const queryGap = 100 * time.Millisecond

// checker asks DNS about the names that servers carry. Its lock is never held over a query.
type checker struct {
	*Keeper
	due workqueue.TypedDelayingInterface[landb.Name]
	// found is called when an answer changes a name's finding.
	found func(landb.Name)
	complaint

	mu    sync.Mutex
	nodes []desired.Node
	names map[landb.Name]*resolution
}

// update takes the names that have carriers. Those of a term's first update keep the expected time that is stored.
func (c *checker) update(nodes []desired.Node, aliases map[key]alias, stored map[key]objectStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	names, now := map[landb.Name]*resolution{}, time.Now()
	for k, a := range aliases {
		if len(a.Nodes) == 0 {
			continue
		}
		name := landb.Name(k.Name)
		r := cmp.Or(names[name], c.names[name], &resolution{inherited: c.names == nil})
		if expected := stored[k].DNSExpectedTime; c.names == nil && expected != nil {
			r.expected = expected.Time
		}
		moved := !slices.Equal(r.carriers, a.Nodes)
		if names[name] = r; !moved && slices.Equal(r.failing, a.Failing) {
			continue
		}
		if moved && !r.inherited {
			r.changed = now
		}
		if r.carriers, r.failing = a.Nodes, a.Failing; !r.inherited {
			r.compare(nodes, now, c.Policy.DNSLag)
		}
		c.due.Add(name)
	}
	c.nodes, c.names = nodes, names
	c.count()
}

func (c *checker) finding(name landb.Name) finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.names[name]; r != nil {
		return r.finding(c.Policy.DNSLag)
	}
	return notCarried
}

func (c *checker) count() {
	count := 0
	for _, r := range c.names {
		if !r.expected.IsZero() && r.finding(c.Policy.DNSLag).reason == differs {
			count++
		}
	}
	c.differing.WithLabelValues().Set(float64(count))
}

// run gives each query a goroutine, so that a slow answer delays no other name.
func (c *checker) run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	context.AfterFunc(ctx, c.due.ShutDown)
	for name, shutdown := c.due.Get(); !shutdown && ctx.Err() == nil; name, shutdown = c.due.Get() {
		if c.finding(name) == notCarried {
			c.due.Done(name)
			continue
		}
		wg.Go(func() {
			defer c.due.Done(name)
			if c.ask(ctx, name) {
				c.found(name)
			}
		})
		backoff.Sleep(ctx, queryGap)
	}
}

// ask reports whether the finding has changed.
func (c *checker) ask(ctx context.Context, name landb.Name) bool {
	answer, err := c.Lookup(ctx, name.Host())
	c.mu.Lock()
	defer c.mu.Unlock()
	r, now, lag := c.names[name], time.Now(), c.Policy.DNSLag
	if r == nil || ctx.Err() != nil {
		return false
	}
	before := r.finding(lag)
	if err == nil {
		if took, measured := r.take(answer.Addresses, c.nodes, now, lag); measured {
			c.lag.WithLabelValues().Observe(took.Seconds())
		}
	} else if r.failures++; r.failures >= queryTries {
		c.complain(ctx, "Cannot ask DNS, so InDNS is Unknown; names are published all the same", err)
	}
	c.due.AddAfter(name, r.pause(now, lag, c.SweepPeriod))
	if r.finding(lag) == before {
		return false
	}
	c.count()
	return true
}
