// Package cli reads the command line, and runs the agent or one command.
package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/settings"
)

// The names under which the binary may be run. kubectl looks for the last two.
const (
	ownName       = "landb-alias-agent"
	pluginName    = "kubectl-landb"
	completerName = "kubectl_complete-landb"
)

// Main returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer klog.Flush()
	line := newCommandLine(filepath.Base(os.Args[0]))
	code, err := line.run(ctx, args)
	if err != nil {
		for text := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, line.program()+":", command.Printable(text))
		}
		return int(command.Failed)
	}
	return int(code)
}

// commandLine is every flag, and where its value goes.
type commandLine struct {
	command.Options
	binary string
	// own has the commands' flags. They stay apart from the settings, so that no variable can say --yes.
	own, general  *pflag.FlagSet
	output        string
	help, version bool
}

func newCommandLine(binary string) *commandLine {
	l := &commandLine{
		Options: command.Options{Settings: settings.New()}, binary: binary,
		own: pflag.NewFlagSet("commands", pflag.ContinueOnError), general: pflag.NewFlagSet("general", pflag.ContinueOnError),
	}
	l.own.StringVarP(&l.output, "output", "o", "table", "the `format`: table or json")
	l.own.BoolVar(&l.Resolve, "resolve", false, "also ask DNS")
	l.own.BoolVar(&l.Yes, "yes", false, "really remove the keys")
	l.own.DurationVar(&l.Timeout, "timeout", 5*time.Minute, "the `time` within which the names must leave the server")
	l.own.BoolVar(&l.Undo, "undo", false, "remove the annotation, so that the names return")
	l.general.BoolVarP(&l.help, "help", "h", false, "show this help")
	l.general.BoolVar(&l.version, "version", false, "print the build, as the version command does")
	return l
}

func (l *commandLine) isPlugin() bool { return l.binary == pluginName }

// program is what the user types to run the binary.
func (l *commandLine) program() string {
	if l.isPlugin() {
		return "kubectl landb"
	}
	return ownName
}

func (l *commandLine) run(ctx context.Context, args []string) (command.Code, error) {
	if l.binary == completerName {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if len(args) > 0 && slices.Contains([]string{cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, args[0]) {
		return command.Fine, l.complete(args)
	}
	v, name, args, err := l.parse(args)
	switch {
	case err != nil:
		return 0, err
	case l.help:
		return 0, l.printHelp(v, name)
	case name == completion:
		return 0, l.printCompletion(args)
	}
	if err := l.check(v, name, args); err != nil {
		return 0, err
	}
	if v.standsAlone {
		return v.run(ctx, l.Options)
	}
	if err := l.ReadEnvironment(os.Environ()); err != nil {
		return 0, err
	}
	logger, err := l.StartLogging()
	if err != nil {
		return 0, err
	}
	return v.run(klog.NewContext(ctx, logger), l.Options)
}

// parse takes flags before and after the command's name, and returns the command's arguments.
func (l *commandLine) parse(args []string) (_ verb, name string, _ []string, _ error) {
	all := pflag.NewFlagSet("all", pflag.ContinueOnError)
	for _, flags := range []*pflag.FlagSet{l.Flags, l.own, l.general} {
		all.AddFlagSet(flags)
	}
	if err := all.Parse(args); err != nil {
		return verb{}, "", nil, fmt.Errorf("%w; see --help", err)
	}
	if args = all.Args(); all.Arg(0) == "help" {
		l.help, args = true, args[1:]
	}
	if l.version {
		args = []string{"version"}
	}
	if len(args) == 0 {
		l.help = l.help || l.isPlugin() // a plug-in never runs the agent
		return agent, theAgent, nil, nil
	}
	v, known := verbs[args[0]]
	if !known {
		return v, "", nil, fmt.Errorf("unknown command %q; there are %s", args[0], strings.Join(slices.Sorted(maps.Keys(verbs)), ", "))
	}
	return v, args[0], args[1:], nil
}

// check puts the argument among the options, and refuses what the command does not take.
func (l *commandLine) check(v verb, name string, args []string) error {
	var stray string
	l.own.VisitAll(func(f *pflag.Flag) {
		if f.Changed && !slices.Contains(v.flags, f.Name) {
			stray = f.Name
		}
	})
	l.JSON, l.Resolve = strings.EqualFold(l.output, "json"), l.Resolve || l.DNSServer != ""
	switch {
	case stray != "":
		return fmt.Errorf("%s takes no --%s; see --help", name, stray)
	case !l.JSON && !strings.EqualFold(l.output, "table"):
		return fmt.Errorf("--output must be table or json, not %q", l.output)
	case v.takes != noArgument && len(args) != 1:
		return fmt.Errorf("%s takes %s", name, v.takes)
	case v.takes == aHost:
		l.Host = args[0]
	case v.takes == aNode:
		l.Nodes = args
	case len(args) > 0:
		return fmt.Errorf("%s takes no argument, but got %q", name, args[0])
	}
	return nil
}

// flagsOf returns the flags that a command takes besides the settings.
func (l *commandLine) flagsOf(v verb) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range v.flags {
		flags.AddFlag(l.own.Lookup(name))
	}
	return flags
}
