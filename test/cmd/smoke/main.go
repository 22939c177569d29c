// Smoke installs the shipped manifests on kubectl's current cluster, with only
// the image changed, and checks the running DaemonSet against the OpenStack
// stand-in, which it serves itself.
//
//	smoke -listen HOST:PORT -image NAME:TAG
//	smoke -listen HOST:PORT CHART [HELM FLAG...]
//
// The second form installs a chart instead, with the image that it names.
//
// The cluster must be a throwaway one: the last step deletes a Node, which
// returns only when its kubelet restarts. All else is removed at the end. Smoke
// refuses a cluster that has the agent or a cloud-config Secret already.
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
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *image, *listen, flag.Args()...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "smoke:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, image, listen string, chart ...string) (err error) {
	if (image == "") == (len(chart) == 0) {
		return errors.New("give either -image with the agent's image, or a chart")
	}
	if host, _, _ := net.SplitHostPort(listen); host == "" || net.ParseIP(host).IsUnspecified() {
		return errors.New("-listen must be HOST:PORT with one address, since it goes into cloud.conf")
	}
	s := &smoke{cloud: standin.New(), namespace: testbed.Namespace, chart: chart}
	defer s.cloud.Close()
	if len(chart) > 0 {
		s.namespace, s.manifest = chartNamespace, chartNamespaceManifest
	} else if s.manifest, err = manifestWith(image); err != nil {
		return err
	}
	nodes, err := admit(ctx, s.manifest)
	if err != nil {
		return fmt.Errorf("refusing to run: %w", err)
	}
	for _, node := range nodes {
		s.servers = append(s.servers, s.cloud.AddServer(node))
	}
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
