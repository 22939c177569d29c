// Package daemon wires the agent, the election and the HTTP server together.
package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent"
	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/cmd/internal/version"
	"landb-alias-agent/leader"
	"landb-alias-agent/leader/dns"
	"landb-alias-agent/leader/election"
	"landb-alias-agent/leader/landbalias"
)

// Run returns nil once ctx has ended and all work has stopped, or the error that keeps it from starting.
func Run(ctx context.Context, s *settings.Settings) error {
	if s.NodeName == "" {
		return errors.New("--node-name or NODE_NAME must name the agent's own Node")
	}
	klog.FromContext(ctx).Info("Starting", "version", version.Get().Version, "node", s.NodeName, "settings", s.InEffect())
	kube, err := connect.ToKubernetes(s)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	endpoints, err := serve(ctx, s.MetricsAddress, stop)
	if err != nil {
		return err
	}
	defer endpoints.close()

	cloud, err := persist(ctx, func() (*nova.Client, error) { return kube.ToOpenStack(ctx, endpoints.registry) })
	var ids []landb.ClusterID
	if err == nil {
		ids, err = persist(ctx, func() ([]landb.ClusterID, error) { return kube.ClusterIDs(ctx) })
	}
	if err == nil {
		klog.FromContext(ctx).Info("Connected to the cluster", "cluster", ids[0])
		node, lead := assemble(ctx, s, kube, cloud, ids, endpoints.registry)
		endpoints.agent.Store(node)
		var wg sync.WaitGroup
		wg.Go(func() { node.Run(ctx) })
		if !s.DryRun {
			wg.Go(lead)
		}
		wg.Wait()
	}
	if ctx.Err() != nil {
		return endpoints.failure()
	}
	return err
}

// assemble returns the agent, and the function that runs its part in the election.
func assemble(ctx context.Context, s *settings.Settings, kube *connect.Kubernetes, cloud *nova.Client,
	ids []landb.ClusterID, registerer prometheus.Registerer,
) (*agent.Agent, func()) {
	var events record.EventRecorder = &record.FakeRecorder{} // which discards them
	if !s.DryRun {
		events = startRecorder(ctx, &coreclient.EventSinkImpl{Interface: kube.Core.Events("")}, s.NodeName)
	}
	leases := claim.Client{Leases: kube.Coordination.Leases(s.Namespace)}

	node := agent.New(agent.Config{
		NodeName: s.NodeName, ClusterIDs: ids, Policy: s.Policy, Resync: s.Resync, DryRun: s.DryRun,
		View: kube.Cluster.ForNode(s.NodeName), Nodes: kube.Cluster, Leases: leases, Cloud: cloud,
		Probe: agent.PortProbe(s.NodeAddress, s.Policy.ServingPorts), Events: events, Registerer: registerer,
	})
	aliases := landbalias.Config{Policy: s.Policy, Client: kube.Aliases, SweepPeriod: s.Sweep, Events: events, Registerer: registerer}
	if s.CheckDNS {
		aliases.Lookup = dns.Server(s.DNSServer).Lookup
	}
	cleaner := leader.New(leader.Config{
		ClusterIDs: ids, SharedID: s.ClusterID != "", Policy: s.Policy, SweepPeriod: s.Sweep,
		NodesAndClaims: kube.Cluster.NodesAndClaims(), NodesAndSources: kube.Cluster.NodesAndSources(),
		Nodes: kube.Cluster, Leases: leases, Cloud: cloud, CanRead: node.CanRead,
		Report: landbalias.New(aliases).Run,
		Events: events, Registerer: registerer,
	})
	candidate := election.Election{
		Lock:    kube.LeaderLock(),
		Eager:   node.OnIngressNode,
		Lead:    cleaner.Lead,
		CanRead: node.CanRead,
	}
	return node, func() {
		select {
		case <-ctx.Done():
		case <-node.HasRead():
			candidate.Run(ctx)
		}
	}
}

// persist waits out an API server that is away, since restarting the pod would not help.
func persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for retry := backoff.Outage(); ; {
		result, err := try()
		if !connect.Passing(err) || ctx.Err() != nil {
			return result, err
		}
		klog.FromContext(ctx).Error(err, "Failed to reach the API server, will retry")
		retry.Fail(time.Now(), 0)
		if !backoff.Sleep(ctx, time.Until(retry.Until())) {
			return result, err
		}
	}
}
