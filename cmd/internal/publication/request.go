package publication

import (
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Request is an object asking for a value. It stands unless there is a reason.
type Request struct {
	Value     string `json:"value"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    Reason `json:"reason"`
	Message   string `json:"message"`
	Remedy    string `json:"remedy"`
}

// NewRequest returns a request with its reason in words.
func NewRequest(value string, o source.Object, why reason.Reason) Request {
	return Request{value, o.Kind, o.Namespace, o.Name, Reason(why), why.Cause(), why.Remedy()}
}

// Object returns, for example, "Ingress shop/web".
func (r Request) Object() string {
	return source.Object{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}

func normalize(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// requests returns who asks for each host, Nodes included.
func (f *Forecast) requests() map[string][]Request {
	byHost := map[string][]Request{}
	add := func(host string, r Request) { byHost[host] = append(byHost[host], r) }
	for _, r := range f.Requests {
		_, why := f.State.Judge(r)
		add(normalize(r.Host), NewRequest(r.Host, r.Object, why))
	}
	for _, skip := range f.Skipped {
		if skip.Reason == reason.TooManyHosts {
			add(normalize(skip.Value), NewRequest(skip.Value, skip.Object, skip.Reason))
		}
	}
	// A node that is not Ready wants nothing, so ask what it would want if it were.
	for i, s := range f.Suppose(func(n *desired.Node) { n.Ready = true }).Forecast().Servers {
		if f.Servers[i].Standing == desired.Ready {
			s = f.Servers[i]
		}
		if name, why := s.TemplateHost(s.Number); name != "" && why == "" {
			add(name.Host(), NewRequest(string(name), s.Node.Object(), ""))
		}
		for _, e := range s.Declared() {
			add(e.Name.Host(), NewRequest(e.String(), s.Node.Object(), ""))
		}
		for _, skip := range s.Skipped(s.Number) {
			switch host := normalize(skip.Value); skip.Reason {
			case reason.BadExclusion, reason.BadWithdrawal, reason.SetsTooLong: // these are no hosts
			case reason.OtherDomain:
				add(host, NewRequest(skip.Value, skip.Object, skip.Reason))
			default:
				add(landb.ParseEntry(strings.TrimSuffix(host, landb.Domain)).Name.Host(), NewRequest(skip.Value, skip.Object, skip.Reason))
			}
		}
	}
	return byHost
}

// Explain follows one host. A wildcard counts only if nothing names the host.
func (f *Forecast) Explain(host string) Explanation {
	byHost := f.requests()
	requests := append([]Request{}, byHost[host]...)
	for _, pattern := range slices.Sorted(maps.Keys(byHost)) {
		if rest, wild := strings.CutPrefix(pattern, "*"); wild && strings.HasSuffix(host, rest) && len(byHost[host]) == 0 {
			requests = append(requests, byHost[pattern]...)
		}
	}
	return f.ExplainFor(host, requests)
}

// ExplainAll follows, in order, each host of the domain that is asked for or is on one of the cluster's servers.
func (f *Forecast) ExplainAll() []Explanation {
	byHost := f.requests()
	hosts := slices.Collect(maps.Keys(byHost))
	for _, s := range f.Servers {
		for _, e := range s.has {
			hosts = append(hosts, e.Name.Host())
		}
	}
	slices.Sort(hosts)
	var all []Explanation
	for _, host := range slices.Compact(hosts) {
		if strings.HasSuffix(host, landb.Domain) {
			all = append(all, f.ExplainFor(host, byHost[host]))
		}
	}
	return all
}

// Homeless returns the admitted requests that no node is there to carry.
func (f *Forecast) Homeless() (requests []Request) {
	carried := map[landb.Name]bool{}
	for _, s := range f.Servers {
		for _, e := range slices.Concat(s.wanted, s.After.Entries()) {
			carried[e.Name] = true
		}
	}
	for _, r := range f.Requests {
		name, why := f.State.Judge(r)
		if why != "" || carried[name] {
			continue
		}
		request, fault := NewRequest(r.Host, r.Object, ""), f.whyNoNode(name)
		request.Reason, request.Message, request.Remedy = fault.Reason, fault.Message, fault.Remedy
		requests = append(requests, request)
	}
	return requests
}
