package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/test/internal/standin"
)

// LeaderLease is the Lease through which the leader is elected.
const LeaderLease = "landb-leader"

// Node describes a Node and its server. Only Name is needed.
type Node struct {
	Name string
	// Ingress adds the label role=ingress.
	Ingress             bool
	Labels, Annotations map[string]string
	NoProviderID        bool
	NotReady            bool
	// NotServing leaves the node's port closed, until SetServing.
	NotServing bool
	// Since is when the Ready condition last changed. The default is an hour
	// ago, because the agent of a newly Ready node polls its server.
	Since time.Time
	// Server is an existing server to run on. If nil, one named as the Node is created.
	Server *standin.Server
	// Metadata is put on the server, as if by hand, before the Node exists.
	Metadata map[string]string
}

// AddNode creates a Node and returns its server. It starts no agent. The Node's
// InternalIP is on loopback, and its ExternalIP is the one that DNS gives.
func (b *Bed) AddNode(ctx context.Context, n Node) (*standin.Server, error) {
	server := n.Server
	if server == nil {
		server = b.Cloud.AddServer(n.Name)
	}
	if err := b.SetServing(n.Name, !n.NotServing); err != nil {
		return nil, err
	}
	server.SetMetadata(n.Metadata)
	b.mu.Lock()
	b.servers = append(slices.DeleteFunc(b.servers, func(s *standin.Server) bool { return s == server }), server)
	b.mu.Unlock()

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:        n.Name,
		Labels:      map[string]string{corev1.LabelOSStable: "linux"},
		Annotations: n.Annotations,
	}}
	if n.Ingress {
		node.Labels["role"] = "ingress"
	}
	maps.Copy(node.Labels, n.Labels)
	if !n.NoProviderID {
		node.Spec.ProviderID = server.ProviderID()
	}
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: b.NodeAddress(n.Name).String()},
		{Type: corev1.NodeExternalIP, Address: server.Address.String()},
	}
	node.Status.Conditions = []corev1.NodeCondition{readyCondition(!n.NotReady, cmp.Or(n.Since, time.Now().Add(-time.Hour)))}
	_, err := b.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return server, err
}

// AddIngressNodes creates Ready ingress nodes. It starts no agent.
func (b *Bed) AddIngressNodes(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := b.AddNode(ctx, Node{Name: name, Ingress: true}); err != nil {
			return err
		}
	}
	return nil
}

// DeleteNode deletes a Node, and leaves its server and its agent as they are.
func (b *Bed) DeleteNode(ctx context.Context, name string) error {
	return b.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

func readyCondition(ready bool, since time.Time) corev1.NodeCondition {
	status := corev1.ConditionUnknown // what a node that has gone silent gets
	if ready {
		status = corev1.ConditionTrue
	}
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.NewTime(since)}
}

// SetReady turns a Node Ready or NotReady as of now.
func (b *Bed) SetReady(ctx context.Context, node string, ready bool) error {
	return b.SetReadySince(ctx, node, ready, time.Now())
}

// SetReadySince turns a Node Ready or NotReady as of some time, to the second.
func (b *Bed) SetReadySince(ctx context.Context, node string, ready bool, since time.Time) error {
	condition, err := json.Marshal(readyCondition(ready, since))
	if err != nil {
		return err
	}
	_, err = b.Client.CoreV1().Nodes().PatchStatus(ctx, node, fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, condition))
	return err
}

// Heartbeat changes a Node's time of last contact, and nothing else.
func (b *Bed) Heartbeat(ctx context.Context, name string) error {
	node, err := b.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for i := range node.Status.Conditions {
		// Times are kept to the second, so the present might be no change.
		beat := &node.Status.Conditions[i].LastHeartbeatTime
		beat.Time = beat.Add(time.Second)
	}
	_, err = b.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

// Label changes a Node's labels as kubectl does: key=value sets, key- removes.
func (b *Bed) Label(ctx context.Context, node string, changes ...string) error {
	return b.patchNode(ctx, node, "labels", changes)
}

// Annotate is Label for annotations.
func (b *Bed) Annotate(ctx context.Context, node string, changes ...string) error {
	return b.patchNode(ctx, node, "annotations", changes)
}

func (b *Bed) patchNode(ctx context.Context, node, field string, changes []string) error {
	values := map[string]*string{}
	for _, change := range changes {
		if key, value, ok := strings.Cut(change, "="); ok {
			values[key] = &value
		} else if key, ok := strings.CutSuffix(change, "-"); ok {
			values[key] = nil
		} else {
			return fmt.Errorf("%q is neither key=value nor key-", change)
		}
	}
	patch, err := json.Marshal(values)
	if err != nil {
		return err
	}
	_, err = b.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{%q:%s}}`, field, patch), metav1.PatchOptions{})
	return err
}

// NewIngress returns an Ingress in the namespace default with a rule for each
// host, to be adjusted and given to ApplyIngress.
func NewIngress(name string, hosts ...string) *networkingv1.Ingress {
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	ingress.Spec.DefaultBackend = &networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}},
	}
	for _, host := range hosts {
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{Host: host})
	}
	return ingress
}

// ApplyIngress creates or replaces an Ingress, and creates its namespace if need be.
func (b *Bed) ApplyIngress(ctx context.Context, ingress *networkingv1.Ingress) error {
	if ingress.Namespace != metav1.NamespaceDefault {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ingress.Namespace}}
		if _, err := b.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	ingresses := b.Client.NetworkingV1().Ingresses(ingress.Namespace)
	_, err := ingresses.Create(ctx, ingress, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = ingresses.Update(ctx, ingress, metav1.UpdateOptions{})
	}
	return err
}

// SetIngress creates or replaces an Ingress in the namespace default.
func (b *Bed) SetIngress(ctx context.Context, name string, hosts ...string) error {
	return b.ApplyIngress(ctx, NewIngress(name, hosts...))
}

// DeleteIngress deletes an Ingress in the namespace default.
func (b *Bed) DeleteIngress(ctx context.Context, name string) error {
	return b.Client.NetworkingV1().Ingresses(metav1.NamespaceDefault).Delete(ctx, name, metav1.DeleteOptions{})
}

// Leader returns the node that the leader's Lease names, alive or not, or "".
func (b *Bed) Leader(ctx context.Context) (string, error) {
	lease, err := b.Client.CoordinationV1().Leases(Namespace).Get(ctx, LeaderLease, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil || lease.Spec.HolderIdentity == nil:
		return "", err
	}
	return *lease.Spec.HolderIdentity, nil
}

// WaitForLeader waits until a node with a running agent leads, and returns it.
func (b *Bed) WaitForLeader(ctx context.Context) (leader string, err error) {
	err = b.Eventually(ctx, "a live leader", func() error {
		if leader, err = b.Leader(ctx); err != nil {
			return err
		}
		if agent := b.Agent(leader); agent == nil || !agent.Running() {
			return fmt.Errorf("the Lease names %q, where no agent runs", leader)
		}
		return nil
	})
	return leader, err
}

// DeleteLeaderLease spares the wait for a killed leader's Lease to run out.
func (b *Bed) DeleteLeaderLease(ctx context.Context) error {
	return b.Client.CoordinationV1().Leases(Namespace).Delete(ctx, LeaderLease, metav1.DeleteOptions{})
}

// Claims maps each claimed suffix number to the node that holds it.
type Claims map[int]string

// Claims reads the suffix claims.
func (b *Bed) Claims(ctx context.Context) (Claims, error) {
	leases, err := b.Client.CoordinationV1().Leases(Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	claims := Claims{}
	for _, lease := range leases.Items {
		suffix, ok := strings.CutPrefix(lease.Name, "landb-suffix-")
		if !ok {
			continue
		}
		number, err := strconv.Atoi(suffix)
		if err != nil || lease.Spec.HolderIdentity == nil {
			return nil, fmt.Errorf("the claim %s lacks a number or a holder", lease.Name)
		}
		claims[number] = *lease.Spec.HolderIdentity
	}
	return claims, nil
}

// WaitForClaims waits until the claims are exactly want.
func (b *Bed) WaitForClaims(ctx context.Context, want Claims) error {
	return b.Eventually(ctx, "the claims", func() error {
		got, err := b.Claims(ctx)
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("they are %v, want %v", got, want)
		}
		return err
	})
}

// WaitForNodeLeases waits until just these nodes, in byte order, have a Lease landb-node-NAME.
func (b *Bed) WaitForNodeLeases(ctx context.Context, nodes ...string) error {
	return b.Eventually(ctx, "the nodes' own Leases", func() error {
		leases, err := b.Client.CoordinationV1().Leases(Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, lease := range leases.Items {
			if node, ok := strings.CutPrefix(lease.Name, "landb-node-"); ok {
				got = append(got, node)
			}
		}
		if !slices.Equal(got, nodes) {
			return fmt.Errorf("%q have one, want %q", got, nodes)
		}
		return nil
	})
}
