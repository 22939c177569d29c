package command

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
	"landb-alias-agent/leader/election"
)

type statusReport struct {
	scope
	// Names is empty if nodes were given.
	Names []status.Summary `json:"names"`
	Nodes []status.Node    `json:"nodes"`
	// Leader holds the Lease, and may have stopped renewing it.
	Leader      string     `json:"leader"`
	LeaderAlive bool       `json:"leaderAlive"`
	Approvals   []approval `json:"approvals"`

	healthy, nodesOnly bool
}

// Status lists every name and node, or the given nodes, from Kubernetes alone.
func Status(ctx context.Context, o Options) (Code, error) {
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	f, err := s.readCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	r, err := f.status(o.Nodes)
	if err != nil {
		return Failed, err
	}
	if r.Leader, r.LeaderAlive, err = s.liveLeader(ctx, o.Namespace); err != nil {
		return Failed, err
	}
	if err := o.print(r, r.draw); err != nil || !r.healthy || !r.LeaderAlive {
		return Differs, err
	}
	return Fine, nil
}

// liveLeader returns the Lease's holder, and whether it still renews that. It does not wait for a renewal.
func (s session) liveLeader(ctx context.Context, namespace string) (node string, alive bool, err error) {
	now, err := s.apiTime(ctx)
	if err != nil {
		return "", false, err
	}
	lease, err := s.kube.Coordination.Leases(namespace).Get(ctx, election.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", false, nil
	} else if err != nil {
		return "", false, fmt.Errorf("looking for a leader: %w", err)
	}
	node = ptr.Deref(lease.Spec.HolderIdentity, "")
	return node, node != "" && isRenewed(lease, now), nil
}

// isRenewed goes by when the API server stored the last renewal, since the time in that is by the holder's clock.
func isRenewed(lease *coordinationv1.Lease, apiNow time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return slices.ContainsFunc(lease.ManagedFields, func(f metav1.ManagedFieldsEntry) bool {
		return f.Time != nil && strings.Contains(f.FieldsV1.GetRawString(), `"f:renewTime"`) && apiNow.Sub(f.Time.Time) < duration
	})
}

// apiTime returns the API server's time, to the second. Unlike the local clock, it can be compared with an object's metadata.
func (s session) apiTime(ctx context.Context) (time.Time, error) {
	client := s.kube.Coordination.RESTClient().(*rest.RESTClient)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	reply, err := client.Client.Do(request)
	if err != nil {
		return time.Time{}, fmt.Errorf("reading the API server's time: %w", err)
	}
	defer reply.Body.Close()
	return http.ParseTime(reply.Header.Get("Date"))
}

func (f facts) status(nodes []string) (statusReport, error) {
	view := status.New(f.Snapshot, f.Policy, f.Now)
	r := statusReport{scope: f.scope, Names: []status.Summary{}, Approvals: []approval{}, healthy: true, nodesOnly: len(nodes) > 0}
	if !r.nodesOnly {
		r.Names, r.Nodes, r.healthy = view.Names(), view.Nodes(), view.Healthy()
	}
	for _, typed := range source.List(strings.Join(nodes, ",")) {
		node, exists := view.Node(nodeName(typed))
		if !exists {
			return r, fmt.Errorf("there is no Node %q", typed)
		}
		if !slices.ContainsFunc(r.Nodes, func(n status.Node) bool { return n.Node == node.Node }) {
			r.Nodes, r.healthy = append(r.Nodes, node), r.healthy && len(node.Problems) == 0
		}
	}
	if r.nodesOnly && len(r.Nodes) == 0 {
		return r, fmt.Errorf("%q names no Node", strings.Join(nodes, " "))
	}
	for _, node := range r.Nodes {
		r.Approvals = append(r.Approvals, f.approvals(node.Node, node.Holds)...)
	}
	return r, nil
}

func count[T any](items []T, test func(T) bool) int {
	return len(items) - len(slices.DeleteFunc(slices.Clone(items), test))
}

func (r statusReport) summary() string {
	if r.nodesOnly {
		done := count(r.Nodes, func(n status.Node) bool { return len(n.Problems) == 0 })
		return fmt.Sprintf("Nodes that have their sets, serve and carry their pool's names: %d of %d.", done, len(r.Nodes))
	}
	return fmt.Sprintf("Names: %d published, %d not on all their nodes or not served. Nodes with a held removal: %d. Nodes that lack a set or a report: %d.",
		count(r.Names, func(s status.Summary) bool { return !s.Incomplete && s.State.Is(reason.Published) }),
		count(r.Names, func(s status.Summary) bool { return s.Incomplete }),
		count(r.Nodes, func(n status.Node) bool { return len(n.Holds) > 0 }),
		count(r.Nodes, func(n status.Node) bool { return n.Incomplete }))
}

func (r statusReport) draw(p *page) {
	leader := r.Leader
	if !r.LeaderAlive {
		p.row("No leader is alive, so what follows may be out of date. Check that the agents run, and that they reach Nova.")
		leader = "none"
	}
	p.heading(r.scope)
	var advice []string
	table(p, r.Names, "HOST\tOBJECTS\tNODES\tSTATE\tDETAIL", func(s status.Summary) []string {
		if s.Incomplete && s.Remedy != "" {
			advice = append(advice, fmt.Sprintf("  %s: %s", s.Reason, s.Remedy))
		}
		return []string{fmt.Sprintf("%.80s", s.Host), cell(s.Objects), s.Carried, string(s.State), s.Message}
	})
	slices.Sort(advice)
	advice = slices.Compact(advice)
	table(p, r.Nodes, "NODE\tNUMBER\tSTATE\tSETS\tLAST ERROR\tDETAIL", func(n status.Node) []string {
		for _, problem := range n.Problems {
			if (r.nodesOnly || n.Incomplete) && problem != n.Message {
				advice = append(advice, fmt.Sprintf("  %s: %s", n.Node, problem))
			}
		}
		for _, hold := range n.Holds {
			what, _, _ := strings.Cut(hold.Message(n.Node), ". If it is meant")
			advice = append(advice, fmt.Sprintf("  %s: %s", n.Node, what))
		}
		return []string{n.Node, cmp.Or(strings.Trim(fmt.Sprint(n.Numbers), "[]"), "-"), string(n.State), cell(n.Sets), cmp.Or(n.Error, "-"), n.Message}
	})
	table(p, advice, "What needs attention:", func(line string) []string { return []string{line} })
	drawApprovals(p, r.Approvals)
	p.section("Leader: " + leader)
	p.row(r.summary())
}
