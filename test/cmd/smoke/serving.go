package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// A listener plays a node's ingress controller. It needs the host's network,
// which the agent's namespace does not allow.
const (
	listeners        = "--selector=app.kubernetes.io/name=landb-smoke-listener"
	listenerManifest = `apiVersion: v1
kind: Pod
metadata:
  generateName: landb-smoke-listener-
  namespace: default
  labels: {app.kubernetes.io/name: landb-smoke-listener}
spec:
  nodeName: %q
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  containers:
    - name: listener
      image: %q
      command: [busybox, httpd, -f, -p, "80", -h, /srv]
      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
      volumeMounts: [{name: nothing, mountPath: /srv}]
  volumes: [{name: nothing, emptyDir: {}}]
`
)

// openPort returns once the node listens on port 80.
func (s *smoke) openPort(ctx context.Context, node *standin.Server) error {
	pod, err := kubectlWith(ctx, fmt.Sprintf(listenerManifest, node.Name, s.busybox), "create", "--filename=-", "--output=name")
	if err == nil {
		_, err = kubectl(ctx, "wait", "--namespace=default", strings.TrimSpace(pod), "--for=condition=Ready", "--timeout=2m")
	}
	return err
}

// relayDNS carries the pods' queries to the stand-in's DNS, which listens only on loopback.
func relayDNS(pods net.PacketConn, dns *standin.DNS) {
	for {
		packet := make([]byte, 1500)
		n, client, err := pods.ReadFrom(packet)
		if err != nil {
			return
		}
		go func() { // a client that gets no answer asks again
			conn, err := net.Dial("udp", dns.Addr)
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
			_, _ = conn.Write(packet[:n])
			if n, err := conn.Read(packet); err == nil {
				_, _ = pods.WriteTo(packet[:n], client)
			}
		}()
	}
}
