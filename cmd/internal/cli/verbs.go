package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"landb-alias-agent/cmd/internal/command"
)

// verb is one command.
type verb struct {
	use, short, long string
	examples         []string
	// flags are those of ownFlags that it takes, besides --output. Its help also shows these settings.
	flags, settings []string
	args            cobra.PositionalArgs
	run             func(context.Context, command.Options) (command.Code, error)
}

// ownFlags stay apart from the settings, so that no variable can say --yes.
func (l *commandLine) ownFlags() *pflag.FlagSet {
	f := pflag.NewFlagSet("commands", pflag.ContinueOnError)
	f.FuncP("output", "o", "the `format`: table, the default, or json", func(format string) error {
		if l.JSON = strings.EqualFold(format, "json"); !l.JSON && !strings.EqualFold(format, "table") {
			return errors.New("it must be table or json")
		}
		return nil
	})
	f.BoolVar(&l.Resolve, "resolve", false, "also ask DNS")
	f.BoolVar(&l.Yes, "yes", false, "do it, rather than only show it")
	f.DurationVar(&l.Timeout, "timeout", 5*time.Minute, "the `time` within which the names must leave the servers")
	f.BoolVar(&l.Undo, "undo", false, "remove the annotation, so that the names return")
	f.StringVarP(&l.Selector, "selector", "l", "", "the Nodes that match this label `selector`")
	f.BoolVar(&l.All, "all", false, "every ingress node, to hand the names to another cluster")
	f.BoolVar(&l.Force, "force", false, "go on though the remaining nodes lack a set, or with --all a name")
	f.BoolVar(&l.ClusterGone, "cluster-gone", false, "ask no cluster, and go by --cluster-id alone")
	return f
}

func (l *commandLine) verbs() []verb {
	return []verb{{
		use: "plan", short: "show what the agents would change", run: command.Plan, args: noArgument,
		long: `Shows what the agents would add and remove, and how to keep what was set by hand.
It only reads. Exits 0 in sync, 2 with changes or a held removal, 1 on error.`,
		examples: []string{"plan --cloud-config-secret=kube-system/cloud-config"},
	}, {
		use: "explain HOST", short: "find out why a name is, or is not, in DNS", run: command.Explain, args: l.oneHost,
		long: `Follows a name from Kubernetes to DNS, and says what to do about the first broken step.
It only reads. Exits 0 if no step is broken, 2 if one is, 1 on error.`,
		flags: []string{"resolve"}, settings: []string{"dns-server"},
		examples: []string{"explain myapp", "explain https://myapp.cern.ch/login --resolve"},
	}, {
		use: "status [NODE...]", short: "list every name and node, from Kubernetes alone", run: command.Status, args: l.anyNodes,
		long: `Lists every name with its objects, nodes and state, then the nodes, and the leader. It reads
the agents' reports, and needs no OpenStack credentials. Exits 0 if a leader is alive, every
name is served by all the nodes that should carry it, every set is there and nothing is held;
2 if not; 1 on error. Given nodes, it judges those alone.`,
		examples: []string{"status", "status node-4 -o json"},
	}, {
		use: "approve [NODE...]", short: "list the held removals, or approve them", run: command.Approve, args: l.anyNodes,
		long: `Lists each held removal with its names, sets and causes. With --yes it annotates the Nodes,
and the agents remove just what is listed. It needs no OpenStack credentials, and for --yes
your right to patch Nodes. Exits 0, or 1 on error.`,
		flags: []string{"yes"}, examples: []string{"approve    # only shows what would go", "approve node-1 --yes"},
	}, {
		use: "withdraw NODE...", short: "take nodes out of DNS ahead of a drain", run: command.Withdraw, args: l.someNodes,
		long: `Annotates the Nodes, waits until their servers have let go of the shared names, and then waits
out --dns-lag, or with --resolve until DNS no longer gives their addresses. It needs your
right to patch Nodes, and no OpenStack credentials. The annotations stay until --undo.
Exits 0 when stopping the machines would harm no shared name, 2 if it would, 1 on error.`,
		flags: []string{"selector", "all", "force", "timeout", "resolve", "undo"}, settings: []string{"dns-lag", "dns-server"},
		examples: []string{"withdraw node-1 && kubectl drain node-1 --ignore-daemonsets", "withdraw -l magnum.openstack.org/nodegroup=old", "withdraw --all --undo"},
	}, {
		use: "release", short: "after uninstalling, clear this cluster's servers", run: command.Release, args: noArgument,
		long: `Removes every alias and set from the servers marked with this cluster's id, which
takes their names out of DNS. Under --cluster-id a Node or Lease must also refer to the
server, unless --cluster-gone is given. Refuses while agents run. Exits 0, or 1 on error.`,
		flags: []string{"yes", "cluster-gone"}, examples: []string{"release    # only shows what would go", "release --yes", "release --cluster-gone --cluster-id=blue --yes"},
	}, {
		use: "version", short: "print the build", run: command.Version, args: noArgument, examples: []string{"version -o json"},
	}}
}

func noArgument(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument, but got %q", cmd.Name(), args[0])
	}
	return nil
}

func (l *commandLine) oneHost(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one host, such as myapp.cern.ch", cmd.Name())
	}
	l.Host = args[0]
	return nil
}

func (l *commandLine) anyNodes(_ *cobra.Command, args []string) error {
	l.Nodes = args
	return nil
}

// someNodes refuses an empty selector, which would match every Node.
func (l *commandLine) someNodes(cmd *cobra.Command, args []string) error {
	named, selected := len(args) > 0, strings.TrimSpace(l.Selector) != ""
	if named && selected || (named || selected) == l.All {
		return fmt.Errorf("%s takes the names of Nodes, or -l SELECTOR, or --all", cmd.Name())
	}
	return l.anyNodes(cmd, args)
}
