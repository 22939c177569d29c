package contract

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"gopkg.in/gcfg.v1"

	"landb-alias-agent/test/internal/standin"
)

// target is a cloud under test. Fields after serverID are zero where it cannot offer them.
type target struct {
	member   login
	serverID string

	other, admin         *login
	trust, appCredential *login
	deletedID            string
	setState             func(t *testing.T, state standin.State)
	setEnabled           func(t *testing.T, enabled bool) // the member, who created the trust
	unifiedLimit         int                              // of metadata keys, if Nova has that quota driver
}

type login struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	client   http.Client
}

func standinTarget(t *testing.T, unifiedLimit int) target {
	cloud := standin.New()
	t.Cleanup(cloud.Close)
	must(t, cloud.Listen("127.0.0.1:0"))
	cloud.SetLatency(time.Millisecond) // gives concurrent writes time to overlap
	if unifiedLimit > 0 {
		cloud.SetUnifiedLimits(true)
		cloud.SetQuota(unifiedLimit)
	}
	server := cloud.AddServer("contract-1")
	cloud.AddServer("contract-10")
	deleted := cloud.AddServer("contract-deleted")
	deleted.Delete()

	// Going through the files proves the stand-in's ready-made credentials too.
	entry := func(c standin.Credentials) *login {
		path := t.TempDir() + "/clouds.yaml"
		must(t, os.WriteFile(path, []byte(c.CloudsYAML()), 0o600))
		t.Setenv("OS_CLIENT_CONFIG_FILE", path)
		return fromCloudsYAML(t, standin.CloudName)
	}
	member := entry(cloud.Credentials())
	return target{
		member:        *member,
		serverID:      server.ID,
		other:         entry(cloud.OtherCredentials()),
		admin:         entry(cloud.AdminCredentials()),
		trust:         fromCloudConf(t, *member, cloud.Credentials().TrustCloudConf()),
		appCredential: fromCloudConf(t, *member, cloud.Credentials().AppCredentialCloudConf()),
		deletedID:     deleted.ID,
		setState:      func(_ *testing.T, state standin.State) { server.SetState(state) },
		setEnabled:    func(_ *testing.T, enabled bool) { cloud.SetUserDisabled(!enabled) },
		unifiedLimit:  unifiedLimit,
	}
}

// realCloudNamed reports whether the environment asks for a real cloud.
func realCloudNamed(getenv func(string) string) (bool, error) {
	cloud, server := getenv("CONTRACT_CLOUD") != "", getenv("CONTRACT_SERVER") != ""
	if cloud != server {
		return false, errors.New("set both CONTRACT_CLOUD and CONTRACT_SERVER, or neither")
	}
	return cloud, nil
}

func realTarget(t *testing.T) target {
	entry := func(variable string) *login {
		if os.Getenv(variable) == "" {
			return nil
		}
		return fromCloudsYAML(t, os.Getenv(variable))
	}
	member := entry("CONTRACT_CLOUD")
	conf := func(variable string) *login {
		if os.Getenv(variable) == "" {
			return nil
		}
		text, err := os.ReadFile(os.Getenv(variable))
		must(t, err)
		return fromCloudConf(t, *member, string(text))
	}
	cloud := target{
		member:        *member,
		serverID:      os.Getenv("CONTRACT_SERVER"),
		other:         entry("CONTRACT_OTHER_CLOUD"),
		admin:         entry("CONTRACT_ADMIN_CLOUD"),
		trust:         conf("CONTRACT_TRUST_CONF"),
		appCredential: conf("CONTRACT_APPCRED_CONF"),
		deletedID:     os.Getenv("CONTRACT_DELETED_SERVER"),
	}
	var err error
	cloud.unifiedLimit, err = strconv.Atoi(cmp.Or(os.Getenv("CONTRACT_UNIFIED_LIMIT"), "0"))
	must(t, err)
	if os.Getenv("CONTRACT_SET_STATE") != "" {
		cloud.setState = func(t *testing.T, state standin.State) {
			runCommand(t, "CONTRACT_SET_STATE", cloud.serverID, string(state))
		}
	}
	if os.Getenv("CONTRACT_SET_USER") != "" {
		cloud.setEnabled = func(t *testing.T, enabled bool) {
			runCommand(t, "CONTRACT_SET_USER", map[bool]string{true: "--enable", false: "--disable"}[enabled])
		}
	}
	return cloud
}

// runCommand runs the shell command in a variable, with further arguments.
func runCommand(t *testing.T, variable string, args ...string) {
	t.Helper()
	out, err := exec.Command("sh", append([]string{"-c", os.Getenv(variable) + ` "$@"`, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", variable, err, out)
	}
}

func fromCloudsYAML(t *testing.T, name string) *login {
	// An unused prefix keeps OS_* variables from filling gaps in the entry.
	options := &clientconfig.ClientOpts{Cloud: name, EnvPrefix: "CONTRACT_UNUSED_"}
	entry, err := clientconfig.GetCloudFromYAML(options)
	must(t, err)
	auth, err := clientconfig.AuthOptions(options)
	must(t, err)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	t.Cleanup(transport.CloseIdleConnections)
	if entry.CACertFile != "" {
		bundle, err := os.ReadFile(entry.CACertFile)
		must(t, err)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle)
	}
	endpoint := gophercloud.EndpointOpts{Region: entry.RegionName, Availability: clientconfig.GetEndpointType(entry.EndpointType)}
	return &login{*auth, endpoint, http.Client{Transport: transport, Timeout: time.Minute}}
}

// fromCloudConf keeps the TLS settings of base.
func fromCloudConf(t *testing.T, base login, text string) *login {
	var conf struct {
		Global struct {
			AuthURL  string `gcfg:"auth-url"`
			Region   string
			UserID   string `gcfg:"user-id"`
			Password string
			TrustID  string `gcfg:"trust-id"`
			ID       string `gcfg:"application-credential-id"`
			Secret   string `gcfg:"application-credential-secret"`
		}
	}
	must(t, gcfg.FatalOnly(gcfg.ReadStringInto(&conf, text)))
	g := conf.Global
	base.endpoint.Region = cmp.Or(g.Region, base.endpoint.Region)
	base.auth = gophercloud.AuthOptions{
		IdentityEndpoint:            g.AuthURL,
		UserID:                      g.UserID,
		Password:                    g.Password,
		ApplicationCredentialID:     g.ID,
		ApplicationCredentialSecret: g.Secret,
	}
	if g.TrustID != "" {
		base.auth.Scope = &gophercloud.AuthScope{TrustID: g.TrustID}
	}
	return &base
}

func TestOnlyContractVariablesNameACloud(t *testing.T) {
	for name, test := range map[string]struct {
		env          map[string]string
		named, fails bool
	}{
		"an openrc":    {env: map[string]string{"OS_CLOUD": "production", "OS_AUTH_URL": "http://127.0.0.1:0/v3"}},
		"cloud alone":  {env: map[string]string{"CONTRACT_CLOUD": "scratch"}, fails: true},
		"server alone": {env: map[string]string{"CONTRACT_SERVER": unknownID, "OS_CLOUD": "production"}, fails: true},
		"both":         {env: map[string]string{"CONTRACT_CLOUD": "scratch", "CONTRACT_SERVER": unknownID}, named: true},
	} {
		named, err := realCloudNamed(func(variable string) string { return test.env[variable] })
		if named != test.named || (err != nil) != test.fails {
			t.Errorf("%s: got %v, %v", name, named, err)
		}
	}
}
