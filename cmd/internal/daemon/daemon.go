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
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/cmd/internal/connect"
	"landb-alias-agent/cmd/internal/landbalias"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/cmd/internal/version"
	"landb-alias-agent/leader"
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
	var id landb.ClusterID
	if err == nil {
		id, err = persist(ctx, func() (landb.ClusterID, error) { return kube.ClusterID(ctx) })
	}
	if err == nil {
		klog.FromContext(ctx).Info("Connected to the cluster", "cluster", id)
		node, lead := assemble(ctx, s, kube, cloud, id, endpoints.registry)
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
	id landb.ClusterID, registerer prometheus.Registerer,
) (*agent.Agent, func()) {
	var events record.EventRecorder = &record.FakeRecorder{} // which discards them
	if !s.DryRun {
		events = startRecorder(ctx, &coreclient.EventSinkImpl{Interface: kube.Core.Events("")}, s.NodeName)
	}
	claims := suffix.Leases{Client: kube.Coordination.Leases(s.Namespace)}

	view := kube.Cluster.ForNode(s.NodeName)
	node := agent.New(agent.Config{
		NodeName: s.NodeName, ClusterID: id, Policy: s.Policy, Resync: s.Resync, DryRun: s.DryRun,
		View: view, Follow: view.Follow, Nodes: kube.Cluster, Claims: claims, Cloud: cloud,
		Events: events, Registerer: registerer,
	})
	cleaner := leader.New(leader.Config{
		ClusterID: id, Policy: s.Policy, SweepPeriod: s.Sweep,
		NodesAndClaims: kube.Cluster.NodesAndClaims(), NodesAndSources: kube.Cluster.NodesAndSources(),
		Nodes: kube.Cluster, Claims: claims, UpdateClaim: claims.Update, ListClaims: claims.List,
		Cloud: cloud, CanRead: node.CanRead, StepsDown: true,
		Report: landbalias.Keeper{Policy: s.Policy, Client: kube.Aliases, Events: events}.Run,
		Events: events, Registerer: registerer,
	})
	election := leader.Election{
		Lock:    kube.LeaderLock(),
		Eager:   node.OnIngressNode,
		Lead:    cleaner.Lead,
		CanRead: node.CanRead,
	}
	return node, func() {
		select {
		case <-ctx.Done():
		case <-node.HasRead():
			election.Run(ctx)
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
