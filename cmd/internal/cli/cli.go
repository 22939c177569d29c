// Package cli reads the command line, and runs the agent or one command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/daemon"
	"landb-alias-agent/cmd/internal/settings"
)

// usage is no template: text/template has the linker keep every exported method, which costs each agent 8 MiB.
func usage(cmd *cobra.Command) error {
	lines := []string{"Usage:", cmd.UseLine()}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			lines = append(lines, fmt.Sprintf("%-44s %s", sub.UseLine(), sub.Short))
		}
	}
	text := strings.Join(lines, "\n  ")
	if cmd.Example != "" {
		text += "\n\nExamples:\n" + cmd.Example
	}
	text += "\n\nFlags:\n" + cmd.LocalNonPersistentFlags().FlagUsages() + cmd.Annotations["settings"] + "\n"
	if cmd.HasParent() {
		text += "The agent's settings apply too, with --kubeconfig and --context: see " + cmd.Root().DisplayName() + " --help.\n"
	} else {
		text += "Settings, each also a variable, such as LANDB_NODE_NAME for --node-name. Every command\n" +
			"but release takes those that decide what is published from the agents, unless given:\n" + cmd.PersistentFlags().FlagUsages()
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text)
	return err
}

// Main takes the program's name and arguments, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer klog.Flush()
	line := &commandLine{Options: command.Options{Settings: settings.New()}}
	root := line.root(filepath.Base(args[0]), args[1:])
	if err := root.ExecuteContext(ctx); err != nil {
		for text := range strings.FieldsFuncSeq(err.Error(), func(r rune) bool { return r == '\n' }) {
			fmt.Fprintln(os.Stderr, root.DisplayName()+":", command.Printable(strings.TrimSpace(text)))
		}
		return int(command.Failed)
	}
	return int(line.code)
}

// commandLine is where the flags' values go, and the exit code.
type commandLine struct {
	command.Options
	version bool
	code    command.Code
}

func (l *commandLine) root(binary string, args []string) *cobra.Command {
	root := &cobra.Command{
		Use: "landb-alias-agent", SilenceErrors: true, SilenceUsage: true,
		Long: "Keeps the LANDB aliases and sets of a cluster's OpenStack servers true to Kubernetes.\n",
		RunE: l.runAgent,
	}
	switch binary { // kubectl looks for these two
	case "kubectl_complete-landb":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-landb":
		root.Use, root.Annotations = binary, map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl landb"}
		root.Long += `This is landb-alias-agent as a kubectl plug-in. Give flags after "landb".`
	default:
		root.Long += "Give no command to run the agent of one node. Linked as kubectl-landb on your\nPATH, this is the plug-in: kubectl landb COMMAND."
	}
	root.Example = examples(root, "plan --cloud-config-secret=kube-system/cloud-config", "explain --help")
	root.SetArgs(args)
	root.SetUsageFunc(usage)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see --help", err) })
	root.Flags().BoolVar(&l.version, "version", false, "print the build, as the version command does")
	root.PersistentFlags().SortFlags = false
	root.PersistentFlags().AddFlagSet(l.Flags)
	// The root knows every command's flags, hidden, or it would read "--yes release" as a flag and its value.
	l.ownFlags().VisitAll(func(f *pflag.Flag) {
		f.Hidden = true
		root.PersistentFlags().AddFlag(f)
	})
	for _, v := range l.verbs() {
		root.AddCommand(l.command(root, v))
	}
	root.InitDefaultHelpFlag()
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // just added
	completion.Short, completion.Args = "print the completion script of bash, zsh or fish", cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion takes one shell: bash, zsh or fish")
	}
	return root
}

func (l *commandLine) command(root *cobra.Command, v verb) *cobra.Command {
	cmd := &cobra.Command{
		Use: v.use, Short: v.short, Long: v.long, Example: examples(root, v.examples...), DisableFlagsInUseLine: true,
		Args: v.args, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return l.run(cmd, v.run) },
	}
	for _, name := range append(v.flags, "output") {
		shown := *root.PersistentFlags().Lookup(name)
		shown.Hidden = false
		cmd.Flags().AddFlag(&shown)
	}
	related := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range v.settings {
		related.AddFlag(l.Flags.Lookup(name))
	}
	cmd.Annotations = map[string]string{"settings": related.FlagUsages()}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func examples(root *cobra.Command, lines ...string) string {
	prefix := "  " + root.DisplayName() + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

func (l *commandLine) runAgent(root *cobra.Command, _ []string) (err error) {
	switch {
	case l.version:
		l.code, err = command.Version(root.Context(), l.Options)
		return err
	case root.Annotations != nil: // a plug-in never runs the agent
		return root.Help()
	}
	return l.run(root, func(ctx context.Context, o command.Options) (command.Code, error) {
		return command.Fine, daemon.Run(ctx, o.Settings)
	})
}

func (l *commandLine) run(cmd *cobra.Command, run func(context.Context, command.Options) (command.Code, error)) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Hidden {
			err = fmt.Errorf("%s takes no --%s; see --help", cmd.Name(), f.Name)
		}
	})
	if err != nil {
		return err
	}
	l.Resolve = l.Resolve || l.DNSServer != "" // before the variables: an agent's own asks for nothing
	ctx := cmd.Context()
	if cmd.Name() != "version" { // which no wrong variable may stop
		if err := l.ReadEnvironment(os.Environ()); err != nil {
			return err
		}
		logger, err := l.StartLogging()
		if err != nil {
			return err
		}
		ctx = klog.NewContext(ctx, logger)
	}
	l.code, err = run(ctx, l.Options)
	return err
}
