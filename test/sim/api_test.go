package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/suffix"
)

const (
	apiLatency = 10 * time.Millisecond
	apiTimeout = 10 * time.Second
)

var errAPI = errors.New("the API server did not answer")

// actor is the agent or the leader within a process. Its exported methods are
// calls to the API server, and take the world's lock.
type actor struct {
	*process
	name  string
	leads bool
	// saw has the sources, the default class and the endpoints of its last snapshot.
	saw state
	// sights has those of all its snapshots, with their times.
	sights []state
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

func (a *actor) Node(ctx context.Context, name string) (desired.Node, bool, error) {
	var n desired.Node
	if err := a.call(ctx, "get Node "+name, func() error { n = a.read(a.now().nodes[name]); return nil }); err != nil {
		return desired.Node{}, false, err
	}
	return n, n.Name != "", nil
}

// list returns the state that a list request sees.
func (a *actor) list(ctx context.Context, what string) (*state, error) {
	var s *state
	if err := a.call(ctx, "list "+what, func() error { s = a.now(); return nil }); err != nil {
		return &state{}, err
	}
	return s, nil
}

func (a *actor) Nodes(ctx context.Context) ([]desired.Node, error) {
	s, err := a.list(ctx, "Nodes")
	var nodes []desired.Node
	a.do(func() {
		for _, name := range sortedKeys(s.nodes) {
			nodes = append(nodes, a.read(s.nodes[name]))
		}
	})
	return nodes, err
}

func (a *actor) List(ctx context.Context) ([]suffix.Claim, error) {
	s, err := a.list(ctx, "claims")
	return s.listClaims(), err
}

func (s *state) listClaims() []suffix.Claim {
	return slices.SortedFunc(maps.Values(s.claims), func(a, b suffix.Claim) int { return int(a.Number - b.Number) })
}

func (a *actor) Create(ctx context.Context, c suffix.Claim) (suffix.Claim, error) {
	err := a.call(ctx, fmt.Sprint("create claim ", c.Number), func() error {
		if _, taken := a.now().claims[c.Number]; taken {
			return suffix.ErrConflict
		}
		c.UID = types.UID(fmt.Sprint("claim@", a.now().revision))
		a.logf("%s claims %d for %s on %s", a.name, c.Number, c.Holder.Node, c.Holder.Server)
		a.store(&c)
		return nil
	})
	return c, err
}

func (a *actor) Update(ctx context.Context, c suffix.Claim) (suffix.Claim, error) {
	err := a.call(ctx, fmt.Sprint("update claim ", c.Number), func() error {
		if a.isCurrent(c) {
			a.store(&c)
		} else if !a.uncheckedClaims {
			return suffix.ErrConflict
		}
		return nil
	})
	return c, err
}

func (a *actor) Delete(ctx context.Context, c suffix.Claim) error {
	return a.call(ctx, fmt.Sprint("delete claim ", c.Number), func() error {
		if _, exists := a.now().claims[c.Number]; !exists {
			return nil
		}
		if !a.isCurrent(c) {
			return suffix.ErrConflict
		}
		a.logf("%s deletes claim %d of %s on %s", a.name, c.Number, c.Holder.Node, c.Holder.Server)
		a.commit(func(s *state) { s.claims = edited(s.claims, c.Number, nil) }, claims)
		return nil
	})
}

func (w *world) isCurrent(c suffix.Claim) bool {
	stored, exists := w.now().claims[c.Number]
	return exists && stored.UID == c.UID && stored.Version == c.Version
}

func (w *world) store(c *suffix.Claim) {
	if old := w.now().claims[c.Number]; old.UID != c.UID || !reflect.DeepEqual(old.Report.Inventory, c.Report.Inventory) {
		w.lastWrite = time.Now()
		w.logf("claim %d reports %+v", c.Number, c.Report.Inventory)
	}
	c.Version = strconv.Itoa(w.now().revision)
	w.commit(func(s *state) { s.claims = edited(s.claims, c.Number, c) }, claims)
}
