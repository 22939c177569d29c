package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/status"
	"landb-alias-agent/leader/dns"
)

// serverHosts returns the DNS names of the servers that carry the name.
func (e explanation) serverHosts() (hosts []string) {
	for _, c := range e.Servers {
		if len(c.Current) > 0 { // a report has only the Node's name
			hosts = append(hosts, strings.TrimSuffix(strings.ToLower(cmp.Or(c.ServerName, c.Node)), landb.Domain)+landb.Domain)
		}
	}
	return hosts
}

// resolve returns the hosts' IPv4 addresses, which every server has.
func resolve(ctx context.Context, server dns.Server, hosts []string) (map[string][]string, error) {
	answers := map[string][]string{}
	for _, host := range hosts {
		answer, err := server.Lookup(ctx, host)
		if err != nil {
			return nil, err
		}
		for _, address := range answer.Addresses {
			answers[host] = append(answers[host], address.String())
		}
	}
	return answers, nil
}

// dnsStep compares a host's addresses with those of its servers.
func dnsStep(host string, servers []string, answers map[string][]string) status.Step {
	differs := func(message, remedy string) status.Step {
		return status.Step{Step: "dns", Reason: status.StateOf(reason.DNSDiffers), Message: message, Remedy: remedy}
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
	switch want = slices.Compact(slices.Sorted(slices.Values(want))); {
	case len(got) == 0:
		return differs("DNS does not have it yet", reason.DNSDiffers.Remedy())
	case !slices.Equal(got, want):
		return differs(fmt.Sprintf("DNS gives %s, but the servers are at %s", cell(got), cell(want)), reason.DNSDiffers.Remedy())
	}
	return status.Step{Step: "dns", Message: "DNS gives their addresses, " + cell(got)}
}
