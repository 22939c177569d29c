// Package cli reads the command line, and runs the agent or one command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"landb-alias-agent/cmd/internal/command"
	"landb-alias-agent/cmd/internal/settings"
)

// Main returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer klog.Flush()
	code, err := run(ctx, args)
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "landb-alias-agent:", command.Printable(line))
		}
		return int(command.Failed)
	}
	return int(code)
}

func run(ctx context.Context, args []string) (command.Code, error) {
	o := command.Options{Settings: settings.New()}
	// These stay apart from the settings, so that no variable can say --yes.
	own := pflag.NewFlagSet("commands", pflag.ContinueOnError)
	output := own.StringP("output", "o", "table", "the `format`: table or json")
	own.BoolVar(&o.Resolve, "resolve", false, "also check that DNS agrees")
	own.StringVar(&o.DNSServer, "dns-server", "", "ask the DNS server at `HOST:PORT`, not the system's; implies --resolve")
	own.BoolVar(&o.Yes, "yes", false, "really remove the keys")

	all := pflag.NewFlagSet("all", pflag.ContinueOnError)
	all.AddFlagSet(o.Flags)
	all.AddFlagSet(own)
	help := all.BoolP("help", "h", false, "")
	if err := all.Parse(args); err != nil {
		return 0, fmt.Errorf("%w; see --help", err)
	}
	if args = all.Args(); all.Arg(0) == "help" {
		*help, args = true, args[1:]
	}
	v, name := agent, "the agent"
	if len(args) > 0 {
		if v, name, args = verbs[args[0]], args[0], args[1:]; v.run == nil {
			return 0, fmt.Errorf("unknown command %q; there are plan, explain, release and version", name)
		}
	}
	var stray string
	accepted := pflag.NewFlagSet(name, pflag.ContinueOnError)
	own.VisitAll(func(f *pflag.Flag) {
		if slices.Contains(v.flags, f.Name) {
			accepted.AddFlag(f)
		} else if f.Changed {
			stray = f.Name
		}
	})
	o.JSON = strings.EqualFold(*output, "json")
	switch {
	case *help && accepted.HasFlags():
		_, err := fmt.Printf("%s\nFlags:\n%s\nThe agent's settings apply too: see landb-alias-agent --help.\n", v.help, accepted.FlagUsages())
		return 0, err
	case *help:
		_, err := fmt.Printf("%s%s", v.help, o.Flags.FlagUsages())
		return 0, err
	case stray != "":
		return 0, fmt.Errorf("%s takes no --%s; see --help", name, stray)
	case !o.JSON && !strings.EqualFold(*output, "table"):
		return 0, fmt.Errorf("--output must be table or json, not %q", *output)
	case v.takesHost && len(args) != 1:
		return 0, fmt.Errorf("%s takes one host, such as myapp.cern.ch", name)
	case v.takesHost:
		o.Host = args[0]
	case len(args) > 0:
		return 0, fmt.Errorf("%s takes no argument, but got %q", name, args[0])
	}
	if v.standsAlone {
		return v.run(ctx, o)
	}
	if err := o.ReadEnvironment(os.Environ()); err != nil {
		return 0, err
	}
	logger, err := o.StartLogging()
	if err != nil {
		return 0, err
	}
	return v.run(klog.NewContext(ctx, logger), o)
}
