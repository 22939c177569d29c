package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/agent/landb"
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

func TestACopiedClusterIDClearsNoServerOfTheOtherCluster(t *testing.T) {
	story(t, func(t *testing.T, first *rig) {
		first.settings.clusterID = "copied"
		servers, second := first.cluster(2, "a"), first.secondCluster()
		second.settings.clusterID, second.settings.offset = "copied", 5
		second.want("a")
		own := []*standin.Server{second.addNode("m0"), second.addNode("m1")}
		second.start("m0")
		second.start("m1")
		second.elect("m0")
		second.wait(time.Hour)
		second.within(0, second.resolves("a", slices.Concat(servers, own)...))
		var listed []string
		for _, s := range second.plan().Servers {
			if s.Forgotten && s.Unclaimed {
				listed = append(listed, s.Name)
			}
		}
		if !slices.Equal(listed, []string{"n0", "n1"}) {
			t.Errorf("plan lists %q as forgotten, want the first cluster's servers", listed)
		}

		// Its own it still clears, even if the Node went while nobody led.
		second.kill("m0")
		second.kill("m1")
		second.do(func() { second.deleteNode("m1") })
		second.start("m0")
		second.elect("m0")
		second.within(promptly, second.carries(own[1], 0), second.hasKey(own[1], ownerKey, ""))
		second.wait(time.Hour)
		for _, s := range servers {
			first.exactly(0, "writes to the first cluster", first.cloud.Calls().Server(s).Writes())
		}
	})
}

func TestTheClusterIDChangesWhileANodeIsDown(t *testing.T) {
	for _, ids := range [][2]landb.ClusterID{{"", "new"}, {"old", "new"}, {"old", ""}} {
		for end, leave := range map[string]func(*rig){
			"its grace ends":      func(r *rig) { r.wait(r.settings.grace) },
			"its Node is deleted": func(r *rig) { r.do(func() { r.deleteNode("n1") }) },
		} {
			t.Run(fmt.Sprintf("%q to %q, and %s", ids[0], ids[1], end), func(t *testing.T) {
				story(t, func(_ *testing.T, r *rig) {
					r.settings.clusterID, r.settings.ingressSets = ids[0], "WEB"
					servers := r.cluster(3, "a")
					r.die("n1")
					r.roll(func(s *settings) { s.clusterID = ids[1] })
					r.wait(promptly)
					leave(r)
					r.within(promptly, r.carries(servers[1], 0), r.hasKey(servers[1], setKey, ""), r.hasKey(servers[1], ownerKey, ""), r.holds("n1"))
					mark := string(r.settings.ids()[0])
					r.within(promptly, r.carries(servers[2], 1, "a"), r.hasKey(servers[2], ownerKey, mark), r.hasKey(servers[0], ownerKey, mark))
				})
			})
		}
	}
}
