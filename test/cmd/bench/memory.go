package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

const (
	manyObjects = 5000
	// settling is the quiet time before resident memory is read.
	settling = 10 * time.Second
)

// footprint is a process's resident memory, now and at its highest.
type footprint struct{ resident, peak int64 }

// footprints reads the agents' memory once they have caught up and had their quiet time.
func (r *rig) footprints(ctx context.Context, leader string, nodes int) (map[string]footprint, error) {
	err := errors.Join(r.settle(ctx), r.Agent(leader).WaitForMetrics(ctx, testbed.Metrics{
		"landb_nodes_managed_total": float64(nodes), "landb_aliases_desired_total": float64(len(r.names)),
	}))
	for _, node := range append([]string{worker}, r.ingress...) {
		err = errors.Join(err, r.Agent(node).WaitForMetrics(ctx, testbed.Metrics{"landb_node_in_sync": 1}))
	}
	if err = errors.Join(err, sleep(ctx, settling)); err != nil {
		return nil, err
	}
	all := map[string]footprint{}
	for _, node := range append([]string{worker}, r.ingress...) {
		status := fmt.Sprint(r.Agent(node).PID(), "/status")
		resident, err := procBytes(status, "VmRSS")
		peak, peakErr := procBytes(status, "VmHWM")
		if err := errors.Join(err, peakErr); err != nil {
			return nil, err
		}
		all[node] = footprint{resident, peak}
	}
	return all, nil
}

// memory measures each agent twice: after it has watched all objects being
// created, and after a restart, when it lists them. The quota is lifted, so that
// every name is published.
func (b *bench) memory(ctx context.Context) (rows []row, err error) {
	r, err := b.start(ctx, shape{ingress: 2})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	leader, follower, nodes := r.ingress[0], r.ingress[1], len(r.ingress)+1+manyObjects
	restart := func() error {
		r.StopAgents()
		return r.startLedBy(ctx, 0)
	}
	r.Cloud.SetQuota(-1)
	if err := restart(); err != nil { // the agents remember the quota
		return nil, err
	}
	if err := errors.Join(r.addLargeIngresses(ctx), r.addNodes(ctx, manyObjects, enlargeNode)); err != nil {
		return nil, err
	}
	watched, err := r.footprints(ctx, leader, nodes)
	if err == nil {
		err = restart()
	}
	if err != nil {
		return nil, err
	}
	listed, err := r.footprints(ctx, leader, nodes)
	if err != nil {
		return nil, err
	}

	var peaks []int64
	for _, c := range []struct {
		node, measure string
		limit         int64
	}{
		{worker, "idle", 36},
		{follower, "with 5,000 Ingresses of 2 KB", 48},
		{leader, "leading 5,000 Nodes of 10 KB too", 64},
	} {
		w, l := watched[c.node], listed[c.node]
		rows = append(rows, row{
			"Resident memory, " + c.measure, fmt.Sprintf("%s after a restart, %s after watching the cluster grow", mib(l.resident), mib(w.resident)),
			fmt.Sprint(c.limit, " MiB"), judge(max(l.resident, w.resident) <= c.limit*mebibyte),
		})
		peaks = append(peaks, max(l.peak, w.peak))
	}
	last, err := r.peakRow(ctx, "Peak memory of those three", peaks...)
	return append(rows, last), err
}

// peakRow holds peaks against the DaemonSet's limit.
func (r *rig) peakRow(ctx context.Context, measure string, peaks ...int64) (row, error) {
	daemonSet, err := r.Client.AppsV1().DaemonSets(testbed.Namespace).Get(ctx, testbed.Name, metav1.GetOptions{})
	if err != nil {
		return row{}, err
	}
	limit := daemonSet.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().Value()
	var figures []string
	for _, peak := range peaks {
		figures = append(figures, mib(peak))
	}
	return row{
		measure, strings.Join(figures, ", "),
		fmt.Sprintf("under the shipped limit of %d MiB, itself at most 256", limit/mebibyte), judge(slices.Max(peaks) < limit && limit <= 256*mebibyte),
	}, nil
}

// addLargeIngresses pads each as `kubectl apply` does, with an annotation.
func (r *rig) addLargeIngresses(ctx context.Context) error {
	names := r.newNames(manyObjects)
	return inParallel(len(names), func(i int) error {
		ingress := testbed.NewIngress(names[i], names[i]+".cern.ch")
		ingress.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: strings.Repeat("x", 2000-ingress.Size())}
		return r.ApplyIngress(ctx, ingress)
	})
}

// enlargeNode pads a Node with what fills real ones: a list of images.
func enlargeNode(node *corev1.Node) {
	for i := 0; node.Size() < 10_000; i++ {
		image := fmt.Sprint("registry.example.org/project/image-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1.0.0"}, SizeBytes: 100 * mebibyte,
		})
	}
}
