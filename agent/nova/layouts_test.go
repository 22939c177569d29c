package nova

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

const (
	ann     = "auth_url: 'https://keystone.test/v3', username: ann, password: hunter2, user_domain_name: Default"
	annsWeb = ann + ", project_name: web"
	app     = "auth_url: 'https://keystone.test/v3', application_credential_id: a1, application_credential_secret: hunter2"

	idLogin    = annIs + `"scope":{"project":{"id":"p1"}}}`
	tokenLogin = `{"identity":{"methods":["token"],"token":{"id":"hunter2"}},"scope":{"project":{"domain":{"id":"default"},"name":"web"}}}`
	cernShell  = "OS_AUTH_TYPE=v3fedkerb OS_AUTH_URL=https://keystone.test/v3 OS_IDENTITY_PROVIDER=sssd OS_PROTOCOL=kerberos " +
		"OS_PROJECT_DOMAIN_ID=default OS_PROJECT_NAME=web OS_USERNAME=ann"
)

// entry is a clouds.yaml whose chosen entry has these keys, and further variables.
func entry(keys string, env ...string) given {
	return given{yaml: "clouds: {prod: {" + keys + "}}", env: "OS_CLOUD=prod " + strings.Join(env, " ")}
}

func auth(keys string) string { return "auth: {" + keys + "}" }

func osTrustee(oldNew ...string) given {
	secret := map[string]string{}
	for pair := range strings.SplitSeq(edit("os-authURL=https://keystone.test/v3 os-trustID=t1 os-trusteeID=u1 os-trusteePassword=hunter2 os-region=cern", oldNew...), " ") {
		key, value, _ := strings.Cut(pair, "=")
		secret[key] = value
	}
	return given{secret: secret}
}

// The entries of clouds.yaml are ones that python-openstackclient 6.0 logs in with.
func TestLayoutsOfOtherTools(t *testing.T) {
	both := magnum + "trustee-id=u2\ntrustee-password=other\n"
	for name, tc := range map[string]struct {
		given
		login string
	}{
		"the trustee beside a user":   {given{conf: edit(both, "u1", "u2", "u2", "u1", "hunter2", "other", "other", "hunter2")}, trustLogin},
		"an empty trustee":            {given{conf: magnum + "trustee-id=\ntrustee-password=\n"}, trustLogin},
		"a trustee without a trust":   {given{conf: edit(both, "trust-id=t1", "tenant-id=p1")}, edit(trustLogin, `"OS-TRUST:trust":{"id":"t1"}`, `"project":{"id":"p1"}`)},
		"the key cloud-config":        {given{secret: map[string]string{"cloud-config": magnum}}, trustLogin},
		"cloud.conf beats other keys": {given{conf: magnum, secret: map[string]string{"cloud-config": "x", "os-authURL": "x"}, yaml: byName}, trustLogin},
		"clouds.yaml alone":           {given{secret: map[string]string{"clouds.yaml": byName}, env: "OS_CLOUD=mine"}, nameLogin},
		"the same, with two entries":  {given{secret: map[string]string{"clouds.yaml": byName + "  test:\n"}, env: "OS_CLOUD=prod"}, nameLogin},
		"os-trustee":                  {osTrustee(), trustLogin},
		"os-trustee from echo":        {osTrustee(" ", "\n ", "cern", "cern os-certAuthority=\n"), trustLogin},

		"another entry is odd": {given{yaml: byName + "  b: {verify: /etc/pki/ca.pem, auth: [x], a: 1, a: 2}\n  c: text\n", env: "OS_CLOUD=prod"}, nameLogin},
		"an anchor":            {given{yaml: "base: &b {" + ann + "}\nclouds: {a: &a {auth: {<<: *b, project_name: web}}, prod: *a}", env: "OS_CLOUD=prod"}, nameLogin},
		"unknown lists":        {entry(auth(annsWeb) + ", networks: [{name: a}], regions: []"), nameLogin},
		"tenant_name":          {entry(auth(ann + ", tenant_name: web")), nameLogin},
		"tenant_id":            {entry(auth(ann + ", tenant_id: p1")), idLogin},
		"user_name":            {entry(auth(edit(annsWeb, "username", "user_name"))), nameLogin},
		"dashes":               {entry(auth(edit(annsWeb, "_", "-"))), nameLogin},
		"no auth block":        {entry(annsWeb), nameLogin},
		"project beside auth":  {entry(auth(ann) + ", project_name: web"), nameLogin},
		"default_domain_name":  {entry(auth(edit(annsWeb, "user_domain", "default_domain"))), nameLogin},
		"a region's values":    {entry(auth(ann)+", regions: [a, {name: b, values: {auth: {project_name: web}}}]", "OS_REGION_NAME=b"), nameLogin},
		"OS_PROJECT_NAME":      {entry(auth(ann), "OS_PROJECT_NAME=web"), nameLogin},
		"OS_PROJECT_ID":        {entry(auth(ann), "OS_PROJECT_ID=p1"), idLogin},
		"OS_USERNAME":          {entry(auth(edit(annsWeb, "username: ann,", "")), "OS_USERNAME=ann"), nameLogin},
		"app, by name": {entry(auth(edit(annsWeb, "password", "application_credential_name: a, application_credential_secret"))),
			`{"identity":{"application_credential":{"name":"a","secret":"hunter2","user":{"domain":{"name":"Default"},"name":"ann"}},"methods":["application_credential"]}}`},
		"app, no auth block": {entry("auth_type: v3applicationcredential, " + app), appLogin},
		"app, dashes":        {entry(auth(edit(app, "_", "-"))), appLogin},
		"app, secret apart":  {entry(auth(edit(app, "hunter2", "")), "OS_APPLICATION_CREDENTIAL_SECRET=hunter2"), appLogin},

		"a complete entry ignores other spellings": {entry(auth(annsWeb+", tenant_id: p1") + ", user_id: u1, password: [x]"), nameLogin},
		"a complete entry ignores variables": {
			entry(auth(annsWeb), "OS_PROJECT_ID=p1 OS_PROJECT_DOMAIN_ID=d2 OS_APPLICATION_CREDENTIAL_ID=a1 OS_TOKEN=x"), nameLogin},
		"other spellings beat variables": {entry(auth(ann+", tenant_name: web"), "OS_PROJECT_ID=p1"), nameLogin},

		"a token in CERN's shell":  {given{env: cernShell + " OS_TOKEN=hunter2"}, tokenLogin},
		"a token and OS_CLOUD":     {entry("auth_type: v3fedkerb", cernShell, "OS_TOKEN=hunter2"), tokenLogin},
		"a password beats a token": {given{env: fiveVariables + " OS_TOKEN=x OS_AUTH_TYPE=v3fedkerb"}, nameLogin},
	} {
		t.Run(name, func(t *testing.T) { tc.wantLogin(t, tc.login) })
	}
}

func TestLayoutsThatCannotLogIn(t *testing.T) {
	const waysOn = "give --cloud-config-secret, or a token: export OS_TOKEN="
	for name, tc := range map[string]struct {
		given
		want string
	}{
		"Kerberos":                {given{env: cernShell}, "OS_AUTH_TYPE asks for Kerberos, which is not supported: " + waysOn},
		"Kerberos in clouds.yaml": {entry("auth_type: v3kerberos, " + auth("auth_url: 'https://keystone.test'")), "auth_type asks for Kerberos"},
		"Kerberos in a Secret":    {given{conf: "[Global]\nuse-clouds=true", yaml: entry("auth_type: v3kerberos, auth_url: 'https://k'").yaml}, "asks for Kerberos"},
		"OpenID Connect":          {given{env: cernShell + " OS_AUTH_TYPE=v3oidcauthcode"}, waysOn},
		"a token is missing":      {given{env: cernShell + " OS_AUTH_TYPE=v3token"}, "OS_TOKEN is missing"},
		"a token with no project": {given{env: cernShell + " OS_TOKEN=hunter2 OS_PROJECT_NAME="}, "OS_PROJECT_NAME is missing"},
		"a token with no domain":  {given{env: cernShell + " OS_TOKEN=hunter2 OS_PROJECT_DOMAIN_ID="}, "OS_PROJECT_DOMAIN_NAME is missing"},
		"no user":                 {given{env: fiveVariables + " OS_USERNAME="}, "OS_USERNAME is missing"},
		"no trust":                {osTrustee("t1", ""), "os-trustID is missing"},
		"no trustee":              {osTrustee("os-trusteeID", "x"), "os-trusteeID is missing"},
		"a CA that is not PEM":    {osTrustee("cern", "cern os-certAuthority=hunter2"), "os-certAuthority holds no certificate"},
		"two entries":             {given{secret: map[string]string{"clouds.yaml": byName + "  test:\n"}}, "set OS_CLOUD"},
		"variables and a Secret":  {given{secret: map[string]string{"clouds.yaml": entry(auth(ann)).yaml}, env: fiveVariables}, "project_name is missing"},
		"a password in braces":    {entry(auth(edit(annsWeb, "hunter2", "{hunter2}"))), "single quotes"},
	} {
		t.Run(name, func(t *testing.T) { tc.wantRefusal(t, tc.want) })
	}
}

func TestLayoutsOfTheConnection(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	file := writeFile(t, "ca.pem", ca)
	with := func(keys string, env ...string) given { return entry(auth(annsWeb)+", "+keys, env...) }
	trustee := osTrustee()
	trustee.secret["os-certAuthority"] = ca
	for name, tc := range map[string]struct {
		given
		tls        tlsSettings
		visibility string
	}{
		"verify names the CA":   {with("verify: " + file), tlsSettings{ca: ca}, "public"},
		"cacert beats verify":   {with("verify: /no/such, cacert: " + file), tlsSettings{ca: ca}, "public"},
		"a CA in the home":      {with("cacert: ~/ca.pem", "HOME="+filepath.Dir(file)), tlsSettings{ca: ca}, "public"},
		"verify: no":            {with("verify: no"), tlsSettings{insecure: true}, "public"},
		"verify in quotes":      {with("verify: 'False'"), tlsSettings{insecure: true}, "public"},
		"insecure is unread":    {with("insecure: true"), tlsSettings{}, "public"},
		"a region's verify too": {with("regions: [{name: a, values: {verify: false}}]"), tlsSettings{}, "public"},
		"OS_INSECURE is unread": {entry(auth(ann), "OS_PROJECT_NAME=web OS_INSECURE=true"), tlsSettings{}, "public"},
		"endpoint_type":         {with("endpoint_type: internalURL", "OS_INTERFACE=admin"), tlsSettings{}, "internal"},
		"interface beats it":    {with("endpoint_type: internalURL, interface: admin"), tlsSettings{}, "admin"},
		"os-certAuthority":      {trustee, tlsSettings{ca: ca}, "public"},
		"Cluster API's cacert":  {given{secret: map[string]string{"clouds.yaml": byName, "cacert": ca}}, tlsSettings{ca: ca}, "public"},
	} {
		t.Run(name, func(t *testing.T) {
			if c, err := tc.read(t); err != nil || c.tls != tc.tls || string(c.visibility) != tc.visibility {
				t.Errorf("got %+v, %s, %v", c.tls, c.visibility, err)
			}
		})
	}
}

func TestLayoutsOfTheRegion(t *testing.T) {
	for keys, want := range map[string]string{
		"region-name: b": "b", "regions: [b, a]": "b", "regions: [{name: b}, a]": "b", "region_name: [b, a]": "b", "region_name: 'b,a'": "b",
		"region_name: a, regions: [b]": "a",
	} {
		c, err := entry(auth(annsWeb) + ", " + keys).read(t)
		if got, _ := c.findCompute(t.Context(), computeIn("a", "b")); err != nil || got.Region != want {
			t.Errorf("%s: got %q, %v", keys, got.Region, err)
		}
	}
	c, _ := entry(auth(annsWeb) + ", regions: [b]").read(t)
	if got, err := c.findCompute(t.Context(), computeIn("a")); got.Region != "a" {
		t.Errorf("with Nova in one region, a list has no say: got %q, %v", got.Region, err)
	}
}

func computeIn(regions ...string) *tokens.ServiceCatalog {
	compute := tokens.CatalogEntry{Type: "compute"}
	for _, region := range regions {
		compute.Endpoints = append(compute.Endpoints, tokens.Endpoint{Interface: "public", Region: region})
	}
	return &tokens.ServiceCatalog{Entries: []tokens.CatalogEntry{compute}}
}

func TestLayoutsOfFiles(t *testing.T) {
	const password = "clouds: {prod: {auth: {password: hunter2}}, other: {verify: /etc/pki/ca.pem}}"
	noPassword := edit(byName, "hunter2", "")
	for name, tc := range map[string]struct {
		files map[string]string
		env   string
	}{
		"XDG_CONFIG_HOME":       {map[string]string{"clouds.yaml": noPassword, "secure.yaml": password}, ""},
		"clouds.yml":            {map[string]string{"clouds.yml": byName}, ""},
		"clouds.json":           {map[string]string{"clouds.json": `{"clouds": {"prod": {"auth": {` + edit(annsWeb, "'", `"`) + `}}}}`}, ""},
		"OS_CLIENT_SECURE_FILE": {map[string]string{"clouds.yaml": noPassword, "secure.yaml": "[", "mine": password}, "OS_CLIENT_SECURE_FILE=DIR/mine"},
		"that file is missing":  {map[string]string{"clouds.yaml": byName}, "OS_CLIENT_SECURE_FILE=DIR/mine"},
		"only in secure.yaml":   {map[string]string{"clouds.yaml": "clouds: {other: {}}", "secure.yaml": byName}, ""},
		"a profile": {map[string]string{
			"clouds.yaml":        entry("profile: site, " + auth("project_name: web")).yaml,
			"clouds-public.yaml": "public-clouds: {site: {" + auth(ann+", project_name: other") + "}}",
		}, ""},
		"an unused profile is broken": {map[string]string{"clouds.yaml": byName + "    profile: site\n", "clouds-public.yaml": "["}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			dir := filepath.Join(home, "openstack")
			if err := os.Mkdir(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			for name, text := range tc.files {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			given{env: "OS_CLOUD=prod XDG_CONFIG_HOME=" + home + " " + edit(tc.env, "DIR", dir)}.wantLogin(t, nameLogin)
		})
	}
}

// Each file names its own path as the project. The one that is read is removed, until none is left.
func TestFilesAreSoughtInTheClientsOrder(t *testing.T) {
	root := t.TempDir()
	var paths []string
	for _, dir := range []string{"work", "xdg/openstack", "home/.config/openstack", "site/openstack"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"clouds.yaml", "clouds.yml", "clouds.json"} {
			path := filepath.Join(root, dir, name)
			if err := os.WriteFile(path, []byte(entry(auth(ann+", project_name: '"+path+"'")).yaml), 0o600); err != nil {
				t.Fatal(err)
			}
			paths = append(paths, path)
		}
	}
	t.Chdir(filepath.Join(root, "work"))
	shell := given{env: edit("OS_CLOUD=prod XDG_CONFIG_HOME=@/xdg HOME=@/home XDG_CONFIG_DIRS=@/site", "@", root)}
	for _, want := range paths {
		if c, err := shell.read(t); err != nil || c.scope.ProjectName != want {
			t.Fatalf("read %q, %v; want %q", c.scope.ProjectName, err, want)
		}
		if err := os.Remove(want); err != nil {
			t.Fatal(err)
		}
	}
}
