// Package testbed runs the real agent binary, one process per node, between a
// real API server and the OpenStack stand-in, with the rights and settings of
// the shipped manifests. Only the waits are shorter, and each node has an address
// and a port on loopback.
//
// Bed returns errors, for the demo and the benchmark. Tests use T, which has
// the same methods without the context and the error:
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	func TestPublishes(t *testing.T) {
//		t.Parallel()
//		bed := testbed.Start(t)
//		bed.AddIngressNodes("node-1", "node-2")
//		bed.StartAgents("node-1", "node-2")
//		bed.SetIngress("shop", "shop.cern.ch")
//		bed.WaitFor(testbed.Numbered([]string{"shop"}, "node-1", "node-2"))
//	}
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/standin"
)

// Names that the manifests fix.
const (
	Namespace   = "landb-system"
	Name        = "landb-alias-agent" // of the DaemonSet, the ServiceAccount and its roles
	CloudConfig = "cloud-config"      // the Secret in kube-system
)

// Options say how a Bed differs from a default installation.
type Options struct {
	// Binary is the agent, from Build. Tests may leave it empty.
	Binary string
	// Env overrides the DaemonSet's variables for every agent; see PodEnv.
	Env []string
	// Cloud, which must be listening, lets two clusters share a project. The
	// caller closes it. If nil, the Bed runs a stand-in of its own.
	Cloud *standin.Cloud
	// RealWaits leaves the delay, the graces and the DNS lag as they are installed.
	RealWaits bool
	// Uninstalled leaves it to the caller to apply the manifests.
	Uninstalled bool
}

// Bed is one cluster on one cloud. Its methods are safe for concurrent use.
type Bed struct {
	*controlplane.ControlPlane
	Cloud *standin.Cloud
	// DNS is the only server that agents and commands ask.
	DNS *standin.DNS
	// ClusterID is the owner that Check expects: the UID of kube-system, unless changed.
	ClusterID string
	// Dir is the home and working folder of agents and commands, and holds their logs.
	Dir string
	// Timeout bounds each wait. The default outlasts the failover of a killed leader.
	Timeout time.Duration

	options Options
	network *network

	mu      sync.Mutex
	agents  []*Agent          // all that were ever started, oldest first
	servers []*standin.Server // all that were ever a Node's, oldest first
}

// New sets up a cluster with no Nodes on an empty control plane, which stays
// the caller's to stop.
func New(ctx context.Context, plane *controlplane.ControlPlane, options Options) (*Bed, error) {
	dir, err := os.MkdirTemp("", "landb-testbed-")
	if err != nil {
		return nil, err
	}
	network, err := newNetwork()
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	b := &Bed{ControlPlane: plane, Cloud: options.Cloud, Dir: dir, Timeout: time.Minute, options: options, network: network}
	if err := b.setUp(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Bed) setUp(ctx context.Context) error {
	if b.Cloud == nil {
		b.Cloud = standin.New()
		if err := b.Cloud.Listen("127.0.0.1:0"); err != nil {
			return err
		}
	}
	system, err := b.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return err
	}
	b.ClusterID = string(system.UID)
	if b.DNS, err = b.Cloud.ListenDNS(); err != nil {
		return err
	}
	if err := b.SetCloudConfig(ctx, map[string]string{"cloud.conf": b.Cloud.Credentials().TrustCloudConf()}); err != nil {
		return err
	}
	if b.options.Uninstalled {
		return nil
	}
	return b.Install(ctx)
}

// Close stops the agents and the Bed's own cloud, removes Dir, and returns Err.
func (b *Bed) Close() error {
	b.StopAgents()
	err := b.Err()
	if b.options.Cloud == nil {
		b.Cloud.Close()
	}
	return errors.Join(err, b.network.close(), os.RemoveAll(b.Dir))
}

// Err reports every agent that raced, ended unasked or did not stop cleanly.
func (b *Bed) Err() error {
	var errs []error
	for _, agent := range b.Agents() {
		errs = append(errs, agent.err())
	}
	return errors.Join(errs...)
}

// Agents returns every agent that was ever started, oldest first.
func (b *Bed) Agents() []*Agent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.agents)
}

// Install applies manifests/install.yaml, which also undoes edits to its roles,
// and waits until each of them is in force.
func (b *Bed) Install(ctx context.Context) error {
	root, err := Root()
	if err != nil {
		return err
	}
	return b.InstallFrom(ctx, root)
}

// InstallFrom is Install with the manifests of another source tree.
func (b *Bed) InstallFrom(ctx context.Context, root string) error {
	manifest, err := os.ReadFile(filepath.Join(root, "manifests", "install.yaml"))
	if err != nil {
		return err
	}
	if err := b.Apply(ctx, manifest); err != nil {
		return err
	}
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "list", Group: "networking.k8s.io", Resource: "ingresses"},
		{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: Namespace},
		{Verb: "get", Resource: "secrets", Namespace: metav1.NamespaceSystem, Name: CloudConfig},
	} {
		if err := b.WaitForRight(ctx, right, true); err != nil {
			return err
		}
	}
	return nil
}

// WaitForRight waits until the agents have, or lack, a right. The API server
// takes a moment to follow a change to a role.
func (b *Bed) WaitForRight(ctx context.Context, right authorizationv1.ResourceAttributes, allowed bool) error {
	return b.Eventually(ctx, fmt.Sprintf("the right to %s %s to be %t", right.Verb, right.Resource, allowed), func() error {
		review, err := b.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + Namespace + ":" + Name, ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		if err == nil && review.Status.Allowed != allowed {
			err = fmt.Errorf("it is %t", !allowed)
		}
		return err
	})
}

// SetCloudConfig replaces all keys of the Secret kube-system/cloud-config.
func (b *Bed) SetCloudConfig(ctx context.Context, keys map[string]string) error {
	secrets := b.Client.CoreV1().Secrets(metav1.NamespaceSystem)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: CloudConfig}, StringData: keys}
	_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return err
}

// Eventually waits until check returns nil. It gives up after Timeout, with
// check's last error, and as soon as Err has something to report.
func (b *Bed) Eventually(ctx context.Context, what string, check func() error) error {
	start := time.Now()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if cause := errors.Join(ctx.Err(), b.Err()); cause != nil {
			return fmt.Errorf("waiting for %s: %w", what, cause)
		}
		if time.Since(start) > b.Timeout {
			return fmt.Errorf("waited %s for %s: %w", b.Timeout, what, err)
		}
		time.Sleep(pause)
	}
}
