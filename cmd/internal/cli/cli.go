// Package cli reads the command line, and runs the agent or one command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"landb-alias-agent/cmd/internal/daemon"
	"landb-alias-agent/cmd/internal/settings"
)

// Main returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer klog.Flush()
	if err := run(ctx, args); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "landb-alias-agent:", err)
		return 1
	}
	return 0
}

func run(ctx context.Context, args []string) error {
	s := settings.New()
	if err := s.Flags.Parse(args); err != nil {
		return err
	}
	if s.Flags.NArg() > 0 {
		return fmt.Errorf("unknown command %q", s.Flags.Arg(0))
	}
	if err := s.ReadEnvironment(os.Environ()); err != nil {
		return err
	}
	logger, err := s.StartLogging()
	if err != nil {
		return err
	}
	return daemon.Run(klog.NewContext(ctx, logger), s)
}
