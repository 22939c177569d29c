package cluster

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"
)

// View is the caches that one loop reads. Views share the informers that they have in common.
type View struct {
	always []*feed
	// ingressOnly are watched while the one Node in always is an ingress node.
	ingressOnly []*feed
	changed     chan struct{}
	interest    atomic.Pointer[Interest]
}

// Interest is what a view follows beyond what its Node's labels call for.
type Interest struct {
	// Sources watches all that an ingress node would, on a node that is none.
	Sources bool
	// Reports makes it a change when a claim's report alone has changed.
	Reports bool
}

// Follow sets the view's interest. A wider one counts as a change, so that none is missed meanwhile.
func (v *View) Follow(interest Interest) {
	old := v.interest.Swap(&interest)
	own, _ := read(v.always)
	if interest.Reports && !old.Reports || interest.Sources != old.Sources && !isIngress(own) {
		v.wake()
	}
}

func (v *View) watchesAll(own []*item) bool {
	return isIngress(own) || len(own) > 0 && v.interest.Load().Sources
}

func newView(always, ingressOnly []*feed) *View {
	v := &View{always: always, ingressOnly: ingressOnly, changed: make(chan struct{}, 1)}
	v.interest.Store(&Interest{Reports: len(ingressOnly) == 0}) // the leader's views always follow them
	return v
}

func (v *View) wake() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

// Watch keeps the caches filled until ctx ends, and calls changed whenever
// Snapshot may give a different answer.
func (v *View) Watch(ctx context.Context, changed func()) {
	var joined []*feed
	follow := func(feeds []*feed) {
		for _, f := range feeds {
			f.join(ctx, v)
		}
		for _, f := range joined {
			if !slices.Contains(feeds, f) {
				f.leave(v)
			}
		}
		joined = feeds
	}
	defer follow(nil)
	for ctx.Err() == nil {
		feeds := v.always
		if len(v.ingressOnly) > 0 {
			if own, _ := read(v.always); v.watchesAll(own) {
				feeds = slices.Concat(feeds, v.ingressOnly)
			}
		}
		follow(feeds)
		changed()
		select {
		case <-ctx.Done():
		case <-v.changed:
		}
	}
}

// Snapshot returns what the caches hold. While any cannot be trusted it returns an
// error that says why, and at most the view's own Node.
func (v *View) Snapshot() (Snapshot, error) {
	all, err := read(v.always)
	ownNodeOnly := len(v.ingressOnly) > 0 && !v.watchesAll(all)
	if len(v.ingressOnly) > 0 && !ownNodeOnly {
		var more []*item
		more, err = read(v.ingressOnly)
		all = append(all, more...)
	}
	snapshot := assemble(all)
	snapshot.OwnNodeOnly = ownNodeOnly
	return snapshot, err
}

func isIngress(own []*item) bool { return len(own) > 0 && own[0].part.node.Ingress }

// read returns the items of all the feeds, or of none.
func read(feeds []*feed) ([]*item, error) {
	stores := make([]cache.Store, len(feeds))
	for i, f := range feeds {
		var err error
		if stores[i], err = f.cached(); err != nil {
			return nil, err
		}
	}
	var all []*item
	for _, store := range stores {
		all = append(all, items(store.List())...)
	}
	return all, nil
}
