// Package landbalias keeps the LandbAlias objects, which tell an application's
// owner whether a name is live. Nothing is decided from them.
package landbalias

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/cmd/internal/publication"
)

const (
	// maxAliases bounds what tenants can make the leader store in etcd. It is more than a server has room for at the usual quota.
	maxAliases = 2000
	// maxObjects bounds the askers that one object names.
	maxObjects = 20

	conditionType = "Published"
	dnsLag        = 15 * time.Minute
)

// key is a LandbAlias's namespace, and its name, which is the alias.
type key = types.NamespacedName

// object is a LandbAlias.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            status `json:"status"`
}

type status struct {
	Host        string             `json:"host,omitempty"`
	State       publication.State  `json:"state,omitempty"`
	Carried     string             `json:"carried,omitempty"`
	Nodes       []string           `json:"nodes,omitempty"`
	Objects     []string           `json:"objects,omitempty"`
	RemovalTime string             `json:"removalTime,omitempty"`
	Conditions  []metav1.Condition `json:"conditions,omitempty"`
}

func (o object) key() key { return key{Namespace: o.Namespace, Name: o.Name} }

// alias is how a name stands for one namespace.
type alias struct {
	publication.Summary
	// admitted has the namespace's objects that ask for the name with success.
	admitted []source.Object
}

// aliases returns what the objects should say. Of the existing ones that nothing
// asks for any more, it keeps those whose name is still on a server.
func aliases(f *publication.Forecast, existing []key) (wanted map[key]alias, leftOut int) {
	wanted = map[key]alias{}
	summarize := func(k key, requests []publication.Request) publication.Summary {
		return f.ExplainFor(landb.Name(k.Name).Host(), requests).SeenFrom(k.Namespace).Summary()
	}
	asked := inTurn(f.Requests)
	for _, requests := range asked[:min(len(asked), maxAliases)] {
		var a alias
		var judged []publication.Request
		for _, r := range requests {
			_, why := f.State.Judge(*r.Request)
			if judged = append(judged, publication.NewRequest(r.Host, r.Object, why)); why == "" {
				a.admitted = append(a.admitted, r.Object)
			}
		}
		k := key{Namespace: requests[0].Object.Namespace, Name: string(requests[0].name)}
		a.Summary = summarize(k, judged)
		wanted[k] = a
	}
	slices.SortFunc(existing, compareKeys)
	for _, k := range existing {
		if _, asked := wanted[k]; !asked && len(wanted) < maxAliases && len(f.State.Askers(landb.Name(k.Name))) == 0 {
			if summary := summarize(k, nil); len(summary.Nodes) > 0 {
				wanted[k] = alias{Summary: summary}
			}
		}
	}
	return wanted, max(len(asked)-maxAliases, 0)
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

// published is the status of the alias's condition.
func (a alias) published() metav1.ConditionStatus {
	switch {
	case len(a.Nodes) > 0:
		return metav1.ConditionTrue
	case a.Reason == publication.Unknown:
		return metav1.ConditionUnknown
	}
	return metav1.ConditionFalse
}

// status takes the time of the last transition from the stored status, so that any leader arrives at the same.
func (a alias) status(stored status, now time.Time) status {
	c := metav1.Condition{Type: conditionType, Status: a.published(), Reason: string(a.State), LastTransitionTime: metav1.NewTime(now)}
	if old := meta.FindStatusCondition(stored.Conditions, conditionType); old != nil && old.Status == c.Status && !old.LastTransitionTime.IsZero() {
		c.LastTransitionTime = old.LastTransitionTime
	}
	if a.Message != "" {
		c.Message = fmt.Sprintf("%s: %s. What to do: %s.", a.Host, a.Message, a.Remedy)
	}
	if a.State == publication.Published {
		follows := "DNS should have it by " + c.LastTransitionTime.Add(dnsLag).UTC().Format(time.RFC3339) + "."
		c.Message = strings.TrimSpace(follows + " " + c.Message)
	}
	s := status{Host: a.Host, State: a.State, Carried: a.Carried, Nodes: a.Nodes, Objects: a.Objects[:min(len(a.Objects), maxObjects)], Conditions: []metav1.Condition{c}}
	if !a.Until.IsZero() {
		s.RemovalTime = a.Until.UTC().Format(time.RFC3339)
	}
	return s
}
