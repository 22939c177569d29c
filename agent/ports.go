package agent

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/placement"
)

const (
	probePeriod = 10 * time.Second
	// shortestPeriod applies where there is no grace to take a quarter of.
	shortestPeriod = 100 * time.Millisecond
	dialTimeout    = 2 * time.Second
)

// PortProbe returns the test of whether any of the ports takes a connection, or nil if there is nothing to try.
func PortProbe(address netip.Addr, ports []uint16) func(context.Context) bool {
	if !address.IsValid() || len(ports) == 0 {
		return nil
	}
	return func(ctx context.Context) bool {
		for _, port := range ports {
			if conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String()); err == nil {
				_ = conn.Close() // nothing was sent
				return true
			}
		}
		return false
	}
}

// prober tries the node's ports for as long as the result matters.
type prober struct {
	probe   func(context.Context) bool
	period  time.Duration
	changed func()
	running sync.WaitGroup

	// stop is nil while it does not run. Only the loop touches it.
	stop   context.CancelFunc
	mu     sync.Mutex
	result placement.Probe
}

func newProber(config Config, changed func()) *prober {
	p := &prober{period: probePeriod, changed: changed}
	if grace := config.Policy.NotServingGrace; grace > 0 {
		p.period = max(min(probePeriod, grace/4), shortestPeriod)
	}
	if len(config.Policy.IngressServices) == 0 && len(config.Policy.ServingPorts) > 0 {
		p.probe = config.Probe
	}
	return p
}

// follow starts or stops the tries, and returns the last result. It waits for the first, so that no decision is made without it.
func (p *prober) follow(ctx context.Context, wanted bool) placement.Probe {
	switch {
	case p.probe == nil:
		return placement.NotProbed
	case !wanted:
		p.halt()
		return placement.NotProbed
	case p.stop == nil:
		ctx, p.stop = context.WithCancel(ctx)
		p.try(ctx)
		p.running.Go(func() {
			for backoff.Sleep(ctx, p.period) {
				if p.try(ctx) {
					p.changed()
				}
			}
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}

func (p *prober) try(ctx context.Context) (changed bool) {
	result := placement.PortsClosed
	if p.probe(ctx) {
		result = placement.PortOpen
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if changed = ctx.Err() == nil && result != p.result; changed {
		p.result = result
	}
	return changed
}

func (p *prober) halt() {
	if p.stop != nil {
		p.stop()
		p.running.Wait()
		p.stop = nil
	}
}
