package sim

import (
	"fmt"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func TestAReturnThatTheAgentMissedIsReadAtOnce(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(1, "a")[0]
		r.wait(3 * time.Minute)
		s.DeleteMetadata(aliasKey)
		r.edit("n0", func(n *node) { n.since = time.Now() })
		r.within(promptly, r.resolves("a", s))
	})
}

func TestARefusedAnnotationHoldsUpNoMove(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cloud.SetDuplicateMode(standin.RefuseDuplicates)
		s := r.cluster(1, "a")[0]
		vm := r.cloud.AddServer("vm")
		vm.SetMetadata(map[string]string{aliasKey: "nats--load-8-"})
		for _, aliases := range []string{"nats--load-7-", "nats--load-8-"} {
			r.edit("n0", func(n *node) { n.aliases = aliases })
			r.wait(promptly)
		}
		r.addNode("m")
		r.start("m")
		r.within(promptly, r.hasKey(s, aliasKey, "a--load-1-,nats--load-7-"), r.gauge("n0", "landb_node_aliases_refused", 1))
		vm.Delete()
		r.within(afterRefusal, r.hasKey(s, aliasKey, "a--load-1-,nats--load-8-"))
	})
}

func TestChangesDoNotHurryAFailingListOfServers(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		s := r.addNode("n1")
		r.addNode("n2")
		lists := func(c standin.Call) bool { return c.Op == standin.OpListServers }
		r.cloud.Inject(standin.Times(6, lists, standin.InternalError()))
		r.start("n1")
		for i := range 300 {
			r.do(func() { r.putSource(asker{name: "other", hosts: []string{fmt.Sprint(i, ".example.org")}}) })
			r.wait(100 * time.Millisecond)
		}
		r.atMost(6, "lists in half a minute", r.cloud.Calls().Op(standin.OpListServers))
		r.within(afterOutage, r.carries(s, 1, "a"))
	})
}

func TestAFailedDeleteBlamesNoName(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		s := r.cluster(1, "a")[0]
		s.SetMetadata(map[string]string{aliasKey + "2": "old--load-0-"})
		r.cloud.Inject(standin.Times(1, func(c standin.Call) bool { return c.Op == standin.OpDeleteMetadatum }, standin.InternalError()))
		r.want("a", "b")
		r.within(promptly, r.carries(s, 0, "a", "b", "old"), r.hasKey(s, aliasKey+"2", ""))
		r.exactly(2, "the failed deletion and its retry", r.cloud.Calls().Where(isDelete))
		if _, events := r.said("n0"); len(containing(events, "AliasRefused")) > 0 {
			t.Errorf("got %q", events)
		}
	})
}
