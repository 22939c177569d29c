// Realcloud runs real agents, on a throwaway control plane, against a real
// Keystone and Nova. It publishes, renumbers and clears an alias and a set on
// three scratch servers, and checks each step on the cloud.
//
//	realcloud (-cloud-conf FILE | -openrc FILE) -set NAME SERVER SERVER SERVER
//
// The credentials are only ever those in FILE. A server that already carries an
// alias, a set or an owner is taken to be in use, and nothing is run.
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
	cloudConf, openrc string
	set               string
	binary            string
	servers           []string
}

func main() {
	var s settings
	flag.StringVar(&s.cloudConf, "cloud-conf", "", "a cloud.conf `file`, which the agents get as their Secret")
	flag.StringVar(&s.openrc, "openrc", "", "an openrc `file`, whose OS_* variables the agents get")
	flag.StringVar(&s.set, "set", "", "a LANDB set that the servers may join; a set can open the site firewall")
	flag.StringVar(&s.binary, "binary", "", "the agent to run (default: build it)")
	flag.Parse()
	s.servers = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "realcloud:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) (err error) {
	switch {
	case (s.cloudConf == "") == (s.openrc == ""):
		return errors.New("give either -cloud-conf or -openrc")
	case s.set == "":
		return errors.New("give -set")
	case len(s.servers) != 3:
		return errors.New("name three scratch servers, after the flags")
	}
	login, err := readLogin(ctx, s)
	if err != nil {
		return err
	}
	cloud, err := openCloud(ctx, login, s.servers)
	if err != nil {
		return err
	}

	var remove func()
	if s.binary, remove, err = testbed.Binary(ctx, s.binary); err != nil {
		return err
	}
	defer remove()
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer plane.Stop()
	bed, err := testbed.New(ctx, plane, testbed.Options{Binary: s.binary, Env: login.overrides()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bed.Close(), cloud.wipe(context.WithoutCancel(ctx), bed.ClusterID)) }()
	if err := bed.SetCloudConfig(ctx, map[string]string{"cloud.conf": string(login.cloudConf)}); err != nil {
		return err
	}

	if err = exercise(ctx, bed, cloud, s.set); err != nil {
		for _, agent := range bed.Agents() {
			fmt.Fprintf(os.Stderr, "Log of the agent of %s:\n%s\n", agent.Node, agent.Log())
		}
	}
	return err
}
