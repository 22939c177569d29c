package sim

import (
	"fmt"
	"testing"
	"time"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

func TestAFormerNodesServerIsClearedOnlyOnce(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		s := r.cloud.AddServer("worker")
		r.do(func() { r.putNode(node{name: "worker", server: nova.ServerID(s.ID), ready: true}) })
		r.wait(promptly)
		r.do(func() { r.deleteNode("worker") })
		r.wait(promptly)
		s.SetMetadata(map[string]string{aliasKey: "database"})
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestANamesakeIsNotTakenForADeletedNodesServer(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		ours, theirs := r.cloud.AddServer("worker"), r.cloud.AddServer("worker")
		theirs.SetMetadata(map[string]string{aliasKey: "database"})
		r.do(func() { r.putNode(node{name: "worker", server: nova.ServerID(ours.ID), ready: true, byName: true}) })
		r.wait(promptly)
		r.do(func() { r.deleteNode("worker") })
		r.wait(promptly)
		ours.Delete()
		r.wait(time.Hour)
		r.exactly(0, "writes", r.cloud.Calls().Writes())
	})
}

func TestCleanUpsShareTheirLists(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		r.cluster(1, "a")
		r.edit("n0", func(n *node) { n.byName = true }) // so that a clean-up needs the servers' names
		var cleared []func() error
		for i := range 30 {
			s := r.cloud.AddServer(fmt.Sprint("gone", i))
			s.SetMetadata(map[string]string{setKey: "WEB", ownerKey: clusterID})
			cleared = append(cleared, r.hasKey(s, ownerKey, ""))
		}
		r.wait(promptly)
		r.cloud.ResetCalls()
		r.cloud.SetLatency(time.Second)
		r.elect("n0")
		r.within(time.Minute, cleared...)
		r.atMost(3, "lists: the sweep's and two shared ones", r.cloud.Calls().Op(standin.OpListServers))
	})
}
