// Package command has the operators' commands. Each gathers once, builds a
// report with the agent's own decisions, and prints it. The reports' JSON names
// and constants are a public interface.
package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/cmd/internal/version"
)

// Options is a command line.
type Options struct {
	*settings.Settings
	JSON, Resolve, Yes bool
	Host, DNSServer    string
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

// scope says what a report is about.
type scope struct {
	ClusterID landb.ClusterID `json:"clusterID"`
	APIServer string          `json:"apiServer"`
	Project   string          `json:"project"`
	// Settings has those that were given, as flags or as variables.
	Settings map[string]string `json:"settings"`
}

// session is a cluster and its project.
type session struct {
	scope
	kube    *connect.Kubernetes
	cloud   *nova.Client
	servers []nova.Server
}

func open(ctx context.Context, o Options) (s session, err error) {
	if s.kube, err = connect.ToKubernetes(o.Settings); err != nil {
		return s, err
	}
	s.APIServer, s.Settings = s.kube.Host, map[string]string{}
	o.Flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			s.Settings[f.Name] = f.Value.String()
		}
	})
	if s.ClusterID, err = s.kube.ClusterID(ctx); err != nil {
		return s, err
	}
	if s.cloud, err = s.kube.ToOpenStack(ctx, nil); err != nil {
		return s, err
	}
	if s.Project, err = s.cloud.Project(ctx); err != nil {
		return s, err
	}
	progress := func(int) {}
	if styled(os.Stderr) {
		progress = func(n int) { fmt.Fprintf(os.Stderr, "\rListing servers: %d", n) }
		defer fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	progress(0)
	s.servers, err = s.cloud.List(ctx, progress)
	slices.SortStableFunc(s.servers, func(a, b nova.Server) int { return cmp.Compare(a.Name, b.Name) })
	return s, err
}
