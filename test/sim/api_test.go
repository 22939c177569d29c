package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
)

const (
	apiLatency = 10 * time.Millisecond
	apiTimeout = 10 * time.Second

	reportAnnotation = "landb.cern.ch/report"
)

var (
	errAPI        = errors.New("the API server did not answer")
	leaseResource = coordinationv1.Resource("leases")
)

// actor is the agent or the leader within a process. Its exported methods are
// calls to the API server, and take the world's lock.
type actor struct {
	*process
	name  string
	leads bool
	// saw has the sources, the default class and the endpoints of its last snapshot.
	saw state
	// sights has each that it has had, with the last time at which it did. firstSight is when it began to look.
	sights     []state
	firstSight time.Time
}

// call applies one request, which takes effect even if its caller dies meanwhile.
func (a *actor) call(ctx context.Context, what string, apply func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d := a.dice(a.name, what)
	time.Sleep(d.upTo(apiLatency))
	var err error
	answer := d.upTo(apiLatency)
	a.do(func() {
		answer += a.slowBy
		switch {
		case a.cut:
			err, answer = errAPI, d.upTo(apiTimeout)
		case d.chance(a.weather.api):
			if d.chance(0.5) {
				_ = apply()
			}
			err = errAPI
			a.counts[apiError]++
			a.logf("%s: %s gets no answer", a.name, what)
		default:
			err = apply()
		}
	})
	backoff.Sleep(ctx, answer)
	a.do(func() { a.mayCrash(d) })
	return errors.Join(ctx.Err(), err)
}

// get returns the state that a read sees.
func (a *actor) get(ctx context.Context, what string) (*state, error) {
	var s *state
	if err := a.call(ctx, "get "+what, func() error { s = a.now(); return nil }); err != nil {
		return &state{}, err
	}
	return s, nil
}

func (a *actor) Node(ctx context.Context, name string) (n desired.Node, exists bool, err error) {
	s, err := a.get(ctx, "Node "+name)
	a.do(func() { n = a.read(s.nodes[name]) })
	return n, n.Name != "", err
}

func (a *actor) Nodes(ctx context.Context) (nodes []desired.Node, err error) {
	s, err := a.get(ctx, "Nodes")
	a.do(func() {
		for _, name := range sortedKeys(s.nodes) {
			nodes = append(nodes, a.read(s.nodes[name]))
		}
	})
	return nodes, err
}

// lease is a Lease as it is stored, and as the product reads that.
type lease struct {
	claim.Lease
	object *coordinationv1.Lease
}

// list returns the claims, the other Leases or both, in order of name.
func (s *state) list(kinds ...kind) (leases []claim.Lease) {
	for _, name := range sortedKeys(s.leases) {
		if l := s.leases[name]; slices.Contains(kinds, l.kind()) {
			leases = append(leases, l.Lease)
		}
	}
	return leases
}

func (l lease) kind() kind {
	if l.IsClaim() {
		return claims
	}
	return nodeLeases
}

// leaseAPI is as much of the API server as the product's claim.Client uses.
type leaseAPI struct {
	coordinationclient.LeaseInterface
	actor *actor
}

func (a *actor) leases() claim.Store { return claim.Client{Leases: leaseAPI{actor: a}} }

// List takes the selector for that of the claims.
func (api leaseAPI) List(ctx context.Context, _ metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	s, err := api.actor.get(ctx, "claims")
	list := &coordinationv1.LeaseList{}
	for _, l := range s.list(claims) {
		list.Items = append(list.Items, *s.leases[l.Name()].object)
	}
	return list, err
}

func (api leaseAPI) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	s, err := api.actor.get(ctx, name)
	if err == nil && s.leases[name].object == nil {
		err = apierrors.NewNotFound(leaseResource, name)
	}
	return s.leases[name].object, err
}

func (api leaseAPI) Create(ctx context.Context, object *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	a := api.actor
	return object, a.call(ctx, "create "+object.Name, func() error {
		if _, taken := a.now().leases[object.Name]; taken {
			return apierrors.NewAlreadyExists(leaseResource, object.Name)
		}
		object.UID = types.UID(fmt.Sprint("lease@", a.now().revision))
		a.store(object)
		return nil
	})
}

func (api leaseAPI) Update(ctx context.Context, object *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	a := api.actor
	return object, a.call(ctx, "update "+object.Name, func() error {
		if a.isCurrent(object.Name, object.UID, object.ResourceVersion) {
			a.store(object)
		} else if a.planted != uncheckedClaims {
			return apierrors.NewConflict(leaseResource, object.Name, errors.New("it has changed"))
		}
		return nil
	})
}

func (api leaseAPI) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	a := api.actor
	return a.call(ctx, "delete "+name, func() error {
		old, exists := a.now().leases[name]
		switch {
		case !exists:
			return apierrors.NewNotFound(leaseResource, name)
		case !a.isCurrent(name, *options.Preconditions.UID, *options.Preconditions.ResourceVersion):
			return apierrors.NewConflict(leaseResource, name, errors.New("it has changed"))
		}
		a.logf("%s deletes %s of %v", a.name, name, old.Holder)
		a.lastWrite = time.Now()
		a.deleteLease(name)
		return nil
	})
}

func (w *world) deleteLease(name string) {
	w.commit(func(s *state) { s.leases = edited(s.leases, name, nil) }, w.now().leases[name].kind())
}

func (w *world) isCurrent(name string, uid types.UID, version string) bool {
	stored, exists := w.now().leases[name]
	return exists && stored.UID == uid && stored.Version == version
}

func (a *actor) store(object *coordinationv1.Lease) {
	object.ResourceVersion = strconv.Itoa(a.now().revision)
	object.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: time.Now().Truncate(time.Second)}}}
	read, _ := claim.Read(object)
	old, l := a.now().leases[object.Name], lease{read, object}
	switch {
	case !l.reportsAs(old):
		if a.lastConfirmation = time.Now(); l.UID != old.UID || l.Report.Uncertain == old.Report.Uncertain {
			a.lastWrite = time.Now()
		}
		a.logf("%s stores %s of %v: %s %v", a.name, object.Name, l.Holder, object.Annotations[reportAnnotation], l.Report.Refused)
	case l.Pinged != old.Pinged:
		a.logf("%s sets the ping on %s: %t", a.name, object.Name, l.Pinged)
	default:
		a.lastConfirmation = time.Now()
	}
	a.commit(func(s *state) { s.leases = edited(s.leases, object.Name, &l) }, l.kind())
	if a.stored != nil {
		a.stored(a, old, l)
	}
}

// reportsAs reports whether two versions of a Lease differ in no more than a ping.
func (l lease) reportsAs(other lease) bool {
	stored := []string{reportAnnotation, "landb.cern.ch/refused", "landb.cern.ch/over-quota"}
	return l.UID == other.UID && l.Holder == other.Holder &&
		!slices.ContainsFunc(stored, func(key string) bool { return l.object.Annotations[key] != other.object.Annotations[key] })
}
