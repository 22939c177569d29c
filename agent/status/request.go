package status

import (
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Request is an object asking for a value. It stands unless there is a reason.
type Request struct {
	Value     string        `json:"value"`
	Kind      string        `json:"kind"`
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Reason    reason.Reason `json:"reason"`
	Message   string        `json:"message"`
	Remedy    string        `json:"remedy"`
}

// NewRequest returns a request with its reason in words.
func NewRequest(value string, o source.Object, why reason.Reason) Request {
	return Request{value, o.Kind, o.Namespace, o.Name, why, why.Cause(), why.Remedy()}
}

// Object returns, for example, "Ingress shop/web".
func (r Request) Object() string {
	return source.Object{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}

// requestsByHost returns who asks for each host, Nodes included.
func (c *Cluster) requestsByHost() map[string][]Request {
	byHost := map[string][]Request{}
	add := func(host, value string, o source.Object, why reason.Reason) {
		byHost[host] = append(byHost[host], NewRequest(value, o, why))
	}
	for _, r := range c.snapshot.Requests {
		if _, why := c.State.Judge(r); why != reason.Solver { // that only copies another object's host
			add(source.Normalize(r.Host), r.Host, r.Object, why)
		}
	}
	for _, skip := range c.snapshot.Skipped {
		if skip.Reason == reason.TooManyHosts {
			add(source.Normalize(skip.Value), skip.Value, skip.Object, skip.Reason)
		}
	}
	for _, s := range c.servers {
		for _, e := range s.own() {
			add(e.Name.Host(), e.String(), s.Node.Object(), "")
		}
		templated, _ := s.TemplateHost(s.number)
		for _, skip := range s.Skipped(s.number) {
			entry, _ := source.ParseAlias(skip.Value)
			switch {
			case skip.Value != s.Node.Host && skip.Value != templated.Host() && !slices.Contains(s.Node.Aliases, skip.Value): // it is no host
			case skip.Reason == reason.OtherDomain:
				add(source.Normalize(skip.Value), skip.Value, skip.Object, skip.Reason)
			case skip.Reason == reason.NameTaken && !s.Node.Ready && !c.State.Admitted(entry.Name): // a node that is down reserves nothing
				add(entry.Name.Host(), skip.Value, skip.Object, "")
			default:
				add(entry.Name.Host(), skip.Value, skip.Object, skip.Reason)
			}
		}
	}
	return byHost
}

// own returns the node's pinned names and its host. With no number, it has no host that needs one.
func (s *server) own() []landb.Entry {
	host, why := s.TemplateHost(max(s.number, 0))
	if _, numbered := s.HostNumber(host); host == "" || why != "" || numbered && s.number == landb.NoSuffix {
		return s.Declared()
	}
	return landb.Sorted(s.Declared(), []landb.Entry{{Name: host, Suffix: landb.NoSuffix}})
}

// Explain follows one host. A wildcard counts only if nothing names the host.
func (c *Cluster) Explain(host string) Explanation {
	byHost := c.requests()
	requests := append([]Request{}, byHost[host]...)
	for _, pattern := range slices.Sorted(maps.Keys(byHost)) {
		if rest, wild := strings.CutPrefix(pattern, "*"); wild && strings.HasSuffix(host, rest) && len(byHost[host]) == 0 {
			requests = append(requests, byHost[pattern]...)
		}
	}
	return c.ExplainFor(host, requests)
}

// carried returns the names on the cluster's servers whose decision passes a test.
func (c *Cluster) carried(test func(placement.Decision) bool) (names []landb.Name) {
	for _, s := range c.servers {
		names = append(names, s.report.Names(test)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Names sums up, in order, each host of the domain that is asked for or is on one of the cluster's servers.
func (c *Cluster) Names() []Summary {
	byHost, names := c.requests(), []Summary{}
	hosts := slices.Collect(maps.Keys(byHost))
	for _, name := range c.carried(func(placement.Decision) bool { return true }) {
		hosts = append(hosts, name.Host())
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		if strings.HasSuffix(host, landb.Domain) {
			names = append(names, c.ExplainFor(host, byHost[host]).Summary())
		}
	}
	return names
}

// NotServed counts the wanted names that have stopped answering. It looks only at those that servers carry, since far more may be asked for.
func (c *Cluster) NotServed() (count int) {
	own := c.carried(func(d placement.Decision) bool { return d.Form == placement.Own && d.Fate == placement.Stay })
	for _, name := range c.carried(func(placement.Decision) bool { return true }) {
		if (c.State.Admitted(name) || slices.Contains(own, name)) && servingStep(c.placements(name)).Reason.Is(reason.NotServed) {
			count++
		}
	}
	return count
}

// Homeless returns the admitted requests that no node is there to carry, with the reason.
func (c *Cluster) Homeless() (requests []Request) {
	for _, r := range c.snapshot.Requests {
		if name, why := c.State.Judge(r); why == "" && !slices.ContainsFunc(c.placements(name), Placement.belongs) {
			request := NewRequest(r.Host, r.Object, c.whyNoNode(name))
			request.Reason = reason.Reason(request.Reason.Word())
			requests = append(requests, request)
		}
	}
	return requests
}
