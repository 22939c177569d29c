package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

const (
	alias     = "landb-smoke"
	host      = alias + ".cern.ch"
	daemonSet = "daemonset/" + testbed.Name
)

type smoke struct {
	cloud     *standin.Cloud
	namespace string
	manifest  string
	// chart, with any flags for helm, is installed after the manifest.
	chart []string
	// busybox is the listeners' image.
	busybox string
	// servers are named as their Nodes, and sorted.
	servers []*standin.Server
	// pods holds the pod of each server, as of the last rollout.
	pods []string
}

func (s *smoke) inNamespace() string { return "--namespace=" + s.namespace }

// helm does nothing in a run with no chart.
func (s *smoke) helm(ctx context.Context, verb string, args ...string) (err error) {
	if len(s.chart) > 0 {
		_, err = output(ctx, "", "helm", append([]string{verb, testbed.Name, s.inNamespace()}, args...)...)
	}
	return err
}

type step struct {
	what string
	run  func(context.Context) error
}

func (s *smoke) steps() []step {
	return []step{
		{"every node but the last listens on port 80", s.openPorts},
		{"a pod becomes Ready on every node", s.install},
		{"an Ingress is published, but not on the node whose port is closed", s.publish},
		{"that node takes the name when its port opens", s.openLastPort},
		{"the LandbAlias becomes InDNS", s.awaitDNS},
		{"kubectl logs shows the write", s.readLogs},
		{"/metrics answers on each pod", s.scrape},
		{"kubectl exec runs plan, status and explain", s.runCommands},
		{"a rolling restart makes no write", s.restart},
		{"deleting a Node clears its server", s.deleteNode},
	}
}

func (s *smoke) last() int { return len(s.servers) - 1 }

func (s *smoke) openPorts(ctx context.Context) error {
	for _, server := range s.servers[:s.last()] {
		if err := s.openPort(ctx, server); err != nil {
			return err
		}
	}
	return nil
}

func (s *smoke) install(ctx context.Context) error {
	_, err := kubectlWith(ctx, s.cloud.Credentials().TrustCloudConf(),
		"create", "secret", "generic", testbed.CloudConfig, "--namespace=kube-system", "--from-file=cloud.conf=/dev/stdin")
	if err != nil {
		return err
	}
	if _, err := kubectlWith(ctx, s.manifest, "apply", "--warnings-as-errors", "--filename=-"); err != nil {
		return err
	}
	if err := s.helm(ctx, "install", s.chart...); err != nil {
		return err
	}
	return s.awaitRollout(ctx)
}

// awaitRollout waits until each node has one pod, which is new and Ready and has never crashed.
func (s *smoke) awaitRollout(ctx context.Context) error {
	return eventually(ctx, func() error {
		var list corev1.PodList
		if err := get(ctx, &list, "pods", s.inNamespace()); err != nil {
			return err
		}
		var pods []string
		for _, server := range s.servers {
			here := slices.DeleteFunc(slices.Clone(list.Items), func(p corev1.Pod) bool { return p.Spec.NodeName != server.Name })
			if len(here) != 1 || slices.Contains(s.pods, here[0].Name) {
				return fmt.Errorf("%s does not have one new pod", server)
			}
			if status := here[0].Status.ContainerStatuses; len(status) == 0 || !status[0].Ready || status[0].RestartCount > 0 {
				return fmt.Errorf("the pod %s is not Ready, or has restarted", here[0].Name)
			}
			pods = append(pods, here[0].Name)
		}
		s.pods = pods
		return nil
	})
}

func (s *smoke) publish(ctx context.Context) error {
	if _, err := kubectl(ctx, "label", "nodes", "--all", "role=ingress"); err != nil {
		return err
	}
	if _, err := kubectl(ctx, "create", "ingress", alias, s.inNamespace(), "--rule="+host+"/*=web:80"); err != nil {
		return err
	}
	closed := s.servers[s.last()]
	err := eventually(ctx, func() error {
		// Once it says that it is withdrawn, it has decided against the name.
		return errors.Join(numbered(s.servers[:s.last()]), s.expectMetrics(ctx, s.pods[s.last()], "landb_node_serving 0", "landb_node_withdrawn 1"))
	})
	if writes := s.cloud.Calls().AliasPosts().Server(closed); len(writes) > 0 {
		return fmt.Errorf("%s was given a name:\n%s", closed, writes)
	}
	return err
}

func (s *smoke) openLastPort(ctx context.Context) error {
	if err := s.openPort(ctx, s.servers[s.last()]); err != nil {
		return err
	}
	return eventually(ctx, func() error { return numbered(s.servers) })
}

func (s *smoke) awaitDNS(ctx context.Context) error {
	_, err := kubectl(ctx, "wait", s.inNamespace(), "landbalias/"+alias, "--for=condition=InDNS", "--timeout=2m")
	return err
}

func entry(number int) string { return testbed.Aliases(number, alias).Aliases[0] }

func numbered(servers []*standin.Server) error {
	for number, server := range servers {
		if !slices.Contains(server.Entries(), entry(number)) {
			return fmt.Errorf("%s carries %q, want %s", server, server.Entries(), entry(number))
		}
	}
	return nil
}

// expect runs kubectl, and wants each of texts in its output.
func expect(ctx context.Context, texts []string, args ...string) error {
	out, err := kubectl(ctx, args...)
	for _, text := range texts {
		if err == nil && !strings.Contains(out, text) {
			err = fmt.Errorf("kubectl %s lacks %q:\n%s", strings.Join(args, " "), text, out)
		}
	}
	return err
}

// onEachPod waits until check passes for every pod.
func (s *smoke) onEachPod(ctx context.Context, check func(number int, pod string) error) error {
	for number, pod := range s.pods {
		if err := eventually(ctx, func() error { return check(number, pod) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *smoke) readLogs(ctx context.Context) error {
	return s.onEachPod(ctx, func(number int, pod string) error {
		return expect(ctx, []string{"Wrote server metadata", s.servers[number].ID, entry(number)}, "logs", s.inNamespace(), pod)
	})
}

func (s *smoke) scrape(ctx context.Context) error {
	return s.onEachPod(ctx, func(number int, pod string) error {
		return s.expectMetrics(ctx, pod, "landb_node_in_sync 1", "landb_node_serving 1", fmt.Sprint("landb_node_suffix ", number))
	})
}

func (s *smoke) expectMetrics(ctx context.Context, pod string, lines ...string) error {
	var texts []string
	for _, line := range lines {
		texts = append(texts, "\n"+line+"\n")
	}
	return expect(ctx, texts, "get", "--raw", "/api/v1/namespaces/"+s.namespace+"/pods/"+pod+":8080/proxy/metrics")
}

// runCommands relies on the exit codes too: 0 means in sync, and no step broken.
func (s *smoke) runCommands(ctx context.Context) error {
	var nodes []string
	for _, server := range s.servers {
		nodes = append(nodes, server.Name)
	}
	inPod := []string{"exec", s.inNamespace(), daemonSet, "--", testbed.Name}
	return errors.Join(
		expect(ctx, nodes, slices.Concat(inPod, []string{"plan"})...),
		expect(ctx, []string{host}, slices.Concat(inPod, []string{"status"})...),
		expect(ctx, append(nodes, host), slices.Concat(inPod, []string{"explain", host})...),
	)
}

func (s *smoke) restart(ctx context.Context) error {
	s.cloud.ResetCalls()
	if _, err := kubectl(ctx, "rollout", "restart", s.inNamespace(), daemonSet); err != nil {
		return err
	}
	if err := s.awaitRollout(ctx); err != nil {
		return err
	}
	// An agent that reports being in sync has made any write that it was going to.
	if err := s.scrape(ctx); err != nil {
		return err
	}
	if writes := s.cloud.Calls().Writes(); len(writes) > 0 {
		return fmt.Errorf("the agents wrote:\n%s", writes)
	}
	return nil
}

func (s *smoke) deleteNode(ctx context.Context) error {
	gone := s.servers[0]
	if _, err := kubectl(ctx, "delete", "node", gone.Name); err != nil {
		return err
	}
	return eventually(ctx, func() error {
		if left := gone.Metadata(); len(left) > 0 {
			return fmt.Errorf("%s still carries %v", gone, left)
		}
		return numbered(s.servers[1:])
	})
}

// diagnose prints what uninstall is about to remove.
func (s *smoke) diagnose(ctx context.Context) {
	for _, args := range [][]string{
		{"get", s.inNamespace(), "daemonsets,pods,leases,events", "--output=wide"},
		{"logs", s.inNamespace(), "--selector=app.kubernetes.io/name=" + testbed.Name, "--prefix", "--tail=50", "--ignore-errors"},
	} {
		if out, err := kubectl(ctx, args...); err != nil {
			fmt.Fprintln(os.Stderr, err)
		} else {
			fmt.Fprintln(os.Stderr, out)
		}
	}
	fmt.Fprintf(os.Stderr, "Writes to the stand-in:\n%s\n", s.cloud.Calls().Writes())
}

// uninstall does not wait for the namespace, which a deleted Node's pod holds up for a minute.
func (s *smoke) uninstall(ctx context.Context) error {
	release := s.helm(ctx, "uninstall", "--ignore-not-found")
	_, agents := kubectlWith(ctx, s.manifest, "delete", "--ignore-not-found", "--wait=false", "--filename=-")
	_, secret := kubectl(ctx, "delete", "--ignore-not-found", "secret", testbed.CloudConfig, "--namespace=kube-system")
	_, labels := kubectl(ctx, "label", "nodes", "--all", "role-")
	_, ports := kubectl(ctx, "delete", "pods", "--namespace=default", listeners, "--wait=false")
	return errors.Join(release, agents, secret, labels, ports)
}
