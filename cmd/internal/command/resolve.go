package command

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/withdraw"
	"landb-alias-agent/leader/dns"
)

// dnsWait follows the shared names in DNS until none leads to the withdrawn nodes. A nil one only waits out the lag.
type dnsWait struct {
	server    dns.Server
	addresses []netip.Addr
	// names may still lead there. One that has been seen not to is asked for no more.
	names []landb.Name
	// ttl is the longest seen, and cleared when the last name was seen to have left.
	ttl     time.Duration
	cleared time.Time
}

func newDNSWait(ctx context.Context, o Options, f withdraw.Facts, nodes []string) (*dnsWait, error) {
	d := &dnsWait{server: dns.Server(o.DNSServer), names: withdraw.Names(f)}
	for _, name := range nodes {
		node, _ := f.Node(name)
		host := strings.TrimSuffix(name, landb.Domain) + landb.Domain
		answer, err := d.server.Lookup(ctx, host)
		if err != nil {
			return nil, err
		} else if len(answer.Addresses) == 0 && !slices.ContainsFunc(node.Addresses, netip.Addr.Is4) {
			return nil, fmt.Errorf("neither DNS nor the Node gives an address for %s: leave out --resolve", host)
		}
		d.addresses = slices.Concat(d.addresses, answer.Addresses, node.Addresses)
	}
	return d, nil
}

// servedOutside returns the names for which DNS gives an address that is no Node's.
func (d *dnsWait) servedOutside(ctx context.Context, f withdraw.Facts) (served []landb.Name, err error) {
	inside := slices.Clone(d.addresses)
	for _, node := range f.Nodes {
		inside = append(inside, node.Addresses...)
	}
	for _, name := range withdraw.Names(f) {
		answer, err := d.server.Lookup(ctx, name.Host())
		if err != nil {
			return nil, err
		}
		if d.ttl = max(d.ttl, answer.TTL); slices.ContainsFunc(answer.Addresses, func(a netip.Addr) bool { return !slices.Contains(inside, a) }) {
			served = append(served, name)
		}
	}
	return served, nil
}

// obstacle returns why clients may still be led to the nodes, or "", and whether only time has to pass.
func (d *dnsWait) obstacle(ctx context.Context, p withdraw.Progress) (why string, ending bool) {
	left := time.Until(p.Until)
	if d == nil || len(d.names) == 0 && d.cleared.IsZero() {
		if left > 0 {
			return fmt.Sprintf("DNS may lead there for up to %d min more", (left+time.Minute-1)/time.Minute), true
		}
		return "", true
	}
	for ; len(d.names) > 0; d.names, d.cleared = d.names[1:], time.Now() {
		name := d.names[0]
		if slices.ContainsFunc(p.Stranded, func(s withdraw.Stranded) bool { return s.Name == name }) {
			continue
		}
		answer, err := d.server.Lookup(ctx, name.Host())
		switch d.ttl = max(d.ttl, answer.TTL); {
		case err != nil:
			return err.Error(), false
		case len(answer.Addresses) == 0 && left > 0: // this resolver cannot see the name, or it is new and yet to come with a node's address
			return fmt.Sprintf("DNS has no address for %s, which proves nothing until --dns-lag is over", name.Host()), false
		}
		if i := slices.IndexFunc(answer.Addresses, func(a netip.Addr) bool { return slices.Contains(d.addresses, a) }); i >= 0 {
			return fmt.Sprintf("DNS still gives %s for %s", answer.Addresses[i], name.Host()), false
		}
	}
	if time.Since(d.cleared) < d.ttl {
		return fmt.Sprintf("DNS leads there no more, but clients may keep an old answer for its TTL of %s", d.ttl), true
	}
	return "", true
}
