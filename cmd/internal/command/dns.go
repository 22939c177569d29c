package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/cmd/internal/publication"
)

const dnsDiffers publication.Reason = "DNSDiffers"

// serverHosts returns the DNS names of the servers that carry the name.
func (e explanation) serverHosts() (hosts []string) {
	for _, c := range e.Servers {
		if len(c.Current) > 0 { // a report has only the Node's name
			hosts = append(hosts, strings.TrimSuffix(strings.ToLower(cmp.Or(c.ServerName, c.Node)), landb.Domain)+landb.Domain)
		}
	}
	return hosts
}

// resolve returns the hosts' IPv4 addresses, which every server has. An empty server means the system's.
func resolve(ctx context.Context, server string, hosts []string) (map[string][]string, error) {
	resolver := net.DefaultResolver
	if server != "" {
		resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server)
		}}
	}
	answers := map[string][]string{}
	for _, host := range hosts {
		addresses, err := resolver.LookupIP(ctx, "ip4", host+".")
		if failure, ok := errors.AsType[*net.DNSError](err); ok && !failure.IsNotFound {
			return nil, fmt.Errorf("resolving %s: %s", host, failure.Err) // its own text names the system's server, whichever was asked
		}
		for _, address := range addresses {
			answers[host] = append(answers[host], address.String())
		}
	}
	return answers, nil
}

// dnsStep compares a host's addresses with those of its servers.
func dnsStep(host string, servers []string, answers map[string][]string) publication.Step {
	differs := func(message, remedy string) publication.Step {
		return publication.Step{Step: "dns", Reason: dnsDiffers, Message: message, Remedy: remedy}
	}
	got := slices.Sorted(slices.Values(answers[host]))
	var want []string
	for _, server := range servers {
		if len(answers[server]) == 0 && len(got) > 0 {
			return differs(fmt.Sprintf("DNS gives %s, but has no address for the server %s", cell(got), server),
				"wait if the server is new; if it has another name in DNS, compare the addresses yourself")
		}
		want = append(want, answers[server]...)
	}
	const remedy = "wait, since DNS follows LANDB in about 15 minutes; if it lasts, look the name up in LANDB"
	switch want = slices.Compact(slices.Sorted(slices.Values(want))); {
	case len(got) == 0:
		return differs("DNS does not have it yet", remedy)
	case !slices.Equal(got, want):
		return differs(fmt.Sprintf("DNS gives %s, but the servers are at %s", cell(got), cell(want)), remedy)
	}
	return publication.Step{Step: "dns", Message: "DNS gives their addresses, " + cell(got)}
}
