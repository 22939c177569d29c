package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// cluster is a test bed, with the state of its machines and pods.
type cluster struct {
	name string
	bed  *testbed.Bed

	off    sets.Set[string] // nodes that are powered off
	closed sets.Set[string] // nodes whose ingress controller does not listen

	template corev1.PodTemplateSpec // what pods were started from
	pods     map[string]*pod        // by node
}

func newCluster(name string, bed *testbed.Bed) *cluster {
	return &cluster{name: name, bed: bed, off: sets.New[string](), closed: sets.New[string](), pods: map[string]*pod{}}
}

func (c *cluster) close() error {
	defer c.bed.Stop()
	return c.bed.Close()
}

// halt ends all that runs on a machine, without a word to Kubernetes.
func (c *cluster) halt(node string) error {
	if p := c.pods[node]; p != nil {
		p.agent.Kill()
		delete(c.pods, node)
	}
	c.off.Insert(node)
	return c.syncPort(node)
}

func (c *cluster) powerOff(ctx context.Context, node string) error {
	if c.off.Has(node) {
		return nil
	}
	c.bed.Server(node).SetState(standin.Stopped)
	return errors.Join(c.halt(node), ignoreNotFound(c.bed.SetReady(ctx, node, false)))
}

func (c *cluster) powerOn(ctx context.Context, node string) error {
	if !c.off.Has(node) {
		return nil
	}
	c.off.Delete(node)
	c.bed.Server(node).SetState(standin.Active)
	return errors.Join(c.syncPort(node), c.bed.SetReady(ctx, node, true))
}

func (c *cluster) closePort(_ context.Context, node string) error {
	c.closed.Insert(node)
	return c.syncPort(node)
}

func (c *cluster) openPort(_ context.Context, node string) error {
	c.closed.Delete(node)
	return c.syncPort(node)
}

func (c *cluster) syncPort(node string) error {
	return c.bed.SetServing(node, !c.off.Has(node) && !c.closed.Has(node))
}
