package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
)

// View is the caches that one loop reads. Views share the informers that they have in common.
type View struct {
	clients clients
	shared  shared
	always  []*informer
	// ingressOnly are watched while the one Node in always is an ingress node.
	ingressOnly []*informer
	noSources   bool
	changed     chan struct{}
	interest    atomic.Pointer[Interest]
	// endpoints is replaced by Watch as Services come into use and go out of it.
	endpoints atomic.Pointer[endpointInformers]
}

// endpointInformers follows the EndpointSlices of the published Services in use.
type endpointInformers struct {
	byService map[types.NamespacedName]*informer
	// synced is set once all have synced together. From then on one that has not holds up only its own Service.
	synced bool
}

// Interest is what a view follows beyond what its Node's labels call for.
type Interest struct {
	// Sources watches all that an ingress node would, on a node that is none.
	Sources bool
	// Reports makes it a change when a claim's report alone has changed.
	Reports bool
}

func newView(c clients, s shared, always, ingressOnly []*informer) *View {
	v := &View{clients: c, shared: s, always: always, ingressOnly: ingressOnly, changed: make(chan struct{}, 1)}
	v.interest.Store(&Interest{Reports: len(ingressOnly) == 0}) // the leader's views always follow them
	v.endpoints.Store(&endpointInformers{})
	return v
}

// Follow sets the view's interest. A wider one counts as a change, so that none is missed meanwhile.
func (v *View) Follow(interest Interest) {
	old := v.interest.Swap(&interest)
	own, _ := read(v.always...)
	if interest.Reports && !old.Reports || interest.Sources != old.Sources && !isIngress(own) {
		v.wake()
	}
}

func (v *View) watchesAll(own []trimmed) bool {
	return isIngress(own) || len(own) > 0 && v.interest.Load().Sources
}

func isIngress(own []trimmed) bool { return len(own) > 0 && own[0].(*node).Ingress }

func (v *View) wake() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

// Watch keeps the caches filled until ctx ends, and calls changed whenever
// Snapshot may give a different answer.
func (v *View) Watch(ctx context.Context, changed func()) {
	var subscribed []*informer
	subscribe := func(informers []*informer, endpoints *endpointInformers) {
		informers = slices.AppendSeq(slices.Clone(informers), maps.Values(endpoints.byService))
		for _, i := range informers {
			i.subscribe(ctx, v)
		}
		v.endpoints.Store(endpoints)
		for _, i := range subscribed {
			if !slices.Contains(informers, i) {
				i.unsubscribe(v)
			}
		}
		subscribed = informers
	}
	defer newSnapshot(nil, v.shared) // a former leader keeps no copy of the Nodes
	defer subscribe(nil, &endpointInformers{})
	for ctx.Err() == nil {
		informers := v.always
		if len(v.ingressOnly) > 0 {
			if own, _ := read(v.always...); v.watchesAll(own) {
				informers = slices.Concat(informers, v.ingressOnly)
			}
		}
		subscribe(informers, v.neededEndpoints(informers))
		changed()
		select {
		case <-ctx.Done():
		case <-v.changed:
		}
	}
}

// neededEndpoints returns the informers for the Services now in use, with those that run already kept.
func (v *View) neededEndpoints(informers []*informer) *endpointInformers {
	informers = slices.DeleteFunc(slices.Clone(informers), func(i *informer) bool { return !i.needsEndpoints })
	if len(informers) == 0 {
		return &endpointInformers{}
	}
	old := v.endpoints.Load()
	objects, err := read(informers...)
	if err != nil {
		return old
	}
	next := &endpointInformers{byService: map[types.NamespacedName]*informer{}, synced: true}
	followed, _ := servicesInUse(objects)
	for _, service := range followed {
		if next.byService[service] = old.byService[service]; next.byService[service] == nil {
			next.byService[service] = v.clients.endpointSlices(service)
		}
		if _, err := next.byService[service].cached(); err != nil {
			next.synced = old.synced
		}
	}
	return next
}

// Snapshot returns what the caches hold. While any cannot be trusted it returns an
// error that says why, and at most the view's own Node.
func (v *View) Snapshot() (Snapshot, error) {
	objects, err := read(v.always...)
	var own, more []trimmed
	ownNodeOnly := false
	if len(v.ingressOnly) > 0 {
		if own, ownNodeOnly = objects, !v.watchesAll(objects); !ownNodeOnly {
			more, err = read(v.ingressOnly...)
			objects = slices.Concat(own, more)
		}
	}
	if err == nil {
		more, err = v.endpoints.Load().read(objects)
	}
	if objects = append(objects, more...); err != nil {
		objects = own
	}
	snapshot := newSnapshot(objects, v.shared)
	snapshot.SourcesUnknown = ownNodeOnly || v.noSources
	return snapshot, err
}

// read returns the endpoints of the Services in use among the objects.
func (e *endpointInformers) read(objects []trimmed) ([]trimmed, error) {
	followed, endpoints := servicesInUse(objects)
	for _, service := range followed {
		var cached []trimmed
		err := fmt.Errorf("waiting for the list of EndpointSlices of %s", service)
		if i := e.byService[service]; i != nil {
			cached, err = read(i)
		}
		switch {
		case err == nil:
			endpoints = append(endpoints, cached...)
		case e.synced:
			endpoints = append(endpoints, unknownEndpoints(service))
		default:
			return nil, err
		}
	}
	return endpoints, nil
}

// read returns the cached objects of all the informers, or of none.
func read(informers ...*informer) ([]trimmed, error) {
	var objects []trimmed
	for _, i := range informers {
		cached, err := i.cached()
		if err != nil {
			return nil, err
		}
		objects = append(objects, cached...)
	}
	return objects, nil
}
