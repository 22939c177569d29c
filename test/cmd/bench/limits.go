package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

const (
	// countedHosts is the stated limit on an object's hosts.
	countedHosts = 5000
	// atOnce is ample for an agent to start and write, and far below what a quadratic pass takes.
	atOnce = 10 * time.Second
	// untouched is how far an idle agent's data segment exceeds its resident memory. The cap counts it, and a container's does not.
	untouched = 50 * mebibyte
)

// oversize is a set of large Ingresses, in a namespace of their own.
type oversize struct {
	measure          string
	ingresses, hosts int
	// pad may be nil.
	pad func(*networkingv1.Ingress)
	// peak is the target in MiB; 0 for the shipped limit.
	peak int64
}

func longAnnotation(key string) func(*networkingv1.Ingress) {
	return func(ingress *networkingv1.Ingress) {
		var text strings.Builder
		for i := 0; text.Len() < 250_000; i++ {
			fmt.Fprint(&text, "c", i, ",")
		}
		ingress.Annotations = map[string]string{key: text.String()}
	}
}

// longPaths makes an Ingress 600 KB, which is more than annotations may hold.
func longPaths(ingress *networkingv1.Ingress) {
	paths := make([]networkingv1.HTTPIngressPath, 600)
	for i := range paths {
		paths[i] = networkingv1.HTTPIngressPath{
			Path: fmt.Sprintf("/%0975d", i), PathType: new(networkingv1.PathTypeImplementationSpecific), Backend: *ingress.Spec.DefaultBackend,
		}
	}
	ingress.Spec.Rules[0].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: paths}
}

// limits measures the only ingress node, which also leads, beside objects that are at or past the limits.
func (b *bench) limits(ctx context.Context) (rows []row, _ error) {
	for _, size := range []oversize{
		{"One Ingress with 20,000 hosts and a 250 KB class", 1, 20_000, longAnnotation("kubernetes.io/ingress.class"), 128},
		{"The same with a 250 KB `exclude`", 1, 20_000, longAnnotation("landb.cern.ch/exclude"), 128},
		{"20 Ingresses of 20,000 hosts", 20, 20_000, nil, 0},
		{"250 Ingresses of 600 KB", 250, 1, longPaths, 0},
		{"100,000 hosts in 50 Ingresses", 50, 2000, nil, 160},
	} {
		line, err := b.beside(ctx, size)
		if err != nil {
			return rows, fmt.Errorf("%s: %w", size.measure, err)
		}
		rows = append(rows, line)
	}
	return rows, nil
}

// apply creates or edits the first few Ingresses.
func (o oversize) apply(ctx context.Context, r *rig, count int, edition string) error {
	return inParallel(count, func(i int) error {
		hosts := make([]string, o.hosts)
		for j := range hosts {
			hosts[j] = fmt.Sprintf("%s-%d-%d.cern.ch", edition, i, j)
		}
		ingress := testbed.NewIngress(fmt.Sprint("large-", i), hosts...)
		if ingress.Namespace = "a-large-tenant"; o.pad != nil {
			o.pad(ingress)
		}
		return r.ApplyIngress(ctx, ingress)
	})
}

// beside has an agent list the Ingresses, and then watch some being edited.
func (b *bench) beside(ctx context.Context, size oversize) (_ row, err error) {
	const node = "ingress"
	r, err := b.empty(ctx, false)
	if err != nil {
		return row{}, err
	}
	defer r.close(&err)
	if err := errors.Join(r.AddIngressNodes(ctx, node), size.apply(ctx, r, size.ingresses, "first"), r.addName(ctx)); err != nil {
		return row{}, err
	}
	daemonSet, err := r.Client.AppsV1().DaemonSets(testbed.Namespace).Get(ctx, testbed.Name, metav1.GetOptions{})
	if err != nil {
		return row{}, err
	}
	limit := daemonSet.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().Value()

	start := time.Now()
	agent, err := r.StartAgent(ctx, node)
	if err != nil {
		return row{}, err
	}
	capped := "with no cap"
	if exec.CommandContext(ctx, "prlimit", fmt.Sprint("--pid=", agent.PID()), fmt.Sprint("--data=", limit+untouched)).Run() == nil {
		capped = "capped at " + mib(limit) // past which the kernel refuses it memory, and it dies
	}
	err = r.Eventually(ctx, "another namespace's name", func() error {
		if len(r.Cloud.Resolve(r.names[0])) == 0 {
			return errors.New("no server has it")
		}
		return nil
	})
	landed := time.Since(start)
	caughtUp := func() error {
		aliases := size.ingresses*min(size.hosts, countedHosts) + len(r.names)
		return errors.Join(agent.WaitForMetrics(ctx, testbed.Metrics{"landb_aliases_desired_total": float64(aliases)}), sleep(ctx, 2*rest))
	}
	if err = errors.Join(err, caughtUp()); err == nil {
		err = errors.Join(size.apply(ctx, r, min(size.ingresses, 20), "second"), r.addName(ctx), caughtUp())
	}
	if err != nil {
		return row{}, err
	}
	peak, err := procBytes(fmt.Sprint(agent.PID(), "/status"), "VmHWM")
	if size.peak > 0 {
		limit = size.peak * mebibyte
	}
	return row{
		size.measure, fmt.Sprintf("peak %s, %s; another name lands %s after the start", mib(peak), capped, ms(landed)),
		fmt.Sprintf("under %d MiB, and %s", limit/mebibyte, atOnce), judge(peak < limit && landed < atOnce),
	}, err
}
