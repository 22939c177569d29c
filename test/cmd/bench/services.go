package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

// services measures an ingress node that also leads, and publishes one Service among many.
func (b *bench) services(ctx context.Context) (_ []row, err error) {
	const (
		node   = "ingress"
		passes = "landb_reconciliation_duration_seconds_count"
	)
	r, err := b.empty(ctx, false)
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	r.ingress = []string{node}
	published := r.newNames(1)[0]
	if err := errors.Join(r.AddIngressNodes(ctx, node), r.addService(ctx, published, node, map[string]string{"landb.cern.ch/hosts": published + ".cern.ch"})); err != nil {
		return nil, err
	}
	// rested returns the agent's resident memory and its passes so far, after its quiet time.
	rested := func() (int64, float64, error) {
		agent := r.Agent(node)
		err := errors.Join(r.settle(ctx), agent.WaitForMetrics(ctx, testbed.Metrics{"landb_aliases_desired_total": 1}), sleep(ctx, settling))
		resident, procErr := procBytes(fmt.Sprint(agent.PID(), "/status"), "VmRSS")
		metrics, metricsErr := agent.Metrics(ctx)
		if _, served := metrics[passes]; !served {
			err = errors.Join(err, errors.New(passes+" is not served"))
		}
		return resident, metrics[passes], errors.Join(err, procErr, metricsErr)
	}
	restart := func() error {
		r.StopAgents()
		_, err := r.StartAgent(ctx, node, "LANDB_PUBLISH_SERVICES=true", "LANDB_RESYNC_PERIOD=1h")
		return err
	}
	if err := restart(); err != nil {
		return nil, err
	}
	alone, before, err := rested()
	if err != nil {
		return nil, err
	}

	err = inParallel(manyObjects, func(i int) error {
		name := fmt.Sprint("other-", i)
		if err := r.addService(ctx, name, "elsewhere", nil); err != nil {
			return err
		}
		_, err := r.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Update(ctx, endpointOn(name, node), metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	watched, after, err := rested()
	if err = errors.Join(err, restart()); err != nil {
		return nil, err
	}
	listed, _, err := rested()
	return []row{{
		"5,000 unannotated Services with changing endpoints",
		fmt.Sprintf("%.0f passes; %s more after watching them come, %s after a restart", after-before, mib(watched-alone), mib(listed-alone)),
		"no pass, and 8 MiB", judge(after == before && max(watched, listed)-alone <= 8*mebibyte),
	}}, err
}

// addService adds a headless Service, since the control plane has few cluster IPs, with one ready endpoint.
func (r *rig) addService(ctx context.Context, name, node string, annotations map[string]string) error {
	_, err := r.Client.CoreV1().Services(metav1.NamespaceDefault).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 80}}, Selector: map[string]string{"app": name}},
	}, metav1.CreateOptions{})
	if err == nil {
		_, err = r.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Create(ctx, endpointOn(name, node), metav1.CreateOptions{})
	}
	return err
}

func endpointOn(service, node string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}, NodeName: &node}},
	}
}
