package cli

import (
	"context"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/daemon"
)

// verb is one thing that the program can be asked to do.
type verb struct {
	run   func(context.Context, command.Options) (command.Code, error)
	flags []string
	takes argument
	// standsAlone is set if no setting matters, so that a wrong variable cannot stop the command.
	standsAlone bool
	// In help, PROGRAM stands for what the user types to run the binary.
	summary, help string
}

// argument is what follows a command's name, in the words of a usage error.
type argument string

const (
	noArgument argument = ""
	aHost      argument = "one host, such as myapp.cern.ch"
	aNode      argument = "the name of one Node"
	aShell     argument = "one shell: bash, zsh or fish"
)

var placeholders = map[argument]string{aHost: " HOST", aNode: " NODE", aShell: " SHELL"}

const (
	theAgent   = "the agent"
	completion = "completion"
)

var agent = verb{
	run: func(ctx context.Context, o command.Options) (command.Code, error) {
		return 0, daemon.Run(ctx, o.Settings)
	},
	help: `Keeps the LANDB aliases and sets of a cluster's OpenStack servers true to Kubernetes.
%s

Usage:
%s
Examples:
  PROGRAM plan --cloud-config-secret=kube-system/cloud-config
  PROGRAM explain --help

Flags:
%s
Settings, each also a variable, such as LANDB_NODE_NAME for --node-name. Every command
but release takes those that decide what is published from the agents, unless given:
%s`,
}

var verbs = map[string]verb{
	"plan": {run: command.Plan, flags: []string{"output"}, summary: "show what the agents would change", help: `Usage: PROGRAM plan [flags]

Shows what the agents would add and remove, and how to keep what was set by hand.
It only reads. Exits 0 in sync, 2 with changes or a held removal, 1 on error.

Examples:
  PROGRAM plan --cloud-config-secret=kube-system/cloud-config
  kubectl -n landb-system exec daemonset/landb-alias-agent -- landb-alias-agent plan
`},
	"explain": {
		run: command.Explain, flags: []string{"output", "resolve"}, takes: aHost,
		summary: "find out why a name is, or is not, in DNS", help: `Usage: PROGRAM explain HOST [flags]

Follows a name from Kubernetes to DNS, and says what to do about the first broken step.
It only reads. Exits 0 if no step is broken, 2 if one is, 1 on error.

Examples:
  PROGRAM explain myapp
  PROGRAM explain https://myapp.cern.ch/login --resolve
`,
	},
	"status": {run: command.Status, flags: []string{"output"}, summary: "list every name and ingress node, from Kubernetes alone", help: `Usage: PROGRAM status [flags]

Lists every name with its objects, nodes and state, then each ingress node, and the leader.
It reads the agents' reports, and needs no OpenStack credentials. Exits 0 if every admitted
name is on all the nodes that should carry it and nothing is held, 2 if not, 1 on error.

Examples:
  PROGRAM status
  PROGRAM status -o json
`},
	"withdraw": {
		run: command.Withdraw, flags: []string{"output", "timeout", "resolve", "undo"}, takes: aNode,
		summary: "take a node out of DNS ahead of a drain", help: `Usage: PROGRAM withdraw NODE [flags]

Annotates the Node, waits until its server has let go of the shared names, and then waits
out --dns-lag, or with --resolve until DNS no longer gives the node's address. It needs your
right to patch the Node, and no OpenStack credentials. The annotation stays until --undo.
Exits 0 when the node can be drained, 2 if the names do not go or come back, 1 on error.

Examples:
  PROGRAM withdraw node-1 && kubectl drain node-1 --ignore-daemonsets
  PROGRAM withdraw node-1 --undo
`,
	},
	"release": {run: command.Release, flags: []string{"output", "yes"}, summary: "after uninstalling, clear this cluster's servers", help: `Usage: PROGRAM release [flags]

Removes every alias and set from the servers marked with this cluster's id, which
takes their names out of DNS. Refuses while agents run. Exits 0, or 1 on error.

Examples:
  PROGRAM release          # only shows what would go
  PROGRAM release --yes
`},
	"version": {run: command.Version, flags: []string{"output"}, standsAlone: true, summary: "print the build", help: `Usage: PROGRAM version [flags]

Examples:
  PROGRAM version -o json
`},
	completion: {takes: aShell, standsAlone: true, summary: "print the completion script of bash, zsh or fish", help: `Usage: PROGRAM completion bash|zsh|fish

Prints a script that completes commands and flags. kubectl completes "kubectl landb"
by itself, once the binary is also linked as kubectl_complete-landb on your PATH.

Examples:
  source <(PROGRAM completion bash)
  PROGRAM completion fish | source
`},
}
