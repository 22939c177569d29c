package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"landb-alias-agent/test/internal/testbed"
)

// restartDelay is a kubelet's first back-off for a container that has crashed.
const restartDelay = 10 * time.Second

type pod struct {
	agent   *testbed.Agent
	ready   bool
	crashed time.Time // zero while it runs
}

// sync does for the agent's DaemonSet and namespace what the controller manager
// and the kubelets of a real cluster would.
func (c *cluster) sync(ctx context.Context) error {
	daemonSet, nodes, err := c.wanted(ctx)
	if err != nil {
		return err
	}
	template := daemonSet.Spec.Template
	changed := !equality.Semantic.DeepEqual(template, c.template)
	c.template = template
	for node, p := range c.pods {
		switch {
		case changed || !slices.Contains(nodes, node):
			p.agent.Stop()
			delete(c.pods, node)
		case p.agent.Running():
		case p.crashed.IsZero():
			p.crashed = time.Now()
			fmt.Printf("\nThe agent of %s ended, and starts again in %s. Its log:\n%s", node, restartDelay, p.agent.Log())
		case time.Since(p.crashed) > restartDelay:
			delete(c.pods, node)
		}
	}
	for _, node := range nodes {
		if c.pods[node] != nil || c.off.Has(node) {
			continue
		}
		agent, err := c.bed.StartAgent(ctx, node, shortWaits(template.Spec.Containers[0].Env)...)
		if err != nil {
			return errors.Join(fmt.Errorf("starting the agent of %s: %w", node, err), c.finishDeletion(ctx))
		}
		agent.MayEnd() // a bad setting is the user's to try
		c.pods[node] = &pod{agent: agent}
	}
	return errors.Join(c.reportRollout(ctx, daemonSet, len(nodes)), c.finishDeletion(ctx))
}

// shortWaits returns those of waits that the variables leave to the defaults.
func shortWaits(given []corev1.EnvVar) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(waits)) {
		if !slices.ContainsFunc(given, func(v corev1.EnvVar) bool {
			// Without the guard there is no delay to shorten.
			return v.Name == name || name == "LANDB_REMOVAL_DELAY" && v.Name == "LANDB_GUARD_REMOVALS" && v.Value == "false"
		}) {
			env = append(env, name+"="+waits[name].String())
		}
	}
	return env
}

// reportRollout gives `kubectl rollout status` and `helm --wait` their answer.
func (c *cluster) reportRollout(ctx context.Context, daemonSet *appsv1.DaemonSet, nodes int) error {
	status := appsv1.DaemonSetStatus{
		ObservedGeneration:     daemonSet.Generation,
		DesiredNumberScheduled: int32(nodes), CurrentNumberScheduled: int32(nodes), UpdatedNumberScheduled: int32(len(c.pods)),
	}
	for _, p := range c.pods {
		if !p.ready {
			_, err := p.agent.Get(ctx, "/readyz")
			p.ready = err == nil
		}
		if p.ready && p.agent.Running() {
			status.NumberReady++
		}
	}
	status.NumberAvailable, status.NumberUnavailable = status.NumberReady, int32(nodes)-status.NumberReady
	if daemonSet.Name == "" || equality.Semantic.DeepEqual(status, daemonSet.Status) {
		return nil
	}
	daemonSet.Status = status
	_, err := c.bed.Client.AppsV1().DaemonSets(testbed.Namespace).UpdateStatus(ctx, daemonSet, metav1.UpdateOptions{})
	return err
}

// wanted returns the DaemonSet, which is empty if there is none, and its nodes.
func (c *cluster) wanted(ctx context.Context) (daemonSet *appsv1.DaemonSet, names []string, err error) {
	daemonSet, err = c.bed.Client.AppsV1().DaemonSets(testbed.Namespace).Get(ctx, testbed.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &appsv1.DaemonSet{}, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	nodes, err := c.bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	for _, node := range nodes.Items {
		if fits(daemonSet.Spec.Template.Spec, node.Labels) {
			names = append(names, node.Name)
		}
	}
	return daemonSet, names, nil
}

// fits follows a required node affinity on labels, as the ingress-only overlay has.
func fits(spec corev1.PodSpec, node labels.Set) bool {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	return slices.ContainsFunc(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		var all metav1.LabelSelector
		for _, e := range term.MatchExpressions {
			all.MatchExpressions = append(all.MatchExpressions, metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
		}
		selector, err := metav1.LabelSelectorAsSelector(&all)
		return err == nil && selector.Matches(node)
	})
}

// finishDeletion empties and lets go of a terminating landb-system, for which
// `kubectl delete -f manifests/` would otherwise wait for ever.
func (c *cluster) finishDeletion(ctx context.Context) error {
	client := c.bed.Client
	namespace, err := client.CoreV1().Namespaces().Get(ctx, testbed.Namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil || namespace.DeletionTimestamp == nil:
		return err
	}
	c.bed.StopAgents()
	clear(c.pods)
	if _, err := c.bed.Kubectl(ctx, "delete", "--namespace", testbed.Namespace, "--all", "--wait=false",
		"daemonsets,leases,secrets,configmaps,serviceaccounts,rolebindings,roles"); err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	_, err = client.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}
