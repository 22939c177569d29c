package testbed

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"landb-alias-agent/test/internal/controlplane"
)

// pool holds what the tests of one package share. It grows to the number of
// Beds in use at once, which -parallel bounds, so no test waits for another.
type pool struct {
	binary func() (string, error)

	mu   sync.Mutex
	idle []*controlplane.ControlPlane
}

var shared *pool

// Main is the TestMain of a package that calls Start.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "landb-binary-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	shared = &pool{binary: sync.OnceValues(func() (string, error) { return build(context.Background(), dir) })}
	defer shared.stop()

	// These tests mostly wait, but each needs an API server. The command line,
	// which is parsed later, wins.
	if err := flag.Set("test.parallel", strconv.Itoa(min(runtime.GOMAXPROCS(0)+1, 4))); err != nil {
		panic(err)
	}
	m.Run()
}

func (p *pool) take(ctx context.Context) (*controlplane.ControlPlane, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		plane := p.idle[last]
		p.idle = p.idle[:last]
		return plane, nil
	}
	p.mu.Unlock()
	return controlplane.Start(ctx, controlplane.Options{Audit: true})
}

// give keeps a control plane only if it can be wiped, which one that a test
// has left stopped cannot.
func (p *pool) give(plane *controlplane.ControlPlane) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if wipe(ctx, plane) != nil {
		plane.Stop()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, plane)
}

func (p *pool) stop() {
	for _, plane := range p.idle {
		plane.Stop()
	}
}

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// wiped is what tests create. Namespaces, the ServiceAccount and roles stay:
// the API server's caches of them would lag into the next test.
var wiped = []schema.GroupVersionResource{
	definitions,
	{Group: "apps", Version: "v1", Resource: "daemonsets"},
	{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	{Group: "networking.k8s.io", Version: "v1", Resource: "ingressclasses"},
	{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"},
	{Version: "v1", Resource: "nodes"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "events"},
}

func wipe(ctx context.Context, plane *controlplane.ControlPlane) error {
	for _, resource := range wiped {
		client := plane.Dynamic.Resource(resource)
		var selection metav1.ListOptions
		if resource.Resource == "leases" {
			selection.FieldSelector = "metadata.namespace!=" + metav1.NamespaceSystem // the API server's own
		}
		remove := deleteByNamespace
		if resource == definitions {
			remove = deleteEach
		}
		err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			list, err := client.List(ctx, selection)
			if err != nil {
				return false, err
			}
			return len(list.Items) == 0, remove(ctx, client, list.Items)
		})
		if err != nil {
			return fmt.Errorf("wiping %s: %w", resource.Resource, err)
		}
	}
	return nil
}

func deleteByNamespace(ctx context.Context, client dynamic.NamespaceableResourceInterface, objects []unstructured.Unstructured) error {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.GetNamespace())
	}
	for namespace := range namespaces {
		if err := client.Namespace(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// deleteEach is for CRDs. Only one that is deleted by name takes its objects with
// it: those of a deleted collection stay in etcd, and come back with their CRD.
func deleteEach(ctx context.Context, client dynamic.NamespaceableResourceInterface, objects []unstructured.Unstructured) error {
	for _, object := range objects {
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return nil
}
