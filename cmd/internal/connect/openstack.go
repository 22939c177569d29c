package connect

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/nova"
)

// defaultSecret is the one that the manifests name.
const defaultSecret = "kube-system/cloud-config"

// ToOpenStack reads and checks the credentials. It makes no request to OpenStack.
func (k *Kubernetes) ToOpenStack(ctx context.Context, registerer prometheus.Registerer) (*nova.Client, error) {
	options := nova.Options{Registerer: registerer, UserAgent: userAgent()}
	if k.settings.CloudConfigSecret.Name != "" {
		options.Secret = k.readSecret
	}
	return nova.New(ctx, options)
}

// ToOpenStack takes the shell's credentials, for when there is no cluster.
func ToOpenStack(ctx context.Context) (*nova.Client, error) {
	return nova.New(ctx, nova.Options{UserAgent: userAgent()})
}

func (k *Kubernetes) readSecret(ctx context.Context) (map[string][]byte, error) {
	name := k.settings.CloudConfigSecret
	ctx = klog.NewContext(ctx, logr.Discard()) // client-go logs the body of a reply at -v=8
	secret, err := k.Core.Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && name.String() == defaultSecret {
		err = fmt.Errorf("%w: Magnum's Heat driver makes kube-system/os-trustee, and its capi-helm driver openstack-system/cloud-config; "+
			"name the one that exists, for the agent with the chart's cloudConfig or the overlay os-trustee or capi-helm", err)
	}
	if err != nil {
		return nil, &apiError{fmt.Errorf("--cloud-config-secret %s: %w", name, err)}
	}
	return secret.Data, nil
}
