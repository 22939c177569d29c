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
	socket := flag.String("send", "", "send the arguments as a command to the playground at this `socket`")
	flag.Parse()

	if *socket != "" {
		if err := send(*socket, flag.Args()); err != nil {
			fmt.Fprintln(os.Stderr, "playground:", err)
			os.Exit(1)
		}
	} else if err := run(s); err != nil {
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
	if s.playground || s.handSet {
		return play(ctx, s)
	}
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer plane.Stop()
	bed, err := testbed.New(ctx, plane, testbed.Options{Binary: s.binary})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()

	fmt.Println("The agents have no settings, except that waits of minutes take a second or two.")
	if err = tell(ctx, bed); err != nil && ctx.Err() == nil {
		for _, agent := range bed.Agents() {
			fmt.Fprintf(os.Stderr, "\nLog of the agent of %s:\n%s", agent.Node, agent.Log())
		}
	}
	return err
}
