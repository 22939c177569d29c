package placement

import (
	"testing"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

func TestWhatWaitsAndWhatIsHeld(t *testing.T) {
	handSet := func(w *world) {
		w.join("a").server = landb.Metadata{"landb-alias": "old--load-7-,x--load-3-", "landb-set": "HAND"}
		worker := w.join("w")
		worker.Labels, worker.server = nil, landb.Metadata{"landb-alias": "db,x--load-9-", "landb-set": "DB"}
		w.run(moment)
	}
	tell(t, map[string]story{
		"a renamed host goes after the delay": {"a", "x", func(w *world) {
			w.ask("y")
			w.run(delay - moment)
			w.expect("a[x y]")
		}, "a[y]"},
		"as do two of three, and nine of nine": {"a", "x y z", func(w *world) {
			w.ask("x")
			w.run(long)
			w.expect("a[x]")
			w.ask(apps(9))
			w.run(long)
			w.ask("")
		}, "a[]"},
		"a restart lengthens the wait": {"a", "x", func(w *world) {
			w.ask("")
			w.run(delay / 2)
			w.restart()
			w.run(delay - moment)
			w.expect("a[x]")
		}, "a[]"},
		"an excluded object's name goes at once": {"a", "x", func(w *world) {
			w.in.Requests[0].Excluded = true
			w.run(moment)
			w.expect("a[]")
		}, "a[]"},
		"hand-set values are held through restarts and NotReady, and what is asked for lands": {"", "x y", func(w *world) {
			handSet(w)
			w.annotate("a", "set", "WEB")
			w.restart()
			w.kill("w")
			w.run(long)
			if got := w.node("a").server; got["landb-alias"] != "old--load-7-,x--load-0-,y--load-0-" || got.Owner() != "" {
				w.t.Errorf("the server has %v", got)
			}
			w.ask("x")
		}, "a[old! x WEB HAND!] w[db! x! DB!]NotReady"},
		"but not a name whose write lands as its object goes": {"", "x", func(w *world) {
			handSet(w)
			w.node("a").stuck = true
			w.ask("x y")
			w.run(moment)
			w.node("a").stuck = false
			w.node("a").server["landb-alias"] += ",y--load-0-"
			w.ask("x")
		}, "a[old! x HAND!] w[db! x! DB!]"},
		"they outlast exclude, withdrawal and the Node's deletion": {"", "x", func(w *world) {
			handSet(w)
			w.annotate("a", "withdraw", "always")
			w.annotate("w", "exclude", "true")
			w.run(moment)
			w.node("a").deleted = true
		}, "a[old HAND] w[db! x! DB!]"},
		"until they are declared or approved, and then a hand edit is undone": {"", "x", func(w *world) {
			handSet(w)
			w.annotate("w", "approve-removal", w.holdIDs("w"))
			w.annotate("a", "aliases", "old--load-7-")
			w.annotate("a", "set", "HAND")
			w.run(moment)
			w.expect("a[old x HAND] w[]")
			w.node("w").server = landb.Metadata{"landb-alias": "again"}
		}, "a[old x HAND] w[]"},
		"a server that another cluster has marked is not taken over while its node is NotReady": {"", "x", func(w *world) {
			w.join("a").server = landb.Metadata{"landb-alias": "old--load-7-", "landb-set": "HAND", "k8s-landb-owner": "theirs"}
			w.kill("a")
			w.run(moment)
			w.setReady("a", "True")
		}, "a[old! x HAND!]"},
		"what other settings leave out is held, however little": {"a", "p/in q/in r/in s/out", func(w *world) {
			w.policy.IngressSets = []string{"WEB"}
			w.run(moment)
			w.policy.IngressSets, w.policy.IngressClasses = nil, source.ParseClasses("in")
			w.restart()
			w.run(long)
			w.restart()
		}, "a[p q r s! WEB!]"},
		"as is the host of a node that other labels leave out": {"a", "x", func(w *world) {
			w.annotate("a", "host", "door")
			w.run(moment)
			w.policy.IngressNodes, _ = desired.ParseNodeLabels("role=ingres")
			w.restart()
		}, "a[door! x!]"},
		"which keeps the node's number when the shared names have gone": {"a b", "x", func(w *world) {
			w.annotate("a", "host", "door")
			w.node("b").Labels["new"] = "yes"
			w.run(moment)
			w.policy.IngressNodes, _ = desired.ParseNodeLabels("new=yes")
			w.restart()
			w.run(long)
			if !w.evaluate(w.node("a")).KeepsNumber() {
				w.t.Error("its claim would go")
			}
		}, "a[door!] b[x]"},
		"and a name that was on its way to a better node": {"a b", "s/out", func(w *world) {
			w.node("a").stuck = true
			w.cordon("a")
			w.run(moment)
			w.node("a").stuck, w.node("a").Spec.Unschedulable = false, false
			w.policy.IngressClasses = source.ParseClasses("in")
			w.restart()
		}, "a[s!] b[s!]"},
		"until they are put back": {"a", "p/in s/out", func(w *world) {
			w.policy.IngressClasses = source.ParseClasses("in")
			w.run(long)
			w.policy.IngressClasses = nil
			w.run(long)
			w.expectNoWrite()
			w.ask("p/in")
		}, "a[p]"},
		"twelve names stay held while each node reboots in turn": {"a b", apps(12), func(w *world) {
			w.ask("")
			w.run(moment)
			for _, name := range []string{"a", "b"} {
				w.kill(name)
				w.run(long)
				w.setReady(name, "True")
				w.restart()
				w.run(long)
			}
		}, "a[] b[12 names, 12 held]"},
		"and when some are asked for again": {"a", apps(12), func(w *world) {
			w.ask("")
			w.run(moment)
			w.ask(apps(10))
		}, "a[12 names, 2 held]"},
		"half of the names are not most": {"a", apps(20), func(w *world) { w.ask(apps(10)) }, "a[10 names, 0 held]"},
		"an id approves nothing that was not shown with it": {"a", apps(13), func(w *world) {
			w.ask(apps(1))
			w.run(moment)
			shown := w.holdIDs("a")
			w.ask("")
			w.annotate("a", "approve-removal", shown)
			w.run(long)
			w.expect("a[13 names, 13 held]")
			w.annotate("a", "approve-removal", w.holdIDs("a"))
			w.run(moment)
			w.expect("a[]")
			w.ask(apps(13))
			w.run(moment)
			w.ask("")
		}, "a[13 names, 13 held]"},
		"a dead node does not rely on a last copy that has no claim": {"a b", "x", func(w *world) {
			w.node("b").unclaimed = true
			delete(w.node("b").Labels, "role")
			w.kill("a")
		}, "a[x]Kept b[x!]"},
		"the only node loses its label, and keeps its names and sets": {"a", "x", func(w *world) {
			w.policy.IngressSets = []string{"WEB"}
			w.run(moment)
			delete(w.node("a").Labels, "role")
		}, "a[x! WEB]"},
		"sets outlast the names by the DNS lag": {"a b", "x", func(w *world) {
			w.policy.IngressSets = []string{"WEB"}
			w.run(moment)
			delete(w.node("a").Labels, "role")
			w.run(w.policy.DNSLag - 10*time.Second)
			w.expect("a[WEB] b[x WEB]")
		}, "a[] b[x WEB]"},
		"a pinned name stays while the list has an item that cannot be read": {"a", "", func(w *world) {
			w.annotate("a", "aliases", "legacy,nats--load-2-")
			w.run(moment)
			w.annotate("a", "aliases", "legacy,nats--load_2")
			w.run(long)
			w.expect("a[legacy nats]")
			w.annotate("a", "aliases", "legacy")
			w.run(moment)
			w.expect("a[legacy]")
		}, "a[legacy]"},
		"the id of a node's last report is this cluster's mark": {"a b", "x", func(w *world) {
			w.node("a").server["k8s-landb-owner"], w.node("a").last.Owner = "before", "before"
			w.node("b").server["k8s-landb-owner"] = "theirs"
			w.node("a").deleted, w.node("b").deleted = true, true
		}, "a[] b[x]"},
	})
}
