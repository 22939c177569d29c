// Realcloud runs real agents, on a throwaway control plane, against a real
// Keystone and Nova. It publishes, renumbers and clears an alias and a set on
// three scratch servers, and checks each step on the cloud. The agents have the
// default settings, with the test bed's short waits.
//
//	realcloud CREDENTIALS -set NAME SERVER SERVER SERVER
//	realcloud CREDENTIALS -calls-only SERVER...
//
// The second form starts no agent: it logs in, and makes each call once.
// CREDENTIALS is -cloud-conf FILE, -secret DIR or -openrc FILE, and no others
// are ever used. A server that already carries an alias, a set or an owner is
// taken to be in use, and nothing is run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

type settings struct {
	cloudConf, openrc string
	secretDir         string
	callsOnly         bool
	set               string
	binary            string
	servers           []string
}

func main() {
	var s settings
	flag.StringVar(&s.cloudConf, "cloud-conf", "", "a cloud.conf `file`, which the agents get as their Secret")
	flag.StringVar(&s.secretDir, "secret", "", "a `directory` whose files are the keys of the agents' Secret")
	flag.BoolVar(&s.callsOnly, "calls-only", false, "only log in and make each call once, with a key that LANDB does not read")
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
	case len(slices.DeleteFunc([]string{s.cloudConf, s.secretDir, s.openrc}, func(path string) bool { return path == "" })) != 1:
		return errors.New("give one of -cloud-conf, -secret and -openrc")
	case s.callsOnly && len(s.servers) == 0:
		return errors.New("name a scratch server, after the flags")
	case s.callsOnly:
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
	if s.callsOnly {
		return cloud.tryCalls(ctx)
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
	if err := bed.SetCloudConfig(ctx, login.secret); err != nil {
		return err
	}

	if err = exercise(ctx, bed, cloud, s.set); err != nil {
		for _, agent := range bed.Agents() {
			fmt.Fprintf(os.Stderr, "Log of the agent of %s:\n%s\n", agent.Node, agent.Log())
		}
	}
	return err
}
