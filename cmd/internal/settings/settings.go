// Package settings reads the flags and variables that the agent and the commands share.
package settings

import (
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// DefaultNamespace is where the shipped manifests put the agents.
const DefaultNamespace = "landb-system"

// Settings are checked as they are set, so they are always valid.
type Settings struct {
	// NodeName may be empty: only the agent needs it.
	NodeName string
	// NodeAddress is where the agent tries Policy.ServingPorts. If it is zero, no port is tried.
	NodeAddress netip.Addr
	Namespace   string
	Kubeconfig  string
	// Context is empty for the kubeconfig's current one.
	Context string
	// CloudConfigSecret has no name if credentials come from the environment.
	CloudConfigSecret types.NamespacedName
	// ClusterID is empty for the UID of kube-system.
	ClusterID      landb.ClusterID
	MetricsAddress string
	Resync, Sweep  time.Duration
	DryRun         bool
	CheckDNS       bool
	// DNSServer is HOST:PORT, or empty for the system's resolver.
	DNSServer string
	Policy    desired.Policy

	// Flags holds the settings alone, without any command's own flags.
	Flags *pflag.FlagSet
	// policyFlags are those of them that decide what is published.
	policyFlags *pflag.FlagSet
	logging     logging
	// misspelt is the LANDB_ variables that match no flag.
	misspelt []string
}

// New returns the defaults.
func New() *Settings {
	s := &Settings{Flags: pflag.NewFlagSet("settings", pflag.ContinueOnError), policyFlags: pflag.NewFlagSet("policy", pflag.ContinueOnError)}
	f, p := s.Flags, &s.Policy
	f.SortFlags, s.policyFlags.SortFlags = false, false

	define(f, &s.NodeName, "node-name", "", "the `name` of the agent's own Node; also $NODE_NAME", objectName)
	define(f, &s.NodeAddress, "node-address", "", "the `address` on which the agent tries --serving-ports; without one it tries none", ipAddress)
	f.VarP(newValue(&s.Namespace, DefaultNamespace, namespace), "namespace", "n", "the `namespace` of the Leases; also $POD_NAMESPACE")
	f.StringVar(&s.Kubeconfig, "kubeconfig", "", "a kubeconfig `file`; by default as kubectl finds one, else in-cluster")
	define(f, &s.Context, "context", "", "the kubeconfig's `context`; by default its current one", func(text string) (string, error) { return text, nil })
	define(f, new(string), "provider", "openstack", "the `cloud`; only openstack", oneOf("openstack"))
	define(f, &s.CloudConfigSecret, secretFlag, "", "the `namespace/name` of a Secret with the OpenStack credentials; by default OS_* variables are used", namespacedName("kube-system/cloud-config"))
	define(f, &s.ClusterID, clusterIDFlag, "", "the `id` that marks this cluster's servers; by default the UID of kube-system", clusterID)
	define(f, &s.MetricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics, /healthz and /readyz", address)
	define(f, &s.Resync, "resync-period", "5m", "the `period` at which the agent re-reads its server", duration(time.Millisecond))
	define(f, &s.Sweep, "sweep-period", "10m", "the `period` at which the leader looks for forgotten servers", duration(time.Millisecond))
	f.BoolVar(&s.DryRun, "dry-run", false, "log what would change; write nothing and take no Lease")
	f.BoolVar(&s.CheckDNS, "check-dns", false, "have the leader ask DNS about each name, for the condition InDNS")
	define(f, &s.DNSServer, "dns-server", "", "ask the DNS server at `HOST:PORT`, not the system's; as a command's flag it implies --resolve", dnsServer)

	f = s.policyFlags
	defineList(f, &p.IngressNodes, "ingress-node-labels", "node-role.kubernetes.io/ingress,role=ingress", "`labels`, as key or key=value, any one of which makes an ingress node", words, desired.ParseNodeLabels)
	defineList(f, &p.IngressClasses, "ingress-class", "", "admit only Ingresses of these `classes`; also $CONTROLLER_INGRESS_CLASS", words, each(class))
	f.BoolVar(&p.Classless, "process-classless-ingress", false, "admit Ingresses with no class, whatever --ingress-class and node pools say")
	defineList(f, &p.GatewayClasses, "gateway-class", "", "publish the Gateways of these `classes`, and their routes", words, each(class))
	defineList(f, &p.HostAnnotations, "host-annotations", "landb.cern.ch/hosts", "the `annotations` whose values list hosts", words, each(annotationKey))
	f.BoolVar(&p.PublishServices, "publish-services", false, "read those annotations on Services too")
	define(f, &p.HostTemplate, "node-host-template", "", "give each ingress node a `host` of its own, such as edge-{nodeId}.cern.ch", desired.ParseTemplate)
	defineList(f, &p.IngressSets, "ingress-node-sets", "", "the LANDB `sets` of each ingress node that declares none", source.Sets, sets)
	define(f, &p.Offset, "suffix-offset", "0", "the first `number` of --load-N-", offset)
	define(f, &p.Sticky, "suffix-policy", "sorted", "the `policy` for numbers: sorted follows node names, sticky keeps what a node has", sticky)

	f.BoolVar(&p.Guard, "guard-removals", true, "hold for approval the removals that may take a site down")
	define(f, &p.RemovalDelay, "removal-delay", "", "the `time` for which a name outlasts the last object that asked for it; by default 10m, or 0 under --guard-removals=false", removalDelay)
	f.BoolVar(&p.KeepLast, "keep-last-ingress-node", true, "leave a name on a NotReady node until a better node has it")
	define(f, &p.Grace, "not-ready-grace", "2m", "the `time` for which a NotReady node keeps its aliases, number and sets", duration(0))
	defineList(f, &p.WithdrawOn, "withdraw-on", "cordon,exclude-label,deletion,network-unavailable", "the `reasons` for which a node leaves its shared names to better nodes, or none", words, orNone(desired.ParseWithdrawals))
	defineList(f, &p.ServingPorts, "serving-ports", "443,80", "the TCP `ports`, any one of which is open on a node that serves, or none", words, orNone(each(port)))
	defineList(f, &p.IngressServices, "ingress-service", "", "the ingress controllers' `Services`, as namespace/name; a ready endpoint on a node then counts in place of --serving-ports", words, each(namespacedName("kube-system/cern-magnum-traefik")))
	define(f, &p.NotServingGrace, "not-serving-grace", "2m", "the `time` for which a node keeps its names after it has stopped serving", duration(0))
	define(f, &p.DNSLag, "dns-lag", "15m", "the `time` that DNS takes to follow a server's metadata", duration(0))

	s.Flags.AddFlagSet(s.policyFlags)
	s.logging.addFlags(s.Flags)
	return s
}
