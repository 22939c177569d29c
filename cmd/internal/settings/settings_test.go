package settings

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

func parse(args []string, environ ...string) (*Settings, error) {
	s := New()
	if err := s.Flags.Parse(args); err != nil {
		return nil, err
	}
	return s, s.ReadEnvironment(environ)
}

func TestPrecedence(t *testing.T) {
	for _, tc := range []struct{ args, environ, want string }{
		{"", "", " landb-system []"},
		{"", "NODE_NAME=a POD_NAMESPACE=b CONTROLLER_INGRESS_CLASS=c", "a b [c]"},
		{"", "NODE_NAME=a LANDB_NODE_NAME=x LANDB_NAMESPACE= POD_NAMESPACE=b", "x b []"},
		{"--node-name=y --ingress-class=", "LANDB_NODE_NAME=x LANDB_INGRESS_CLASS=c", "y landb-system []"},
	} {
		s, err := parse(strings.Fields(tc.args), strings.Fields(tc.environ)...)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %s %v", s.NodeName, s.Namespace, s.Policy.IngressClasses); got != tc.want {
			t.Errorf("%q with %q: got %q, want %q", tc.args, tc.environ, got, tc.want)
		}
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	s, err := parse(nil,
		"LANDB_SUFFIX_POLICY= Sticky\r", `LANDB_RESYNC_PERIOD="2M"`, "LANDB_KEEP_LAST_INGRESS_NODE='TRUE'", "LANDB_PROVIDER=OpenStack",
		"LANDB_INGRESS_CLASS=Nginx, ,traefik,", "LANDB_NODE_HOST_TEMPLATE= Edge-{NODEID}.CERN.ch. ",
		"LANDB_CLOUD_CONFIG_SECRET=kube-system / cloud-config", "LANDB_INGRES_CLASS=typo")
	if err != nil {
		t.Fatal(err)
	}
	p := s.Policy
	got := fmt.Sprintln(p.Sticky, s.Resync, p.KeepLast, p.IngressClasses, p.HostTemplate, s.CloudConfigSecret, s.misspelt)
	if want := "true 2m0s true [nginx traefik] edge-{nodeId}.cern.ch kube-system/cloud-config [LANDB_INGRES_CLASS]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryListTakesEveryTypedForm(t *testing.T) {
	for flag, items := range map[string][2]any{
		"ingress-node-labels": {"edge", "role=ingress"}, "ingress-class": {"a", "b"}, "gateway-class": {"a", "b"},
		"host-annotations": {"a/hosts", "b"}, "ingress-node-sets": {"WEB ONE", "WEB TWO"}, "withdraw-on": {"cordon", "deletion"},
		"serving-ports": {"8443", "8080"}, "ingress-service": {"a/b", "c/d"},
	} {
		for _, form := range []string{"%s;%s", `["%s", "%s"]`, "- %s\r\n- %s\r\n", "'%s', , '%s', %[1]s"} {
			text := fmt.Sprintf(form, items[:]...)
			s, err := parse(nil, Variable(flag)+"="+text)
			if err != nil {
				t.Fatal(err)
			}
			if got, want := s.Record()[flag], fmt.Sprintf("%s,%s", items[:]...); got != want {
				t.Errorf("--%s=%q: got %q, want %q", flag, text, got, want)
			}
		}
	}
}

func guards(s *Settings) string {
	p := s.Policy
	var reasons []string
	for _, w := range p.WithdrawOn {
		reasons = append(reasons, w.Name)
	}
	return fmt.Sprint(p.Guard, p.KeepLast, p.Grace, reasons, p.ServingPorts, p.DNSLag)
}

func TestEveryGuardIsOnUntilTurnedOff(t *testing.T) {
	const on, off = "true true 2m0s [cordon exclude-label deletion network-unavailable] [443 80] 15m0s", "false false 0s [] [] 15m0s"
	for _, tc := range []struct{ args, environ, want string }{
		{"", "", on},
		{"", "LANDB_WITHDRAW_ON= LANDB_SERVING_PORTS= LANDB_GUARD_REMOVALS=", on},
		{"", "LANDB_GUARD_REMOVALS=false LANDB_KEEP_LAST_INGRESS_NODE=false LANDB_NOT_READY_GRACE=0 LANDB_WITHDRAW_ON=none LANDB_SERVING_PORTS=None", off},
		{"--guard-removals=false --keep-last-ingress-node=false --not-ready-grace=0 --withdraw-on= --serving-ports=", "", off},
	} {
		s, err := parse(strings.Fields(tc.args), strings.Fields(tc.environ)...)
		if err != nil {
			t.Fatal(err)
		}
		if got := guards(s); got != tc.want {
			t.Errorf("%q with %q: got %q, want %q", tc.args, tc.environ, got, tc.want)
		}
	}
}

func TestAListGivenTwiceAddsUpInPlaceOfItsDefault(t *testing.T) {
	s, err := parse([]string{
		"--ingress-class=a", "--ingress-class=b,a", "--serving-ports=8443", "--serving-ports=8080",
		"--ingress-node-sets=WEB ONE", "--ingress-node-sets=WEB TWO", "--ingress-node-labels=pool = edge",
	}, "LANDB_INGRESS_CLASS=c")
	if err != nil {
		t.Fatal(err)
	}
	p := s.Policy
	got := fmt.Sprintf("%v %v %q %v %s", p.IngressClasses, p.ServingPorts, p.IngressSets, p.IngressNodes, s.Record()["ingress-class"])
	if want := `[a b] [8443 8080] ["WEB ONE" "WEB TWO"] [pool=edge] a,b`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASettingThatARecordLacksKeepsItsDefault(t *testing.T) {
	s := New()
	if _, err := s.Inherit(Values{"guard-removals": "false", "keep-last-ingress-node": "false", "not-ready-grace": "0", "withdraw-on": ""}); err != nil {
		t.Fatal(err)
	}
	if got, want := guards(s), "false false 0s [] [443 80] 15m0s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, tc := range []struct{ flag, value, hint string }{
		{"provider", "aws", "openstack"},
		{"node-name", "a/b", "valid"},
		{"namespace", "a.b", "valid"},
		{"cloud-config-secret", "cloud-config", "namespace/name"},
		{"cloud-config-secret", "a/b/c", "namespace/name"},
		{"cluster-id", strings.Repeat("x", 256), "255"},
		{"metrics-bind-address", "8080", ":PORT"},
		{"metrics-bind-address", "localhost:", ":PORT"},
		{"resync-period", "300", "90s"},
		{"sweep-period", "0", "at least"},
		{"not-ready-grace", "-1m", "at least"},
		{"ingress-node-labels", ",", "every alias"},
		{"ingress-node-labels", "role!=worker", "key=value"},
		{"ingress-node-labels", "!worker", "key=value"},
		{"ingress-class", "a=b", "class name"},
		{"ingress-class", "external # internal", `"# internal": leave comments out`},
		{"gateway-class", "# old\nexternal", `"# old": leave comments out`},
		{"ingress-node-sets", "WEB\n# OLD, OLDER", "leave comments out"},
		{"ingress-node-sets", `"WEB ONE" "WEB TWO"`, "name of a set"},
		{"ingress-node-sets", "WEB [PROD]", "name of a set"},
		{"serving-ports", "443,https", `"https": it must be a port`},
		{"serving-ports", "0", "from 1"},
		{"serving-ports", "65536", "65535"},
		{"withdraw-on", "none,cordon", `"none" is not`},
		{"ingress-service", "traefik", "namespace/name"},
		{"node-address", "node-1", "IP address"},
		{"dns-server", "192.0.2.1", "HOST:PORT"},
		{"dns-lag", "15", "90s"},
		{"gateway-class", "*", "class name"},
		{"suffix-offset", "-1", "from 0"},
		{"suffix-policy", "random", "sorted or sticky"},
		{"zap-log-level", "loud", "debug or info or error"},
		{"keep-last-ingress-node", "maybe", "maybe"},
		{"node-host-template", "edge.cern.ch", "no variable"},
		{"node-host-template", "{zone}.cern.ch", "unknown variable"},
		{"node-host-template", "{nodePodName}.cern.ch", "use {nodeName}"},
		{"node-host-template", "edge-{nodeId}.example.org", ".cern.ch"},
		{"node-host-template", "{nodeName}.cern.ch", "own name"},
		{"node-host-template", "edge_{nodeId}.cern.ch", "valid DNS name"},
		{"node-host-template", "edge--load-{nodeId}.cern.ch", "--load-"},
	} {
		_, asFlag := parse([]string{"--" + tc.flag + "=" + tc.value})
		_, asVariable := parse(nil, Variable(tc.flag)+"="+tc.value)
		for name, err := range map[string]error{"--" + tc.flag: asFlag, Variable(tc.flag): asVariable} {
			if message := fmt.Sprint(err); !strings.Contains(message, name) || !strings.Contains(message, tc.hint) {
				t.Errorf("%s=%.20s: got %q, want its name and %q", name, tc.value, message, tc.hint)
			}
		}
	}
}

func TestTheDocsListEverySettingWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, defined := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)`[^|]*\\| (?:`([^`]*)`)?").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	New().Flags.VisitAll(func(f *pflag.Flag) { defined[f.Name] = f.DefValue })
	if diff := cmp.Diff(defined, documented); diff != "" {
		t.Errorf("docs/settings.md (-code +docs):\n%s", diff)
	}
}

func TestCommandsInheritWhatWasNotGiven(t *testing.T) {
	agent, err := parse(strings.Fields("--ingress-class=a --gateway-class=b --guard-removals=false --suffix-offset=5 --suffix-policy=sticky --cluster-id=c " +
		"--cloud-config-secret=d/e --node-name=n --dry-run --kubeconfig=k -n elsewhere"))
	if err != nil {
		t.Fatal(err)
	}
	record := agent.Record()
	if _, recorded := record["kubeconfig"]; recorded {
		t.Errorf("the record has more than commands may take: %v", record)
	}
	record["of-a-later-release"], record["kubeconfig"] = "x", "k"

	s, err := parse([]string{"--gateway-class="}, "LANDB_SUFFIX_OFFSET=7", "LANDB_SUFFIX_POLICY=")
	if err != nil {
		t.Fatal(err)
	}
	taken, err := s.Inherit(record)
	want := Values{"ingress-class": "a", "guard-removals": "false", "suffix-policy": "sticky", "cluster-id": "c"}
	if diff := cmp.Diff(want, taken); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	p := s.Policy
	if got := fmt.Sprintln(p.IngressClasses, p.GatewayClasses, p.Guard, p.Offset, p.Sticky, s.ClusterID, s.CloudConfigSecret); got != "[a] [] false 7 true c /\n" {
		t.Errorf("got %q", got)
	}
	if _, err := New().Inherit(Values{"withdraw-on": "eclipse"}); !strings.Contains(fmt.Sprint(err), `the agents run with --withdraw-on="eclipse"`) {
		t.Errorf("a value of a later release gave %v", err)
	}
}
