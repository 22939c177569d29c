package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/settings"
)

func newRoot(binary, line string) (*commandLine, *cobra.Command) {
	l := &commandLine{Options: command.Options{Settings: settings.New()}}
	return l, l.root(binary, strings.Fields(line))
}

func TestFlagsStandAnywhereOnTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"--yes release --cluster-gone":                   `release [] "" yes gone`,
		"-o JSON --dry-run status a b":                   `status [a b] "" json`,
		"--undo withdraw a --dns-lag=1s b":               `withdraw [a b] "" undo`,
		"-l pool=old withdraw --force":                   `withdraw [] "pool=old" force`,
		"--all withdraw --dns-server 127.0.0.1:53 -n ns": `withdraw [] "" all`,
	} {
		l, root := newRoot("landb-alias-agent", line)
		var got string
		for _, cmd := range root.Commands() {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error {
				got = fmt.Sprintf("%s %v %q", cmd.Name(), l.Nodes, l.Selector)
				for i, set := range []bool{l.JSON, l.Yes, l.Undo, l.All, l.Force, l.ClusterGone} {
					if set {
						got += " " + strings.Fields("json yes undo all force gone")[i]
					}
				}
				return nil
			}
		}
		if err := root.Execute(); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", line, got, err, want)
		}
	}
}

func TestUsageErrorsNameTheCause(t *testing.T) {
	const whichNodes = "withdraw takes the names of Nodes, or -l SELECTOR, or --all"
	for line, want := range map[string]string{
		"plna":                             `unknown command "plna"`,
		"plan --nope":                      "unknown flag: --nope; see --help",
		"plan --yes":                       "plan takes no --yes",
		"--force release":                  "release takes no --force",
		"-o json":                          "takes no --output",
		"plan -o yaml":                     "must be table or json",
		"plan shop":                        "plan takes no argument",
		"explain":                          "explain takes one host",
		"explain a --dns-server=127.0.0.1": "must be HOST:PORT",
		"completion csh":                   "bash, zsh or fish",
		"withdraw":                         whichNodes,
		"withdraw --selector=":             whichNodes,
		"withdraw a --all":                 whichNodes,
		"withdraw a -l b":                  whichNodes,
		"withdraw -l b --all":              whichNodes,
	} {
		t.Setenv("LANDB_PROVIDER", "none") // so that a line which is let through runs nothing
		if _, root := newRoot("landb-alias-agent", line); !strings.Contains(fmt.Sprint(root.Execute()), want) {
			t.Errorf("%s: want %q", line, want)
		}
	}
}

func TestHelpAndCompletionShowWhatACommandTakes(t *testing.T) {
	for _, tc := range []struct{ binary, line, has, lacks string }{
		{"landb-alias-agent", "--help", "--serving-ports", "--yes"},
		{"landb-alias-agent", "--help release", "--cluster-gone", "--serving-ports"},
		{"landb-alias-agent", "help withdraw", "--dns-lag time", "--yes"},
		{"kubectl-landb", "", "kubectl landb withdraw NODE...", "run the agent"},
		{"kubectl-landb", "explain -h", "kubectl landb explain myapp", "landb-alias-agent"},
		{"kubectl_complete-landb", "withdraw --", "--undo", "--yes"},
		{"kubectl_complete-landb", "status -o j", "json", "yaml"},
	} {
		_, root := newRoot(tc.binary, tc.line)
		var out strings.Builder
		root.SetOut(&out)
		root.SetErr(&out)
		if err := root.Execute(); err != nil || !strings.Contains(out.String(), tc.has) || strings.Contains(out.String(), tc.lacks) {
			t.Errorf("%s %s: %v; want %q and no %q in:\n%s", tc.binary, tc.line, err, tc.has, tc.lacks, &out)
		}
	}
}
