// Package cluster reads Kubernetes: it keeps trimmed caches, hands them out as
// plain snapshots, and asks the API server itself where a cache will not do.
package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/suffix"
)

// Cluster is one cluster, read under one policy.
type Cluster struct {
	policy desired.Policy
	nodes  coreclient.NodeInterface

	allNodes, claims *feed
	sources          []*feed
}

// New makes no request. The config must have no timeout, which would cut watches short.
func New(config *rest.Config, namespace string, policy desired.Policy) (*Cluster, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	networking, err := networkingclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	gateways, err := gatewayFeeds(config, policy)
	if err != nil {
		return nil, err
	}
	c := &Cluster{policy: policy, nodes: core.Nodes()}
	c.allNodes = c.nodeFeed(metav1.ListOptions{})
	c.claims = newFeed("Leases", coordination.Leases(namespace), metav1.ListOptions{}, func(l *coordinationv1.Lease) part {
		return part{claims: suffix.ReadLease(l)}
	})
	c.sources = append([]*feed{
		newFeed("Ingresses", networking.Ingresses(""), metav1.ListOptions{}, func(i *networkingv1.Ingress) part {
			return part{requests: desired.ReadIngress(i)}
		}),
		newFeed("IngressClasses", networking.IngressClasses(), metav1.ListOptions{}, readIngressClass),
	}, gateways...)
	return c, nil
}

func readIngressClass(class *networkingv1.IngressClass) part {
	if !strings.EqualFold(class.Annotations[networkingv1.AnnotationIsDefaultIngressClass], "true") {
		return part{}
	}
	return part{defaultClass: desired.Class(class.Name)}
}

// ForNode returns an agent's view: its own Node and, only while that is an
// ingress node, the other ingress nodes, the claims and the sources of names.
func (c *Cluster) ForNode(name string) *View {
	own := c.nodeFeed(metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	more := append([]*feed{c.claims}, c.sources...)
	for _, selector := range c.policy.IngressNodes {
		more = append(more, c.nodeFeed(metav1.ListOptions{LabelSelector: selector.String()}))
	}
	return newView([]*feed{own}, more)
}

// NodesAndClaims returns the view of every Node and every claim.
func (c *Cluster) NodesAndClaims() *View { return newView([]*feed{c.allNodes, c.claims}, nil) }

// NodesAndSources returns the view of every Node and every source of names.
func (c *Cluster) NodesAndSources() *View {
	return newView(append([]*feed{c.allNodes}, c.sources...), nil)
}

// Read returns everything, straight from the API server.
func (c *Cluster) Read(ctx context.Context) (Snapshot, error) {
	return current(ctx, slices.Concat([]*feed{c.allNodes, c.claims}, c.sources)...)
}

// Nodes returns every Node, straight from the API server.
func (c *Cluster) Nodes(ctx context.Context) ([]desired.Node, error) {
	snapshot, err := current(ctx, c.allNodes)
	return snapshot.Nodes, err
}

// Node returns one Node, straight from the API server, and whether it exists.
func (c *Cluster) Node(ctx context.Context, name string) (desired.Node, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	node, err := c.nodes.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err): // not a proxy's page
		return desired.Node{}, false, nil
	case err != nil:
		return desired.Node{}, false, fmt.Errorf("reading Node %q: %w", name, err)
	}
	return c.policy.ReadNode(node), true, nil
}

func current(ctx context.Context, feeds ...*feed) (Snapshot, error) {
	var all []*item
	for _, f := range feeds {
		more, err := f.current(ctx)
		if err != nil {
			return Snapshot{}, err
		}
		all = append(all, more...)
	}
	return assemble(all), nil
}

func (c *Cluster) nodeFeed(only metav1.ListOptions) *feed {
	return newFeed("Nodes", c.nodes, only, func(n *corev1.Node) part { return part{node: new(c.policy.ReadNode(n))} })
}

// client is the part of a typed client that a feed uses.
type client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newFeed returns a feed of the objects that match the selectors in only.
func newFeed[T any, Object interface {
	*T
	runtime.Object
}, List runtime.Object](what string, c client[List], only metav1.ListOptions, read func(Object) part) *feed {
	selecting := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	return &feed{
		what:    what,
		example: Object(new(T)),
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.List(ctx, selecting(options))
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, selecting(options))
		},
		read: func(object runtime.Object) (part, error) { return read(object.(Object)), nil },
	}
}
