package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"landb-alias-agent/test/internal/testbed"
)

// restartDelay is a kubelet's first back-off for a container that has crashed.
const restartDelay = 10 * time.Second

// controllers does for the agent's DaemonSet and namespace what the controller
// manager and the kubelets of a real cluster would.
type controllers struct {
	bed      *testbed.Bed
	template corev1.PodTemplateSpec // what pods were started from
	pods     map[string]*pod        // by node
}

type pod struct {
	agent   *testbed.Agent
	crashed time.Time // zero while it runs
}

func (c *controllers) sync(ctx context.Context) error {
	template, nodes, err := c.wanted(ctx)
	if err != nil {
		return err
	}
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
		if c.pods[node] != nil {
			continue
		}
		agent, err := c.bed.StartAgent(ctx, node)
		if err != nil {
			return errors.Join(fmt.Errorf("starting the agent of %s: %w", node, err), c.finishDeletion(ctx))
		}
		agent.MayEnd() // a bad setting is the user's to try
		c.pods[node] = &pod{agent: agent}
	}
	return c.finishDeletion(ctx)
}

// wanted returns the DaemonSet's pod and its nodes, or nothing if there is no DaemonSet.
func (c *controllers) wanted(ctx context.Context) (template corev1.PodTemplateSpec, names []string, err error) {
	daemonSet, err := c.bed.Client.AppsV1().DaemonSets(testbed.Namespace).Get(ctx, testbed.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return template, nil, nil
	} else if err != nil {
		return template, nil, err
	}
	nodes, err := c.bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return template, nil, err
	}
	for _, node := range nodes.Items {
		if fits(daemonSet.Spec.Template.Spec, node.Labels) {
			names = append(names, node.Name)
		}
	}
	return daemonSet.Spec.Template, names, nil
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
func (c *controllers) finishDeletion(ctx context.Context) error {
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
