package command

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/cmd/internal/publication"
)

// facts is all that plan, explain and status read. Its methods do no I/O.
type facts struct {
	scope
	publication.Facts
}

// readCluster returns the facts that Kubernetes has.
func (s *session) readCluster(ctx context.Context, o Options) (f facts, err error) {
	f = facts{s.scope, publication.Facts{Policy: o.Policy, Now: time.Now()}}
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
	f.scope, f.Facts.Project = s.scope, &publication.Project{ClusterID: s.ClusterID, Servers: s.servers, Quota: quota, Misplaced: map[string]error{}}
	for _, node := range f.Nodes {
		if !node.Locator().ByName() { // so Find makes no call
			_, f.Facts.Project.Misplaced[node.Name] = s.cloud.Find(ctx, node.Locator())
		}
	}
	return f, nil
}

// approval is the line that lets a node's held removals go.
type approval struct {
	Node    string `json:"node"`
	Hold    string `json:"hold"`
	Command string `json:"command"`
}

// approvals returns one for each hold that an agent has begun, and that passes the test.
func (s scope) approvals(f *publication.Forecast, matters func(node string) bool) (approvals []approval) {
	for _, server := range f.Servers {
		if node, id := server.Node.Name, server.HoldID(); id != "" && matters(node) {
			approvals = append(approvals, approval{node, id, s.kubectl("annotate", "--overwrite", "node", node, desired.ApproveAnnotation+"="+id)})
		}
	}
	return approvals
}

func anyNode(string) bool { return true }

func drawApprovals(p *page, approvals []approval) {
	table(p, approvals, "If the held removals are meant, run:", func(a approval) []string { return []string{"  " + a.Command} })
}

func isHold(state publication.State) bool {
	return state == publication.Held || state == publication.LastCopy
}
