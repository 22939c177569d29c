// Package connect makes the clients that the agent and the commands share.
package connect

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/cmd/internal/version"
)

// requestTimeout is short enough for a leader to try twice to renew its Lease.
const requestTimeout = 6 * time.Second

// Kubernetes is the ways into one cluster.
type Kubernetes struct {
	// Host is the API server's address.
	Host    string
	Cluster *cluster.Cluster
	// Core and Coordination time out, so they are not for watches.
	Core         coreclient.CoreV1Interface
	Coordination coordinationclient.CoordinationV1Interface
	// Aliases is for the LandbAlias objects. Its rate limit is its own, so they hold up no clean-up and no Lease.
	Aliases dynamic.Interface

	settings *settings.Settings
}

// ToKubernetes makes no request.
func ToKubernetes(s *settings.Settings) (*Kubernetes, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.Context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("--kubeconfig or --context: %w", err)
	}
	config.UserAgent = userAgent()
	config.QPS, config.Burst = 100, 200 // the default of 5 would hold up a leader with many nodes to clear

	k := &Kubernetes{Host: config.Host, settings: s}
	if k.Cluster, err = cluster.New(config, s.Namespace, s.Policy); err == nil {
		paced := *config
		paced.QPS, paced.Burst = 50, 50 // a thousand names in 20 s
		k.Aliases, err = dynamic.NewForConfig(&paced)
	}
	if err == nil {
		config.Timeout = requestTimeout
		k.Core, err = coreclient.NewForConfig(config)
	}
	if err == nil {
		k.Coordination, err = coordinationclient.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return k, nil
}

func userAgent() string { return "landb-alias-agent/" + version.Get().Version }

// ClusterIDs returns the marks that count as this cluster's: --cluster-id if it was given, and the UID of kube-system.
// With the first, the right to read the second is optional.
func (k *Kubernetes) ClusterIDs(ctx context.Context) (ids []landb.ClusterID, err error) {
	if k.settings.ClusterID != "" {
		ids = append(ids, k.settings.ClusterID)
	}
	namespace, err := k.Core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case err == nil:
		return append(ids, landb.ClusterID(namespace.UID)), nil
	case len(ids) > 0 && apierrors.IsForbidden(err):
		return ids, nil
	}
	return nil, &apiError{fmt.Errorf("reading the default of --cluster-id: %w", err)}
}

// Leases returns the claims and the nodes' Leases in a namespace.
func (k *Kubernetes) Leases(ctx context.Context, namespace string) (leases []claim.Lease, err error) {
	list, err := k.Coordination.Leases(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the agents' Leases: %w", err)
	}
	for i := range list.Items {
		if l, ours := claim.Read(&list.Items[i]); ours {
			leases = append(leases, l)
		}
	}
	return leases, nil
}

// apiError is a request to the API server that failed.
type apiError struct{ error }

func (e *apiError) Unwrap() error { return e.error }

// Passing reports whether err is a failure of the API server that may go away by itself.
func Passing(err error) bool {
	refused := (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) && !apierrors.IsUnexpectedServerError(err) // not a proxy's page
	return errors.As(err, new(*apiError)) && !refused
}
