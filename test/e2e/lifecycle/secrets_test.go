package lifecycle

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// hexRow is a row of a hex dump, in which client-go logs protobuf bodies.
var hexRow = regexp.MustCompile(`[0-9a-f]{8}  ((?:[0-9a-f]{2} +){1,16})\|`)

// undump returns the bytes of all the hex dumps in text.
func undump(text string) string {
	var all []byte
	for _, row := range hexRow.FindAllStringSubmatch(text, -1) {
		all, _ = hex.AppendDecode(all, []byte(strings.ReplaceAll(row[1], " ", ""))) // the pattern admits only hex
	}
	return string(all)
}

// leaks returns the secrets that text holds in any encoding.
func leaks(text string, secrets []string) (found []string) {
	text += undump(text)
	for _, secret := range secrets {
		forms := []string{
			secret, url.QueryEscape(secret), strings.Trim(strconv.Quote(secret), `"`),
			hex.EncodeToString([]byte(secret)), strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]"),
		}
		for skip := range 3 { // base64 works in threes, and the secret may start anywhere in one
			whole := []byte(secret[skip : len(secret)-(len(secret)-skip)%3])
			forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
			found = append(found, secret)
		}
	}
	return found
}

func TestTheSearchSeesThroughEncodings(t *testing.T) {
	const secret = `correct "horse" battery/staple?`
	for _, padding := range []string{"", "a", "ab"} {
		conf := []byte(padding + "password=" + secret + "\n")
		for _, text := range []string{
			string(conf), strconv.Quote(string(conf)), url.QueryEscape(string(conf)), fmt.Sprintf("%d", conf), hex.EncodeToString(conf),
			hex.Dump(conf), strconv.Quote(hex.Dump(conf)), base64.StdEncoding.EncodeToString(conf),
			hex.Dump([]byte(base64.URLEncoding.EncodeToString(conf))),
		} {
			if got := leaks(text, []string{secret, "another secret"}); !slices.Equal(got, []string{secret}) {
				t.Errorf("found %q in %s", got, text)
			}
		}
	}
}

// echo answers as a careless service does, with the request's token and body in its message.
func echo(status int, format string) standin.Hook {
	return func(call standin.Call) standin.Fault {
		return standin.Respond(status, http.Header{"Content-Type": {"application/json"}}, fmt.Sprintf(format, call.Token+" "+call.Body))
	}
}

func TestNoSecretReachesAnyOutput(t *testing.T) {
	for name, tc := range map[string]struct {
		of     func(standin.Call) bool
		faults []standin.Hook
	}{
		"Nova's answers": {standin.Call.IsNova, []standin.Hook{
			echo(500, `{"computeFault":{"code":500,"message":%q}}`),
			echo(403, `{"forbidden":{"code":403,"message":%q}}`),
			echo(404, `<html>%s</html>`),
			echo(200, `{"metadata":%q}`),
			echo(401, `{"error":{"code":401,"message":%q}}`),
			standin.Always(standin.Call.IsNova, standin.RateLimited(time.Second)),
			standin.Always(standin.Call.IsNova, standin.Drop()),
			standin.Always(standin.Call.IsNova, standin.Endless()),
		}},
		"Keystone's answers": {func(call standin.Call) bool { return !call.IsNova() }, []standin.Hook{
			echo(400, `{"error":{"code":400,"message":%q}}`),
			echo(503, `<html>%s</html>`),
			echo(201, `{"token":%q}`),
			func(standin.Call) standin.Fault { return standin.Drop() },
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "LANDB_V=10", "LANDB_RESYNC_PERIOD=400ms")
			nodes := c.startWithEachSource()
			for _, fault := range tc.faults {
				var mend func()
				c.waitForRise(failures, nodes, func() {
					mend = c.Cloud.Inject(func(call standin.Call) standin.Fault {
						if tc.of(call) {
							return fault(call)
						}
						return nil
					})
					c.Cloud.ExpireTokens()
				})
				mend()
				c.waitForRise(successes, nodes, func() {})
			}
			c.wantNoLeak(nodes)
		})
	}

	t.Run("writes and credentials", func(t *testing.T) {
		c := start(t, "LANDB_V=10", "LANDB_RESYNC_PERIOD=400ms")
		nodes := c.startWithEachSource()
		c.SetIngress("refused", "a.b.cern.ch")
		c.WaitForEvent("AliasRefused")
		var outputs []string
		for _, format := range []string{"text", "json"} {
			for _, command := range [][]string{{"plan"}, {"explain", "shop.cern.ch"}} {
				outputs = append(outputs, c.Run(c.PodEnv(nodes[0], "LANDB_LOGGING_FORMAT="+format), command...).String())
			}
		}

		credentials := c.Cloud.Credentials()
		kerberos := []string{noSecret, "OS_AUTH_TYPE=v3fedkerb", "OS_AUTH_URL=" + credentials.AuthURL, "OS_PROJECT_ID=" + credentials.ProjectID}
		withToken := c.Run(c.PodEnv(nodes[0], append(kerberos, "OS_TOKEN="+c.Cloud.IssueToken())...), "plan").String()
		if outputs = append(outputs, withToken); !strings.Contains(withToken, credentials.ProjectName+" ("+standin.Region+")") {
			t.Errorf("with a token, plan does not name the project:\n%.2000s", withToken)
		}

		broken := "[Global]\npassword " + credentials.Password + "\n"
		c.SetCloudConfig(keys{"cloud.conf": broken})
		c.waitForRise(calls("authenticate", "error"), nodes, func() {
			c.Cloud.RotatePassword()
			c.Cloud.ExpireTokens()
		})

		for _, env := range [][]string{
			nil,
			append(c.cloudsYAML("broken.yaml", "clouds:\n  standin:\n    auth: "+credentials.Password), noSecret),
			append(credentials.Env(), noSecret, "OS_AUTH_URL=http://user:"+credentials.Password+"@[/v3"),
		} {
			for _, format := range []string{"text", "json"} {
				outputs = append(outputs, c.Run(c.PodEnv(nodes[0], env...), "--logging-format="+format).String())
			}
		}
		c.wantNoLeak(nodes, outputs...)
	})
}

// startWithEachSource publishes through agents that between them use both log
// formats and every source of credentials.
func (c cluster) startWithEachSource() []string {
	c.t.Helper()
	const json = "LANDB_LOGGING_FORMAT=json"
	credentials := c.Cloud.Credentials()
	nodes := []string{"node-1", "node-2", "node-3", "node-4"}
	c.AddIngressNodes(nodes...)
	c.SetIngress("shop", "shop.cern.ch")
	c.StartAgents("node-1")
	c.SetCloudConfig(keys{"cloud.conf": credentials.AppCredentialCloudConf()})
	c.StartAgent("node-2", json)
	c.StartAgent("node-3", append(credentials.Env(), noSecret)...)
	c.StartAgent("node-4", append(c.cloudsYAML("clouds.yaml", credentials.CloudsYAML()), noSecret, json)...)
	c.waitForNumbering(shop, nodes...)
	return nodes
}

// wantNoLeak stops the agents, and searches outputs and all that the agents have put out.
func (c cluster) wantNoLeak(nodes []string, outputs ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.wantProbe(node, "/healthz", true)
		for _, path := range []string{"/metrics", "/readyz"} {
			body, _ := c.Agent(node).Get(c.t.Context(), path) // a failing probe has a body too
			outputs = append(outputs, body)
		}
	}
	c.StopAgents()
	outputs = append(outputs, c.Kubectl("get", "events,leases", "--all-namespaces", "--output=json"))

	secrets := c.Cloud.Secrets()
	for _, agent := range c.Agents() {
		if !strings.Contains(undump(agent.Log()), c.Server(agent.Node).ProviderID()) {
			c.t.Errorf("the log of %s has no dump of its Node, so it is less verbose than it can be", agent.Node)
		}
		outputs, secrets = append(outputs, agent.Log()), append(secrets, c.tokenOf(agent))
	}
	for _, output := range outputs {
		if found := leaks(output, secrets); len(found) > 0 {
			c.t.Errorf("%q leaked into the output that begins:\n%.500s", found, output)
		}
	}
}

// tokenOf returns the ServiceAccount token that an agent runs with.
func (c cluster) tokenOf(agent *testbed.Agent) string {
	c.t.Helper()
	for _, variable := range agent.Env {
		if path, ok := strings.CutPrefix(variable, "KUBECONFIG="); ok {
			config, err := clientcmd.BuildConfigFromFlags("", path)
			c.Must(err)
			return config.BearerToken
		}
	}
	c.t.Fatalf("the agent of %s has no kubeconfig", agent.Node)
	return ""
}
