// Smoke installs the shipped manifests on kubectl's current cluster, with only
// the image and the DNS server changed, and checks the running DaemonSet against
// the stand-in for OpenStack and DNS, which it serves itself.
//
//	smoke -listen HOST:PORT -image NAME:TAG
//	smoke -listen HOST:PORT CHART [HELM FLAG...]
//
// The second form installs a chart instead, with the image that it names.
//
// The cluster must be a throwaway one: the last step deletes a Node, which
// returns only when its kubelet restarts. All else is removed at the end. Smoke
// refuses a cluster that has the agent or a cloud-config Secret already. Nothing
// may listen on the nodes' ports 80 and 443: smoke opens 80 with pods of busybox.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func main() {
	image := flag.String("image", "", "the agent's `image`, which the nodes must have or be able to pull")
	listen := flag.String("listen", "", "the `HOST:PORT` of this machine at which pods can reach the stand-in")
	busybox := flag.String("busybox", "busybox:stable", "an `image` with busybox, to play the ingress controller")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *image, *listen, *busybox, flag.Args()...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "smoke:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, image, listen, busybox string, chart ...string) (err error) {
	if (image == "") == (len(chart) == 0) {
		return errors.New("give either -image with the agent's image, or a chart")
	}
	host, _, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return errors.New("-listen must be HOST:PORT with one address, since it goes into cloud.conf")
	}
	s := &smoke{cloud: standin.New(), namespace: testbed.Namespace, chart: chart, busybox: busybox}
	defer s.cloud.Close()
	dns, err := s.cloud.ListenDNS()
	if err != nil {
		return err
	}
	relay, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	defer relay.Close()
	dnsServer := relay.LocalAddr().String()
	if len(chart) > 0 {
		s.namespace, s.manifest = chartNamespace, chartNamespaceManifest
		s.chart = append(s.chart, "--set-string=settings.dnsServer="+dnsServer)
	} else if s.manifest, err = manifestWith(image, dnsServer); err != nil {
		return err
	}
	nodes, err := admit(ctx, s.manifest)
	if err != nil {
		return fmt.Errorf("refusing to run: %w", err)
	}
	for _, node := range nodes {
		server := s.cloud.AddServer(node.Name)
		server.Address = address(node)
		s.servers = append(s.servers, server)
	}
	go relayDNS(relay, dns)
	if err := s.cloud.Listen(listen); err != nil {
		return fmt.Errorf("-listen: %w", err)
	}

	defer func() {
		ctx := context.WithoutCancel(ctx)
		if err != nil {
			s.diagnose(ctx)
		}
		err = errors.Join(err, s.uninstall(ctx))
	}()
	for _, step := range s.steps() {
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
		fmt.Println("ok  ", step.what)
	}
	return nil
}
