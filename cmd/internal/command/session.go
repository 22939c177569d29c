package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/cmd/internal/settings"
)

// scope says what a report is about.
type scope struct {
	ClusterID landb.ClusterID `json:"clusterID"`
	APIServer string          `json:"apiServer"`
	// Project is empty in a report that did not ask OpenStack.
	Project string `json:"project"`
	// Settings has those that were given, as flags or as variables.
	Settings settings.Values `json:"settings"`
	// ClusterSettings has those that were taken from the leader's Lease, where they differ from the defaults.
	ClusterSettings settings.Values `json:"clusterSettings,omitempty"`
}

// firstLine names the cluster, the project and the settings.
func (s scope) firstLine() string {
	parts := []string{fmt.Sprintf("Cluster %s at %s", cmp.Or(s.ClusterID, "(id not readable)"), cmp.Or(s.APIServer, "no address, since it is gone"))}
	if s.Project != "" {
		parts = append(parts, "project "+s.Project)
	}
	if len(s.Settings) > 0 || len(s.ClusterSettings) == 0 {
		parts = append(parts, cmp.Or(asFlags(s.Settings), "default settings"))
	}
	if len(s.ClusterSettings) > 0 {
		parts = append(parts, "from the cluster: "+asFlags(s.ClusterSettings))
	}
	return strings.Join(parts, ", ")
}

func asFlags(values settings.Values) string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flags = append(flags, "--"+name+"="+quote(values[name]))
	}
	return strings.Join(flags, " ")
}

// kubectlFlags returns the flags that lead kubectl to the same cluster.
func (s scope) kubectlFlags() (flags []string) {
	for _, name := range []string{"kubeconfig", "context"} {
		if value := s.Settings[name]; value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

// session is a cluster and, after openCloud, its project.
type session struct {
	scope
	kube   *connect.Kubernetes
	leader connect.Leader
	// ids are the marks that count as the cluster's.
	ids     []landb.ClusterID
	cloud   *nova.Client
	servers []nova.Server
}

// openAsGiven makes no request, and so takes no setting from the cluster.
func openAsGiven(o Options) (s session, err error) {
	if s.kube, err = connect.ToKubernetes(o.Settings); err == nil {
		s.scope = scope{APIServer: s.kube.Host, Settings: o.Given(), ClusterSettings: settings.Values{}}
	}
	return s, err
}

// openCluster reads the leader's settings into o. It needs no credentials for OpenStack, and no right of its own.
func openCluster(ctx context.Context, o Options) (session, error) {
	s, err := openAsGiven(o)
	if err != nil {
		return s, err
	}
	if s.leader, err = s.kube.Leader(ctx); apierrors.IsForbidden(err) {
		progressf("Going by the given settings alone: %v", err)
	} else if err != nil {
		return s, err
	}
	if s.ClusterSettings, err = o.Inherit(s.leader.Settings); err != nil {
		return s, err
	}
	if s.kube, err = connect.ToKubernetes(o.Settings); err != nil { // anew, since the policy says what is read
		return s, err
	}
	if err = s.identify(ctx); apierrors.IsForbidden(err) {
		err = nil // only OpenStack's side needs it
	}
	return s, err
}

func (s *session) identify(ctx context.Context) (err error) {
	if s.ids == nil {
		if s.ids, err = s.kube.ClusterIDs(ctx); err == nil {
			s.ClusterID = s.ids[0]
		}
	}
	return err
}

// openCloud logs in, and lists the servers.
func (s *session) openCloud(ctx context.Context, o Options) error {
	if err := s.identify(ctx); err != nil {
		return err
	}
	if err := s.findCredentials(ctx, o); err != nil {
		return err
	}
	return s.listServers(ctx)
}

func (s *session) listServers(ctx context.Context) (err error) {
	if s.Project, err = s.cloud.Project(ctx); err != nil {
		return err
	}
	progress := func(int) {}
	if styled(os.Stderr) {
		progress = func(n int) { fmt.Fprintf(os.Stderr, "\rListing servers: %d", n) }
		defer fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	progress(0)
	s.servers, err = s.cloud.List(ctx, progress)
	slices.SortStableFunc(s.servers, func(a, b nova.Server) int { return cmp.Compare(a.Name, b.Name) })
	return err
}

// findCredentials turns to the agents' Secret if the shell has none that can be used.
func (s *session) findCredentials(ctx context.Context, o Options) (unusable error) {
	if s.cloud, unusable = s.kube.ToOpenStack(ctx, nil); unusable == nil {
		return nil
	}
	taken, err := o.InheritSecret(s.leader.Settings)
	if err != nil || len(taken) == 0 {
		return cmp.Or(err, unusable)
	}
	if s.cloud, err = s.kube.ToOpenStack(ctx, nil); err != nil {
		return fmt.Errorf("%w\nnor can the agents' credentials be used: %w", unusable, err)
	}
	maps.Copy(s.ClusterSettings, taken)
	return nil
}

// progressf tells the user what is going on, apart from the report.
func progressf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, Printable(fmt.Sprintf(format, args...)))
}
