package landbalias

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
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
	seen := overview{aliases: map[key]alias{}, leftOut: max(len(asked)-maxAliases, 0), notServed: c.NotServed()}
	summarize := func(k key, requests []source.Request) alias {
		var admitted []source.Object
		var judged []status.Request
		for _, r := range requests {
			_, why := c.State.Judge(r)
			if judged = append(judged, status.NewRequest(r.Host, r.Object, why)); why == "" {
				admitted = append(admitted, r.Object)
			}
		}
		return alias{c.ExplainFor(landb.Name(k.Name).Host(), judged).SummaryIn(k.Namespace), slices.Compact(admitted)}
	}
	for _, group := range asked[:min(len(asked), maxAliases)] {
		seen.aliases[group.key] = summarize(group.key, group.requests)
	}
	slices.SortFunc(existing, compareKeys)
	for _, k := range existing {
		if _, asked := seen.aliases[k]; !asked && len(seen.aliases) < maxAliases && !c.State.Admitted(landb.Name(k.Name)) {
			if a := summarize(k, nil); len(a.Nodes) > 0 {
				seen.aliases[k] = a
			}
		}
	}
	return seen
}

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// group is one namespace's requests for one name.
type group struct {
	key
	turn     int
	requests []source.Request
}

// inTurn groups the requests for valid hosts. Namespaces take turns, so
// that none crowds out another, and within one the oldest object is first.
func inTurn(all []source.Request) []*group {
	groups, turns := map[key]*group{}, map[string]int{}
	for _, r := range slices.SortedStableFunc(slices.Values(all), func(a, b source.Request) int { return cmp.Compare(a.Created, b.Created) }) {
		if name, invalid := source.ParseHost(r.Host); invalid == "" {
			k := key{Namespace: r.Object.Namespace, Name: string(name)}
			if groups[k] == nil {
				groups[k] = &group{key: k, turn: turns[k.Namespace]}
				turns[k.Namespace]++
			}
			groups[k].requests = append(groups[k].requests, r)
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int { return cmp.Or(a.turn-b.turn, compareKeys(a.key, b.key)) })
}
