package selection_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/testbed"
)

func TestCommandsAndLandbAliasesCoverServicesAndListenerSets(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, "LANDB_PUBLISH_SERVICES=true", "LANDB_GATEWAY_CLASS=public")
	s, g := services{bed, t}, gatewayAPI{bed, t}
	g.install("gateways", "listenersets")
	g.gateway("open", "public", anyHTTP)
	g.apply("ListenerSet", "team", "{parentRef: {name: open}, listeners: ["+httpListener("own", "team.cern.ch")+"]}")
	g.patch("ListenerSet", "team", `{"status": {`+acceptance(metav1.ConditionTrue)+`}}`, "status")
	s.apply("proxy", "type: ClusterIP")
	s.apply("balanced", "type: LoadBalancer")
	bed.AddIngressNodes("node-1", "node-2")
	bed.StartAgents("node-1", "node-2")
	shows := func(command string, phrases ...string) {
		t.Helper()
		bed.Eventually(command, func() error {
			var out string
			if args, kubectl := strings.CutPrefix(command, "kubectl "); kubectl {
				out = bed.Kubectl(strings.Fields(args)...)
			} else {
				out = bed.Run(bed.LaptopEnv(), strings.Fields(command)...).Stdout
			}
			for _, phrase := range phrases {
				if !strings.Contains(strings.Join(strings.Fields(out), " "), phrase) {
					return fmt.Errorf("%q is missing from:\n%s", phrase, out)
				}
			}
			return nil
		})
	}

	shows("kubectl get landbaliases", "team.cern.ch 2/2 Published", "proxy.cern.ch 0/0 NoReadyEndpoint", "balanced.cern.ch 0/0 LoadBalancerService")
	shows("status", "ListenerSet default/team 2/2 Published", "Service default/proxy 0/0 NoReadyEndpoint")
	shows("plan", "proxy.cern.ch Service default/proxy the Service has no ready endpoint on any ingress node")
	shows("explain team", "ListenerSet default/team team.cern.ch yes", "no step is broken")
	s.endpoints("proxy", "node-2")
	shows("kubectl get landbaliases", "proxy.cern.ch 1/1 Published")
	shows("explain proxy", "node-1 NoEndpoint", "it belongs on node-2", "no step is broken")
	shows("kubectl describe service proxy", "Normal AliasPublished")
}
