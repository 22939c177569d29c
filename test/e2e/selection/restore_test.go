package selection_test

import (
	"fmt"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

func TestCachesFollowARestoreOfEtcd(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	nodes := names("node-1 node-2")
	bed.AddIngressNodes(nodes...)
	bed.SetIngress("shop", "shop.cern.ch")
	startLeader(bed, "node-1")
	bed.StartAgents("node-2")
	bed.WaitFor(testbed.Numbered(names("shop"), nodes...))
	keepInDNS(t, bed.Cloud, 2, "shop")

	// advance edits an Ingress, so that its watchers learn the revision, until that is past the given one.
	advance := func(past int) (revision int) {
		t.Helper()
		for i := 0; revision <= past; i++ {
			bed.ApplyIngress(annotated(ingress("shop", ""), "edit", fmt.Sprint(past, "-", i)))
			shop, err := bed.Client.NetworkingV1().Ingresses(metav1.NamespaceDefault).Get(t.Context(), "shop", metav1.GetOptions{})
			bed.Must(err)
			revision, err = strconv.Atoi(shop.ResourceVersion)
			bed.Must(err)
		}
		return revision
	}
	// loseHistory makes a backup and goes on from it, and returns the revision reached.
	loseHistory := func(published string) int {
		t.Helper()
		bed.Must(bed.Backup())
		revision := advance(advance(0) + 100)
		bed.AddNode(testbed.Node{Name: fmt.Sprint("lost-", revision)})
		bed.SetIngress("lost", "lost.cern.ch")
		bed.WaitFor(testbed.Numbered(names(published+" lost"), nodes...))
		return revision
	}
	wantMended := func(published string) {
		t.Helper()
		bed.WaitFor(testbed.Numbered(names(published), nodes...))
		bed.Eventually("a leader that sees the restored cluster", func() error {
			for _, node := range nodes {
				if m := bed.Metrics(node); m["landb_nodes_managed_total"] == 2 && int(m["landb_aliases_desired_total"]) == len(names(published)) {
					return nil
				}
			}
			return fmt.Errorf("none counts 2 Nodes and %q", published)
		})
	}

	t.Log("The revision is back, and past the old one, before the agents can look.")
	revision := loseHistory("shop")
	for _, node := range nodes {
		bed.Agent(node).Pause()
	}
	bed.Must(bed.Restore(t.Context()))
	bed.SetIngress("blog", "blog.cern.ch")
	advance(revision + 20)
	for _, node := range nodes {
		bed.Agent(node).Resume()
	}
	wantMended("shop blog")

	t.Log("The revision stays behind.")
	loseHistory("shop blog")
	bed.Must(bed.Restore(t.Context()))
	bed.SetIngress("wiki", "wiki.cern.ch")
	wantMended("shop blog wiki")
}
