package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

// kind is what one informer watches.
type kind string

const (
	ownNode        kind = "own Node"
	ingressNodes   kind = "ingress Nodes"
	allNodes       kind = "all Nodes"
	claims         kind = "claims"
	nodeLeases     kind = "node Leases"
	sources        kind = "sources"
	defaultClasses kind = "default classes"
	endpoints      kind = "endpoints"
)

const (
	usualLag   = 20 * time.Millisecond
	longestLag = 30 * time.Second
)

// feed is one informer. It lags on its own, but never goes back, and never shows
// a state from before it was started.
type feed struct {
	view *view
	kind kind
	// shown is nil until the feed has synced.
	shown *state
	// busy is when the last update that is under way arrives.
	busy    time.Time
	stopped bool
}

func (f *feed) send(s *state) {
	w := f.view.world
	d := w.dice(f.view.name, string(f.view.always[0]), string(f.view.always[len(f.view.always)-1]), string(f.kind))
	lag := d.upTo(usualLag)
	if d.chance(w.weather.lag) {
		lag = d.upTo(longestLag)
		w.counts[staleCache]++
	}
	lag = max(lag, time.Until(f.busy)+d.upTo(time.Millisecond))
	f.busy = time.Now().Add(lag)
	w.after(lag, func() { f.show(s) })
}

func (f *feed) show(s *state) {
	if f.stopped || f.view.cut {
		return
	}
	old := f.shown
	if f.shown = s; old == nil || f.differs(old, s) {
		f.view.follow()
		f.view.changed()
	}
}

// differs leaves out a claim's version and, unless the view follows them, its report, as cluster.View does.
func (f *feed) differs(a, b *state) bool {
	switch f.kind {
	case claims, nodeLeases:
		followed := f.view.interest.Reports
		changes := func(from, to *state) bool {
			for name, l := range from.leases {
				if other := to.leases[name]; l.object != other.object && l.kind() == f.kind && (other.object == nil || !l.SameHolder(other.Lease) || followed && !l.reportsAs(other)) {
					return true
				}
			}
			return false
		}
		return changes(a, b) || changes(b, a)
	case sources, defaultClasses, endpoints:
		return true
	default:
		return !slices.EqualFunc(f.nodes(a), f.nodes(b), desired.Node.Equal)
	}
}

func (f *feed) nodes(s *state) []desired.Node {
	var nodes []desired.Node
	for _, name := range sortedKeys(s.nodes) {
		n, own := f.view.read(s.nodes[name]), name == f.view.node
		if f.kind == allNodes || f.kind == ownNode && own || f.kind == ingressNodes && (n.Ingress || s.nodes[name].labelled && s.nodes[name].excluded) && !own {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// view stands in for cluster.View. Its exported methods take the world's lock.
type view struct {
	*actor
	always, ingressOnly []kind
	interest            cluster.Interest

	joined  []*feed
	changed func()
}

func (v *view) Watch(ctx context.Context, changed func()) {
	v.do(func() {
		v.changed = changed
		v.join(v.always)
	})
	changed()
	<-ctx.Done()
	v.do(func() { v.leave(0) })
}

func (v *view) join(kinds []kind) {
	for _, k := range kinds {
		f := &feed{view: v, kind: k}
		v.joined, v.feeds = append(v.joined, f), append(v.feeds, f)
		f.send(v.now())
	}
}

// leave stops all but the first few feeds.
func (v *view) leave(keep int) {
	for _, f := range v.joined[keep:] {
		f.stopped = true
	}
	v.joined = v.joined[:keep]
	v.feeds = slices.DeleteFunc(v.feeds, func(f *feed) bool { return f.stopped })
}

func (v *view) Follow(interest cluster.Interest) {
	v.do(func() {
		old, watched := v.interest, len(v.joined)
		if v.interest = interest; watched == 0 || old == interest {
			return
		}
		if v.follow(); len(v.joined) != watched || interest.Reports && !old.Reports {
			v.changed()
		}
	})
}

// follow watches the rest of the cluster only while the own Node is an ingress node, or the agent asks for it.
func (v *view) follow() {
	var own desired.Node
	if shown := v.joined[0].shown; shown != nil {
		own = v.read(shown.nodes[v.node])
	}
	switch {
	case own.Name == "" || !own.Ingress && !v.interest.Sources:
		v.leave(len(v.always))
	case len(v.joined) == len(v.always):
		v.join(v.ingressOnly)
	}
}

func (v *view) Snapshot() (cluster.Snapshot, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var snapshot cluster.Snapshot
	if len(v.joined) == 0 || slices.ContainsFunc(v.joined, func(f *feed) bool { return f.shown == nil }) {
		if len(v.joined) > len(v.always) {
			snapshot.Nodes = v.joined[0].nodes(v.joined[0].shown)
		}
		return snapshot, errors.New("the caches have not synced")
	}
	snapshot.SourcesUnknown = true
	for _, f := range v.joined {
		switch s := f.shown; f.kind {
		case claims, nodeLeases:
			snapshot.Leases = append(snapshot.Leases, s.list(f.kind)...)
		case sources:
			v.saw.sources, snapshot.SourcesUnknown = s.sources, false
			snapshot.Requests = s.requests(v.flags)
		case endpoints:
			snapshot.Endpoints, v.saw.endpoints = s.endpoints, s.endpoints
		case defaultClasses:
			v.saw.defaultClass = s.defaultClass
			snapshot.DefaultClasses = source.ParseClasses(s.defaultClass)
		default:
			snapshot.Nodes = append(snapshot.Nodes, f.nodes(s)...)
		}
	}
	if v.firstSight.IsZero() {
		v.firstSight = time.Now()
	}
	if !snapshot.SourcesUnknown {
		v.noteSight()
	}
	return snapshot, nil
}

func (s *state) requests(flags settings) (requests []source.Request) {
	for _, name := range sortedKeys(s.sources) {
		if src := s.sources[name]; !src.isService() || flags.services {
			requests = append(requests, src.requests...)
		}
	}
	return requests
}

// snapshot returns all that a command reads, under the world's present settings.
func (w *world) snapshot() cluster.Snapshot {
	now, policy := w.now(), w.settings.policy()
	snapshot := cluster.Snapshot{Leases: now.list(claims, nodeLeases)}
	snapshot.Requests, snapshot.Endpoints, snapshot.DefaultClasses = now.requests(w.settings), now.endpoints, source.ParseClasses(now.defaultClass)
	for _, name := range sortedKeys(now.nodes) {
		snapshot.Nodes = append(snapshot.Nodes, policy.ReadNode(now.nodes[name].object()))
	}
	return snapshot
}

func (v *view) noteSight() {
	v.saw.at, v.saw.asked = time.Now(), 0
	for _, f := range v.joined {
		if f.kind == sources || f.kind == defaultClasses || f.kind == endpoints {
			v.saw.asked += f.shown.asked
		}
	}
	if last := len(v.sights) - 1; last >= 0 && v.sights[last].asked == v.saw.asked {
		v.sights = v.sights[:last]
	}
	v.sights = append(v.sights, v.saw)
}
