package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"landb-alias-agent/test/internal/testbed"
)

func exercise(ctx context.Context, bed *testbed.Bed, cloud *cloud, set string) error {
	first, second, third := cloud.servers[0].node, cloud.servers[1].node, cloud.servers[2].node
	for _, s := range cloud.servers {
		if _, err := bed.AddNode(ctx, testbed.Node{Name: s.node, Ingress: true, NoProviderID: true}); err != nil {
			return err
		}
		if s.node == third {
			continue // its server is found by name
		}
		if _, err := bed.Kubectl(ctx, "patch", "node", s.node, "--patch", fmt.Sprintf(`{"spec":{"providerID":"openstack:///%s"}}`, s.id)); err != nil {
			return err
		}
	}
	// The leader must be an agent that outlives the others.
	if err := bed.StartAgents(ctx, second); err != nil {
		return err
	}
	if _, err := bed.WaitForLeader(ctx); err != nil {
		return err
	}
	if err := bed.StartAgents(ctx, first, third); err != nil {
		return err
	}

	// Names are site-wide, so this one must be nobody's.
	name := "landb-test-" + strings.ToLower(rand.Text()[:12])
	alias := func(number int) testbed.Carried { return testbed.Aliases(number, name) }
	join := func(node string) error { return bed.Annotate(ctx, node, "landb.cern.ch/set="+set) }
	for _, step := range []struct {
		what string
		do   func() error
		want testbed.State
	}{
		{
			"an Ingress is published on every node",
			func() error { return bed.SetIngress(ctx, "test", name+".cern.ch") },
			testbed.State{first: alias(0), second: alias(1), third: alias(2)},
		},
		{
			"two nodes join a set",
			func() error { return errors.Join(join(first), join(second)) },
			testbed.State{first: alias(0).InSets(set), second: alias(1).InSets(set), third: alias(2)},
		},
		{
			"a node whose port closes gives up the alias, and keeps its set and its number",
			func() error { return bed.SetServing(first, false) },
			testbed.State{first: {Sets: set}, second: alias(1).InSets(set), third: alias(2)},
		},
		{
			"its port opens",
			func() error { return bed.SetServing(first, true) },
			testbed.State{first: alias(0).InSets(set), second: alias(1).InSets(set), third: alias(2)},
		},
		{
			"a NotReady node is cleared, and the others move up",
			func() error { return bed.SetReady(ctx, first, false) },
			testbed.State{second: alias(0).InSets(set), third: alias(1)},
		},
		{
			"it returns, and the others make room",
			func() error { return bed.SetReady(ctx, first, true) },
			testbed.State{first: alias(0).InSets(set), second: alias(1).InSets(set), third: alias(2)},
		},
		{
			"the leader clears a Node that is deleted with its agent",
			func() error { bed.Agent(first).Kill(); return bed.DeleteNode(ctx, first) },
			testbed.State{second: alias(0).InSets(set), third: alias(1)},
		},
		{
			"the alias goes with its Ingress",
			func() error { return bed.DeleteIngress(ctx, "test") },
			testbed.State{second: {Sets: set}},
		},
		{
			"the set goes with its annotation, and the owner key after it",
			func() error { return bed.Annotate(ctx, second, "landb.cern.ch/set-") },
			testbed.State{},
		},
	} {
		if err := step.do(); err != nil {
			return err
		}
		if err := bed.Eventually(ctx, "the step: "+step.what, func() error { return cloud.check(ctx, step.want, bed.ClusterID) }); err != nil {
			return err
		}
		fmt.Println("ok  ", step.what)
	}
	return nil
}
