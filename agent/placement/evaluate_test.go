package placement

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	moment = 2 * time.Second
	grace  = 2 * time.Minute
	delay  = 10 * time.Minute
	long   = time.Hour
)

type story struct {
	nodes, names string
	then         func(*world)
	// want is how the cluster stands an hour later.
	want string
}

func tell(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, s.nodes, s.names)
			s.then(w)
			w.run(long)
			w.expect(s.want)
			w.writes = 0
			w.run(long)
			w.expectNoWrite()
		})
	}
}

func TestWhereANameBelongs(t *testing.T) {
	tell(t, map[string]story{
		"a cordoned node takes a name back when the other's controller fails": {"a b", "x", func(w *world) {
			w.cordon("a")
			w.run(moment)
			w.node("b").closed = true
			w.run(grace - moment)
			w.expect("a[]Withdrawn b[x]")
		}, "a[x]WithdrawalBlocked b[]Withdrawn"},
		"a withdrawn node takes a name 30 s after a better one with no agent should have": {"a c", "x", func(w *world) {
			w.join("b").silent = true
			w.cordon("a")
			w.run(moment)
			w.kill("c")
			w.run(grace + headStart - moment)
			w.expect("a[]Withdrawn c[x]Kept b[]")
			w.run(2 * moment)
			w.expect("a[x]WithdrawalBlocked c[]NotReady b[]")
		}, "a[x]WithdrawalBlocked c[]NotReady b[]"},
		"or one with a locked server": {"a c", "x", func(w *world) {
			w.join("b").stuck = true
			w.cordon("a")
			w.run(moment)
			w.kill("c")
		}, "a[x]WithdrawalBlocked c[]NotReady b[]"},
		"all carry a name if all have the exclusion label, and a cordon still withdraws one": {"a b c", "", func(w *world) {
			for _, m := range w.nodes {
				m.Labels[corev1.LabelNodeExcludeBalancers] = ""
			}
			w.ask("x")
			w.run(moment)
			w.expect("a[x] b[x] c[x]")
			w.cordon("b")
		}, "a[x] b[]Withdrawn c[x]"},
		"a dead node of two pools keeps only what no better node has": {"a b", "x/in y/out", func(w *world) {
			w.annotate("b", "ingress-class", "in")
			w.annotate("a", "set", "WEB")
			w.run(moment)
			w.kill("a")
		}, "a[y WEB]Kept b[x]"},
		"a dead node keeps a name that LANDB refused on the other": {"a b", "x", func(w *world) {
			w.node("b").refuses = "y"
			w.ask("x y")
			w.run(moment)
			w.kill("a")
		}, "a[y]Kept b[x]"},
		"a waiting name's last copy stays on a cordoned node": {"a", "x y", func(w *world) {
			w.ask("x")
			w.join("b")
			w.cordon("a")
			w.run(delay - 10*time.Second)
			w.expect("a[y]WithdrawalBlocked b[x]")
		}, "a[]Withdrawn b[x]"},
		"a name stays off a node whose set is refused": {"a", "x", func(w *world) {
			w.policy.IngressSets = []string{"WEB"}
			w.run(moment)
			w.join("b").refuses = "WEB"
			w.cordon("a")
			w.run(long)
			w.expect("a[x WEB]WithdrawalBlocked b[]Withdrawn")
			w.node("b").refuses = ""
		}, "a[WEB]Withdrawn b[x WEB]"},
		"a node that turns between False and Unknown has one grace, whoever counts it": {"a b", "x", func(w *world) {
			for _, status := range []corev1.ConditionStatus{"False", "Unknown", "False"} {
				w.setReady("a", status)
				w.restart()
				w.run(grace/3 + moment)
			}
			w.expect("a[]NotReady b[x]")
		}, "a[]NotReady b[x]"},
		"but a new one once it has been Ready": {"a b", "x", func(w *world) {
			for range 3 {
				w.kill("a")
				w.run(grace - moment)
				w.setReady("a", "True")
				w.run(moment)
			}
			w.expectNoWrite()
		}, "a[x] b[x]"},
		"exclude acts at once on a dead node in its grace": {"a", "x", func(w *world) {
			w.kill("a")
			w.annotate("a", "exclude", "true")
			w.run(moment)
			w.expect("a[]NotReady")
		}, "a[]NotReady"},
		"and so does the out-of-service taint": {"a b", "x", func(w *world) {
			w.kill("a")
			for _, m := range w.nodes {
				m.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeOutOfService}}
			}
			w.run(moment)
			w.expect("a[]NotReady b[x]")
		}, "a[]NotReady b[x]"},
		"the only controller pod restarts": {"a", "x", func(w *world) {
			w.policy.IngressServices = []types.NamespacedName{{Namespace: "team", Name: "nginx"}}
			w.join("b")
			for _, nodes := range []string{"a", "", "a"} {
				w.endpoints("nginx", nodes)
				w.run(moment)
			}
			w.expectNoWrite()
		}, "a[x] b[]Withdrawn"},
		"the network is away for a moment": {"a b", "x", func(w *world) {
			for _, status := range []corev1.ConditionStatus{"True", "False"} {
				w.node("a").Status.Conditions[1].Status = status
				w.run(moment)
			}
			w.expectNoWrite()
		}, "a[x] b[x]"},
		"a silent node that is cordoned, or loses its network, is withdrawn": {"a b c", "x", func(w *world) {
			w.node("a").silent, w.node("b").silent = true, true
			w.cordon("a")
			w.node("b").Status.Conditions[1].Status = "True"
		}, "a[]Withdrawn b[]Withdrawn c[x]"},
		"a new node enters when its port opens": {"a", "x", func(w *world) {
			w.cordon("a")
			w.join("b").closed = true
			w.run(long)
			w.expectNoWrite()
			w.node("b").closed = false
			w.run(moment)
			w.expect("a[]Withdrawn b[x]")
		}, "a[]Withdrawn b[x]"},
		"and not before, even if it starts first": {"", "x", func(w *world) {
			w.join("a").closed, w.join("b").silent = true, true
			w.run(headStart - moment)
			w.expectNoWrite()
			w.node("b").silent = false
		}, "a[]Withdrawn b[x]"},
		"nor after a reboot, on the strength of a port that was open before it": {"a b", "x", func(w *world) {
			w.cordon("a")
			w.run(moment)
			w.node("a").closed, w.node("a").Spec.Unschedulable = true, false
			w.restart()
			w.run(moment)
			w.expect("a[]Withdrawn b[x]")
		}, "a[]Withdrawn b[x]"},
		"a cleared node returns when its set does, neither sooner nor later": {"a b", "x", func(w *world) {
			w.policy.IngressSets = []string{"WEB"}
			for _, away := range []time.Duration{grace + moment, long} {
				w.run(moment)
				w.kill("a")
				w.run(away)
				w.setReady("a", "True")
				w.node("a").refuses = "WEB"
				w.run(moment)
				w.expect("a[]Withdrawn b[x WEB]")
				w.node("a").refuses = ""
				w.run(moment)
				w.expect("a[x WEB] b[x WEB]")
			}
		}, "a[x WEB] b[x WEB]"},
		"a controller that keeps crashing stays out": {"a b", "x", func(w *world) {
			for range 5 {
				w.node("a").closed = true
				w.run(grace + moment)
				w.node("a").closed = false
				w.run(grace - moment)
				w.expect("a[]Withdrawn b[x]")
			}
		}, "a[x] b[x]"},
		"a check that fails everywhere changes nothing": {"a b", "x", func(w *world) {
			w.node("a").closed, w.node("b").closed = true, true
			w.run(long)
			w.expectNoWrite()
			w.ask("x y")
		}, "a[x y] b[x y]"},
		"nor does a control plane that marks every node NotReady": {"a b", "x", func(w *world) {
			w.node("b").Labels[corev1.LabelNodeExcludeBalancers] = ""
			w.node("a").closed = true
			w.kill("a")
			w.kill("b")
		}, "a[x]Kept b[x]Kept"},
		"no name is given up on the account of a node in a grace": {"a b", "x", func(w *world) {
			w.node("b").closed = true
			w.run(moment)
			w.cordon("a")
		}, "a[x]WithdrawalBlocked b[]Withdrawn"},
		"a node that is not staying leaves a name to an equal": {"a b", "x", func(w *world) {
			w.cordon("a")
			w.run(moment)
			w.cordon("b")
		}, "a[]Withdrawn b[x]WithdrawalBlocked"},
		"withdraw: always takes the last copy, and leaves all else": {"a", "x", func(w *world) {
			w.annotate("a", "withdraw", "always")
			w.annotate("a", "aliases", "pin")
		}, "a[pin]Withdrawn"},
		"a name follows its Service's endpoint, after the grace": {"a b", "", func(w *world) {
			w.serve("x", "a")
			w.run(moment)
			w.serve("x", "")
			w.run(long)
			w.expect("a[x] b[]")
			w.serve("x", "b")
		}, "a[] b[x]"},
		"a route that has lost its listener keeps a published name, on new nodes too, and publishes none": {"a", "x", func(w *world) {
			w.ask("x y")
			w.in.Requests[0].KeepOnly, w.in.Requests[1].KeepOnly = true, true
			w.join("b")
			w.cordon("a")
		}, "a[]Withdrawn b[x]"},
		"without keep-last a dead node is cleared": {"a", "x", func(w *world) {
			w.policy.KeepLast = false
			w.kill("a")
		}, "a[]NotReady"},
		"without the guard a lost label acts at once": {"a", "x", func(w *world) {
			w.policy.Guard = false
			delete(w.node("a").Labels, "role")
		}, "a[]"},
	})
}
