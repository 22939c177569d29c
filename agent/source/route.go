package source

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"landb-alias-agent/agent/reason"
)

// RouteObject is the part that HTTPRoutes, GRPCRoutes and TLSRoutes share, in all their versions.
type RouteObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ParentRefs []gatewayv1.ParentReference `json:"parentRefs"`
		Hostnames  []string                    `json:"hostnames"`
	} `json:"spec"`
	Status gatewayv1.RouteStatus `json:"status"`
}

// Route is all that matters of a route.
type Route struct {
	// source has the annotated hosts, which no listener narrows.
	source    *Source
	hostnames []string
	// attachments come from the status, so a name stays in DNS while a controller catches up with an edit.
	attachments []attachment
	// unknownParent is set if the route has parents, and all are of kinds that are not read.
	unknownParent bool
}

type attachment struct {
	parentRef
	answer answer
}

// ReadRoute trims a route.
func (r Reader) ReadRoute(object *RouteObject) *Route {
	var judged, current []attachment
	for _, status := range object.Status.Parents {
		judged = append(judged, attachment{readParentRef(status.ParentRef, object.Namespace), readAnswer(status.Conditions)})
	}
	var parents []parent
	for _, ref := range object.Spec.ParentRefs {
		wanted := readParentRef(ref, object.Namespace)
		parents, current = append(parents, wanted.parent), append(current, answersFor(wanted, judged)...)
	}
	// Controllers leave entries for former parents. Those count until a present one has accepted the route.
	if !slices.ContainsFunc(current, func(a attachment) bool { return a.answer == accepted }) {
		for _, a := range judged {
			if a.answer == accepted {
				parents, current = append(parents, a.parent), append(current, a)
			}
		}
	}
	return &Route{
		source: r.read(object.APIVersion, object.Kind, object, "", nil), hostnames: object.Spec.Hostnames, attachments: current,
		unknownParent: len(parents) > 0 && !slices.ContainsFunc(parents, func(p parent) bool {
			return p.group == gatewayv1.GroupName && Object{Kind: p.kind}.HasListeners()
		}),
	}
}

// answersFor leaves refusals out. Some controllers leave the section or port out of an
// entry, so any for the same parent stands in for one that is missing.
func answersFor(wanted parentRef, judged []attachment) []attachment {
	exact := slices.ContainsFunc(judged, func(a attachment) bool { return a.parentRef == wanted })
	var answers []attachment
	for _, a := range judged {
		switch {
		case a.parent != wanted.parent, exact && a.parentRef != wanted:
		case a.answer == accepted:
			answers = append(answers, a)
		case a.answer == notReady: // only the spec can say whether a listener matches
			answers = append(answers, attachment{wanted, notReady})
		}
	}
	return answers
}

// sources returns the route once for each class that serves it, and apart for listeners that are
// not ready. The hosts that no listener serves come with no class, so that they can be explained.
func (r *Route) sources(parents map[parent]*Gateway) []*Source {
	var sources []*Source
	unserved, served := *r.source, map[string]bool{}
	if r.unknownParent {
		unserved.Obstacle = reason.UnknownParent
	}
	for _, a := range r.attachments {
		g := parents[a.parent]
		if g == nil {
			if a.kind == ListenerSetKind {
				unserved.Obstacle = cmp.Or(unserved.Obstacle, reason.NoListenerSet)
			}
			continue
		}
		next := *r.source
		next.Hosts, next.Skipped = r.hostsOn(g, a), nil
		next.Classes, next.KeepOnly = g.source.Classes, g.source.KeepOnly || a.answer == notReady
		for _, host := range next.Hosts {
			served[host] = true
		}
		if i := slices.IndexFunc(sources, func(s *Source) bool { return slices.Equal(s.Classes, next.Classes) && s.KeepOnly == next.KeepOnly }); i >= 0 {
			sources[i].Hosts = append(sources[i].Hosts, next.Hosts...)
		} else if len(next.Hosts) > 0 {
			sources = append(sources, &next)
		}
	}
	unserved.Hosts = slices.DeleteFunc(slices.Concat(r.hostnames, r.source.Hosts), func(host string) bool { return served[host] })
	if len(unserved.Hosts)+len(unserved.Skipped) > 0 || len(sources) == 0 {
		sources = append(sources, &unserved)
	}
	for _, s := range sources {
		slices.Sort(s.Hosts)
		s.Hosts = slices.Compact(s.Hosts)
	}
	return sources
}

// listeners returns those of a parent that the route attaches to.
func (r *Route) listeners(g *Gateway, a attachment) []listener {
	var named, allowing []listener
	for _, l := range g.listeners {
		if cmp.Or(a.section, l.name) == l.name && cmp.Or(a.port, l.port) == l.port {
			named = append(named, l)
			if slices.Contains(l.kinds, r.source.Object.Kind) && l.from.include(r.source.Object.Namespace) {
				allowing = append(allowing, l)
			}
		}
	}
	if len(allowing) == 0 && a.answer == accepted {
		return named // the controller knows its listeners better
	}
	return allowing
}

// hostsOn returns the hosts that the route serves through one parent.
func (r *Route) hostsOn(g *Gateway, a attachment) []string {
	listeners := r.listeners(g, a)
	if len(listeners) == 0 {
		return nil
	}
	hosts := slices.Clone(r.source.Hosts)
	for _, l := range listeners {
		// A route with no hostname, such as a redirect, is not to blame for its listener's wildcard.
		if len(r.hostnames) == 0 && l.hostname != "" && !strings.HasPrefix(l.hostname, "*") {
			hosts = append(hosts, l.hostname)
		}
		for _, hostname := range r.hostnames {
			switch {
			case covers(l.hostname, hostname):
				hosts = append(hosts, hostname)
			case covers(hostname, l.hostname):
				hosts = append(hosts, l.hostname)
			}
		}
	}
	return hosts
}

// covers reports whether pattern matches every name that host does. An empty
// one matches all, and a wildcard stands for one label or more.
func covers(pattern, host string) bool {
	suffix, wildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || wildcard && strings.HasSuffix(host, suffix)
}
