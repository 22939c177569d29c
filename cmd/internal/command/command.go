// Package command has the operators' commands. Each gathers once, builds a
// report with the agent's own decisions, and prints it. The reports' JSON names
// and constants are a public interface.
package command

import (
	"context"
	"time"

	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/cmd/internal/version"
)

// Options is a command line.
type Options struct {
	*settings.Settings
	JSON, Resolve, Yes, Undo bool
	All, Force, ClusterGone  bool
	Host                     string
	// Nodes are as they were typed. Selector is a label selector, given in their place.
	Nodes    []string
	Selector string
	Timeout  time.Duration
}

// Code is an exit code.
type Code int

// The exit codes.
const (
	Fine Code = iota
	Failed
	Differs
)

// Version prints the build.
func Version(_ context.Context, o Options) (Code, error) {
	build := version.Get()
	return Fine, o.print(build, func(p *page) {
		p.linef("landb-alias-agent %s (commit %s, %s)", build.Version, build.Commit, build.GoVersion)
	})
}
