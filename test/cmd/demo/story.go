package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

const (
	setAnnotation = "landb.cern.ch/set"
	databaseSet   = "DB CLIENTS"
	heldEvents    = "get events -o custom-columns=:.message --field-selector reason=RemovalHeld,involvedObject.name="
)

// step is something that happens to the cluster, and where that must end.
type step struct {
	title, note string
	do          func() error
	// names must each resolve to just these nodes, numbered in this order from first.
	names, nodes []string
	first        int
	// handSet means that the worker's server has not been taken over.
	handSet bool
	// show is a kubectl command whose output the step prints.
	show string
}

func story(ctx context.Context, c *cluster) []step {
	bed := c.bed
	names, three := []string{"shop", "wiki"}, []string{"node-1", "node-2", "node-3"}
	kubectl := func(command string) error {
		_, err := bed.Kubectl(ctx, strings.Fields(command)...)
		return err
	}
	held := func(node string) error {
		_, err := bed.WaitForEvent(ctx, "Node/"+node+" RemovalHeld")
		return err
	}
	return []step{{
		title: "Install on three ingress nodes, and a worker whose LANDB set was set by hand",
		note:  "Kubernetes does not explain the set, so it is held. plain-vm shares the project, and is no part of the cluster.",
		do: func() error {
			_, err := bed.AddNode(ctx, testbed.Node{Name: "worker-1", Metadata: map[string]string{testbed.SetKey: databaseSet}})
			if err := errors.Join(err, bed.AddIngressNodes(ctx, "node-1", "node-2", "node-3")); err != nil {
				return err
			}
			// node-1 is given time to win, so that every run tells the same story.
			if err := bed.StartAgents(ctx, "node-1"); err != nil {
				return err
			}
			if _, err := bed.WaitForLeader(ctx); err != nil {
				return err
			}
			return errors.Join(bed.StartAgents(ctx, "node-2", "node-3", "worker-1"), held("worker-1"))
		},
		handSet: true, show: heldEvents + "worker-1",
	}, {
		title: "Declare the set, and create Ingresses for shop.cern.ch, wiki.cern.ch and shop.example.org",
		note:  "The hold ends. Each ingress node publishes the cern.ch names under a number of its own.",
		do: func() error {
			return errors.Join(bed.Annotate(ctx, "worker-1", setAnnotation+"="+databaseSet),
				bed.SetIngress(ctx, "shop", "shop.cern.ch", "shop.example.org"), bed.SetIngress(ctx, "wiki", "wiki.cern.ch"),
				kubectl("wait --for=create landbalias/shop"), kubectl("wait --for=create landbalias/wiki"),
				kubectl("wait --for=jsonpath={.status.carried}=3/3 landbalias/shop landbalias/wiki"),
				kubectl("wait --for=condition=InDNS --timeout=1m landbalias/shop landbalias/wiki"))
		},
		names: names, nodes: three, show: "get landbaliases",
	}, {
		title: "Drain node-3",
		note:  "It leaves DNS while it still serves, having seen that others carry the names. No other server is written to.",
		do:    func() error { return kubectl("drain node-3") },
		names: names, nodes: three[:2],
	}, {
		title: "Uncordon node-3",
		note:  "It returns under the number that it kept.",
		do:    func() error { return kubectl("uncordon node-3") },
		names: names, nodes: three,
	}, {
		title: "Mistype the label of every ingress node",
		note:  "A node lets go only of what an ingress node has published, so the last one holds both names, and says so.",
		do: func() error {
			// One by one, so that every run tells the same story.
			for i := 2; i >= 0; i-- {
				if err := errors.Join(bed.Label(ctx, three[i], "role=ingres"), bed.WaitFor(ctx, step{names: names, nodes: three[:max(i, 1)]}.state())); err != nil {
					return err
				}
			}
			return held("node-1")
		},
		names: names, nodes: three[:1], show: heldEvents + "node-1",
	}, {
		title: "Mend the label",
		note:  "The hold ends with its cause. Neither name has left DNS.",
		do:    func() error { return kubectl("label --overwrite node node-1 node-2 node-3 role=ingress") },
		names: names, nodes: three,
	}, {
		title: "Add node-0, whose ingress controller does not listen yet",
		note:  "It stays out of DNS. It sorts first, so the others move up, and none leaves DNS on the way.",
		do: func() error {
			_, err := bed.AddNode(ctx, testbed.Node{Name: "node-0", Ingress: true, NotServing: true})
			if err := errors.Join(err, c.closePort(ctx, "node-0"), bed.StartAgents(ctx, "node-0")); err != nil {
				return err
			}
			return bed.Agent("node-0").WaitForMetrics(ctx, testbed.Metrics{"landb_node_serving": 0, "landb_node_withdrawn": 1})
		},
		names: names, nodes: three, first: 1,
	}, {
		title: "Its port opens",
		note:  "Now it takes the names.",
		do:    func() error { return c.openPort(ctx, "node-0") },
		names: names, nodes: []string{"node-0", "node-1", "node-2", "node-3"},
	}, {
		title: "node-2 fails, and its agent with it",
		note:  "After the grace the leader clears its server, and node-3 closes the gap.",
		do: func() error {
			bed.Agent("node-2").Kill()
			return bed.SetReady(ctx, "node-2", false)
		},
		names: names, nodes: []string{"node-0", "node-1", "node-3"},
	}, {
		title: "Delete node-3 together with its agent",
		note:  "The server lives on, and the leader clears it.",
		do: func() error {
			bed.Agent("node-3").Kill()
			return bed.DeleteNode(ctx, "node-3")
		},
		names: names, nodes: []string{"node-0", "node-1"},
	}, {
		title: "node-2 comes back",
		note:  "Its new agent publishes the names again.",
		do: func() error {
			if err := bed.SetReady(ctx, "node-2", true); err != nil {
				return err
			}
			return bed.StartAgents(ctx, "node-2")
		},
		names: names, nodes: []string{"node-0", "node-1", "node-2"},
	}, {
		title: "Kill the leader, node-1",
		note:  "Another agent takes over once the Lease has run out, within 40 s, and clears the old leader's server.",
		do: func() error {
			if leader, err := bed.Leader(ctx); err != nil || leader != "node-1" {
				return errors.Join(err, fmt.Errorf("the leader is %q", leader))
			}
			bed.Agent("node-1").Kill()
			return bed.SetReady(ctx, "node-1", false)
		},
		names: names, nodes: []string{"node-0", "node-2"},
	}, {
		title: "Delete the Ingress of wiki.cern.ch",
		note:  "That name goes after the delay, and the other stays.",
		do:    func() error { return bed.DeleteIngress(ctx, "wiki") },
		names: []string{"shop"}, nodes: []string{"node-0", "node-2"},
	}}
}

// tell plays the story, and stops at the first step that ends wrongly.
func tell(ctx context.Context, bed *testbed.Bed) error {
	bystander := addBystander(bed.Cloud)
	before := bystander.Metadata()
	c := newCluster(firstCluster, bed)
	steps := story(ctx, c)
	// Once it has landed, no write may take shop.cern.ch out of DNS.
	var landed, lost atomic.Bool
	bed.Cloud.Observe(func(standin.Write) {
		if len(bed.Cloud.Resolve("shop")) > 0 {
			landed.Store(true)
		} else if landed.Load() {
			lost.Store(true)
		}
	})
	for i, s := range steps {
		fmt.Printf("\n[%d/%d] %s\n      %s\n\n", i+1, len(steps), s.title, s.note)
		start := time.Now()
		if err := s.play(ctx, bed); err != nil {
			return fmt.Errorf("%s: %w", s.title, err)
		}
		took := time.Since(start)
		if after := bystander.Metadata(); !maps.Equal(after, before) {
			return fmt.Errorf("%s: the metadata of %s became %v", s.title, bystander, after)
		}
		if lost.Load() {
			return fmt.Errorf("%s: shop.cern.ch left DNS", s.title)
		}
		view, err := describe(ctx, bed.Cloud, c)
		if err != nil {
			return err
		}
		if s.show != "" {
			out, err := bed.Kubectl(ctx, strings.Fields(s.show)...)
			if err != nil {
				return err
			}
			view += strings.ReplaceAll("\n$ kubectl "+s.show+"\n"+strings.TrimSpace(out), "\n", "\n      ") + "\n"
		}
		fmt.Printf("%s\n      ok, in %.1f s\n", view, took.Seconds())
	}
	fmt.Printf("\nAll %d steps ended as they should. Try it by hand with `make playground`.\n", len(steps))
	return nil
}

func (s step) play(ctx context.Context, bed *testbed.Bed) error {
	if err := s.do(); err != nil {
		return err
	}
	if err := bed.WaitFor(ctx, s.state()); err != nil {
		return err
	}
	for _, name := range s.names {
		var got []string
		for _, server := range resolve(bed.Cloud, name) {
			got = append(got, server.Name)
		}
		if !slices.Equal(got, s.nodes) {
			return fmt.Errorf("%s.cern.ch resolves to %q, want %q", name, strings.Join(got, ","), strings.Join(s.nodes, ","))
		}
	}
	return nil
}

func (s step) state() testbed.State {
	want := testbed.State{"worker-1": {Sets: databaseSet, Unmarked: s.handSet}}
	for i, node := range s.nodes {
		want[node] = testbed.Aliases(s.first+i, s.names...)
	}
	return want
}

// addBystander adds a server that the agents must leave alone.
func addBystander(cloud *standin.Cloud) *standin.Server {
	server := cloud.AddServer("plain-vm")
	server.SetMetadata(map[string]string{testbed.AliasKey: "printer"})
	return server
}
