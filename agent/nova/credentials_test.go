package nova

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	magnum = "[Global]\nauth-url=https://keystone.test/v3\nuser-id=u1\npassword=hunter2\ntrust-id=t1\nregion=cern\n"
	byName = "clouds:\n  prod:\n    region_name: cern\n    auth:\n      auth_url: https://keystone.test/v3\n" +
		"      username: ann\n      password: hunter2\n      project_name: web\n      user_domain_name: Default\n"
	fiveVariables = "OS_AUTH_URL=https://keystone.test/v3 OS_USERNAME=ann OS_PASSWORD=hunter2 OS_PROJECT_NAME=web OS_USER_DOMAIN_NAME=Default"

	trustLogin = `{"identity":{"methods":["password"],"password":{"user":{"id":"u1","password":"hunter2"}}},"scope":{"OS-TRUST:trust":{"id":"t1"}}}`
	annIs      = `{"identity":{"methods":["password"],"password":{"user":{"domain":{"name":"Default"},"name":"ann","password":"hunter2"}}},`
	nameLogin  = annIs + `"scope":{"project":{"domain":{"name":"Default"},"name":"web"}}}`
	appLogin   = `{"identity":{"application_credential":{"id":"a1","secret":"hunter2"},"methods":["application_credential"]}}`
)

// given is one way to hand over credentials.
type given struct {
	conf string // the Secret's cloud.conf
	yaml string // its clouds.yaml or, without conf, a file on disk
	env  string // NAME=value, separated by spaces

	secret map[string]string // the Secret's other keys
}

func (g given) read(t *testing.T) (credentials, error) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	if g.conf == "" && g.yaml != "" {
		t.Setenv("OS_CLIENT_CONFIG_FILE", writeFile(t, "clouds.yaml", g.yaml))
	}
	for variable := range strings.SplitSeq(g.env, " ") {
		if name, value, ok := strings.Cut(variable, "="); ok {
			t.Setenv(name, value)
		}
	}
	if g.conf == "" && g.secret == nil {
		return readCredentials(t.Context(), nil)
	}
	files := map[string][]byte{}
	for key, value := range g.secret {
		files[key] = []byte(value)
	}
	if g.conf != "" {
		files["cloud.conf"] = []byte(g.conf)
	}
	if g.yaml != "" {
		files["clouds.yaml"] = []byte(g.yaml)
	}
	return readCredentials(t.Context(), func(context.Context) (map[string][]byte, error) { return files, nil })
}

func (g given) wantLogin(t *testing.T, want string) credentials {
	t.Helper()
	c, err := g.read(t)
	if err != nil {
		t.Fatal(err)
	}
	body, err := c.loginBody()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(body["auth"]); err != nil || string(got) != want || c.auth.IdentityEndpoint != "https://keystone.test/v3" {
		t.Errorf("login at %s is\n%s (%v), want\n%s", c.auth.IdentityEndpoint, got, err, want)
	}
	return c
}

func (g given) wantRefusal(t *testing.T, want string) {
	t.Helper()
	_, err := g.read(t)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q and no secret", err, want)
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func edit(text string, oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(text) }

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	const head = "[Global]\nauth-url=https://keystone.test/v3\nregion=cern\n"
	const env = fiveVariables + " OS_REGION_NAME=cern"
	for name, tc := range map[string]struct {
		given
		login string
	}{
		"Magnum":                 {given{conf: magnum}, trustLogin},
		"CRLF and a BOM":         {given{conf: "\ufeff" + edit(magnum, "\n", "\r\n")}, trustLogin},
		"CR alone":               {given{conf: edit(magnum, "\n", "\r")}, trustLogin},
		"quotes and spaces":      {given{conf: edit(magnum, "]\n", "] \n\t", "=", ` = "`, "\n", "\" \n  ")}, trustLogin},
		"other letter case":      {given{conf: edit(magnum, "Global", "GLOBAL", "auth-url", "Auth-URL")}, trustLogin},
		"underscores":            {given{conf: edit(magnum, "-", "_")}, trustLogin},
		"comments":               {given{conf: "# ours\n" + edit(magnum, "cern\n", "cern ; main\n#password=old\n")}, trustLogin},
		"unknown keys, sections": {given{conf: magnum + "a_b.c=\\\n[LoadBalancerClass \"x\"]\npassword=other\n[Global \"b\"]\nregion=b\n"}, trustLogin},
		"empty keys":             {given{conf: magnum + "tenant-id=\nca-file=\"\"\ntls-insecure=\n"}, trustLogin},
		"trust beside a project": {given{conf: magnum + "domain-name=Default\ntenant-id=p1\nusername=ann\n"}, trustLogin},
		"trustee keys":           {given{conf: edit(magnum, "user-id", "trustee-id", "password", "trustee-password")}, trustLogin},
		"Magnum's host CA path":  {given{conf: magnum + "ca-file=/no/such/ca-bundle.crt\n"}, trustLogin},
		"Secret beats variables": {given{conf: magnum, env: fiveVariables + " OS_CLOUD=x OS_REGION_NAME=x"}, trustLogin},
		"user and project":       {given{conf: head + "username=ann\npassword=hunter2\ntenant-name=web\ndomain-name=Default\n"}, nameLogin},
		"application credential": {given{conf: head + "application-credential-id=a1\napplication-credential-secret=hunter2\n"}, appLogin},
		"the same, with leftovers": {
			given{conf: magnum + "application-credential-id=a1\napplication-credential-secret=hunter2\n"}, appLogin},
		"use-clouds":              {given{conf: "[Global]\nuse-clouds=true\n", yaml: byName}, nameLogin},
		"use-clouds, conf wins":   {given{conf: "[Global]\nuse-clouds=Yes\ncloud=prod\nregion=cern\nclouds-file=/etc/c.yaml", yaml: edit(byName, "cern", "x") + "  test:\n"}, nameLogin},
		"clouds.yaml":             {given{yaml: byName, env: "OS_CLOUD=prod OS_USERNAME=bob"}, nameLogin},
		"clouds.yaml, CRLF, BOM":  {given{yaml: "\ufeff" + edit(byName, "\n", "\r\n"), env: "OS_CLOUD=prod"}, nameLogin},
		"clouds.yaml, OS_ extras": {given{yaml: edit(byName, "password", "x", "cern", "x"), env: "OS_CLOUD=prod OS_PASSWORD=hunter2 OS_REGION_NAME=cern"}, nameLogin},
		"clouds.yaml, trust":      {given{yaml: byName + "      user_id: u1\n      trust_id: t1\n", env: "OS_CLOUD=prod"}, trustLogin},
		"five variables":          {given{env: env}, nameLogin},
		"variables from echo":     {given{env: edit(env, " ", "\n ")}, nameLogin},
		"Horizon's openrc":        {given{env: env + " OS_PROJECT_ID=p1 OS_PROJECT_DOMAIN_ID=default OS_INTERFACE=publicURL"}, annIs + `"scope":{"project":{"id":"p1"}}}`},
		"project in its own domain": {
			given{env: env + " OS_PROJECT_DOMAIN_ID=d2"}, annIs + `"scope":{"project":{"domain":{"id":"d2"},"name":"web"}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			if c := tc.wantLogin(t, tc.login); c.region != "cern" || c.visibility != "public" || c.tls != (tlsSettings{}) {
				t.Errorf("got %+v", c)
			}
		})
	}
}

func TestSecureYAMLAddsThePassword(t *testing.T) {
	t.Chdir(filepath.Dir(writeFile(t, "secure.yaml", "clouds: {prod: {auth: {password: kept apart}}}")))
	c, err := given{yaml: byName, env: "OS_CLOUD=prod"}.read(t)
	if err != nil || c.auth.Password != "kept apart" || c.auth.Username != "ann" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestPasswordsArriveAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		`"a#b;c"`: `a#b;c`, `"a\"b\\c"`: `a"b\c`, `" a "`: ` a `, `"a" # old`: `a`, `a=b c'é$[`: `a=b c'é$[`, `"'a'"`: `'a'`,
	} {
		c, err := given{conf: edit(magnum, "hunter2", typed)}.read(t)
		if err != nil || c.auth.Password != want {
			t.Errorf("password=%s gives %q, %v; want %q", typed, c.auth.Password, err, want)
		}
	}
}

func TestAuthURLForms(t *testing.T) {
	for _, root := range []string{"https://keystone.test", "http://keystone.test:5000", "https://cloud.test/identity", "https://v3"} {
		for _, end := range []string{"", "/", "/v3", "/v3/", "//v3//", "/v2.0", "/v3/auth/tokens"} {
			c, err := given{env: fiveVariables + " OS_AUTH_URL=" + root + end}.read(t)
			if err != nil || c.auth.IdentityEndpoint != root+"/v3" {
				t.Errorf("%s gives %q, %v", root+end, c.auth.IdentityEndpoint, err)
			}
		}
	}
}

func TestBadCredentialsAreNamedButNotShown(t *testing.T) {
	const requote = "password would be misread: put the whole value in double quotes"
	password := func(typed string) given { return given{conf: edit(magnum, "hunter2", typed)} }
	inYAML := func(oldNew ...string) given { return given{yaml: edit(byName, oldNew...), env: "OS_CLOUD=prod"} }
	for name, tc := range map[string]struct {
		given
		want string
	}{
		"nothing":            {given{}, "set --cloud-config-secret, or OS_CLOUD, or OS_AUTH_URL"},
		"bare #":             {password(`hunter2#x`), requote},
		"bare ;":             {password(`hunter2 ;x`), requote},
		"bare quotes":        {password(`hunter2"x"`), requote},
		"bare backslash":     {password(`hunter2\`), requote},
		"open quote":         {password(`"hunter2`), requote},
		"inner quote":        {password(`"hunter2"#x"`), requote},
		"escape":             {password(`"hunter2\n"`), requote},
		"single quotes":      {password(`'hunter2'`), requote},
		"curly quotes":       {password(`“hunter2”`), requote},
		"no password":        {password(``), "password is missing"},
		"colon":              {given{conf: edit(magnum, "password=", "password: ")}, "write password = VALUE"},
		"no section":         {given{conf: edit(magnum, "[Global]", "")}, "no [Global] section"},
		"misspelt key":       {given{conf: edit(magnum, "auth-url", "authurl")}, "auth-url is missing"},
		"no scheme":          {given{conf: edit(magnum, "https://", "")}, "auth-url must be a plain URL"},
		"password in URL":    {given{conf: edit(magnum, "https://", "https://u:hunter2@")}, "auth-url must be a plain URL"},
		"no scope":           {given{conf: edit(magnum, "trust-id", "x")}, "tenant-name is missing or empty: set it, or tenant-id, or trust-id"},
		"half an app":        {given{conf: magnum + "application-credential-id=a1"}, "application-credential-secret is missing"},
		"the other half":     {given{conf: magnum + "application-credential-secret=hunter2"}, "application-credential-id is missing"},
		"bad flag":           {given{conf: magnum + "tls-insecure=hunter2"}, "tls-insecure must be true or false"},
		"bad interface":      {given{conf: magnum + "os-endpoint-type=hunter2"}, "os-endpoint-type must be public, internal or admin"},
		"CA is not PEM":      {given{conf: magnum + "ca-file=/etc/cloud.conf"}, "ca-file holds no certificate"},
		"key is not PEM":     {given{conf: magnum + "key-file=cloud.conf"}, "cert-file and key-file must name"},
		"no clouds.yaml key": {given{conf: "[Global]\nuse-clouds=true"}, "no key clouds.yaml"},
		"which cloud":        {given{conf: "[Global]\nuse-clouds=true", yaml: byName + "  test:\n"}, `["prod" "test"]`},
		"wrong cloud":        {inYAML("prod", "test"), `no cloud is named "prod"`},
		"no auth block":      {inYAML("auth:", "other:"), "auth_url is missing"},
		"YAML alias":         {inYAML("hunter2", "*hunter2"), "single quotes"},
		"YAML type":          {inYAML("region_name: cern", "verify: hunter2"), "line 3"},
		"YAML tabs":          {inYAML("      password", "\tpassword"), "indent with spaces"},
		"YAML merge typo":    {given{yaml: "clouds: {a: &a {cacert: x}, prod: {<<, *a}}", env: "OS_CLOUD=prod"}, "not valid YAML"},
		"no such file":       {given{env: "OS_CLOUD=prod OS_CLIENT_CONFIG_FILE=/no/such"}, "OS_CLIENT_CONFIG_FILE"},
		"no domain":          {given{env: fiveVariables + " OS_USER_DOMAIN_NAME="}, "OS_USER_DOMAIN_NAME is missing"},
		"no CA file":         {given{env: fiveVariables + " OS_CACERT=/no/such"}, "OS_CACERT must name a file"},
		"key, not its name":  {given{env: fiveVariables + " OS_KEY=-----BEGINhunter2"}, "OS_KEY must be the name of a file"},
	} {
		t.Run(name, func(t *testing.T) { tc.wantRefusal(t, tc.want) })
	}
}

func TestUnusableSecret(t *testing.T) {
	forbidden := errors.New("forbidden")
	_, err := New(t.Context(), Options{Secret: func(context.Context) (map[string][]byte, error) { return nil, forbidden }})
	if !errors.Is(err, forbidden) {
		t.Errorf("forbidden Secret: got %v", err)
	}
	_, err = New(t.Context(), Options{Secret: func(context.Context) (map[string][]byte, error) { return map[string][]byte{"config": nil}, nil }})
	if err == nil || !strings.Contains(err.Error(), `no key cloud.conf, only ["config"]`) {
		t.Errorf("wrong key: got %v", err)
	}
}

// mustLogIn fails if settings that pass the checks are ones that gophercloud would refuse later.
func mustLogIn(t *testing.T, s settings) {
	t.Helper()
	for _, key := range []string{"cacert", "cert", "key"} {
		delete(s, key) // a made-up path must not be opened
	}
	if c, err := s.credentials(fromCloudConf, nil); err == nil {
		if _, err := c.loginBody(); err != nil {
			t.Errorf("accepted %q, but: %v", s, err)
		}
	}
}

func FuzzCloudConf(f *testing.F) {
	f.Add(magnum)
	f.Add("\ufeff[ global ]\r\npassword = \"a\\\"#\" ; b\r\nregion=a\\\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseCloudConf(text); err == nil {
			mustLogIn(t, s)
		}
	})
}

// A bare password arrives whole or is refused, and the remedy in the refusal works.
func FuzzPassword(f *testing.F) {
	for _, seed := range []string{"plain", `a#b`, `a;b`, `a"b"`, `a\"b`, `a\`, `'a'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if !utf8.ValidString(password) || strings.ContainsAny(password, "\x00\r\n") {
			return
		}
		s, err := parseCloudConf("[Global]\npassword=x" + password + "x")
		if err == nil && s["password"] != "x"+password+"x" {
			t.Errorf("bare, it is read as %q", s["password"])
		}
		s, err = parseCloudConf("[Global]\npassword=\"" + edit(password, `\`, `\\`, `"`, `\"`) + `"`)
		if err != nil || s["password"] != password {
			t.Errorf("quoted, it is read as %q, %v", s["password"], err)
		}
	})
}

func FuzzCloudsYAML(f *testing.F) {
	f.Add(byName)
	f.Add("clouds: {prod: &a {region_name: [a], regions: [b, {name: a, values: *a}], verify: *a, token: t}}")
	f.Add("clouds: {a: &a {verify: no, auth: ~}, b: {<<: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		if s := (settings{}); s.fillFromFile([]byte(text), "prod") == nil {
			mustLogIn(t, s)
		}
	})
}
