// Package dns asks for a host's addresses, and for the TTL, which the standard resolver hides.
package dns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

// timeout is how long each server has to answer.
const timeout = 5 * time.Second

// Server is the HOST:PORT to ask. The empty one means each of the system's in turn.
type Server string

// Answer is what DNS says of a host.
type Answer struct {
	// Addresses has the IPv4 addresses, sorted. A host that does not exist has none.
	Addresses []netip.Addr
	// TTL is the longest in the answer, a CNAME's included. A cache gives only what is left of it.
	TTL time.Duration
}

// Lookup asks about a fully qualified host. It keeps nothing, and leaves retries to the caller.
func (s Server) Lookup(ctx context.Context, host string) (Answer, error) {
	if s != "" {
		return ask(ctx, "udp", string(s), host)
	}
	system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil || len(system.Servers) == 0 {
		return Answer{}, fmt.Errorf("resolving %q: found no server in /etc/resolv.conf, so give --dns-server", host)
	}
	var answer Answer
	for _, server := range system.Servers {
		if answer, err = ask(ctx, "udp", net.JoinHostPort(server, system.Port), host); err == nil {
			break
		}
	}
	return answer, err
}

func ask(ctx context.Context, network, server, host string) (answer Answer, err error) {
	reply, err := exchange(ctx, network, server, new(dns.Msg).SetQuestion(dns.Fqdn(host), dns.TypeA))
	switch {
	case reply != nil && reply.Truncated && network == "udp":
		return ask(ctx, "tcp", server, host)
	case err != nil:
		return answer, fmt.Errorf("resolving %q at %s: %w", host, server, err)
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		return answer, fmt.Errorf("resolving %q at %s: it answered %s", host, server, dns.RcodeToString[reply.Rcode])
	case len(reply.Answer) == 0 && !reply.Authoritative && !reply.RecursionAvailable:
		return answer, fmt.Errorf("resolving %q at %s: it neither has the zone nor recurses", host, server)
	}
	for _, record := range reply.Answer {
		answer.TTL = max(answer.TTL, time.Duration(record.Header().Ttl)*time.Second)
		if a, ok := record.(*dns.A); ok {
			address, _ := netip.AddrFromSlice(a.A)
			answer.Addresses = append(answer.Addresses, address.Unmap())
		}
	}
	slices.SortFunc(answer.Addresses, netip.Addr.Compare)
	return answer, nil
}

// exchange ends with ctx, of which the library heeds only the deadline.
func exchange(ctx context.Context, network, server string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: timeout}
	conn, err := client.DialContext(ctx, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}
