// Demo runs real agents on a local cluster and a stand-in for OpenStack. It
// takes the cluster through its life and checks each step, or with -playground
// leaves it up to be tried by hand. Nothing outlives it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

type settings struct {
	playground, handSet bool
	binary              string
}

func main() {
	var s settings
	flag.BoolVar(&s.playground, "playground", false, "leave the cluster up until Ctrl-C")
	flag.BoolVar(&s.handSet, "hand-set", false, "a playground with hand-set aliases and sets, and nothing installed")
	flag.StringVar(&s.binary, "binary", "", "the agent to run (default: build it)")
	flag.Parse()

	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "\nFAILED:", err)
		os.Exit(1)
	}
}

func run(s settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var remove func()
	if s.binary, remove, err = testbed.Binary(ctx, s.binary); err != nil {
		return err
	}
	defer remove()

	fmt.Println("Starting etcd, kube-apiserver and a stand-in for Keystone, Nova and LANDB.")
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer plane.Stop()
	options := testbed.Options{Binary: s.binary, Uninstalled: s.handSet}
	if !s.playground && !s.handSet {
		fmt.Println("The agents have the guarded settings, with no grace for a NotReady node and a removal delay of 2 s.")
		options.Env = []string{"LANDB_NOT_READY_GRACE=0", "LANDB_REMOVAL_DELAY=2s"}
	}
	bed, err := testbed.New(ctx, plane, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()

	if s.playground || s.handSet {
		return play(ctx, bed, s)
	}
	if err = tell(ctx, bed); err != nil && ctx.Err() == nil {
		for _, agent := range bed.Agents() {
			fmt.Fprintf(os.Stderr, "\nLog of the agent of %s:\n%s", agent.Node, agent.Log())
		}
	}
	return err
}
