// Package settings reads the flags and variables that the agent and the commands share.
package settings

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// DefaultNamespace is where the shipped manifests put the agents.
const DefaultNamespace = "landb-system"

// maxOffset is far above any number that LANDB is known to have taken.
const maxOffset = 100_000

// Settings are valid once Parse has succeeded.
type Settings struct {
	// NodeName may be empty: only the agent needs it.
	NodeName   string
	Namespace  string
	Kubeconfig string
	// Context is empty for the kubeconfig's current one.
	Context string
	// CloudConfigSecret has no name if credentials come from the environment.
	CloudConfigSecret types.NamespacedName
	// ClusterID is empty for the UID of kube-system.
	ClusterID      landb.ClusterID
	MetricsAddress string
	Resync, Sweep  time.Duration
	DryRun         bool
	Policy         desired.Policy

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
	f.VarP(newValue(&s.Namespace, DefaultNamespace, namespace), "namespace", "n", "the `namespace` of the Leases; also $POD_NAMESPACE")
	f.StringVar(&s.Kubeconfig, "kubeconfig", "", "a kubeconfig `file`; by default as kubectl finds one, else in-cluster")
	define(f, &s.Context, "context", "", "the kubeconfig's `context`; by default its current one", func(text string) (string, error) { return text, nil })
	define(f, new(string), "provider", "openstack", "the `cloud`; only openstack", oneOf("openstack"))
	define(f, &s.CloudConfigSecret, secretFlag, "", "the `namespace/name` of a Secret with the OpenStack credentials; by default OS_* variables are used", secretName)
	define(f, &s.ClusterID, clusterIDFlag, "", "the `id` that marks this cluster's servers; by default the UID of kube-system", clusterID)
	define(f, &s.MetricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics, /healthz and /readyz", address)
	define(f, &s.Resync, "resync-period", "5m", "the `period` at which the agent re-reads its server", duration(time.Millisecond))
	define(f, &s.Sweep, "sweep-period", "10m", "the `period` at which the leader looks for forgotten servers", duration(time.Millisecond))
	f.BoolVar(&s.DryRun, "dry-run", false, "log what would change; write nothing and take no Lease")

	f = s.policyFlags
	define(f, &p.IngressNodes, "ingress-node-labels", "node-role.kubernetes.io/ingress,role=ingress", "`labels`, as key or key=value, any one of which makes an ingress node", desired.ParseNodeLabels)
	define(f, &p.IngressClasses, "ingress-class", "", "admit only Ingresses of these `classes`; also $CONTROLLER_INGRESS_CLASS", classes)
	f.BoolVar(&p.Classless, "process-classless-ingress", false, "admit Ingresses with no class, whatever --ingress-class and node pools say")
	define(f, &p.GatewayClasses, "gateway-class", "", "publish the Gateways of these `classes`, and their routes", classes)
	define(f, &p.HostTemplate, "node-host-template", "", "give each ingress node a `host` of its own, such as edge-{nodeId}.cern.ch", desired.ParseTemplate)
	define(f, &p.Offset, "suffix-offset", "0", "the first `number` of --load-N-", offset)
	define(f, &p.Sticky, "suffix-policy", "sorted", "the `policy` for numbers: sorted follows node names, sticky keeps what a node has", sticky)
	define(f, &p.Grace, "not-ready-grace", "0", "the `time` for which a NotReady node keeps its aliases, number and sets", duration(0))
	f.BoolVar(&p.KeepLast, "keep-last-ingress-node", false, "keep a NotReady ingress node until Ready ones that serve all its classes have published")

	define(f, &p.WithdrawOn, "withdraw-on", "", "the `reasons` for which a node gives up its shared names: cordon, exclude-label, deletion, network-unavailable", desired.ParseWithdrawals)
	define(f, &p.IngressServices, "ingress-service", "", "the ingress controllers' `Services`, as namespace/name; a node with no ready endpoint of any gives up its names", services)
	define(f, &p.NotServingGrace, "not-serving-grace", "2m", "the `time` for which a node keeps its names after its last ready endpoint has gone", duration(0))
	define(f, &p.IngressSets, "ingress-node-sets", "", "the LANDB `sets` of each ingress node that declares none", sets)
	define(f, &p.RemovalDelay, "removal-delay", "", "the `time` for which a name outlasts the last object that asked for it; by default 0, or 10m under --guard-removals", removalDelay)
	f.BoolVar(&p.Guard, "guard-removals", false, "hold the removal of most names at once, and of a name's last copy")

	define(f, &p.HostAnnotations, "host-annotations", "landb.cern.ch/hosts", "the `annotations` whose values list hosts", annotationKeys)
	f.BoolVar(&p.PublishServices, "publish-services", false, "read those annotations on Services too")

	s.Flags.AddFlagSet(s.policyFlags)
	s.logging.addFlags(s.Flags)
	return s
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, choice) {
				return choice, nil
			}
		}
		return "", errors.New("it must be " + strings.Join(choices, " or "))
	}
}

func sticky(text string) (bool, error) {
	policy, err := oneOf("sorted", "sticky")(text)
	return policy == "sticky", err
}

func objectName(text string) (string, error) {
	if text = strings.ToLower(text); text != "" && len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("it is not a valid Kubernetes name")
	}
	return text, nil
}

func namespace(text string) (string, error) {
	if text = strings.ToLower(text); len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("it is not a valid namespace")
	}
	return text, nil
}

func secretName(text string) (types.NamespacedName, error) {
	space, name, _ := strings.Cut(text, "/")
	space, spaceErr := namespace(strings.TrimSpace(space))
	name, nameErr := objectName(strings.TrimSpace(name))
	if text != "" && (spaceErr != nil || nameErr != nil || name == "") {
		return types.NamespacedName{}, errors.New("it must be namespace/name, such as kube-system/cloud-config")
	}
	return types.NamespacedName{Namespace: space, Name: name}, nil
}

func clusterID(text string) (landb.ClusterID, error) {
	if len(text) > landb.MaxValue || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("it must be at most %d printable ASCII characters", landb.MaxValue)
	}
	return landb.ClusterID(text), nil
}

func address(text string) (string, error) {
	if _, port, _ := net.SplitHostPort(text); port == "" {
		return "", errors.New("it must be [HOST]:PORT, such as :8080")
	}
	return text, nil
}

func duration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || d < least {
			return 0, fmt.Errorf("it must be a duration of at least %s, such as 90s or 5m", least)
		}
		return d, nil
	}
}

func offset(text string) (landb.Suffix, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxOffset {
		return 0, fmt.Errorf("it must be a whole number from 0 to %d", maxOffset)
	}
	return landb.Suffix(n), nil
}

// classes allows a slash, which classes given by annotation may have. It refuses
// what can match no class, since that would withdraw every name.
func classes(text string) ([]desired.Class, error) {
	list := desired.ParseClasses(text)
	for _, class := range list {
		if strings.ContainsAny(string(class), " \t;=*[]") {
			return nil, fmt.Errorf("%q is not a class name; part several with commas", class)
		}
	}
	return list, nil
}

func services(text string) ([]types.NamespacedName, error) {
	var names []types.NamespacedName
	for _, item := range landb.SplitList(text) {
		name, err := secretName(item)
		if err != nil {
			return nil, fmt.Errorf("%q is not namespace/name, such as ingress-nginx/ingress-nginx-controller", item)
		}
		names = append(names, name)
	}
	return names, nil
}

func sets(text string) ([]string, error) {
	list := landb.SplitList(text)
	if utf8.RuneCountInString(strings.Join(list, ",")) > landb.MaxValue {
		return nil, fmt.Errorf("it must be at most %d characters", landb.MaxValue)
	}
	return list, nil
}

func removalDelay(text string) (*time.Duration, error) {
	if text == "" {
		return nil, nil
	}
	delay, err := duration(0)(text)
	return &delay, err
}

func annotationKeys(text string) ([]string, error) {
	keys := landb.SplitList(text)
	for _, key := range keys {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return nil, fmt.Errorf("%q is not an annotation's key; part several with commas", key)
		}
	}
	return keys, nil
}
