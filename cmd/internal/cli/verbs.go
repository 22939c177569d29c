package cli

import (
	"context"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/daemon"
)

// verb is one thing that the program can be asked to do.
type verb struct {
	run       func(context.Context, command.Options) (command.Code, error)
	flags     []string
	takesHost bool
	// standsAlone is set if no setting matters, so that a wrong variable cannot stop the command.
	standsAlone bool
	help        string
}

var agent = verb{
	run: func(ctx context.Context, o command.Options) (command.Code, error) {
		return 0, daemon.Run(ctx, o.Settings)
	},
	help: `Keeps the LANDB aliases and sets of a cluster's OpenStack servers true to Kubernetes.

Usage:
  landb-alias-agent [flags]         run the agent of one node
  landb-alias-agent plan            show what the agents would change
  landb-alias-agent explain HOST    find out why a name is, or is not, in DNS
  landb-alias-agent release         after uninstalling, clear this cluster's servers
  landb-alias-agent version

Examples:
  landb-alias-agent plan --cloud-config-secret=kube-system/cloud-config
  landb-alias-agent explain --help

Settings, each also a variable, such as LANDB_NODE_NAME for --node-name:
`}

var verbs = map[string]verb{
	"plan": {run: command.Plan, flags: []string{"output"}, help: `Usage: landb-alias-agent plan [flags]

Shows what the agents would add and remove, and how to keep what was set by hand.
It only reads. Exits 0 in sync, 2 with changes, 1 on error.

Examples:
  landb-alias-agent plan --cloud-config-secret=kube-system/cloud-config
  kubectl -n landb-system exec daemonset/landb-alias-agent -- landb-alias-agent plan
`},
	"explain": {run: command.Explain, flags: []string{"output", "resolve", "dns-server"}, takesHost: true, help: `Usage: landb-alias-agent explain HOST [flags]

Follows a name from Kubernetes to DNS, and says what to do about the first broken step.
It only reads. Exits 0 if no step is broken, 2 if one is, 1 on error.

Examples:
  landb-alias-agent explain myapp
  landb-alias-agent explain https://myapp.cern.ch/login --resolve
`},
	"release": {run: command.Release, flags: []string{"output", "yes"}, help: `Usage: landb-alias-agent release [flags]

Removes every alias and set from the servers marked with this cluster's id, which
takes their names out of DNS. Refuses while agents run. Exits 0, or 1 on error.

Examples:
  landb-alias-agent release          # only shows what would go
  landb-alias-agent release --yes
`},
	"version": {run: command.Version, flags: []string{"output"}, standsAlone: true, help: `Usage: landb-alias-agent version [flags]

Examples:
  landb-alias-agent version -o json
`},
}
