// Package cluster reads Kubernetes: it keeps trimmed caches, hands them out as
// plain snapshots, and asks the API server itself where a cache will not do.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
)

type clients struct {
	core         coreclient.CoreV1Interface
	networking   networkingclient.NetworkingV1Interface
	discovery    *discovery.DiscoveryClient
	endpoints    discoveryclient.DiscoveryV1Interface
	coordination coordinationclient.CoordinationV1Interface
	dynamic      dynamic.Interface
}

// Cluster is one cluster, read under one policy.
type Cluster struct {
	policy  desired.Policy
	clients clients

	allNodes, claims, nodeLeases *informer
	sources                      []*informer
	shared                       shared
}

// New makes no request. The config must have no timeout, which would cut watches short.
func New(config *rest.Config, namespace string, policy desired.Policy) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundedPages{next} })
	c := &Cluster{policy: policy, shared: newShared()}
	var errs [6]error
	c.clients.core, errs[0] = coreclient.NewForConfig(config)
	c.clients.networking, errs[1] = networkingclient.NewForConfig(config)
	c.clients.endpoints, errs[2] = discoveryclient.NewForConfig(config)
	c.clients.coordination, errs[3] = coordinationclient.NewForConfig(config)
	c.clients.dynamic, errs[4] = dynamic.NewForConfig(config)
	c.clients.discovery, errs[5] = discovery.NewDiscoveryClientForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	c.clients.discovery.UseLegacyDiscovery = true // the other kind sends every resource of every group
	c.allNodes = c.nodeInformer(metav1.ListOptions{})
	c.claims, c.nodeLeases = c.leaseInformer(namespace, claim.ClaimsSelector), c.leaseInformer(namespace, claim.NodeLeasesSelector)
	c.sources = slices.Concat(ingresses(c.clients, policy), gatewayAPI(c.clients, policy), services(c.clients, policy))
	return c, nil
}

// ForNode returns an agent's view: its own Node and, only while that is an
// ingress node, the other ingress nodes, the claims and the sources of names.
func (c *Cluster) ForNode(name string) *View {
	own := c.nodeInformer(metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	more := append([]*informer{c.claims}, c.sources...)
	for _, selector := range c.policy.IngressNodes {
		more = append(more, c.nodeInformer(metav1.ListOptions{LabelSelector: selector.String()}))
	}
	return newView(c.clients, shared{newShared().nodes, c.shared.requests}, []*informer{own}, more)
}

// NodesAndClaims returns the view of every Node and every Lease.
func (c *Cluster) NodesAndClaims() *View {
	v := newView(c.clients, shared{c.shared.nodes, newShared().requests}, []*informer{c.allNodes, c.claims, c.nodeLeases}, nil)
	v.noSources = true
	return v
}

// NodesAndSources returns the view of every Node, every Lease and every source of names.
func (c *Cluster) NodesAndSources() *View {
	return newView(c.clients, c.shared, c.everything(), nil)
}

func (c *Cluster) everything() []*informer {
	return append([]*informer{c.allNodes, c.claims, c.nodeLeases}, c.sources...)
}

// Read returns everything, straight from the API server.
func (c *Cluster) Read(ctx context.Context) (Snapshot, error) {
	objects, err := listEach(ctx, c.everything()...)
	if err != nil {
		return Snapshot{}, err
	}
	followed, rest := servicesInUse(objects)
	for _, service := range followed {
		endpoints, err := listEach(ctx, c.clients.endpointSlices(service))
		if err != nil {
			return Snapshot{}, err
		}
		objects = append(objects, endpoints...)
	}
	return newSnapshot(append(objects, rest...), newShared()), nil
}

// Nodes returns every Node, straight from the API server.
func (c *Cluster) Nodes(ctx context.Context) ([]desired.Node, error) {
	objects, err := listEach(ctx, c.allNodes)
	return newSnapshot(objects, newShared()).Nodes, err
}

// Node returns one Node, straight from the API server, and whether it exists.
func (c *Cluster) Node(ctx context.Context, name string) (desired.Node, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	n, err := c.clients.core.Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case claim.IsNotFound(err):
		return desired.Node{}, false, nil
	case err != nil:
		return desired.Node{}, false, fmt.Errorf("reading Node %q: %w", name, err)
	}
	return c.policy.ReadNode(n), true, nil
}

// listEach returns the objects of all the informers, or of none, straight from the API server.
func listEach(ctx context.Context, informers ...*informer) ([]trimmed, error) {
	var objects []trimmed
	for _, i := range informers {
		list, err := i.listAll(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			objects = append(objects, object.(*item).trimmed)
		}
	}
	return objects, nil
}

func (c *Cluster) leaseInformer(namespace, selector string) *informer {
	return newInformer("Leases", c.clients.coordination.Leases(namespace), metav1.ListOptions{LabelSelector: selector}, func(l *coordinationv1.Lease) trimmed {
		if read, ours := claim.Read(l); ours {
			return new(lease(read))
		}
		return nil
	})
}

func (c *Cluster) nodeInformer(only metav1.ListOptions) *informer {
	return newInformer("Nodes", c.clients.core.Nodes(), only, func(n *corev1.Node) trimmed { return new(node(c.policy.ReadNode(n))) })
}
