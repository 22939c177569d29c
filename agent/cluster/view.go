package cluster

import (
	"context"
	"slices"

	"k8s.io/client-go/tools/cache"
)

// View is the caches that one loop reads. Views share the informers that they have in common.
type View struct {
	always []*feed
	// ingressOnly are watched while the one Node in always is an ingress node.
	ingressOnly []*feed
	changed     chan struct{}
}

func newView(always, ingressOnly []*feed) *View {
	return &View{always: always, ingressOnly: ingressOnly, changed: make(chan struct{}, 1)}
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
			if own, _ := read(v.always); isIngress(own) {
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
	if len(v.ingressOnly) > 0 && isIngress(all) {
		var more []*item
		more, err = read(v.ingressOnly)
		all = append(all, more...)
	}
	return assemble(all), err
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
