package lifecycle

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// noSecret takes --cloud-config-secret out of the DaemonSet's settings.
const noSecret = "LANDB_CLOUD_CONFIG_SECRET"

var infoLine = regexp.MustCompile(`(?m)^I\d{4} .*\n`)

func (c cluster) writeFile(name, text string) string {
	c.t.Helper()
	path := filepath.Join(c.Dir, name)
	c.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// cloudsYAML returns the variables that select a clouds.yaml.
func (c cluster) cloudsYAML(name, text string) []string {
	return []string{"OS_CLOUD=" + standin.CloudName, "OS_CLIENT_CONFIG_FILE=" + c.writeFile(name, text)}
}

func TestBadInputStopsTheProgramWithOneMessage(t *testing.T) {
	c := start(t)
	c.AddIngressNodes("node-1")
	credentials := c.Cloud.Credentials()
	good, unquoted := credentials.TrustCloudConf(), "[Global]\nauth-url="+credentials.AuthURL+"\nuser-id=u\ntrust-id=t\npassword=cut#short\n"
	inUse := strings.TrimPrefix(c.Cloud.URL(), "http://")

	for _, tc := range []struct {
		// names is what the message must name.
		names     string
		args, env []string
		// secret replaces a good Secret.
		secret keys
	}{
		{names: "--no-such-flag", args: []string{"--no-such-flag"}},
		{names: "frobnicate", args: []string{"frobnicate"}},
		{names: "--provider", args: []string{"--provider=aws"}},
		{names: "--resync-period", args: []string{"--resync-period=5"}},
		{names: "--ingress-node-labels", args: []string{"--ingress-node-labels=role!=ingress"}},
		{names: "--logging-format", args: []string{"--logging-format=xml"}},
		{names: "--metrics-bind-address", args: []string{"--metrics-bind-address=" + inUse}},
		{names: "--kubeconfig", args: []string{"--kubeconfig=" + filepath.Join(c.Dir, "absent")}},
		{names: "LANDB_SWEEP_PERIOD", env: []string{"LANDB_SWEEP_PERIOD=-1m"}},
		{names: "--node-name", env: []string{"LANDB_NODE_NAME"}},
		{names: "--cloud-config-secret", args: []string{"--cloud-config-secret=cloud-config"}},
		{names: "forbidden", args: []string{"--cloud-config-secret=kube-system/another"}},
		{names: "not found", secret: keys{}},
		{names: "cloud.conf", secret: keys{"cloud-conf": good}},
		{names: "cloud.conf", secret: keys{"cloud.conf": "[Global\n"}},
		{names: "auth-url", secret: keys{"cloud.conf": strings.Replace(good, "auth-url", "auth-uri", 1)}},
		{names: "password", secret: keys{"cloud.conf": unquoted}},
		{names: "no OpenStack credentials", env: []string{noSecret}},
		{names: "OS_PASSWORD", env: append(credentials.Env(), noSecret, "OS_PASSWORD")},
		{names: "OS_CACERT", env: append(credentials.Env(), noSecret, "OS_CACERT="+c.writeFile("ca.pem", "no certificate"))},
		{names: "clouds.yaml", env: append(c.cloudsYAML("broken.yaml", "clouds: ["), noSecret)},
		{names: "absent", env: append(c.cloudsYAML("good.yaml", credentials.CloudsYAML()), noSecret, "OS_CLOUD=absent")},
	} {
		c.SetCloudConfig(keys{"cloud.conf": good})
		if len(tc.secret) > 0 {
			c.SetCloudConfig(tc.secret)
		} else if tc.secret != nil {
			c.Kubectl("delete", "secret", testbed.CloudConfig, "--namespace=kube-system")
		}
		result := c.Run(c.PodEnv("node-1", tc.env...), tc.args...)
		message := infoLine.ReplaceAllString(result.Stderr, "")
		if result.Code != 1 || result.Stdout != "" || strings.Count(message, "\n") != 1 || !strings.Contains(message, tc.names) {
			t.Errorf("want exit code 1 and one line that names %s, got %s", tc.names, result)
		}
	}
	c.wantNone("calls to OpenStack", c.Cloud.Calls())
}

func TestCredentialsComeFromTheFirstSource(t *testing.T) {
	t.Parallel()
	cloud := standin.New()
	t.Cleanup(cloud.Close)
	if err := cloud.ListenTLS("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	c := startWith(t, testbed.Options{Cloud: cloud})
	right, wrong := cloud.Credentials(), cloud.OtherCredentials()
	ca := string(cloud.CAPEM())
	caFile := "OS_CACERT=" + c.writeFile("ca.pem", ca)
	const magnumCA = "ca-file=/etc/kubernetes/absent/ca-bundle.crt\n"
	later := slices.Concat(wrong.Env(), c.cloudsYAML("wrong.yaml", wrong.CloudsYAML()))
	secret := func(conf string) keys {
		return keys{"cloud.conf": conf + magnumCA, "ca-bundle.crt": ca, "clouds.yaml": right.CloudsYAML()}
	}
	c.AddNode(testbed.Node{Name: "worker"})

	for set, tc := range map[string]struct {
		secret keys
		env    []string
	}{
		"TRUST":                  {secret(right.TrustCloudConf()), later},
		"APPLICATION CREDENTIAL": {secret(right.AppCredentialCloudConf()), later},
		"USER AND PROJECT":       {secret(right.UserCloudConf()), later},
		"FROM WINDOWS":           {secret("\ufeff" + strings.ReplaceAll(right.TrustCloudConf(), "\n", "\r\n")), later},
		"USE CLOUDS":             {secret("[Global]\nuse-clouds=true\n"), later},
		"CLOUDS YAML":            {nil, slices.Concat(wrong.Env(), c.cloudsYAML("right.yaml", right.CloudsYAML()), []string{noSecret, caFile})},
		"VARIABLES":              {nil, append(right.Env(), noSecret, caFile)},
	} {
		t.Log(set)
		c.SetCloudConfig(tc.secret)
		c.Annotate("worker", setAnnotation+"="+set)
		c.StartAgent("worker", tc.env...)
		c.WaitFor(testbed.State{"worker": {Sets: set}})
		c.StopAgents()
	}
}

func TestOpenStackIsReachedThroughHTTPSProxy(t *testing.T) {
	t.Parallel()
	cloud := standin.New()
	t.Cleanup(cloud.Close)
	if err := cloud.ListenTLS("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(tunnelTo(t, strings.TrimPrefix(cloud.URL(), "https://")))
	t.Cleanup(proxy.Close)
	c := startWith(t, testbed.Options{Cloud: cloud, Env: []string{"HTTPS_PROXY=" + proxy.URL}})

	// Go never proxies a loopback address. This one is none, yet dialled directly
	// it would reach only the proxy's own port, which speaks no TLS.
	credentials := cloud.Credentials()
	credentials.AuthURL = strings.Replace(credentials.AuthURL, cloud.URL(), strings.Replace(proxy.URL, "http://127.0.0.1", "https://0.0.0.0", 1), 1)
	c.SetCloudConfig(keys{"cloud.conf": credentials.TrustCloudConf() + "tls-insecure=true\n"})
	c.publishShop("node-1")
}

// tunnelTo is a proxy that connects every client to one address, whichever it asks for.
func tunnelTo(t *testing.T, address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			t.Errorf("the proxy was sent %s %s", r.Method, r.URL)
			return
		}
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		var copying sync.WaitGroup
		for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
			copying.Go(func() {
				_, _ = io.Copy(to, from)
				_ = to.Close()
			})
		}
		copying.Wait()
	}
}
