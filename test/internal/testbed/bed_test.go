package testbed

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These tests are of the judge, so shell scripts play the agent. They are not
// parallel, and so share one control plane.
func TestMain(m *testing.M) { Main(m) }

func script(t *testing.T, text string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agent")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o700); err != nil {
		t.Fatal(err)
	}
	return Options{Binary: path}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestAgentsGetTheDaemonSetsVariablesAndNoOthers(t *testing.T) {
	t.Setenv("OS_CLOUD", "production")
	bed := StartWith(t, script(t, "env; echo oops >&2; exit 2"))
	result := bed.Run(bed.PodEnv("node-1", "LANDB_V=4", "LANDB_NAMESPACE"))
	if result.Code != 2 || result.Stderr != "oops\n" {
		t.Error(result)
	}
	got := strings.Fields(result.Stdout)
	for _, want := range []string{"LANDB_NODE_NAME=node-1", "LANDB_CLOUD_CONFIG_SECRET=kube-system/cloud-config", "LANDB_V=4"} {
		if !slices.Contains(got, want) {
			t.Errorf("%s is missing from %q", want, got)
		}
	}
	if strings.Contains(result.Stdout, "OS_CLOUD") || strings.Contains(result.Stdout, "LANDB_NAMESPACE") {
		t.Errorf("an inherited or removed variable is in %q", got)
	}
}

func TestOnlyTheWaitsAreShortened(t *testing.T) {
	options := script(t, "")
	bed := StartWith(t, options)
	if env := bed.PodEnv("node-1", "LANDB_DNS_LAG=1h"); !slices.Contains(env, "LANDB_REMOVAL_DELAY=1s") || !slices.Contains(env, "LANDB_DNS_LAG=1h") {
		t.Errorf("a short wait or an override is missing from %q", env)
	}
	bed.options.RealWaits = true
	for _, variable := range bed.PodEnv("node-1") {
		if name, _, _ := strings.Cut(variable, "="); shortWaits[name] != 0 {
			t.Errorf("%s is set under RealWaits", variable)
		}
	}
}

func TestAgentsAskOnlyTheBedsDNS(t *testing.T) {
	bed := StartWith(t, script(t, ""))
	for _, env := range [][]string{bed.PodEnv("node-1"), bed.LaptopEnv()} {
		if !slices.Contains(env, dnsServer+"="+bed.DNS.Addr) {
			t.Errorf("the Bed's DNS is missing from %q", env)
		}
	}
	for _, override := range []string{dnsServer, dnsServer + "=", dnsServer + "=192.0.2.1:53"} {
		_, err := bed.Bed.PodEnv(t.Context(), "node-1", override)
		wantError(t, err, "only on loopback")
	}
}

func TestEachNodeHasAPortOfItsOwn(t *testing.T) {
	bed := StartWith(t, script(t, ""))
	bed.AddNode(Node{Name: "node-1"})
	bed.AddNode(Node{Name: "node-2", NotServing: true})
	open := func(node string) bool {
		values := map[string]string{}
		for _, variable := range bed.PodEnv(node) {
			name, value, _ := strings.Cut(variable, "=")
			values[name] = value
		}
		conn, err := net.Dial("tcp", net.JoinHostPort(values["LANDB_NODE_ADDRESS"], values[servingPorts]))
		return err == nil && conn.Close() == nil
	}
	if !open("node-1") || open("node-2") {
		t.Error("only the port of node-1 should be open")
	}
	bed.SetServing("node-1", false)
	bed.SetServing("node-2", true)
	if open("node-1") || !open("node-2") {
		t.Error("only the port of node-2 should be open")
	}
}

func TestAnAgentThatMisbehavesIsReported(t *testing.T) {
	const idle = "; echo up; while :; do sleep 0.05; done"
	for _, tc := range []struct {
		name, script string
		end          func(*Agent)
		want         string
	}{
		{"stops cleanly", "trap 'exit 0' TERM" + idle, (*Agent).Stop, ""},
		{"is killed", ":" + idle, (*Agent).Kill, ""},
		{"stops badly", "trap 'exit 1' TERM" + idle, (*Agent).Stop, "did not stop cleanly"},
		{"ends unasked", "echo up", func(a *Agent) { <-a.process.Done(); a.Kill() }, "ended unasked"},
		{"races", "echo up " + raceReport + "; exit 66", func(a *Agent) { a.MayEnd(); <-a.process.Done() }, "data race"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			bed := StartWith(t, script(t, tc.script))
			agent := bed.StartAgent("node-1")
			bed.agents = nil // keeps the verdict from failing this test
			bed.Eventually("the script to start", func() error {
				if !strings.HasPrefix(agent.Log(), "up") {
					return errors.New("it has printed nothing")
				}
				return nil
			})
			tc.end(agent)
			bed.agents = []*Agent{agent}
			wantError(t, bed.Err(), tc.want)
			bed.agents = nil
		})
	}
}

func TestCheckNoticesEveryDifference(t *testing.T) {
	bed := StartWith(t, script(t, ""))
	server := bed.AddNode(Node{Name: "node-1"})
	right := map[string]string{AliasKey: "b--load-0-", AliasKey + "2": " A--LOAD-0-", SetKey: "WEB", OwnerKey: bed.ClusterID}
	want := State{"node-1": Aliases(0, "a", "b").InSets("WEB")}
	for _, tc := range []struct{ key, value, want string }{
		{"landb-description", "another owner's", ""},
		{AliasKey, "b--load-1-", "the alias keys hold"},
		{AliasKey + "2", "", "the alias keys hold"},
		{SetKey, "OTHER", SetKey},
		{OwnerKey, "another cluster", OwnerKey},
	} {
		server.SetMetadata(right)
		server.SetMetadata(map[string]string{tc.key: tc.value})
		wantError(t, bed.Check(want), tc.want)
	}
	server.SetMetadata(right)
	wantError(t, bed.Check(State{"node-1": want["node-1"].WithoutMark()}), "want no such key")
	wantError(t, bed.Check(State{}), "the alias keys hold")
	wantError(t, bed.Check(Numbered(nil, "node-2")), "node-2: no Node")
	server.DeleteMetadata(AliasKey)
	wantError(t, bed.Check(State{"node-1": Aliases(0, "a").InSets("WEB")}), "LANDB lists")
}

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

func TestCustomResourcesDoNotComeBackWithTheirCRD(t *testing.T) {
	var hosts []string
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			bed := StartWith(t, script(t, ""))
			hosts = append(hosts, bed.Config.Host)
			bed.Apply([]byte(widgets))
			bed.Apply([]byte("apiVersion: example.org/v1\nkind: Widget\nmetadata: {namespace: default, name: " + name + "}"))
			if got := bed.Kubectl("get", "widgets", "--output=jsonpath={.items[*].metadata.name}"); got != name {
				t.Errorf("the widgets are %q, want only %q", got, name)
			}
		})
	}
	if hosts[0] != hosts[1] {
		t.Errorf("two control planes served tests that ran in turn: %v", hosts)
	}
}

func TestAControlPlaneIsReusedEmpty(t *testing.T) {
	var hosts []string
	for range 2 {
		t.Run("", func(t *testing.T) {
			bed := StartWith(t, script(t, ""))
			hosts = append(hosts, bed.Config.Host)
			if left := bed.Kubectl("get", "nodes,ingresses", "--all-namespaces", "--output=name"); left != "" {
				t.Errorf("left over: %s", left)
			}
			ingress := NewIngress("shop", "shop.cern.ch")
			ingress.Namespace = "shop"
			bed.ApplyIngress(ingress)
			bed.ApplyIngress(ingress)
			bed.AddIngressNodes("node-1")
			bed.Label("node-1", "role-", "pool=a")
			bed.SetReady("node-1", false)
			bed.Heartbeat("node-1")
			node, err := bed.Client.CoreV1().Nodes().Get(t.Context(), "node-1", metav1.GetOptions{})
			bed.Must(err)
			if _, ingress := node.Labels["role"]; ingress || node.Labels["pool"] != "a" || node.Status.Conditions[0].Status != "Unknown" {
				t.Errorf("labels %v and conditions %v", node.Labels, node.Status.Conditions)
			}
		})
	}
	if hosts[0] != hosts[1] {
		t.Errorf("two control planes served tests that ran in turn: %v", hosts)
	}
}
