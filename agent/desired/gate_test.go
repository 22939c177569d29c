package desired

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

var controller = types.NamespacedName{Namespace: "ingress", Name: "controller"}

// scene is node "me", its server, and what the gate remembers of them.
type scene struct {
	Policy
	me     Node
	others []Node
	in     Inputs
	held   string
	past   Past
	now    time.Time
}

func newScene() *scene {
	s := &scene{me: edge("me"), now: now, held: "a--load-0-,b--load-0-,c--load-0-", past: Past{Claimed: true}}
	s.in.Inventories, s.in.Endpoints = map[string]*Inventory{}, map[types.NamespacedName][]string{}
	s.ask("a b c")
	return s
}

// ask gives each name an Ingress of its own.
func (s *scene) ask(names string) {
	s.in.Requests = nil
	for name := range strings.FieldsSeq(names) {
		s.in.Requests = append(s.in.Requests, source.Request{Host: name + landb.Domain, Object: source.Object{Kind: source.IngressKind, Namespace: "team", Name: name}})
	}
}

// other adds a Ready ingress node that reports the names.
func (s *scene) other(name string, published ...landb.Name) *Node {
	s.others, s.in.Inventories[name] = append(s.others, edge(name)), &Inventory{Shared: published}
	return &s.others[len(s.others)-1]
}

// gate returns the names that the server is to carry, and then each removal.
func (s *scene) gate() string {
	s.in.Nodes = append([]Node{s.me}, s.others...)
	want := s.Decide(s.in, s.now).Want(s.me).Gate(landb.Metadata{"landb-alias": s.held}.Entries(), s.past, s.now)
	s.past = want.Past()
	text := strings.ReplaceAll(strings.Join(landb.Texts(want.Entries(0)), " "), "--load-0-", "")
	for _, r := range s.past.Inventory.Removals {
		text += fmt.Sprintf(" | %s %s", r.Names, r.Wait)
		if r.Due {
			text += "!"
		}
		text += ": " + r.Cause
	}
	for _, w := range want.Witnesses() {
		text += fmt.Sprintf(" | %s has %s", w.Node.Name, w.Names)
	}
	return text
}

func (s *scene) after(d time.Duration) { s.gate(); s.now = s.now.Add(d) }

func (s *scene) approve() { s.gate(); s.me.approvals = []string{s.past.Inventory.Hold} }

// restart keeps what a claim stores.
func (s *scene) restart() {
	s.gate()
	s.past = Past{Inventory: s.past.Inventory.Resumed(), Claimed: true}
}

func (s *scene) followController(on ...string) {
	s.IngressServices, s.NotServingGrace, s.in.Endpoints[controller] = []types.NamespacedName{controller}, time.Minute, on
}

func (s *scene) localService(on ...string) {
	s.PublishServices, s.NotServingGrace = true, time.Minute
	s.in.Requests[2].Object.Kind, s.in.Requests[2].NeedsEndpoint = source.ServiceKind, true
	s.in.Endpoints[types.NamespacedName{Namespace: "team", Name: "c"}] = on
}

func (s *scene) unknownService() {
	s.localService()
	s.in.UnknownEndpoints = map[types.NamespacedName]bool{{Namespace: "team", Name: "c"}: true}
}

func TestGate(t *testing.T) {
	delay := new(time.Minute)
	for name, tc := range map[string]struct {
		// then acts on a scene that the gate has seen once.
		then func(*scene)
		want string
	}{
		"nothing to do":         {func(*scene) {}, "a b c"},
		"deleted":               {func(s *scene) { s.ask("a b") }, "a b | [c] !: Ingress team/c was deleted"},
		"edited":                {func(s *scene) { s.in.Requests[2].Host = "d.cern.ch" }, "a b d | [c] !: Ingress team/c no longer asks for it"},
		"class not admitted":    {func(s *scene) { s.held, s.IngressClasses = "c--load-0-", []source.Class{"x"} }, " | [c] !: Ingress team/c: class not admitted"},
		"hand-set":              {func(s *scene) { s.held += ",old" }, "a b c | [old] !: nothing in Kubernetes asks for it"},
		"label lost":            {func(s *scene) { s.me.Ingress = false }, " | [a b c] !: node lost its ingress label"},
		"not Ready":             {func(s *scene) { s.Guard, s.me.Ready = true, false }, " | [a b c] !: node is not Ready"},
		"delayed":               {func(s *scene) { s.RemovalDelay = delay; s.ask("a b"); s.after(59 * time.Second) }, "a b c | [c] Delayed: Ingress team/c was deleted"},
		"delay ends":            {func(s *scene) { s.RemovalDelay = delay; s.ask("a b"); s.after(time.Minute) }, "a b | [c] Delayed!: Ingress team/c was deleted"},
		"asked again":           {func(s *scene) { s.RemovalDelay = delay; s.ask("a b"); s.after(time.Second); s.ask("a b c") }, "a b c"},
		"hand-set names wait":   {func(s *scene) { s.Guard = true; s.held += ",bare,n--load-7-" }, "a b bare c n | [bare] Delayed: nothing in Kubernetes asks for it | [n] Delayed: nothing in Kubernetes asks for it"},
		"exclusion never waits": {func(s *scene) { s.Guard, s.in.Requests[2].Exclude = true, "true" }, "a b | [c] !: Ingress team/c is excluded"},
		"nor does a node's":     {func(s *scene) { s.Guard, s.me.Ingress, s.me.Exclude = true, false, "true" }, " | [a b c] !: node is excluded"},
		"another's exclusion shortens no wait": {func(s *scene) {
			s.Guard, s.in.Requests[2].Exclude, s.in.Requests[2].Object.Namespace = true, "true", "other"
			s.restart()
		}, "a b c | [c] Delayed: Ingress team/c was deleted"},
		"an own host never waits": {func(s *scene) {
			s.Guard, s.me.Host, s.held = true, "mine", s.held+",mine"
			s.restart()
			s.me.Host = ""
			s.restart()
		}, "a b c | [mine] !: node no longer has that host or pinned name"},

		"half is not most": {func(s *scene) { s.Guard, s.held = true, "a--load-0-,c--load-0-"; s.ask("a"); s.after(guardedDelay) }, "a | [c] Delayed!: Ingress team/c was deleted"},
		"most are held, whatever is added": {func(s *scene) {
			s.Guard, s.past.askers = true, nil
			s.ask("a x y z")
			s.after(time.Hour)
			s.held += ",x--load-0-,y--load-0-,z--load-0-"
		}, "a b c x y z | [b c] Held: nothing in Kubernetes asks for it"},
		"approved": {func(s *scene) {
			s.Guard, s.past.askers = true, nil
			s.ask("")
			s.approve()
			s.restart()
			s.after(time.Hour)
		}, " | [a b c] Delayed!: nothing in Kubernetes asks for it"},
		"an old approval is no use": {func(s *scene) {
			s.Guard = true
			s.ask("")
			s.approve()
			s.ask("a b c")
			s.restart()
			s.ask("")
			s.after(time.Hour)
		}, "a b c | [a b c] Held: nothing in Kubernetes asks for it"},

		"mending a slip name by name removes none": {func(s *scene) {
			s.Guard = true
			s.ask("")
			s.after(time.Hour)
			s.ask("a b")
			s.after(time.Minute)
		}, "a b c | [c] Delayed: Ingress team/c was deleted"},
		"an approval does not weaken the next hold": {func(s *scene) {
			s.Guard, s.past.askers = true, nil
			s.ask("a")
			s.approve()
			s.gate()
			s.ask("")
		}, "a b c | [a] Held: Ingress team/a was deleted | [b c] Delayed: nothing in Kubernetes asks for it"},
		"a cordon does not get round a hold": {func(s *scene) {
			s.Guard, s.past.askers, s.me.Withdrawal = true, nil, Cordon
			s.other("w", "a")
			s.ask("")
		}, "b c | [a] Held!: nothing in Kubernetes asks for it | [b c] Held: nothing in Kubernetes asks for it"},
		"nor does a restart of the controller": {func(s *scene) {
			s.Guard, s.past.askers = true, nil
			s.other("w", "a", "b", "c")
			s.followController("w")
			s.ask("")
		}, "a b c | [a b c] Held: nothing in Kubernetes asks for it"},
		"nor another's exclusion after a restart": {func(s *scene) {
			s.Guard, s.held, s.IngressClasses = true, "c--load-0-", []source.Class{"x"}
			s.past.askers, s.in.Requests[0].Host, s.in.Requests[0].Exclude = nil, "c.cern.ch", "true"
		}, "c | [c] Held: Ingress team/c: class not admitted"},
		"its own exclusion acts after a restart": {func(s *scene) {
			s.Guard, s.held, s.IngressClasses = true, "c--load-0-", []source.Class{"x"}
			s.restart()
			s.in.Requests[2].Exclude = "true"
		}, " | [c] !: Ingress team/c is excluded"},
		"an approval outlasts a try with a witness": {func(s *scene) {
			s.Guard, s.me.Ingress = true, false
			s.gate()
			id := s.past.Inventory.Hold
			s.other("w", "a", "b", "c")
			s.after(time.Minute)
			s.past.Lacks, s.me.approvals = map[string][]landb.Name{"w": {"a", "b", "c"}}, []string{id}
		}, " | [a b c] LastCopy!: node lost its ingress label"},
		"a pool with no controller ignores the setting": {func(s *scene) {
			s.Classless, s.me.Pool, s.other("w", "a", "b", "c").Pool = true, []source.Class{"int"}, []source.Class{"ext"}
			s.followController("w")
			s.after(time.Hour)
		}, "a b c"},

		"last copy": {func(s *scene) { s.Guard, s.me.Ingress = true, false; s.other("w", "a"); s.ask("a b c new") },
			"b c | [a] LastCopy!: node lost its ingress label | [b c] LastCopy: node lost its ingress label | w has [a]"},
		"last copy, approved": {func(s *scene) { s.Guard, s.me.Ingress = true, false; s.approve(); s.restart() }, " | [a b c] LastCopy!: node lost its ingress label"},
		"last copy of a pool": {func(s *scene) { s.Guard, s.me.Pool = true, []source.Class{"x"} }, "a b c | [a b c] LastCopy: node is not in the pool of its class"},

		"withdrawn": {func(s *scene) { s.me.Withdrawal = Cordon; s.other("w", "a", "b"); s.ask("a b c new") },
			"c | [a b] Withdrawing!: node is cordoned | [c] Withdrawing: node is cordoned | w has [a b]"},
		"a cordoned node is no witness, and new names land": {func(s *scene) {
			s.me.Withdrawal, s.other("w", "a", "there").Withdrawal = Cordon, Cordon
			s.ask("a b c new there")
		}, "a b c new | [a b c] Withdrawing: node is cordoned"},
		"back when the last other dies": {func(s *scene) { s.me.Withdrawal, s.held, s.other("w", "a", "b", "c").Ready = Cordon, "", false }, "a b c"},
		"a witness that disagreed": {func(s *scene) {
			s.me.Withdrawal, s.past.Lacks = Cordon, map[string][]landb.Name{"w": {"a", "b", "c"}}
			s.other("w", "a", "b", "c")
			s.other("x")
			s.in.Inventories["x"] = nil // an older agent, whose server will tell
		}, " | [a b c] Withdrawing!: node is cordoned | x has [a b c]"},
		"a waiting name blocks no withdrawal": {func(s *scene) { s.Guard, s.me.Withdrawal = true, Cordon; s.other("w", "a", "b"); s.ask("a b") },
			" | [a b] Withdrawing!: node is cordoned | [c] Delayed!: Ingress team/c was deleted | w has [a b]"},

		"controller within its grace": {func(s *scene) { s.other("w", "a", "b", "c"); s.followController("w"); s.after(59 * time.Second) }, "a b c"},
		"controller gone": {func(s *scene) {
			s.other("w", "a", "b", "c")
			s.followController("w")
			s.restart()
			s.after(time.Minute)
		},
			" | [a b c] Withdrawing!: ingress controller has no ready endpoint on the node | w has [a b c]"},
		"controller nowhere":                       {func(s *scene) { s.other("w", "a", "b", "c"); s.followController(); s.after(time.Hour) }, "a b c"},
		"no grace for a new node":                  {func(s *scene) { s.held = ""; s.other("w"); s.followController("w") }, ""},
		"a Service is added only where it answers": {func(s *scene) { s.held = ""; s.localService("w") }, "a b"},
		"unknown endpoints remove nothing":         {func(s *scene) { s.unknownService(); s.other("w", "c"); s.after(time.Hour) }, "a b c"},
		"and add nothing":                          {func(s *scene) { s.held = ""; s.unknownService() }, "a b"},
		"a Service's last copy":                    {func(s *scene) { s.localService(); s.other("w", "c"); s.after(time.Hour) }, "a b c | [c] NoEndpoint: Service has no ready endpoint on the node"},
		"a Service moves": {func(s *scene) { s.localService("w"); s.other("w", "c"); s.after(time.Minute) },
			"a b | [c] NoEndpoint!: Service has no ready endpoint on the node | w has [c]"},
	} {
		s := newScene()
		s.gate()
		tc.then(s)
		if got := s.gate(); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestAKeptNodeWaitsUntilItsReplacementHasPublished(t *testing.T) {
	shop := []landb.Name{"shop"}
	for name, tc := range map[string]struct {
		reports map[string]*Inventory
		want    Standing
	}{
		"no claim":          {nil, Kept},
		"no name":           {map[string]*Inventory{"new": {}}, Kept},
		"only its own name": {map[string]*Inventory{"new": {Own: shop}}, Kept},
		"names left to try": {map[string]*Inventory{"new": {Shared: shop, Untried: 1}}, Kept},
		"letting go":        {map[string]*Inventory{"new": {Removals: []Removal{{Terms{Wait: Withdrawing, Due: true}, shop}}}}, Kept},
		"published":         {map[string]*Inventory{"new": {Shared: shop}}, Down},
		"an older agent":    {map[string]*Inventory{"new": nil}, Down},
	} {
		state := Policy{KeepLast: true}.Decide(Inputs{Nodes: []Node{edge("new")}, Inventories: tc.reports}, now)
		if got := state.Standing(Node{Name: "old", Ingress: true}); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	s := newScene()
	s.ask("a1 a2 a3 a4 z1 z2")
	for i := range s.in.Requests {
		r := &s.in.Requests[i]
		r.Object.Namespace, r.Created = r.Host[:1], int64(-i) // the last is the oldest
	}
	s.other("w", "a1")
	s.in.Nodes = append([]Node{s.me}, s.others...)
	want := s.Decide(s.in, now).Want(s.me)
	if got := landb.Texts(want.InTurn(want.Entries(landb.NoSuffix))); !slices.Equal(got, strings.Fields("a1 a4 z2 a3 z1 a2")) {
		t.Errorf("got %q", got)
	}
}
