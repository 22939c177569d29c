package command

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"landb-alias-agent/agent/preview"
)

// facts is all that plan, explain and status read. Its methods do no I/O.
type facts struct {
	scope
	preview.Inputs
}

// readCluster returns the facts that Kubernetes has.
func (s *session) readCluster(ctx context.Context, o Options) (f facts, err error) {
	f = facts{s.scope, preview.Inputs{Policy: o.Policy, Now: time.Now()}}
	if f.Snapshot, err = s.kube.Cluster.Read(ctx); apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w\nwith rights in one namespace only, run: kubectl get landbaliases -o wide", err)
	}
	return f, err
}

// addProject returns the facts with those that Nova has.
func (s *session) addProject(ctx context.Context, o Options, f facts) (facts, error) {
	if err := s.openCloud(ctx, o); err != nil {
		return f, err
	}
	quota, err := s.cloud.Quota(ctx)
	if err != nil {
		return f, err
	}
	project := preview.Project{IDs: s.ids, SharedID: o.ClusterID != "", Servers: s.servers, Quota: quota, Misplaced: map[string]error{}}
	for _, node := range f.Nodes {
		if !node.Locator().ByName() { // so Find makes no call
			_, project.Misplaced[node.Name] = s.cloud.Find(ctx, node.Locator())
		}
	}
	f.scope, f.Inputs.Project = s.scope, project
	return f, nil
}
