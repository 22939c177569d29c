package landbalias

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
)

// maxAliases bounds what tenants can make the leader store in etcd. It is more than a server has room for at the usual quota.
const maxAliases = 2000

// alias is how a name stands for one namespace.
type alias struct {
	status.Summary
	// admitted has the namespace's objects that ask for the name with success.
	admitted []source.Object
}

// overview is what one snapshot says of the names.
type overview struct {
	aliases map[key]alias
	// leftOut counts those past maxAliases, and notServed covers those too.
	leftOut, notServed int
}

// survey keeps an existing object that nothing asks for any more while its name is on a server.
func survey(snapshot cluster.Snapshot, policy desired.Policy, now time.Time, existing []key) overview {
	c, asked := status.New(snapshot, policy, now), inTurn(snapshot.Requests)
	seen := overview{aliases: map[key]alias{}, leftOut: max(len(asked)-maxAliases, 0)}
	summarize := func(k key, requests []status.Request) status.Summary {
		return c.ExplainFor(landb.Name(k.Name).Host(), requests).SeenFrom(k.Namespace).Summary()
	}
	for _, requests := range asked[:min(len(asked), maxAliases)] {
		var admitted []source.Object
		var judged []status.Request
		for _, r := range requests {
			_, why := c.State.Judge(*r.Request)
			if judged = append(judged, status.NewRequest(r.Host, r.Object, why)); why == "" {
				admitted = append(admitted, r.Object)
			}
		}
		k := key{Namespace: requests[0].Object.Namespace, Name: string(requests[0].name)}
		seen.aliases[k] = alias{summarize(k, judged), slices.Compact(admitted)}
	}
	slices.SortFunc(existing, compareKeys)
	for _, k := range existing {
		if _, asked := seen.aliases[k]; !asked && len(seen.aliases) < maxAliases && !c.State.Admitted(landb.Name(k.Name)) {
			if summary := summarize(k, nil); len(summary.Nodes) > 0 {
				seen.aliases[k] = alias{Summary: summary}
			}
		}
	}
	seen.notServed = countNotServed(c, snapshot)
	return seen
}

// countNotServed looks only at the names that servers carry, since far more may be asked for.
func countNotServed(c *status.Cluster, snapshot cluster.Snapshot) (count int) {
	seen, admitted := map[landb.Name]bool{}, []status.Request{{}}
	for _, report := range claim.Reports(snapshot.Nodes, snapshot.Leases) {
		for _, name := range report.Names(func(placement.Decision) bool { return true }) {
			if d, _ := report.Find(name); !seen[name] && (c.State.Admitted(name) || d.Form == placement.Own && d.Fate == placement.Stay) {
				if seen[name] = true; c.ExplainFor(name.Host(), admitted).Summary().State.Is(reason.NotServed) {
					count++
				}
			}
		}
	}
	return count
}

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// request is one for a valid host.
type request struct {
	*source.Request
	name landb.Name
}

// inTurn groups the requests by namespace and name. Namespaces take turns, so
// that none crowds out another, and within one the oldest object is first.
func inTurn(all []source.Request) [][]request {
	byNamespace := map[string][]request{}
	for i, r := range all {
		if name, invalid := source.ParseHost(r.Host); invalid == "" {
			byNamespace[r.Object.Namespace] = append(byNamespace[r.Object.Namespace], request{&all[i], name})
		}
	}
	var rounds [][][]request
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		requests, round := byNamespace[namespace], map[landb.Name]int{}
		slices.SortStableFunc(requests, func(a, b request) int { return cmp.Compare(a.Created, b.Created) })
		for _, r := range requests {
			n, seen := round[r.name]
			if !seen {
				if n = len(round); n == len(rounds) {
					rounds = append(rounds, nil)
				}
				round[r.name], rounds[n] = n, append(rounds[n], nil)
			}
			group := &rounds[n][len(rounds[n])-1]
			*group = append(*group, r)
		}
	}
	return slices.Concat(rounds...)
}
