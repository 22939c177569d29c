package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/source"
)

const cluster = "ours"

var (
	errRefused = &nova.Error{Kind: nova.Refused, Err: errors.New("500")}
	errOutage  = &nova.Error{Kind: nova.Outage, Err: errors.New("503")}
)

// world answers the planner's actions for the lone node "n", at once and with no I/O.
type world struct {
	t      *testing.T
	policy desired.Policy
	node   desired.Node
	in     desired.Inputs
	server landb.Metadata
	claims []claim.Lease
	// nodeLease is the node's own.
	nodeLease *claim.Lease
	quota     int
	// others are further ingress nodes, with no agents, and servers is theirs.
	others  []desired.Node
	servers []nova.Server
	// fails says how a write is answered.
	fails func(landb.Call) error

	now    time.Time
	memory Memory
	status Status
}

// newWorld returns a node that has published the names.
func newWorld(t *testing.T, names ...string) *world {
	w := &world{t: t, node: desired.Node{Name: "n", Ready: true, Ingress: true}, server: landb.Metadata{}, quota: 128, now: time.Unix(1e9, 0)}
	w.restart()
	w.ask(names...)
	w.run(5 * time.Second)
	return w
}

func (w *world) restart() {
	w.memory = New(Config{ClusterIDs: []landb.ClusterID{cluster}, Resync: 24 * time.Hour})
}

// ask takes each name's first letter for its namespace.
func (w *world) ask(names ...string) {
	w.in.Requests = nil
	for _, name := range names {
		w.in.Requests = append(w.in.Requests, source.Request{Host: name + landb.Domain, Source: &source.Source{Object: source.Object{Kind: "Ingress", Namespace: name[:1], Name: name}}})
	}
}

// refuse has LANDB refuse every POST that holds the text.
func (w *world) refuse(text string) {
	w.fails = func(call landb.Call) error {
		if call.Post != nil && strings.Contains(fmt.Sprint(call.Post), text) {
			return errRefused
		}
		return nil
	}
}

func (w *world) observe() Observed {
	w.in.Nodes = append([]desired.Node{w.node}, w.others...)
	return Observed{State: w.policy.Decide(w.in), Node: w.node, Synced: true, Claims: w.claims}
}

// step takes one action. Asking twice must give the same answer, and leave the memory as it was.
func (w *world) step() (Action, Outcome) {
	w.memory = w.memory.Observe(w.now, w.observe())
	before := fmt.Sprint(w.memory.refusals, w.memory.timers, w.memory.server, w.memory.goal)
	a, status := Next(w.now, w.memory)
	if again, _ := Next(w.now, w.memory); !reflect.DeepEqual(a, again) || before != fmt.Sprint(w.memory.refusals, w.memory.timers, w.memory.server, w.memory.goal) {
		w.t.Fatalf("asking changed something: first %+v, then %+v", a, again)
	}
	out := w.answer(a)
	w.memory, w.status = w.memory.After(w.now, a, out), status
	return a, out
}

func (w *world) answer(a Action) Outcome {
	out := Outcome{Server: "s", Quota: w.quota, Servers: w.servers}
	if a.OnNodeLease() {
		if a.Verb == DeleteLease {
			w.nodeLease = nil
		} else if a.Verb != ReadLease {
			w.nodeLease = &a.Lease
		}
		out.Stored = w.nodeLease
		return out
	}
	if a.Confirm != nil && a.Confirm.Lease != nil {
		a.Lease, out.Stored = *a.Confirm.Lease, a.Confirm.Lease
	} else if a.Verb == CreateLease || a.Verb == UpdateLease {
		out.Stored = &a.Lease
	}
	if out.Stored != nil || a.Verb == DeleteLease {
		w.claims = slices.DeleteFunc(slices.Clone(w.claims), func(c claim.Lease) bool { return c.Number == a.Lease.Number })
	}
	if out.Stored != nil {
		w.claims = append(w.claims, a.Lease)
	}
	for _, call := range a.Calls {
		if w.fails != nil {
			out.Err = w.fails(call)
		}
		if after := w.server.After(call); call.Post != nil && len(after) > w.quota {
			out.Err = &nova.Error{Kind: nova.OverQuota, Err: errors.New("403")}
		} else if out.Err == nil {
			w.server = after
		}
	}
	out.Metadata, out.Claims, out.Listed = w.server, w.claims, a.Verb == ListClaims || a.Verb == ListServers
	return out
}

// run returns the writes of a period, each with its second, and "!" if it failed.
func (w *world) run(period time.Duration) (writes []string) {
	start := w.now
	for range 10_000 {
		switch a, out := w.step(); {
		case a.Verb == Write:
			writes = append(writes, describe(w.now.Sub(start), a.Calls[0], out.Err))
		case a.Verb == Wait && a.Until.After(start.Add(period)):
			w.now = start.Add(period)
			return writes
		case a.Verb == Wait:
			w.now = a.Until
		}
	}
	w.t.Fatalf("the planner does not rest: %.500q", writes)
	return nil
}

func describe(at time.Duration, call landb.Call, err error) string {
	text := "delete " + call.Delete
	if entries := call.Post.Entries(); len(entries) > 4 {
		text = fmt.Sprint(len(entries), " names")
	} else if call.Post != nil {
		text = strings.ReplaceAll(strings.Join(append(landb.Texts(entries), call.Post.Sets()...), ","), "--load-0-", "")
	}
	if err != nil {
		text += "!"
	}
	return fmt.Sprintf("%d %s", at/time.Second, text)
}

// many returns names that fill a key with every three.
func many(namespace string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%062d", namespace, i)
	}
	return names
}
